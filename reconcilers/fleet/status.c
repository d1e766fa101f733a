/* What a Fleet tells its user. */
#include "base/clock.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "kube/event.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/pass.h"
#include "reconcilers/report.h"

#define STATUS_INTERVAL_MS SECOND_MS
#define LONGEST_STATUS_INTERVAL_MS MINUTE_MS
#define STATUS_DELAY_PER_TASK_MS 8
#define EVENT_INTERVAL_MS (5 * SECOND_MS)

static const struct instance *first_with_reason(const struct roster *roster, const char *reason,
                                                bool is_ending)
{
    EACH(member, roster)
        if (member->is_ending == is_ending && !member->is_ready &&
            (!reason || text_equal(member->instance->status.readiness.reason, reason)))
            return member->instance;
    return NULL;
}

static bool blame(struct readiness *out, const char *reason, const char *summary,
                  const struct instance *instance)
{
    if (!instance)
        return false;
    const char *message = instance->status.readiness.message;
    if (message && instance->status.readiness.standing != STANDING_READY)
        readiness_set(out, STANDING_RECONCILING, reason, "%s; %s: %s", summary,
                      instance->object.name, message);
    else
        readiness_set(out, STANDING_RECONCILING, reason, "%s", summary);
    return true;
}

static const struct instance *first_held_drain(const struct roster *roster)
{
    EACH(member, roster)
        if (member->is_ending && member->instance->status.phase == PHASE_DRAINING)
            return member->instance;
    return first_with_reason(roster, NULL, true);
}

static void judge_deletion(const struct pass *pass, struct readiness *out)
{
    const struct roster *roster = &pass->roster;
    AUTO_FREE char *summary =
        xasprintf("%zu machine%s left", roster->len, plural((int64_t)roster->len));
    if (!blame(out, REASON_DELETE_FAILING, summary,
               first_with_reason(roster, REASON_DELETE_FAILING, true)) &&
        !blame(out, REASON_DRAINING, summary, first_held_drain(roster)))
        readiness_set(out, STANDING_RECONCILING, REASON_DRAINING, "removing what the Fleet made");
}

static bool is_updating(const struct pass *pass)
{
    return pass->fleet->rolling && ROSTER_COUNT(&pass->roster, m->is_outdated && !m->is_protected);
}

static bool judge_missing(const struct pass *pass, const char *summary, struct readiness *out)
{
    const struct fleet_memory *memory = pass->memory;
    const struct hindrance *hindrance =
        pass->hindrance.reason ? &pass->hindrance : &memory->shortage;
    bool is_trying = pass->decision.missing > 0 || ROSTER_COUNT(&pass->roster, !m->was_ready);
    if (!is_trying)
        return false;

    if (memory->failures >= BRAKE_FAILURES)
        readiness_set(out, STANDING_STALLED, REASON_LAUNCH_FAILING,
                      "%s; launches keep failing, so one is tried at a time with growing delays. "
                      "The last: %s",
                      summary, memory->last_failure);
    else if (hindrance->reason)
        readiness_set(out, STANDING_RECONCILING, hindrance->reason, "%s; %s", summary,
                      hindrance->why.text);
    else if (memory->failures)
        readiness_set(out, STANDING_RECONCILING,
                      is_updating(pass) ? REASON_UPDATING : REASON_PROVISIONING,
                      "%s; trying again after: %s", summary, memory->last_failure);
    else
        return false;
    return true;
}

static void judge_update(const struct pass *pass, const char *summary, struct readiness *out)
{
    bool is_blind = !pass->fleet->checks && !membership_has_join(&pass->membership);
    const char *held_by = pass->hindrance.reason ? pass->hindrance.why.text : NULL;
    const struct instance *draining = first_held_drain(&pass->roster);
    if (draining && draining->status.phase == PHASE_DRAINING)
        held_by = draining->status.readiness.message;
    readiness_set(
        out, STANDING_RECONCILING, REASON_UPDATING, "%s, %d outdated%s%s%s", summary,
        ROSTER_COUNT(&pass->roster, m->is_outdated), held_by ? "; " : "", text_or(held_by, ""),
        is_blind ? ". Warning: with no health.checks and no join, a replacement counts as "
                   "ready as soon as it is powered on"
                 : "");
}

