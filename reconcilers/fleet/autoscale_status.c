/* What the status of a Fleet with `autoscale` says of the demand. */
#include "base/text.h"
#include "kube/event.h"
#include "reconcilers/api/names.h"
#include "reconcilers/common/report.h"
#include "reconcilers/fleet/autoscale.h"

void autoscale_evaluate(const struct fleet_ctx *ctx, struct conditions *out)
{
    const struct fleet_demand *asked = ctx->demand.asked;
    if (ctx->fleet->object.deleted_wall_ms || ctx->wanted.scaling.is_expired)
        return;
    autoscale_evaluate_runs(ctx, out);
    if (ctx->demand.error && out->kstatus == KSTATUS_READY)
        conditions_set(out, KSTATUS_RECONCILING, REASON_CLUSTER_NOT_READY, "%s", out->message);
    if (ctx->demand.error)
        conditions_set(out, out->kstatus, out->reason,
                       "%s; it neither grows nor shrinks, since the pods of Cluster %s cannot be "
                       "watched: %s",
                       out->message, ctx->fleet->cluster, ctx->demand.error);
    if (asked && asked->problem)
        conditions_set(out, out->kstatus, out->reason, "%s; %s", out->message, asked->problem);
    if (ctx->hidden_machines)
        conditions_set(out, out->kstatus, out->reason,
                       "%s; %d never idle, since no login shows what runs there", out->message,
                       ctx->hidden_machines);
}

static void set_count(json_t *status, const char *key, int count)
{
    if (count > 0)
        json_object_set_new(status, key, json_integer(count));
}

void autoscale_describe(const struct fleet_ctx *ctx, json_t *status)
{
    if (!ctx->fleet->autoscale.is_on)
        return;
    set_count(status, "waitingPods", ctx->demand.asked ? ctx->demand.asked->waiting_pods : 0);
    set_count(status, "waitingRuns", ctx->waiting_runs);
    autoscale_describe_runs(ctx, status);
    set_count(status, "idleNodes",
              MEMBERS_COUNT(&ctx->members, member_is_active(m) && m->instance->idle_since_wall_ms));
}

void autoscale_warn_of_nodes(struct fleet_ctx *ctx)
{
    struct fleet_state *state = ctx->state;
    int64_t nodes = json_int_at(ctx->fleet->spec, "nodes", -1);
    bool is_new_spec = state->generation != ctx->fleet->object.generation;
    if (ctx->fleet->autoscale.is_on && is_new_spec && nodes >= 0 && nodes != state->spec_nodes)
        kube_event(ctx->ctl->options.client, &ctx->fleet->object, EVENT_WARNING, "NodesIgnored",
                   "`nodes` has no effect while `autoscale` is set; change autoscale.min or "
                   "autoscale.max");
    state->spec_nodes = nodes;
}
