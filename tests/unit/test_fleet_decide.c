#include "scratch.h"

#include "base/minmax.h"
#include "reconcilers/fleet/decide.h"

#define MOST_MEMBERS 12
#define REPLACE_AFTER_MS 100

/*
 * A roster is written as a word for each member, by index: r (ready), s (starting), p (pending, not
 * rented), u (unready for long enough), y (unready, but not yet for long), t (taken back and not
 * looked at), f (failed), e (ending) or x (ending as surplus); and then any of o (outdated),
 * ! (protected), < (delete-first) and ? (unconfirmed).
 */
static struct member member_from(const char *word, int index)
{
    char state = word[0];
    return (struct member){
        .index = index,
        .is_ready = state == 'r',
        .was_ready = !strchr("spf", state),
        .is_rented = state != 'p',
        .is_unobserved = state == 't',
        .has_failed = state == 'f',
        .is_ending = state == 'e' || state == 'x',
        .is_surplus = state == 'x',
        .unhealthy_ms = state == 'u'   ? REPLACE_AFTER_MS
                        : state == 'y' ? REPLACE_AFTER_MS - 1
                                       : NEVER_MS,
        .is_outdated = strchr(word, 'o'),
        .is_protected = strchr(word, '!'),
        .goes_first = strchr(word, '<'),
        .is_unconfirmed = strchr(word, '?'),
    };
}

static void roster_from(const char *text, struct roster *out)
{
    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    strlist_split(&words, text, " ");
    EACH(word, &words) {
        struct member member = member_from(*word, (int)out->len);
        *PUSH(out) = member;
    }
}

static const char removal_letters[] = {
    [REMOVAL_NONE] = '.',     [REMOVAL_FAILED] = 'F',   [REMOVAL_EXPIRED] = 'E',
    [REMOVAL_SURPLUS] = 'S',  [REMOVAL_OUTDATED] = 'O', [REMOVAL_UNHEALTHY] = 'U',
    [REMOVAL_STRANDED] = 'T',
};

#define REPLACEABLE .can_replace = true, .can_afford_replacement = true
#define NODES(count) .nodes = (count), .replace_after_ms = NEVER_MS
#define REPAIRING(count) .nodes = (count), .replace_after_ms = REPLACE_AFTER_MS
#define ROLLING(count, unavailable, surge)                                                         \
    NODES(count), .is_rolling = true, .max_unavailable = (unavailable), .max_surge = (surge)

static const struct {
    const char *name;
    struct fleet_facts facts;
    const char *roster, *removals;
    int launches;
} cases[] = {
    { "starts what is missing", { NODES(3) }, "r", ".", 2 },
    { "rests when whole", { NODES(2) }, "r s", "..", 0 },
    { "starts no more than a batch", { NODES(9), .batch_size = 3 }, "r s p", "...", 1 },
    { "tries one at a time under the brake", { NODES(9), .most_starting = 1 }, "r s", "..", 0 },
    { "waits for the cloud's answers", { NODES(9), .most_unrented = 2 }, "s p", "..", 1 },
    { "replaces a failure only once it has gone", { NODES(2) }, "f e", "F.", 0 },
    { "does not wait for surplus to go", { NODES(2) }, "r x", "..", 1 },

    { "scales down from the top", { NODES(1) }, "r r r", ".SS", 0 },
    { "takes the outdated before the highest", { NODES(2) }, "ro r r", "S..", 0 },
    { "takes the unready before the outdated", { NODES(2) }, "y ro r", "S..", 0 },
    { "takes what never held work first", { NODES(2) }, "s y r", "S..", 0 },
    { "takes what is offered before all", { NODES(2) }, "r< y ro", "S..", 0 },
    { "spares the protected", { NODES(0) }, "r r!< r", "S.S", 0 },
    { "counts those already chosen", { NODES(2) }, "y r x", "...", 0 },
    { "counts a failure towards a scale-down", { NODES(2) }, "f r r", "F..", 0 },
    { "chooses none until all have been looked at", { NODES(1) }, "t r", "..", 0 },
    { "leaves a manual scale-down to the user", { NODES(1), .is_manual = true }, "r r", "..", 0 },
    { "expires protected or not", { NODES(5), .is_expired = true }, "r! s e", "EE.", 0 },

    { "repairs nothing unless asked", { NODES(3), REPLACEABLE }, "u r r", "...", 0 },
    { "repairs after replaceAfter", { REPAIRING(3), REPLACEABLE }, "u r r", "U..", 0 },
    { "repairs no sooner", { REPAIRING(3), REPLACEABLE }, "y r r", "...", 0 },
    { "repairs a Fleet of one", { REPAIRING(1), REPLACEABLE }, "u", "U", 0 },
    { "repairs a third", { REPAIRING(6), REPLACEABLE }, "u u r r r r", "UU....", 0 },
    { "repairs none if more fail", { REPAIRING(5), REPLACEABLE }, "u y r r r", ".....", 0 },
    { "repairs only on a fresh look", { REPAIRING(3), REPLACEABLE }, "u? r r", "...", 0 },
    { "does not repair the protected", { REPAIRING(3), REPLACEABLE }, "u! r r", "...", 0 },
    { "does not repair without a replacement", { REPAIRING(3) }, "u r r", "...", 0 },

    { "keeps the outdated under OnDelete", { NODES(2), REPLACEABLE }, "ro ro", "..", 0 },
    { "rolls within maxUnavailable", { ROLLING(3, 2, 0), REPLACEABLE }, "ro ro ro", ".OO", 0 },
    { "waits for a replacement to be ready", { ROLLING(2, 1, 0), REPLACEABLE }, "ro s", "..", 0 },
    { "rolls the unready first", { ROLLING(2, 1, 0), REPLACEABLE }, "yo ro", "O.", 0 },
    { "does not roll the protected", { ROLLING(2, 2, 0), REPLACEABLE }, "ro ro!", "O.", 0 },
    { "stops rolling when launches fail", { ROLLING(2, 1, 0) }, "ro ro", "..", 0 },
    { "gives up none that it could not afford to replace",
      { ROLLING(2, 1, 0), .can_replace = true },
      "ro ro",
      "..",
      0 },
    { "surges first", { ROLLING(2, 0, 1), REPLACEABLE }, "ro ro", "..", 1 },
    { "keeps the old until the surge is ready",
      { ROLLING(2, 0, 1), REPLACEABLE },
      "ro ro s",
      "...",
      0 },
    { "then gives one up", { ROLLING(2, 0, 1), REPLACEABLE }, "ro ro r", ".O.", 0 },
    { "counts the ending against the surge",
      { ROLLING(2, 0, 1), REPLACEABLE },
      "ro xo r",
      "...",
      0 },
    { "surges no further than is outdated", { ROLLING(2, 0, 5), REPLACEABLE }, "ro r", "..", 1 },
};

