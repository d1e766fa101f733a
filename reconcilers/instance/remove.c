#include "reconcilers/instance/remove.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/api/service.h"
#include "reconcilers/instance/flush.h"
#include "reconcilers/instance/queued.h"
#include "reconcilers/instance/search.h"
#include "reconcilers/instance/volumes.h"
#include "reconcilers/state/runs.h"
#include "reconcilers/state/service_state.h"
#include "reconcilers/state/spending.h"
#include "reconcilers/state/tombstones.h"

#define FIRST_STEP_MS 250
#define MAX_STEP_INTERVAL_MS (15 * SECOND_MS)
#define MAX_DRAIN_INTERVAL_MS (10 * SECOND_MS)
#define FINAL_DRAIN_TIMEOUT_MS (15 * MINUTE_MS)
/* For proxies to see that a machine has left its Service, and for short requests to end. */
#define SERVICE_GRACE_MS (10 * SECOND_MS)
#define SERVICE_TIMEOUT_MS (2 * MINUTE_MS)

static int64_t fleet_deadline_wall_ms(const struct instance_ctx *ctx,
                                      const struct deletion_decision *deletion)
{
    const struct fleet *fleet = ctx->fleet;
    int64_t since_wall_ms = ctx->instance->object.deleted_wall_ms;
    if (fleet && fleet->drain_timeout_ms != NEVER_MS && !fleet->invalid)
        return since_wall_ms + fleet->drain_timeout_ms;
    if (fleet && fleet->object.deleted_wall_ms)
        return max64(since_wall_ms, fleet->object.deleted_wall_ms) + FINAL_DRAIN_TIMEOUT_MS;
    if (fleet && fleet_is_expired(fleet, clock_wall_ms()))
        return max64(since_wall_ms, fleet->expires_wall_ms) + FINAL_DRAIN_TIMEOUT_MS;
    return deletion->overrides_pause ? since_wall_ms + FINAL_DRAIN_TIMEOUT_MS : NEVER_MS;
}

/* When the machine is deleted even if it is not drained, or NEVER_MS. */
static int64_t drain_deadline_wall_ms(const struct instance_ctx *ctx,
                                      const struct deletion_decision *deletion)
{
    int64_t own_wall_ms = fleet_deadline_wall_ms(ctx, deletion);
    int64_t released_wall_ms = budgets_released_wall_ms(ctx->ctl, ctx->instance->object.namespace);
    if (!released_wall_ms || ctx->instance->offer.price == 0)
        return own_wall_ms;
    int64_t budget_wall_ms = released_wall_ms + RELEASE_DRAIN_MS;
    return own_wall_ms == NEVER_MS ? budget_wall_ms : min64(own_wall_ms, budget_wall_ms);
}

/* A machine that is gone holds no work, and its pods would never finish. */
static bool is_confirmed_gone(struct instance_ctx *ctx)
{
    const struct machine *known = &ctx->attempt->machine;
    const struct listed_machine *listed =
        inventory_find(ctx->account.inventory, known->name, known->id);
    if (listed && !listed->missing)
        return listed->machine.state == MACHINE_PREEMPTED;
    if (!ctx->account.is_reachable || instance_settle_left_ms(ctx) > 0)
        return false;

    AUTO_CLEAR(machine) struct machine machine = machine_copy(known);
    struct err why;
    return ctx->account.cloud->driver->get(ctx->account.cloud, &machine, &why) < 0 &&
           why.kind == ERR_NOT_FOUND;
}

static void ask_for_lost_attempt(struct instance_ctx *ctx)
{
    queue_run_machine(ctx->ctl, ctx->instance, 0);
    instance_set_not_ready(
        ctx, PHASE_DRAINING, REASON_DRAINING, "%s",
        ctx->state.run_trace == RUN_TRACE_FOUND
            ? "the drain is held by a Run from before the machine was adopted: "
              "apply that Run again, wait for it, or set the Fleet's drainTimeout"
            : "asking the adopted machine whether a Run is on it");
}

