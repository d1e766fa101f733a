#include "reconcilers/fleet/decide.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/minmax.h"

struct fleet_facts fleet_facts_of(const struct fleet *fleet)
{
    return (struct fleet_facts){
        .nodes = fleet->nodes,
        .batch_size = fleet->batch_size,
        .is_expired = fleet_is_expired(fleet, clock_wall_ms()),
        .is_manual = fleet->manual_scale_down,
        .is_rolling = fleet->rolling,
        .max_unavailable = fleet->max_unavailable,
        .max_surge = fleet->max_surge,
        .replace_after_ms = fleet->replace_after_ms,
    };
}

/* The offered, then the unready, then the outdated, then the highest index. */
static int goes_before(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
    if (a->goes_first != b->goes_first)
        return b->goes_first - a->goes_first;
    if (a->is_ready != b->is_ready)
        return a->is_ready - b->is_ready;
    /* One that has never been ready holds nobody's work. */
    if (a->was_ready != b->was_ready)
        return a->was_ready - b->was_ready;
    if (a->is_outdated != b->is_outdated)
        return b->is_outdated - a->is_outdated;
    return b->index - a->index;
}

struct queue_of_members {
    struct member **items;
    size_t len;
};

static void queue_of_members_clear(struct queue_of_members *queue)
{
    free(queue->items);
}

static void line_up(struct roster *roster, struct queue_of_members *out)
{
    EACH(member, roster)
        if (member_is_active(member) && !member->is_protected)
            *PUSH(out) = member;
    if (out->len)
        qsort(out->items, out->len, sizeof(struct member *), goes_before);
}

static bool is_stale(const struct member *member)
{
    return member_is_active(member) && member->is_outdated && !member->is_protected;
}

static void remove_surplus(struct queue_of_members *queue, int count)
{
    EACH(member, queue) {
        if (count-- <= 0)
            break;
        (*member)->removal = REMOVAL_SURPLUS;
        (*member)->is_surplus = true;
    }
}

/* When many fail at once the fault is unlikely to be theirs, and new machines would fail too. */
static void remove_unhealthy(const struct fleet_facts *f, struct roster *roster)
{
    int failing = ROSTER_COUNT(roster, member_is_active(m) && m->unhealthy_ms != NEVER_MS);
    if (f->replace_after_ms == NEVER_MS || !f->can_replace ||
        (failing > 1 && 3 * failing > ROSTER_COUNT(roster, member_is_active(m))))
        return;
    EACH(member, roster)
        if (member_is_active(member) && !member->is_protected && member->unhealthy_ms != NEVER_MS &&
            member->unhealthy_ms >= f->replace_after_ms && !member->is_unconfirmed)
            member->removal = REMOVAL_UNHEALTHY;
}

static void remove_outdated(const struct fleet_facts *f, struct roster *roster,
                            struct queue_of_members *queue)
{
    int active = ROSTER_COUNT(roster, member_is_active(m));
    int ready = ROSTER_COUNT(roster, member_is_active(m) && m->is_ready);
    int unready_stale = ROSTER_COUNT(roster, is_stale(m) && !m->is_ready);
    int least = f->nodes - f->max_unavailable;

    EACH(item, queue) {
        struct member *member = *item;
        /* Losing an unready one costs nothing, but it takes its turn like any other. */
        int counted = member->is_ready ? ready : ready + unready_stale;
        if (!is_stale(member) || counted <= least ||
            (active <= f->nodes && !f->can_afford_replacement))
            continue;
        member->removal = REMOVAL_OUTDATED;
        member->is_surplus = active-- > f->nodes;
        ready -= member->is_ready;
        unready_stale -= !member->is_ready;
    }
}

static int surge_of(const struct fleet_facts *f, const struct roster *roster)
{
    return f->is_rolling ? (int)min64(f->max_surge, ROSTER_COUNT(roster, is_stale(m))) : 0;
}

static void choose_removals(const struct fleet_facts *f, struct roster *roster)
{
    EACH(member, roster) {
        if (member->is_ending)
            continue;
        if (f->is_expired)
            member->removal = REMOVAL_EXPIRED;
        else if (member->has_failed)
            member->removal = REMOVAL_FAILED;
        else if (member->is_stranded)
            member->removal = REMOVAL_STRANDED;
    }
    /* A machine that has not been looked at would be taken for unready, and go first. */
    if (ROSTER_COUNT(roster, member_is_active(m) && m->is_unobserved))
        return;

    AUTO_CLEAR(queue_of_members) struct queue_of_members queue = { 0 };
    int surplus = ROSTER_COUNT(roster, member_is_active(m)) - f->nodes - surge_of(f, roster);
    if (surplus > 0 || f->is_rolling)
        line_up(roster, &queue);
    if (!f->is_manual)
        remove_surplus(&queue, surplus);
    remove_unhealthy(f, roster);
    if (f->is_rolling && f->can_replace && !(f->is_manual && surplus > 0))
        remove_outdated(f, roster, &queue);
}

static int within(int wanted, int bound, int used)
{
    return bound ? (int)max64(min64(wanted, bound - used), 0) : wanted;
}

struct decision fleet_decide(const struct fleet_facts *f, struct roster *roster)
{
    choose_removals(f, roster);
    if (f->is_expired)
        return (struct decision){ 0 };

    /* A machine that is to be replaced holds its place until it is confirmed gone. */
    int placed = ROSTER_COUNT(roster, !m->is_surplus);
    int surge = surge_of(f, roster);
    int64_t surging = min64(f->nodes + surge - (int)roster->len,
                            f->nodes - placed + ROSTER_COUNT(roster, is_stale(m)));
    int missing = (int)max64(max64(f->nodes - placed, surge ? surging : 0), 0);

    int starting = ROSTER_COUNT(roster, member_is_active(m) && !m->was_ready);
    int unrented = ROSTER_COUNT(roster, member_is_active(m) && !m->is_rented);
    int launches = within(missing, f->batch_size, starting);
    launches = within(launches, f->most_starting, starting);
    launches = within(launches, f->most_unrented, unrented);
    return (struct decision){ .missing = missing, .launches = launches, .spare = surge };
}