static void each_case_is_decided_as_written(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLEAR(roster) struct roster roster = { 0 };
        roster_from(cases[i].roster, &roster);
        struct decision decision = fleet_decide(&cases[i].facts, &roster);

        char removals[MOST_MEMBERS + 1] = "";
        EACH(member, &roster)
            removals[member->index] = removal_letters[member->removal];
        if (!text_equal(removals, cases[i].removals) || decision.launches != cases[i].launches)
            fail_msg("%s: removes %s and launches %d", cases[i].name, removals, decision.launches);
    }
}

static int below(uint64_t *seed, int bound)
{
    return (int)seeded_below(seed, (size_t)bound);
}

static struct fleet_facts random_facts(uint64_t *seed)
{
    struct fleet_facts facts = { .nodes = below(seed, MOST_MEMBERS) };
    facts.batch_size = below(seed, 4);
    facts.is_manual = below(seed, 5) == 0;
    facts.is_rolling = below(seed, 2);
    facts.max_unavailable = below(seed, 3);
    facts.max_surge = below(seed, 3);
    facts.replace_after_ms = below(seed, 2) ? REPLACE_AFTER_MS : NEVER_MS;
    facts.can_replace = below(seed, 4);
    facts.can_afford_replacement = below(seed, 4);
    return facts;
}

static void random_roster(uint64_t *seed, struct roster *out)
{
    static const char states[] = "rrrrrrspuyfex", notes[] = "   ooo!<";
    for (int index = 0, count = below(seed, MOST_MEMBERS); index < count; index++) {
        char word[4] = { states[below(seed, sizeof(states) - 1)] };
        word[1] = notes[below(seed, sizeof(notes) - 1)];
        word[2] = notes[below(seed, sizeof(notes) - 1)];
        *PUSH(out) = member_from(word, index);
    }
}

/* The first rule that the decision breaks, or NULL. */
static const char *broken_rule(const struct fleet_facts *f, const struct roster *roster,
                               struct decision decision)
{
    int surge = f->is_rolling ? f->max_surge : 0;
    int surplus = ROSTER_COUNT(roster, m->removal == REMOVAL_SURPLUS);
    int sound = ROSTER_COUNT(roster, !m->is_ending && !m->has_failed);
    int ready = ROSTER_COUNT(roster, member_is_active(m) && m->is_ready);
    int starting = ROSTER_COUNT(roster, member_is_active(m) && !m->was_ready);

    if (ROSTER_COUNT(roster, m->removal && (m->is_ending || (m->is_protected && !m->has_failed))))
        return "the ending and the protected are left alone";
    if (surplus > (f->is_manual ? 0 : max64(sound - f->nodes, 0)))
        return "no more go than were asked for";
    if (ROSTER_COUNT(roster, m->removal == REMOVAL_OUTDATED && m->is_ready) &&
        ready < f->nodes - f->max_unavailable)
        return "an update keeps to maxUnavailable";
    if (decision.launches < 0 || decision.launches > decision.missing)
        return "only what is missing starts";
    if (decision.missing &&
        ROSTER_COUNT(roster, !m->is_surplus) + decision.missing > f->nodes + surge)
        return "a launch keeps to nodes and maxSurge";
    if (decision.launches && f->batch_size && starting + decision.launches > f->batch_size)
        return "a launch keeps to batchSize";
    return NULL;
}

static void no_decision_breaks_a_bound(void **state)
{
    (void)state;
    for (uint64_t run = 0; run < 20000; run++) {
        uint64_t seed = run;
        struct fleet_facts facts = random_facts(&seed);
        AUTO_CLEAR(roster) struct roster roster = { 0 };
        random_roster(&seed, &roster);
        const char *rule = broken_rule(&facts, &roster, fleet_decide(&facts, &roster));
        if (rule)
            fail_msg("seed %d breaks the rule that %s", (int)run, rule);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_case_is_decided_as_written),
        cmocka_unit_test(no_decision_breaks_a_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