static void judge_at_rest(const struct pass *pass, const char *summary, int wanted,
                          struct readiness *out)
{
    int surplus = (int)pass->roster.len - wanted;
    if (fleet_is_expired(pass->fleet, clock_wall_ms()))
        readiness_set(out, STANDING_READY, REASON_READY, "expired, and holds no machines");
    else if (surplus > 0)
        readiness_set(out, STANDING_READY, REASON_READY, "%s; %d surplus, %s", summary, surplus,
                      pass->fleet->manual_scale_down ? "for you to delete under scaleDown: Manual"
                                                     : "but protected");
    else
        readiness_set(out, STANDING_READY, REASON_READY, "%s%s", summary,
                      pass->fleet->paused ? "; paused" : "");
}

static bool is_held_by_paused_backend(const struct pass *pass)
{
    EACH(member, &pass->roster) {
        const struct account *account =
            account_list_find(&pass->accounts, member->instance->backend_key);
        if (!member_is_active(member) && account && account->backend->paused)
            return true;
    }
    return false;
}

static void judge(const struct pass *pass, struct readiness *out)
{
    const struct fleet *fleet = pass->fleet;
    const struct roster *roster = &pass->roster;
    int wanted = fleet_is_expired(fleet, clock_wall_ms()) ? 0 : fleet->nodes;
    int ready = ROSTER_COUNT(roster, m->is_ready);
    bool has_work = ready < wanted || is_updating(pass) ||
                    ROSTER_COUNT(roster, !member_is_active(m) || !m->is_ready);
    AUTO_FREE char *summary = xasprintf("%d of %d machine%s ready", ready, wanted, plural(wanted));

    if (pass->fault.standing && (fleet->invalid || wanted > 0))
        readiness_set(out, pass->fault.standing, pass->fault.reason, "%s", pass->fault.message);
    else if (!has_work)
        judge_at_rest(pass, summary, wanted, out);
    else if (fleet->paused || is_held_by_paused_backend(pass))
        readiness_set(out, STANDING_RECONCILING, REASON_PAUSED,
                      "%s; nothing is started or ended while the %s is paused", summary,
                      fleet->paused ? "Fleet" : "Backend");
    else if (blame(out, REASON_DELETE_FAILING, summary,
                   first_with_reason(roster, REASON_DELETE_FAILING, true)) ||
             judge_missing(pass, summary, out))
        return;
    else if (is_updating(pass))
        judge_update(pass, summary, out);
    else if (!blame(out, REASON_PROVISIONING, summary,
                    first_with_reason(roster, REASON_PROVISIONING, false)) &&
             !blame(out, REASON_DRAINING, summary,
                    ready >= wanted ? first_held_drain(roster) : NULL) &&
             !blame(out, REASON_MACHINES_NOT_READY, summary,
                    first_with_reason(roster, REASON_MACHINES_NOT_READY, false)) &&
             !blame(out, REASON_PROVISIONING, summary, first_held_drain(roster)))
        readiness_set(out, STANDING_RECONCILING,
                      ROSTER_COUNT(roster, m->is_surplus) ? REASON_DRAINING : REASON_PROVISIONING,
                      "%s", summary);
}

/* Whoever closes a port and waits for Ready relies on its being closed. */
static void judge_firewalls(const struct pass *pass, const struct firewalls *firewalls,
                            struct readiness *out)
{
    if (!firewalls->are_behind || out->standing != STANDING_READY)
        return;
    readiness_set(out, STANDING_RECONCILING, pass->fleet->paused ? REASON_PAUSED : REASON_UPDATING,
                  "the cloud's firewalls do not have the new ingress yet%s%s",
                  firewalls->error.kind ? ": " : "", firewalls->error.text);
}

static json_t *describe_brake(const struct fleet_memory *memory)
{
    if (!memory->failures)
        return NULL;
    return json_pack("{s:i, s:i, s:s*, s:s}", "count", memory->failures, "rounds",
                     (int)memory->failed_rounds, "message", memory->last_failure, "after",
                     timestamp_format_precise(memory->newest_ready_ms).text);
}

static json_t *describe(const struct pass *pass, const struct firewalls *firewalls)
{
    const struct fleet *fleet = pass->fleet;
    const struct roster *roster = &pass->roster;
    AUTO_FREE char *selector = xasprintf(LABEL_FLEET "=%s", fleet->object.name);
    struct totals totals = ledger_totals(pass->ctl->ledger, LEVEL_FLEET, fleet->object.key);
    return json_pack("{s:i, s:i, s:i, s:o, s:s, s:o*, s:b, s:o*, s:s*}", "nodes", (int)roster->len,
                     "readyNodes", ROSTER_COUNT(roster, m->is_ready), "outdatedNodes",
                     ROSTER_COUNT(roster, m->is_outdated), "hourlyCost", money_to_json(totals.cost),
                     "selector", selector, "resources",
                     fleet->invalid ? NULL : resources_to_json(&fleet->demand.resources),
                     "mayLaunch", pass->memory->may_launch, "launchFailures",
                     describe_brake(pass->memory), "ingressDigest", firewalls->digest);
}

