/* Reserves room under the spending limits for each planned launch, and creates its Instance. */
#include "reconcilers/fleet/context.h"
#include "reconcilers/scheduling/reservations.h"
#include "reconcilers/state/firewall_state.h"
#include "reconcilers/state/instance_state.h"

static int launch_one(struct fleet_ctx *ctx, const struct assignment *launch)
{
    const struct candidate *candidate = launch->candidate;
    struct controller *ctl = ctx->ctl;
    const struct fleet *fleet = ctx->fleet;
    AUTO_FREE char *name_prefix = fleet_name_prefix(fleet, ctl->owner);
    AUTO_FREE char *name = naming_new_machine(name_prefix, launch->index);
    if (reserve_launch(ctl->costs, &ctx->wanted, &ctx->snapshot, launch, name, &ctx->result->err) <
        0) {
        ctx->result->err.kind = ERR_CONFLICT; /* another Fleet was quicker */
        return -1;
    }

    struct instance_template params = {
        .backend = candidate->account->backend,
        .offer = candidate->offer,
        .machine_name = name,
        .index = launch->index,
        .rented_for = launch->request ? launch->request->rented_for : NULL,
        .group = fleet->clustered ? ctx->placement->group.name : NULL,
    };
    params.offer.zones = candidate->zone;
    params.offer.hardware.disk_min_gib = offer_filter_disk_gib(&fleet->filter, &candidate->offer);
    firewalls_before_launch(ctl, fleet);
    instance_state_set_created(ctl, name, &candidate->offer);
    if (members_create(ctx, &params) < 0) {
        /* If the Instance was created after all, it checks the limits again before it rents. */
        instance_state_forget(ctl, name);
        cost_tracker_cancel(ctl->costs, name);
        return -1;
    }
    ctx->has_launched = true;
    map_entry(&ctx->state->new_launches, name);
    if (ctx->state->retries_due > 0)
        ctx->state->retries_due--;
    else
        ctx->state->launched++;
    return 0;
}

int launch_machines(struct fleet_ctx *ctx)
{
    bool has_room;
    if (placement_prepare(ctx, &has_room) < 0)
        return -1;
    if (!has_room)
        return 0;
    /* Demand changes no spec. Each Instance checks the limits again before it rents. */
    if (ctx->fleet->autoscale.is_on && ctx->plan.launches.len &&
        catch_up_with_limits(ctx->ctl, ctx->fleet, &ctx->result->err) < 0)
        return -1;
    EACH(launch, &ctx->plan.launches)
        if (launch_one(ctx, launch) < 0)
            return -1;
    return 0;
}
