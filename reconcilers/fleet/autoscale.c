/* Takes the requests of the joined cluster's demand task to the planner: see state/demands.h. */
#include "reconcilers/fleet/autoscale.h"

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"

/* After a create whose outcome is unknown, the watch needs time to show the Instance. */
#define UNKNOWN_CREATE_DELAY_MS (2 * SECOND_MS)
/* How long the pods of a machine that is gone may take to be made again and found unschedulable. */
#define PODS_RETURN_MS (10 * SECOND_MS)

bool fleet_serves_pods(const struct fleet_ctx *ctx)
{
    return ctx->fleet->autoscale.is_on && ctx->membership.cluster &&
           json_at(ctx->membership.cluster->join, "kubernetes");
}

void autoscale_begin(struct fleet_ctx *ctx)
{
    if (fleet_serves_pods(ctx))
        ctx->demand = demands_get(ctx->ctl, ctx->fleet);
    else if (ctx->state->has_served_pods)
        demands_forget_fleet(ctx->ctl, ctx->fleet->object.key);
    ctx->state->has_served_pods = fleet_serves_pods(ctx);
}

static bool is_unseen(const struct fleet_ctx *ctx, const struct member *member)
{
    return !map_has(&ctx->demand.asked->uses, member->machine_name);
}

/* How many requests are used up. A machine that came for another reason may answer any of them. */
static size_t count_used(const struct fleet_ctx *ctx)
{
    size_t all = ctx->demand.asked->requests.len;
    if (MEMBERS_COUNT(&ctx->members, is_unseen(ctx, m) && !m->instance->rented_for))
        return all;
    int64_t used =
        max64((int64_t)ctx->demand.launched, MEMBERS_COUNT(&ctx->members, is_unseen(ctx, m)));
    return (size_t)min64(used, (int64_t)all);
}

/*
 * The Fleet shrinks with each machine that goes, until its pods ask for another. An update that
 * went on meanwhile would exceed maxUnavailable.
 */
static void hold_update(struct fleet_ctx *ctx)
{
    const struct fleet_demand *asked = ctx->demand.asked;
    int64_t left_ms = ctx->state->member_left_mono_ms + PODS_RETURN_MS - clock_mono_ms();
    bool is_held = left_ms > 0 || (fleet_serves_pods(ctx) && (!asked || asked->arriving_pods > 0));
    ctx->wanted.scaling.is_rolling = ctx->fleet->rolling && !is_held;
    if (ctx->fleet->rolling && left_ms > 0)
        task_again(ctx->result, left_ms);
}

void autoscale_observe(struct fleet_ctx *ctx)
{
    ctx->yields_to_peers = false;
    if (!ctx->fleet->autoscale.is_on)
        return;
    hold_update(ctx);
    autoscale_observe_runs(ctx);
    idle_observe(ctx);
    /* The pods chose the location, and the Cluster's status shows it only a moment later. */
    if (ctx->members.len && requirements_are_colocated(&ctx->wanted) &&
        !ctx->snapshot.cluster.place.backend)
        ctx->snapshot.cluster.place = (struct location_constraint){
            .backend = ctx->members.items[0].backend,
            .region = ctx->members.items[0].offer.region,
        };
    const struct fleet_demand *asked = ctx->demand.asked;
    size_t used = asked ? count_used(ctx) : 0;
    if (!asked || used == asked->requests.len)
        return;
    ctx->yields_to_peers = peers_go_first(ctx, false);
    if (ctx->yields_to_peers)
        return;
    ctx->snapshot.demand.requests =
        (struct machine_requests){ asked->requests.items + used, asked->requests.len - used };
    if (asked->place.backend && requirements_are_colocated(&ctx->wanted))
        ctx->snapshot.cluster.place = asked->place;
}

bool autoscale_is_behind(const struct fleet_ctx *ctx)
{
    const struct demand_view *view = &ctx->demand;
    if (!fleet_serves_pods(ctx) || !ctx->membership.join || view->error)
        return false;
    if (!view->asked || ctx->yields_to_peers)
        return true;
    /* A launch that has failed and gone leaves pods without an answer. */
    int still_there = MEMBERS_COUNT(&ctx->members, !is_unseen(ctx, m));
    int new_ones = (int)ctx->members.len - still_there;
    return (view->asked->is_unsettled && still_there < (int)view->asked->uses.len) ||
           new_ones < (int)view->launched;
}

/* Until the watch shows an Instance whose create had no reply, its Run would ask for another. */
static bool awaits_unknown_create(struct fleet_ctx *ctx)
{
    int64_t left_ms = ctx->state->unknown_create_until_mono_ms - clock_mono_ms();
    if (left_ms <= 0 || ctx->snapshot.demand.of_runs.machines == 0)
        return false;
    task_again(ctx->result, left_ms);
    return true;
}

static int launch_for_demand(struct fleet_ctx *ctx, int (*launch)(struct fleet_ctx *ctx))
{
    if (!fleet_serves_pods(ctx) || ctx->plan.launches.len == 0)
        return launch(ctx);
    if (ctx->snapshot.demand.requests.len > 0 && peers_go_first(ctx, true)) {
        task_again(ctx->result, 1); /* to plan without the requests */
        return 0;
    }
    /* Whoever withdrew the demand has queued the Fleet. */
    if (!demands_begin_launch(ctx->ctl, ctx->fleet, &ctx->demand))
        return 0;

    int outcome = launch(ctx);
    size_t all = ctx->demand.asked ? ctx->demand.asked->requests.len : 0;
    size_t left = ctx->snapshot.demand.requests.len;
    if (outcome < 0 || ctx->has_launched)
        left -= outcome < 0 ? left : (size_t)min64((int64_t)left, (int64_t)ctx->plan.launches.len);
    demands_end_launch(ctx->ctl, ctx->fleet, all - left);
    if (outcome < 0)
        demands_wake(ctx->ctl, ctx->fleet->cluster_key, UNKNOWN_CREATE_DELAY_MS);
    return outcome;
}

int autoscale_launch(struct fleet_ctx *ctx, int (*launch)(struct fleet_ctx *ctx))
{
    peers_rearm_wait(ctx);
    if (awaits_unknown_create(ctx))
        return 0;
    int outcome = launch_for_demand(ctx, launch);
    if (outcome < 0 && ctx->result->err.kind == ERR_UNKNOWN)
        ctx->state->unknown_create_until_mono_ms = clock_mono_ms() + UNKNOWN_CREATE_DELAY_MS;
    return outcome;
}

void autoscale_offer_supply(struct fleet_ctx *ctx)
{
    if (!fleet_serves_pods(ctx) || !ctx->membership.join)
        return;
    const struct plan *plan = &ctx->plan;
    const struct launch_history *history = &ctx->snapshot.history;
    /* The task sees for itself which offers match, in whatever location it chooses. */
    bool has_fault =
        plan->fault.kstatus && !text_equal(plan->fault.reason, REASON_NO_MATCHING_OFFER);
    struct fleet_supply supply = {
        .is_known = true,
        .may_launch = plan->is_recovered && !has_fault && !ctx->fleet->paused &&
                      !history->is_backing_off && !ctx->snapshot.missing_input,
        .rejected_since_mono_ms = ctx->state->rejected_since_mono_ms,
    };
    bool has_changed = demands_set_supply(ctx->ctl, ctx->fleet, supply);
    AUTO_FREE char *key =
        demand_task_key(ctx->membership.cluster, join_server(ctx->membership.join));
    if (has_changed || !demands_is_subscribed(ctx->ctl, key, ctx->fleet->cluster_key))
        queue_demand(ctx->ctl, key, 0);
}
