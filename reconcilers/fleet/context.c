#include "reconcilers/fleet/context.h"

#include "base/text.h"
#include "reconcilers/scheduling/volumes.h"
#include "reconcilers/state/instance_state.h"
#include "reconcilers/state/runs.h"

static bool is_about_to_delete(const struct run *run, const struct member *member)
{
    EACH(rank, &run->status.ranks)
        if (rank->is_doomed && text_equal(rank->machine, member->machine_name))
            return true;
    return false;
}

static void mark_held_by_runs(struct fleet_ctx *ctx)
{
    run_map_clear(&ctx->runs);
    runs_by_machine(ctx->ctl, ctx->fleet->object.key, &ctx->runs);
    AUTO(run) struct run *newcomer = run_that_may_adopt(ctx->ctl, ctx->fleet->object.key);
    EACH(member, &ctx->members) {
        const struct run *run = map_get(&ctx->runs, member->machine_name);
        /* In a new cluster, a Run needs a moment to find the machines that it is running on. */
        if (!run && newcomer && member->is_adopted && member->is_recent) {
            run = map_entry(&ctx->runs, member->machine_name)->value = kube_object_ref(newcomer);
            member->is_run_presumed = true;
            task_again(ctx->result, MINUTE_MS);
        }
        member->run = run ? run->object.name : NULL;
        member->is_doomed = run && is_about_to_delete(run, member);
    }
}

void fleet_ctx_observe(struct fleet_ctx *ctx)
{
    struct controller *ctl = ctx->ctl;
    const char *key = ctx->fleet->object.key;
    member_list_clear(&ctx->members);
    kube_object_list_clear(&ctx->instances);
    kube_object_unref(ctx->placement);

    kube_object_list_clear(&ctx->volumes);
    kube_cache_find(ctl->volumes.cache, VOLUMES_BY_FLEET, key, &ctx->volumes);
    volumes_sort(&ctx->volumes);
    ctx->placement = cached_placement_group(ctl, key);
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, key, &ctx->instances);
    struct member_source source = { ctx->fleet, ctx->membership.cluster, ctx->placement,
                                    ctl->owner };
    members_build(&source, &ctx->instances, &ctx->members);
    mark_held_by_runs(ctx);
    EACH(member, &ctx->members)
        if (member->is_deleting)
            member->is_surplus =
                instance_state_get(ctl, member->instance).delete_reason == DELETE_REASON_SURPLUS;
}

void fleet_ctx_clear(struct fleet_ctx *ctx)
{
    member_list_clear(&ctx->members);
    kube_object_list_clear(&ctx->instances);
    run_map_clear(&ctx->runs);
    plan_clear(&ctx->plan);
    snapshot_clear(&ctx->snapshot);
    kube_object_list_clear(&ctx->volumes);
    account_list_clear(&ctx->accounts);
    membership_clear(&ctx->membership);
    demand_view_clear(&ctx->demand);
    kube_object_unref(ctx->placement);
    conditions_clear(&ctx->fault);
}

bool fleet_ctx_controls(const struct fleet_ctx *ctx, const struct kube_object *object)
{
    return text_equal(object->controller_uid, ctx->fleet->object.uid);
}

bool fleet_ctx_may_use(const struct fleet_ctx *ctx, const struct account *account)
{
    return requirements_allow(&ctx->wanted, account->backend);
}
