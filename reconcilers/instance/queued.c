#include "reconcilers/instance/queued.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/common/billing.h"
#include "reconcilers/instance/launch.h"
#include "reconcilers/instance/precheck.h"

#define ASK_AGAIN_MS (5 * SECOND_MS)

void queued_track(struct instance_ctx *ctx)
{
    struct attempt *attempt = ctx->attempt;
    enum machine_state state = attempt->machine.state;
    int64_t started_wall_ms = attempt->machine.created_wall_ms;
    /* A request that expires or is withdrawn may pass through the other states on its way out. */
    bool has_started = started_wall_ms || state == MACHINE_STARTING || state == MACHINE_RUNNING ||
                       state == MACHINE_PREEMPTED;
    if (state == MACHINE_QUEUED && attempt->machine.id) {
        ctx->status.queued = true;
    } else if (ctx->status.queued && has_started) {
        ctx->status.queued = false;
        attempt->launched_wall_ms = min64(started_wall_ms ?: INT64_MAX, clock_wall_ms());
    }
}

/* A running machine would stay after such an edit, but nobody wants to start paying for one. */
static bool is_wanted(const struct instance_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    const struct instance *instance = ctx->instance;
    if (instance->adopted_id)
        return instance->offer.flex_start == fleet->filter.flex_start;
    return fleet_has_spec_digest(fleet, instance->spec_digest) &&
           strlist_allows(&fleet->backends, kube_key_name(instance->backend_key)) &&
           offer_filter_accepts(&fleet->filter, &instance->offer);
}

void queued_step(struct instance_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    struct attempt *attempt = ctx->attempt;
    /* For the deadline, and to keep the join token alive. */
    task_again(ctx->result, MINUTE_MS);
    if (!fleet || fleet->invalid || ctx->instance->protected || !ctx->account.is_reachable ||
        ctx->status.first_ready_wall_ms)
        return;
    if (!is_wanted(ctx)) {
        attempt_fail(attempt, FAILURE_WITHDRAWN, "the Fleet changed while the request was queued");
        return;
    }

    /* The cloud should end the wait by itself, and has bootTimeout more to do so. */
    int64_t limit_ms = fleet->flex_start.max_wait_ms + fleet->boot_timeout_ms;
    int64_t seen_wall_ms = clock_wall_ms() - (clock_mono_ms() - attempt->observed_mono_ms);
    /* An adopted request has no launch time. */
    int64_t since_wall_ms = attempt->launched_wall_ms ?: ctx->instance->object.created_wall_ms;
    if (seen_wall_ms - since_wall_ms < limit_ms)
        return;
    struct err why;
    err_format(&why, ERR_NO_CAPACITY, "the request was still queued after %s",
               duration_format(limit_ms).text);
    launch_fail_rejected(ctx, &why);
}

/* A request that was found by its name, or adopted, may not be recorded as one yet. */
static bool may_be_queued(const struct instance_ctx *ctx)
{
    const struct machine *machine = &ctx->attempt->machine;
    const struct listed_machine *listed =
        inventory_find(ctx->account.inventory, ctx->instance->machine_name, machine->id);
    return ctx->status.queued || (machine->id && machine->state == MACHINE_QUEUED) ||
           (listed && listed->machine.state == MACHINE_QUEUED && !ctx->attempt->observed_mono_ms);
}

/* A machine beyond `nodes` is held for the work that it may have. A request has none. */
static bool is_held_surplus(const struct instance_ctx *ctx)
{
    return ctx->instance->is_held && ctx->instance->held_at_nodes == fleet_max_nodes(ctx->fleet);
}

static bool is_launch_forbidden(const struct instance_ctx *ctx, bool is_paused)
{
    const struct backend *backend = ctx->account.backend;
    struct err ignored;
    if (!backend || ctx->account.is_starting ||
        controller_may_act(ctx->ctl, ctx->instance->object.namespace, &ignored) < 0)
        return false;
    AUTO(fleet) struct fleet *namesake = cached_fleet(ctx->ctl, ctx->instance->fleet_key);
    if (is_paused || backend->object.deleted_wall_ms || !namesake)
        return true;
    return ctx->fleet && (fleet_is_expired(ctx->fleet, clock_wall_ms()) || is_held_surplus(ctx) ||
                          precheck_exceeds_limit(ctx));
}

