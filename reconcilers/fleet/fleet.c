/* The Fleet reconciler: observe, plan, act, report. It never waits on a cloud. */
#include <stdio.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/api/service.h"
#include "reconcilers/common/deletion.h"
#include "reconcilers/common/finalizer.h"
#include "reconcilers/fleet/autoscale.h"
#include "reconcilers/fleet/volumes.h"
#include "reconcilers/fleet/wiring.h"
#include "reconcilers/state/secrets.h"
#include "reconcilers/state/spending.h"

static void forget(struct controller *ctl, const char *key)
{
    cost_tracker_cancel_all(ctl->costs, key);
    secrets_subscribe(ctl->secrets, (struct secret_reader){ key, queue_fleet }, NULL);
    unavailable_offers_forget_requester(ctl->unavailable, key);
    demands_forget_fleet(ctl, key);
    fleet_state_forget(ctl, key);
}

static void update_state_from_members(struct fleet_ctx *ctx)
{
    struct fleet_state *state = ctx->state;
    if (ctx->members.len < state->member_count)
        state->member_left_mono_ms = clock_mono_ms();
    state->member_count = ctx->members.len;

    bool shows_launches_work =
        !state->needs_whole_group || (ctx->placement && ctx->placement->was_whole);
    EACH(member, &ctx->members) {
        const struct instance *instance = member->instance;
        if (shows_launches_work && !member->is_outdated)
            fleet_state_record_ready(state, instance->status.first_ready_wall_ms);
        strlist_add_once(&state->backends, instance->backend_key);
    }
}

static void record_vacated_indexes(struct fleet_ctx *ctx)
{
    struct fleet_state *state = ctx->state;
    if (ctx->decision.missing == 0)
        map_clear(&state->vacated);
    EACH(member, &ctx->members) {
        bool is_vacated = !member_is_active(member) && !member->is_surplus;
        if (!is_vacated && state->vacated.len == 0)
            continue;
        char index[16];
        snprintf(index, sizeof(index), "%d", member->index);
        if (is_vacated)
            map_entry(&state->vacated, index);
        else
            map_remove(&state->vacated, index);
    }
}

static void set_timers(struct fleet_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    if (fleet->expires_wall_ms > clock_wall_ms())
        task_again(ctx->result, min64(fleet->expires_wall_ms - clock_wall_ms(), HOUR_MS));
    if (fleet->invalid || fleet->replace_after_ms == NEVER_MS)
        return;
    EACH(member, &ctx->members)
        if (member->unhealthy_ms != NEVER_MS && member->unhealthy_ms < fleet->replace_after_ms)
            task_again(ctx->result, fleet->replace_after_ms - member->unhealthy_ms);
}

static bool is_waiting_after_restart(const struct fleet_ctx *ctx)
{
    if (ctx->wanted.budget.is_pending)
        return true;
    EACH(account, &ctx->accounts) {
        const struct backend *backend = account->backend;
        if (account->is_starting && backend->was_listed && fleet_ctx_may_use(ctx, account))
            return true;
    }
    return ctx->membership.is_starting;
}

static void accept_plan(struct fleet_ctx *ctx)
{
    struct plan *plan = &ctx->plan;
    member_list_clear(&ctx->members);
    ctx->members = members_copy(&plan->members);
    ctx->decision = plan->decision;
    ctx->blocker = plan->blocker;
    if (plan->fault.kstatus)
        conditions_set(&ctx->fault, plan->fault.kstatus, plan->fault.reason, "%s",
                       plan->fault.message);
    ctx->state->may_launch = ctx->snapshot.were_backends_listed || plan->is_recovered;
}

/* Makes sure that the Fleet is queued again when what the plan waits for may have happened. */
static void await_blockers(struct fleet_ctx *ctx)
{
    const struct plan *plan = &ctx->plan;
    workloads_await(ctx);
    if (plan->awaits_listing)
        task_again(ctx->result, SECOND_MS);
    if (plan->awaits_cluster_location)
        queue_cluster(ctx->ctl, ctx->fleet->cluster_key, 0);
    if (plan->awaits_room)
        shortage_await_room(ctx);
    if (plan->shortage.reason)
        shortage_record(ctx);
    if (plan->decision.launches > 0 && ctx->snapshot.history.is_backing_off)
        task_again(ctx->result, max64(ctx->state->not_before_mono_ms - clock_mono_ms(), 1));
}

static int act(struct fleet_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    accept_plan(ctx);
    shortage_record_search(ctx);
    shortage_record_stock(ctx);
    await_blockers(ctx);
    replacements_reserve(ctx);
    if (ctx->plan.is_releasing)
        return members_remove_chosen(ctx);
    if (fleet->invalid && !ctx->wanted.scaling.is_expired)
        return 0;
    record_vacated_indexes(ctx);
    if (fleet->paused)
        return 0;

    int failures = ctx->state->failures;
    if (members_remove_chosen(ctx) < 0 || adoption_end_hold(ctx) < 0 ||
        adoption_record_displaced(ctx) < 0)
        return -1;
    if (ctx->decision.missing == 0 && !autoscale_is_behind(ctx) &&
        !MEMBERS_COUNT(&ctx->members, !m->is_rented || !member_is_active(m))) {
        fleet_state_end_shortage(ctx->state);
        ctx->state->retries_due = 0;
    }
    if (ctx->state->failures == failures)
        return autoscale_launch(ctx, launch_machines);
    task_again(ctx->result, 1); /* the plan did not know of these failures */
    return 0;
}