/* The Run's release of the machine queues the Instance, and so does the machine's answer. */
static bool is_held_by_run(struct instance_ctx *ctx, const struct deletion_decision *deletion)
{
    AUTO(run) struct run *run = run_on_machine(ctx->ctl, ctx->instance);
    int64_t deadline_wall_ms = drain_deadline_wall_ms(ctx, deletion);
    if ((!run && !instance_may_hold_lost_attempt(ctx->ctl, ctx->instance)) ||
        ctx->attempt->failure ||
        (deadline_wall_ms != NEVER_MS && clock_wall_ms() >= deadline_wall_ms))
        return false;
    if (is_confirmed_gone(ctx))
        return false;
    if (run)
        instance_set_not_ready(ctx, PHASE_DRAINING, REASON_DRAINING, "the drain is held by Run %s",
                               run->object.name);
    else
        ask_for_lost_attempt(ctx);
    task_again(ctx->result, MAX_DRAIN_INTERVAL_MS);
    if (deadline_wall_ms != NEVER_MS)
        task_again(ctx->result, deadline_wall_ms - clock_wall_ms());
    return true;
}

/* Returns whether no request is sent to the machine any more. */
static bool leave_service(struct instance_ctx *ctx, const struct deletion_decision *deletion)
{
    const struct instance *instance = ctx->instance;
    if (!ctx->fleet || !fleet_has_service(ctx->fleet) || !instance_was_ready(instance) ||
        ctx->attempt->failure || instance->status.phase == PHASE_TERMINATING)
        return true;
    int64_t deadline_wall_ms = instance->object.deleted_wall_ms + SERVICE_TIMEOUT_MS;
    if (drain_deadline_wall_ms(ctx, deletion) != NEVER_MS)
        deadline_wall_ms = min64(deadline_wall_ms, drain_deadline_wall_ms(ctx, deletion));
    int64_t left_ms = deadline_wall_ms - clock_wall_ms();
    int64_t departed_mono_ms = service_departed_mono_ms(ctx->ctl, instance);
    if (departed_mono_ms)
        left_ms = min64(left_ms, departed_mono_ms + SERVICE_GRACE_MS - clock_mono_ms());
    if (left_ms <= 0)
        return true;
    instance_set_not_ready(ctx, PHASE_DRAINING, REASON_DRAINING, "leaving Service %s",
                           ctx->fleet->object.name);
    task_again(ctx->result, left_ms);
    return false;
}

/* Returns whether the machine may be destroyed now. */
static bool drain_step(struct instance_ctx *ctx, const struct deletion_decision *deletion)
{
    const struct attempt *attempt = ctx->attempt;
    bool is_gone = attempt->failure == FAILURE_GONE || attempt->failure == FAILURE_PREEMPTED;
    /* A Cluster that is missing may have had a join. */
    bool is_missing = ctx->instance->cluster_key && !ctx->membership.cluster;
    bool may_have_joined = is_missing || membership_has_join(&ctx->membership);
    if (!may_have_joined || !attempt->machine.id || is_gone)
        return true;
    int64_t deadline_wall_ms = drain_deadline_wall_ms(ctx, deletion);
    if (deadline_wall_ms != NEVER_MS && clock_wall_ms() >= deadline_wall_ms) {
        log_warn("drain timed out", "instance", ctx->instance->object.key);
        return true;
    }

    AUTO_FREE char *held_by = NULL;
    if (is_missing) {
        held_by = xstrdup("its Cluster, which is missing: apply it again");
    } else if (!ctx->membership.join) {
        held_by = xstrdup("its Cluster, which is not ready");
    } else if (join_is_elsewhere(ctx)) {
        held_by = xasprintf("its Cluster, which no longer names the server that it joined (%s): "
                            "name that one again, or set the Fleet's drainTimeout",
                            ctx->status.joined_server);
    } else {
        AUTO(join_call) struct join_call *call = join_ask(ctx, JOIN_DRAIN);
        if (!call)
            return false;
        held_by = call->outcome < 0 ? xasprintf("an error: %s", call->err.text) : TAKE(call->text);
    }
    if (!held_by || is_confirmed_gone(ctx))
        return true;

    instance_set_not_ready(ctx, PHASE_DRAINING, REASON_DRAINING, "the drain is held by %s",
                           held_by);
    instance_retry_later(ctx, FIRST_STEP_MS, MAX_DRAIN_INTERVAL_MS, 0);
    return false;
}

