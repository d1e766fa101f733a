/* Takes a machine away: its work first, then the machine, then its place in the Cluster. */
#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/instance/steps.h"

#define FIRST_STEP_MS 250
#define SLOWEST_STEP_MS (15 * SECOND_MS)
#define SLOWEST_DRAIN_MS (10 * SECOND_MS)
#define FINAL_DRAIN_TIMEOUT_MS (15 * MINUTE_MS)

/* The wall time at which a drain is given up, or NEVER_MS. */
static int64_t drain_deadline_ms(const struct run *run, const struct verdict *verdict)
{
    const struct fleet *fleet = run->fleet;
    int64_t since_ms = run->instance->object.deleted_ms;
    if (fleet && fleet->drain_timeout_ms != NEVER_MS && !fleet->invalid)
        return since_ms + fleet->drain_timeout_ms;
    if (fleet && fleet->object.deleted_ms)
        return max64(since_ms, fleet->object.deleted_ms) + FINAL_DRAIN_TIMEOUT_MS;
    if (fleet && fleet_is_expired(fleet, clock_wall_ms()))
        return max64(since_ms, fleet->expires_ms) + FINAL_DRAIN_TIMEOUT_MS;
    return verdict->overrides_pause ? since_ms + FINAL_DRAIN_TIMEOUT_MS : NEVER_MS;
}

/* A machine that is gone holds no work, and its pods would never finish. */
static bool is_confirmed_gone(struct run *run)
{
    const struct machine *known = &run->attempt->machine;
    const struct sighting *sighting =
        inventory_find(run->account.inventory, known->name, known->id);
    if (sighting && !sighting->missing)
        return sighting->machine.state == MACHINE_PREEMPTED;
    if (!run->account.is_reachable || run_settle_left_ms(run) > 0)
        return false;

    AUTO_CLEAR(machine) struct machine machine = machine_copy(known);
    struct err why;
    return run->account.cloud->driver->get(run->account.cloud, &machine, &why) < 0 &&
           why.kind == ERR_NOT_FOUND;
}

/* Returns whether the machine may go. */
static bool drain_step(struct run *run, const struct verdict *verdict)
{
    const struct attempt *attempt = run->attempt;
    if (!membership_has_join(&run->membership) || !attempt->machine.id || attempt->failure)
        return true;
    int64_t deadline_ms = drain_deadline_ms(run, verdict);
    if (deadline_ms != NEVER_MS && clock_wall_ms() >= deadline_ms) {
        log_warn("drain timed out", "instance", run->instance->object.key);
        return true;
    }

    AUTO_FREE char *held_by = NULL;
    struct err why;
    if (!run->membership.join)
        held_by = xstrdup("its Cluster, which is not ready");
    else if (join_drain(run->membership.join, run->instance->machine_name, &held_by, &why) < 0)
        held_by = xasprintf("an error: %s", why.text);
    if (!held_by || is_confirmed_gone(run))
        return true;

    run_report(run, PHASE_DRAINING, REASON_DRAINING, "the drain is held by %s", held_by);
    run_pace(run, FIRST_STEP_MS, SLOWEST_DRAIN_MS, 0);
    return false;
}

static void report_still_billing(struct run *run, const struct err *why)
{
    const struct instance *instance = run->instance;
    log_warn("delete will be retried", "instance", instance->object.key, "error", why->text);
    run_report(run, PHASE_TERMINATING, REASON_DELETE_FAILING,
               "machine %s (%s) may still be billing %s an hour: %s", instance->machine_name,
               text_or(run->attempt->machine.id, "no id"), money_format(instance->offer.price).text,
               why->text);
    run_pace(run, SECOND_MS, MINUTE_MS, why->retry_after_ms);
}

/* A cloud may deny knowing a machine that it has only just accepted. */
static bool is_absence_believable(const struct run *run)
{
    const struct attempt *attempt = run->attempt;
    bool never_started = attempt->failure == FAILURE_NO_CAPACITY ||
                         attempt->failure == FAILURE_QUOTA || attempt->failure == FAILURE_REFUSED;
    return !attempt->machine.id || attempt->was_seen || never_started ||
           run_settle_left_ms(run) <= 0;
}

/* Returns whether the machine and its parts are gone. */
static bool machine_step(struct run *run)
{
    struct attempt *attempt = run->attempt;
    struct cloud *c = run->account.cloud;
    const struct sighting *sighting =
        inventory_find(run->account.inventory, attempt->machine.name, attempt->machine.id);
    /* A stored record, such as status.retained, may name a machine that no list has shown yet. */
    attempt->was_seen |= sighting && sighting->seen_ms != 0;
    bool is_believable = is_absence_believable(run);
    uint64_t effects = cloud_tally().effects;

    struct err why;
    if (c->driver->destroy(c, &attempt->machine, &why) == 0) {
        attempt->was_seen |= cloud_tally().effects != effects && !run->instance->has_volumes;
        run_report(run, PHASE_TERMINATING, REASON_DRAINING, "the machine is being deleted");
        run_pace(run, FIRST_STEP_MS, SLOWEST_STEP_MS, 0);
        return false;
    }
    if (why.kind != ERR_NOT_FOUND) {
        report_still_billing(run, &why);
        return false;
    }
    if (!is_believable) {
        json_decref(TAKE(attempt->machine.driver_state));
        run_report(run, PHASE_TERMINATING, REASON_DRAINING,
                   "the cloud does not show the new machine yet; waiting out settleTime");
        run_pace(run, SECOND_MS, SLOWEST_STEP_MS, 0);
        task_again(run->result, run_settle_left_ms(run));
        return false;
    }
    if (attempt->machine.id) {
        gone_add(run->ctl, run->instance->machine_name, attempt->machine.id);
        log_info("machine deleted", "instance", run->instance->object.key, "id",
                 attempt->machine.id);
        queue_poll(run->ctl, run->instance->backend_key, 1);
    }
    return true;
}

/* Returns whether the Instance may go. A dead record on the server is not worth waiting for ever.
 */
static bool leave_cluster(struct run *run)
{
    if (!membership_has_join(&run->membership))
        return true;
    struct err why;
    if (!run->membership.join)
        err_format(&why, ERR_RETRY, "its Cluster is not ready");
    else if (join_remove(run->membership.join, run->instance->machine_name, &why) == 0)
        return true;

    if (clock_wall_ms() >= run->instance->object.deleted_ms + FINAL_DRAIN_TIMEOUT_MS &&
        run->attempt->tries > 3) {
        log_warn("node or worker left behind", "name", run->instance->machine_name, "error",
                 why.text);
        return true;
    }
    run_report(run, PHASE_TERMINATING, REASON_DELETE_FAILING,
               "the machine is gone, but its node or worker cannot be removed: %s", why.text);
    run_pace(run, SECOND_MS, SLOWEST_STEP_MS, 0);
    return false;
}

bool destroy_step(struct run *run, const struct verdict *verdict)
{
    struct attempt *attempt = run->attempt;
    if (!run_is_due(run))
        return false;
    if (!attempt->is_removing) {
        if (!drain_step(run, verdict))
            return false;
        attempt->is_removing = true;
        run_reset_pace(run);
    }
    if (!attempt->is_destroyed) {
        if (!machine_step(run))
            return false;
        attempt->is_destroyed = true;
        run_reset_pace(run);
    }
    return !remove_twins(run) && leave_cluster(run);
}