/* Asks the cloud. A request that is gone has not been seen to start either. */
static bool is_confirmed_unstarted(struct instance_ctx *ctx)
{
    struct cloud *c = ctx->account.cloud;
    struct attempt *attempt = ctx->attempt;
    ctx->status.queued = true;
    if (!c)
        return false;
    int64_t asked_mono_ms = clock_mono_ms();
    struct err why;
    if (c->driver->get(c, &attempt->machine, &why) == 0) {
        text_replace(&attempt->machine.name, ctx->instance->machine_name);
        attempt->observed_mono_ms = asked_mono_ms;
        queued_track(ctx);
    } else if (why.kind != ERR_NOT_FOUND) {
        if (!attempt->failure)
            instance_set_not_ready(ctx, ctx->status.phase, REASON_DELETE_FAILING,
                                   "the request is not withdrawn yet, and may start: %s", why.text);
        /* The attempt's backoff would also hold back a deletion that needs no answer. */
        task_again(ctx->result, max64(ASK_AGAIN_MS, why.retry_after_ms));
        return false;
    }
    return ctx->status.queued;
}

bool queued_is_stopped(struct instance_ctx *ctx, bool is_paused)
{
    return may_be_queued(ctx) && is_launch_forbidden(ctx, is_paused) && is_confirmed_unstarted(ctx);
}

bool queued_withdraw(struct instance_ctx *ctx)
{
    struct attempt *attempt = ctx->attempt;
    if (attempt->teardown == TEARDOWN_NOT_STARTED && may_be_queued(ctx) &&
        is_confirmed_unstarted(ctx)) {
        attempt->teardown = TEARDOWN_KEEPING_DISKS;
        instance_retry_reset(ctx);
    }
    return ctx->status.queued;
}

/* When it must have ended, had it started. */
static int64_t latest_end_wall_ms(const struct instance_ctx *ctx, int64_t requested_wall_ms)
{
    const struct fleet *fleet = ctx->fleet;
    if (!fleet || !fleet->flex_start.max_run_ms)
        return clock_wall_ms();
    return min64(requested_wall_ms + fleet->flex_start.max_wait_ms + fleet->flex_start.max_run_ms,
                 clock_wall_ms());
}

bool queued_is_in_usage(struct instance_ctx *ctx)
{
    const struct instance *instance = ctx->instance;
    if (departure_has_begun(ctx->ctl, &instance->object))
        return instance_is_in_usage(ctx, true);

    struct cloud *c = ctx->account.cloud;
    struct request_history history;
    struct err why;
    if (c->driver->request_history(c, &ctx->attempt->machine, &history, &why) < 0) {
        instance_set_not_ready(ctx, PHASE_TERMINATING, REASON_DELETE_FAILING,
                               "the request is gone, but it is not known whether it was billed: %s",
                               why.text);
        instance_retry_later(ctx, SECOND_MS, MINUTE_MS, why.retry_after_ms);
        return false;
    }
    if (history.outcome == REQUEST_NEVER_STARTED)
        return instance_is_in_usage(ctx, true);

    int64_t requested_wall_ms =
        instance->status.launched_wall_ms ?: instance->object.created_wall_ms;
    struct departure departure = {
        .object = &instance->object,
        .provider_id = ctx->attempt->machine.id,
        .created_wall_ms = history.started_wall_ms ?: requested_wall_ms,
        .end_wall_ms = history.ended_wall_ms ?: latest_end_wall_ms(ctx, requested_wall_ms),
        .is_cost_unknown = history.outcome == REQUEST_FORGOTTEN,
    };
    if (departure.is_cost_unknown)
        log_warn("the cloud no longer says whether a request started; its time has no price",
                 "instance", instance->object.key);
    return billing_lets_go(ctx->ctl, &departure, ctx->result);
}