static void report_still_billing(struct instance_ctx *ctx, const struct err *why)
{
    const struct instance *instance = ctx->instance;
    log_warn("delete will be retried", "instance", instance->object.key, "error", why->text);
    instance_set_not_ready(ctx, PHASE_TERMINATING, REASON_DELETE_FAILING,
                           "machine %s (%s) may still be billing %s an hour: %s",
                           instance->machine_name, text_or(ctx->attempt->machine.id, "no id"),
                           money_format(instance->offer.price).text, why->text);
    instance_retry_later(ctx, SECOND_MS, MINUTE_MS, why->retry_after_ms);
}

/* A cloud may answer "not found" for a machine that it has only just accepted. */
static bool is_not_found_reliable(const struct instance_ctx *ctx)
{
    const struct attempt *attempt = ctx->attempt;
    bool never_started = attempt->failure == FAILURE_NO_CAPACITY ||
                         attempt->failure == FAILURE_QUOTA || attempt->failure == FAILURE_REFUSED;
    return !attempt->machine.id || attempt->was_seen || never_started ||
           instance_settle_left_ms(ctx) <= 0;
}

/* Returns whether the disks that must stay are safe. Appends their names. */
static bool spare_disks(struct instance_ctx *ctx, struct strlist *spared)
{
    struct err why;
    if (instance_volumes_spare(ctx, spared, &why) < 0) {
        report_still_billing(ctx, &why);
        return false;
    }
    return true;
}

static MUST_CHECK int destroy_machine(struct instance_ctx *ctx, const struct strlist *spared,
                                      struct err *err)
{
    struct cloud *c = ctx->account.cloud;
    struct machine *machine = &ctx->attempt->machine;
    machine->spared_disks = spared;
    int outcome = c->driver->destroy(c, machine, err);
    machine->spared_disks = NULL;
    attempt_on_machine(ctx->attempt);
    return outcome;
}

static const char *describe_delete_reason(enum delete_reason reason)
{
    switch (reason) {
    case DELETE_REASON_REPLACE:
        return ": its Fleet is replacing it";
    case DELETE_REASON_SURPLUS:
        return ": its Fleet has more machines than it wants";
    case DELETE_REASON_WITH_FLEET:
        return ": its Fleet is being deleted";
    case DELETE_REASON_NONE:
        break;
    }
    return "";
}

/* A restart loses the delete reason, so a stored message is kept, which also saves a write. */
static void report_destroying(struct instance_ctx *ctx)
{
    static const char text[] = "the machine is being deleted";
    if (ctx->status.phase != PHASE_TERMINATING ||
        !text_starts_with(ctx->status.conditions.message, text))
        instance_set_not_ready(ctx, PHASE_TERMINATING, REASON_DRAINING, "%s%s", text,
                               describe_delete_reason(ctx->state.delete_reason));
}