/* Each term only grows, so the sum changes when any of them does. */
static uint64_t sum_of_inputs(const struct fleet_ctx *ctx)
{
    const struct cluster *cluster = ctx->membership.cluster;
    uint64_t sum = cluster ? (uint64_t)cluster->object.generation : 0;
    EACH(account, &ctx->accounts)
        sum += account->epoch;

    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    fleet_secret_names(ctx->fleet, &names);
    EACH(name, &names) {
        AUTO(secret) struct secret *secret = NULL;
        struct err ignored;
        if (secrets_get(ctx->ctl->secrets, ctx->fleet->object.namespace, *name, &secret,
                        &ignored) == 0)
            sum += secret->object.version;
    }
    return sum;
}

/* Shows the user a write that a quota or an admission policy rejected. Returns -1. */
static int report_if_rejected(struct fleet_ctx *ctx)
{
    struct err why = ctx->result->err;
    if (why.kind == ERR_DENIED || why.kind == ERR_INVALID) {
        conditions_set(&ctx->fault, KSTATUS_RECONCILING, REASON_PROVISIONING,
                       "the API server rejected a write: %s", why.text);
        IGNORE_FAILURE(fleet_report(ctx)); /* the first failure is retried, and this with it */
        ctx->result->err = why;
    }
    return -1;
}

/* The placement group is evaluated only after every machine that can be adopted has been. */
static int sync_and_plan(struct fleet_ctx *ctx)
{
    fleet_ctx_plan(ctx);
    if (ctx->plan.adoptions.len)
        return 0;
    bool has_group = ctx->placement != NULL;
    if (placement_sync(ctx) < 0)
        return -1;
    if (has_group)
        fleet_ctx_plan(ctx);
    return 0;
}

static int converge(struct fleet_ctx *ctx)
{
    struct err ignored;
    if (controller_may_act(ctx->ctl, ctx->fleet->object.namespace, &ignored) < 0 ||
        is_waiting_after_restart(ctx)) {
        task_again(ctx->result, SECOND_MS);
        return 0;
    }

    if (nodes_is_missing(ctx))
        return nodes_fill_in(ctx) < 0 ? report_if_rejected(ctx) : 0;
    if (mesh_port_is_stale(ctx))
        return mesh_port_store(ctx);

    autoscale_warn_of_nodes(ctx);
    bool has_new_spec = false;
    if (nodes_take_back(ctx, &has_new_spec) < 0)
        return report_if_rejected(ctx);
    if (has_new_spec)
        return 0;
    fleet_state_record_changes(ctx->state, ctx->fleet, sum_of_inputs(ctx));
    shortage_begin_round(ctx);
    replacements_release(ctx);
    if (fleet_volumes_update_spec_digests(ctx) < 0 || adopt_objects(ctx) < 0 ||
        sync_and_plan(ctx) < 0)
        return report_if_rejected(ctx);
    if (ctx->plan.adoptions.len) {
        if (adopt_machines(ctx) < 0)
            return report_if_rejected(ctx);
        task_again(ctx->result, 1);
        return 0;
    }

    int outcome = act(ctx);
    autoscale_offer_supply(ctx);
    if (outcome < 0 || idle_record(ctx) < 0)
        return report_if_rejected(ctx);
    set_timers(ctx);
    ssh_tasks_queue_due(ctx);
    /* It would look as if nothing were missing. The demand task queues the Fleet again. */
    if (ctx->decision.missing == 0 && autoscale_is_behind(ctx))
        return 0;
    /* Let the launch call the cloud first. The new Instances queue the Fleet again, to report. */
    return ctx->has_launched && ctx->decision.launches == ctx->decision.missing &&
                   !ctx->blocker.reason
               ? 0
               : fleet_report(ctx);
}

int fleet_reconcile(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(fleet) struct fleet *fleet = cached_fleet(ctl, key);
    if (!fleet) {
        forget(ctl, key);
        return 0;
    }
    if (!finalizer_is_present(&fleet->object))
        return finalizer_add(ctl->fleets, &fleet->object, &result->err);

    if (fleet->object.deleted_wall_ms && !may_finalize(ctl, fleet->object.namespace, result))
        return 0;

    if (fleet_has_service(fleet))
        queue_task(ctl, KIND_ID_FLEET, FLEET_TASK_SERVICE, (struct task_request){ .key = key });

    AUTO_CLEAR(strlist) struct strlist secret_names = { 0 };
    fleet_secret_names(fleet, &secret_names);
    secrets_subscribe(ctl->secrets, (struct secret_reader){ key, queue_fleet }, &secret_names);
    if (catch_up_with_spec(ctl, fleet, &result->err) < 0)
        return -1;

    AUTO_CLEAR(fleet_ctx)
    struct fleet_ctx ctx = {
        .ctl = ctl,
        .fleet = fleet,
        .state = fleet_state_for(ctl, fleet),
        .result = result,
        .membership = membership_get(ctl, fleet->cluster_key),
    };
    ctx.wanted = requirements_of_fleet(fleet, ctx.membership.cluster, clock_wall_ms());
    ctx.wanted.budget = budget_limits_now(ctl, fleet->object.namespace);
    autoscale_begin(&ctx);
    fleet_ctx_observe(&ctx);
    accounts_in(ctl, fleet->object.namespace, &ctx.accounts);
    update_state_from_members(&ctx);
    return fleet->object.deleted_wall_ms ? fleet_finalize(&ctx) : converge(&ctx);
}