static void tell(const struct pass *pass, int *count, const char *reason, const char *what,
                 const char *last)
{
    if (*count == 0)
        return;
    AUTO_FREE char *message = xasprintf("%s %d machine%s%s%s", what, *count, plural(*count),
                                        !last         ? ""
                                        : *count == 1 ? ": "
                                                      : "; the last was ",
                                        text_or(last, ""));
    kube_event(pass->ctl->options.client, &pass->fleet->object, EVENT_NORMAL, reason, message);
    *count = 0;
}

static void write_events(struct pass *pass)
{
    struct fleet_memory *memory = pass->memory;
    if (!memory->launched && !memory->taken_back && !memory->removed)
        return;
    int64_t wait_ms = memory->events_written_ms + EVENT_INTERVAL_MS - clock_mono_ms();
    if (wait_ms > 0) {
        task_again(pass->result, wait_ms);
        return;
    }
    memory->events_written_ms = clock_mono_ms();
    tell(pass, &memory->taken_back, "TakenBack", "took back", NULL);
    tell(pass, &memory->removed, "Removing", "removing", memory->last_removal);
    tell(pass, &memory->launched, "Launching", "launching", NULL);
}

static bool is_as_stored(const struct fleet *fleet, const json_t *status, const char *key)
{
    const json_t *is = json_at(status, key), *was = json_at(fleet->reported.status, key);
    return is == was || json_equal(is, was);
}

/* Neither a host list that names a lost machine, nor what a restart must find, may wait long. */
static bool is_mere_progress(const struct pass *pass, const json_t *status)
{
    const struct fleet *fleet = pass->fleet;
    return fleet->object.deleted_ms ||
           (pass->memory->departure_ms <= pass->memory->status_written_ms &&
            !ROSTER_COUNT(&pass->roster, m->was_ready && !m->is_ready) &&
            is_as_stored(fleet, status, "launchFailures") &&
            is_as_stored(fleet, status, "ingressDigest"));
}

/*
 * Fleets take turns, so behind a long queue each moves by one machine at a time, and would report
 * every one of them.
 */
static int64_t status_interval_ms(const struct pass *pass, const json_t *status)
{
    if (!is_mere_progress(pass, status))
        return STATUS_INTERVAL_MS;
    int64_t backlog_ms = (int64_t)queue_depth(pass->ctl->queue) * STATUS_DELAY_PER_TASK_MS;
    return min64(max64(STATUS_INTERVAL_MS, backlog_ms), LONGEST_STATUS_INTERVAL_MS);
}

int fleet_report(struct pass *pass)
{
    const struct fleet *fleet = pass->fleet;
    struct fleet_memory *memory = pass->memory;
    AUTO_CLEAR(readiness) struct readiness readiness = { 0 };
    if (fleet->object.deleted_ms)
        judge_deletion(pass, &readiness);
    else
        judge(pass, &readiness);
    struct firewalls firewalls = firewalls_review(pass);
    judge_firewalls(pass, &firewalls, &readiness);

    json_auto_t *status = describe(pass, &firewalls);
    struct report report = { pass->ctl->fleets, &fleet->object, &fleet->reported, &readiness,
                             status };
    int64_t wait_ms =
        memory->status_written_ms + status_interval_ms(pass, status) - clock_mono_ms();
    if (wait_ms > 0 && !report_is_news(&report)) {
        task_again(pass->result, min64(wait_ms, EVENT_INTERVAL_MS)); /* the queue may shorten */
        return 0;
    }

    /* The host list first: whoever waits for Ready reads it next. */
    json_auto_t *files = NULL;
    bool are_hosts_current = hosts_are_current(pass, &files);
    if (!are_hosts_current || report_complete(&report))
        memory->status_written_ms = clock_mono_ms();
    if ((!are_hosts_current && hosts_write(pass, files) < 0) ||
        report_write(&report, &pass->result->err) < 0)
        return -1;
    write_events(pass);
    return 0;
}