/* Returns whether the machine and its cloud resources are gone. */
static bool destroy_step(struct instance_ctx *ctx, const struct strlist *spared)
{
    struct attempt *attempt = ctx->attempt;
    const struct listed_machine *listed =
        inventory_find(ctx->account.inventory, attempt->machine.name, attempt->machine.id);
    /* A stored record, such as status.retained, may name a machine that no list has shown yet. */
    attempt->was_seen |= listed && listed->seen_mono_ms != 0;
    bool is_reliable = is_not_found_reliable(ctx);
    uint64_t effects = cloud_call_stats().effects;

    struct err why;
    if (destroy_machine(ctx, spared, &why) == 0) {
        attempt->was_seen |= cloud_call_stats().effects != effects && !ctx->instance->has_volumes;
        report_destroying(ctx);
        instance_retry_later(ctx, FIRST_STEP_MS, MAX_STEP_INTERVAL_MS, 0);
        return false;
    }
    if (why.kind != ERR_NOT_FOUND) {
        report_still_billing(ctx, &why);
        return false;
    }
    if (!is_reliable) {
        json_decref(TAKE(attempt->machine.driver_state));
        instance_set_not_ready(
            ctx, PHASE_TERMINATING, REASON_DRAINING,
            "the cloud does not show the new machine yet; waiting for settleTime to pass");
        instance_retry_later(ctx, SECOND_MS, MAX_STEP_INTERVAL_MS, 0);
        task_again(ctx->result, instance_settle_left_ms(ctx));
        return false;
    }
    if (attempt->machine.id) {
        tombstone_add(ctx->ctl, ctx->instance->machine_name, attempt->machine.id);
        log_info("machine deleted", "instance", ctx->instance->object.key, "id",
                 attempt->machine.id);
        queue_poll(ctx->ctl, ctx->instance->backend_key, 1);
    }
    return true;
}

/* Returns whether it is done. After a timeout, the node or worker is left on the server. */
static bool leave_cluster(struct instance_ctx *ctx)
{
    if (!membership_has_join(&ctx->membership))
        return true;
    AUTO(join_call) struct join_call *call = NULL;
    if (ctx->membership.join && !(call = join_ask(ctx, JOIN_REMOVE)))
        return false;
    if (call && call->outcome == 0)
        return true;

    const char *why = call ? call->err.text : "its Cluster is not ready";
    if (clock_wall_ms() >= ctx->instance->object.deleted_wall_ms + FINAL_DRAIN_TIMEOUT_MS &&
        ctx->attempt->tries > 3) {
        log_warn("node or worker left behind", "name", ctx->instance->machine_name, "error", why);
        return true;
    }
    instance_set_not_ready(ctx, PHASE_TERMINATING, REASON_DELETE_FAILING,
                           "the machine is gone, but its node or worker cannot be removed: %s",
                           why);
    instance_retry_later(ctx, SECOND_MS, MAX_STEP_INTERVAL_MS, 0);
    return false;
}

bool remove_step(struct instance_ctx *ctx, const struct deletion_decision *deletion)
{
    struct attempt *attempt = ctx->attempt;
    if (!instance_retry_is_due(ctx))
        return false;
    if (attempt->teardown == TEARDOWN_NOT_STARTED) {
        if (is_held_by_run(ctx, deletion) || !leave_service(ctx, deletion) ||
            !drain_step(ctx, deletion) || !flush_step(ctx))
            return false;
        attempt->teardown = TEARDOWN_KEEPING_DISKS;
        instance_retry_reset(ctx);
    }
    if (attempt->teardown != TEARDOWN_DESTROYED) {
        /* Every call to destroy needs the names of the disks that stay. */
        AUTO_CLEAR(strlist) struct strlist spared = { 0 };
        if (!spare_disks(ctx, &spared))
            return false;
        attempt->teardown = TEARDOWN_DESTROYING;
        if (!destroy_step(ctx, &spared))
            return false;
        attempt->teardown = TEARDOWN_DESTROYED;
        instance_retry_reset(ctx);
    }
    bool is_in_usage =
        ctx->instance->status.queued ? queued_is_in_usage(ctx) : instance_is_in_usage(ctx, true);
    return is_in_usage && !remove_duplicates(ctx) && leave_cluster(ctx);
}
