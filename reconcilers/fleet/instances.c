/* Creating and deleting a Fleet's Instances. */
#include "base/log.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/configuration/configuration.h"
#include "reconcilers/fleet/context.h"
#include "reconcilers/fleet/volumes.h"
#include "reconcilers/state/instance_state.h"
#include "runtime/metrics.h"

static const struct metric failures = {
    .name = "gpufleet_launch_failures_total",
    .help = "Attempts that ended before their machine was ever ready, by class.",
    .labels = { "namespace", "backend", "class" },
};

static json_t *volume_names_of(const struct fleet *fleet)
{
    json_t *names = json_array();
    EACH(volume, &fleet->volumes)
        json_array_append_new(names, json_string(volume->name));
    return names;
}

static json_t *spec_of(const struct fleet_ctx *ctx, const struct instance_template *params)
{
    const struct fleet *fleet = ctx->fleet;
    const struct offer *offer = &params->offer;
    const char *shape =
        params->backend->driver->traits.containers ? fleet->container_digest : fleet->spec_digest;
    json_t *spec =
        json_pack("{s:s, s:s, s:s*, s:s, s:b, s:s, s:o, s:s, s:s, s:s*, s:s*, s:s*}", "backend",
                  params->backend->object.name, "region", offer->region, "zone", offer->zones,
                  "instanceType", offer->instance_type, "spot", offer->spot, "machineName",
                  params->machine_name, "hardware", hardware_to_json(&offer->hardware), "shape",
                  shape, "selection", params->may_not_fit ? "" : fleet->selection_digest, "cluster",
                  fleet->cluster, "group", params->group, "takenBack", params->adopted_id);
    if (offer->flex_start)
        json_object_set_new(spec, "flexStart", json_true());
    if (offer->price != MONEY_NONE)
        json_object_set_new(spec, "price", money_to_json(offer->price));
    if (offer->minimum_minutes)
        json_object_set_new(spec, "minimumMinutes", json_integer(offer->minimum_minutes));
    if (offer->increment_minutes)
        json_object_set_new(spec, "incrementMinutes", json_integer(offer->increment_minutes));
    if (offer->monthly_cap_hours)
        json_object_set_new(spec, "monthlyCapHours", json_integer(offer->monthly_cap_hours));
    const struct account *account = account_list_find(&ctx->accounts, params->backend->object.key);
    struct configuration_subject subject = configuration_subject_of(NULL, fleet, account, NULL);
    AUTO_FREE char *configuration = params->adopted_id
                                        ? configuration_at_adoption(&subject, params->machine_name)
                                        : configuration_at_launch(&subject);
    json_set_text(spec, "configuration", configuration);
    /* A machine that is adopted before its Cluster is applied again must not become outdated. */
    const struct cluster *cluster = ctx->membership.cluster;
    if (cluster ? cluster->network.port != 0 : fleet->cluster && params->adopted_id)
        json_object_set_new(spec, "joinsOnMesh", json_true());
    /* We cannot know which disks an adopted machine was given. */
    if (params->adopted_id)
        json_object_set_new(spec, "hasVolumes", json_true());
    else if (fleet->volumes.len)
        json_object_set_new(spec, "volumes", volume_names_of(fleet));
    return spec;
}

/* The Fleet's labels are not copied: Argo CD would treat the Instance as its own, and prune it. */
int members_create(struct fleet_ctx *ctx, const struct instance_template *params)
{
    const struct kube_object *fleet = &ctx->fleet->object;
    AUTO_FREE char *name = xasprintf("%s-%d", fleet->name, params->index);
    json_auto_t *instance = json_pack(
        "{s:{s:s, s:s, s:{s:s}, s:[s], s:o}, s:o}", "metadata", "namespace", fleet->namespace,
        "name", name, "labels", LABEL_FLEET, fleet->name, "finalizers", FINALIZER,
        "ownerReferences", kube_owner_references(fleet), "spec", spec_of(ctx, params));
    json_set_text(json_at(instance, "metadata.labels"), LABEL_RUN, ctx->fleet->run);
    if (params->is_held)
        json_object_set_new(json_object_get(instance, "metadata"), "annotations",
                            hold_annotations(ctx->fleet));
    else if (params->rented_for)
        json_object_set_new(json_object_get(instance, "metadata"), "annotations",
                            json_pack("{s:s}", ANNOTATION_RENTED_FOR, params->rented_for));
    if (kube_edit_create(ctx->ctl->instances, instance_kind.resource, instance, &ctx->result->err) <
        0)
        return err_wrap(&ctx->result->err, "create Instance %s", name);
    ctx->state->member_count++;
    return 0;
}

static const char *describe_removal(const struct member *member)
{
    switch (member->removal) {
    case REMOVAL_FAILED:
        return text_or(member->instance->status.conditions.message, "it failed");
    case REMOVAL_OVER_BUDGET:
        return "a Budget is spent";
    case REMOVAL_EXPIRED:
        return "the Fleet has expired";
    case REMOVAL_OUTDATED:
        return "it is outdated";
    case REMOVAL_UNHEALTHY:
        return "it was not ready for longer than health.replaceAfter";
    case REMOVAL_RELOCATE:
        return "its Backend or placement group is unavailable";
    case REMOVAL_SUBSTITUTE:
        return "it was a substitute for a machine or disk that has been found again";
    case REMOVAL_IDLE:
        return "it had no work for autoscale.idleAfter";
    case REMOVAL_PREEMPTED:
        return "the cloud has given notice that it will preempt it";
    case REMOVAL_SURPLUS:
    case REMOVAL_NONE:
        break;
    }
    return "the Fleet has more machines than `nodes`";
}

static void count_failure(struct fleet_ctx *ctx, const struct member *member, int64_t made_mono_ms)
{
    const struct instance *instance = member->instance;
    enum failure failure = instance->status.failure;
    if (member->was_ready || failure == FAILURE_WITHDRAWN)
        return;
    metrics_count(&failures, 1,
                  LABELS(instance->object.namespace, kube_key_name(instance->backend_key),
                         failure_name(failure)));
    bool is_shortage = failure == FAILURE_NO_CAPACITY || failure == FAILURE_QUOTA;
    ctx->state->lacked_stock |= is_shortage;
    /* A shortage is not the spec's fault, and the failure of an old spec is not the new one's. */
    if (!is_shortage && !member->is_outdated)
        fleet_state_record_failure(ctx->state, failure, describe_removal(member), made_mono_ms);
    if (failure == FAILURE_BOOT_TIMEOUT && !member->is_outdated)
        ctx->state->setup_failures = instance->status.verification == VERIFICATION_SETUP_FAILED
                                         ? ctx->state->setup_failures + 1
                                         : 0;
}

static bool was_rejected(const struct member *member)
{
    return member->removal == REMOVAL_FAILED && !member->was_ready &&
           failure_is_rejection(member->instance->status.failure);
}

/* Events count machines. However many offers are tried for one machine, it is launched once. */
static void record_for_events(struct fleet_ctx *ctx, const struct member *member)
{
    struct fleet_state *state = ctx->state;
    AUTO_FREE char *volumes = fleet_volumes_removed_with(ctx, member->instance);
    AUTO_FREE char *text =
        xasprintf("%s: %s%s", member->instance->object.name, describe_removal(member), volumes);
    state->retries_due += was_rejected(member) || member->removal == REMOVAL_RELOCATE;
    if (!was_rejected(member) || *volumes) {
        text_replace(&state->last_removal, text);
        state->removed++;
    } else if (!state->shortage.reason) { /* later rounds would only repeat the condition */
        text_replace(&state->last_rejection, text);
        state->rejected++;
    }
}

static int remove_member(struct fleet_ctx *ctx, const struct member *member)
{
    struct controller *ctl = ctx->ctl;
    const struct instance *instance = member->instance;
    int64_t made_mono_ms = instance_state_get(ctl, instance).made_mono_ms;

    /* The group may be going because its CRD is. Only the Instance's own reads can tell. */
    if (member->removal != REMOVAL_RELOCATE)
        instance_state_set_delete_reason(
            ctl, instance, member->is_surplus ? DELETE_REASON_SURPLUS : DELETE_REASON_REPLACE);
    if (kube_edit_delete(ctl->instances, &instance->object, &ctx->result->err) < 0) {
        instance_state_set_delete_reason(ctl, instance, DELETE_REASON_NONE);
        return err_wrap(&ctx->result->err, "delete Instance %s", instance->object.name);
    }

    log_info("removing an instance", "instance", instance->object.key, "why",
             describe_removal(member));
    record_for_events(ctx, member);
    if (member->removal == REMOVAL_FAILED)
        count_failure(ctx, member, made_mono_ms);
    return 0;
}

/* An edit that has not reached the cache may have spared a machine that holds work. */
static int confirm_removal(struct fleet_ctx *ctx, const struct member *member)
{
    if (ctx->is_fleet_confirmed || !member->was_ready || member->removal == REMOVAL_FAILED ||
        member->removal == REMOVAL_OVER_BUDGET)
        return 0;
    if (fleet_confirm_unchanged(ctx->ctl, ctx->fleet, &ctx->result->err) < 0)
        return -1;
    ctx->is_fleet_confirmed = true;
    return 0;
}

static int remove_chosen(struct fleet_ctx *ctx, bool surplus, int *writes)
{
    /* Highest index first, so that an interrupted scale-down leaves no gaps. */
    for (size_t i = ctx->members.len; i-- > 0;) {
        const struct member *member = &ctx->members.items[i];
        const struct account *account =
            account_list_find(&ctx->accounts, member->instance->backend_key);
        if (member->removal == REMOVAL_NONE || (member->removal == REMOVAL_SURPLUS) != surplus ||
            (account && account->backend->paused))
            continue;
        if ((*writes)++ >= MAX_WRITES_PER_RECONCILE) {
            task_again(ctx->result, 1);
            break;
        }
        if (confirm_removal(ctx, member) < 0)
            return -1;
        if (remove_member(ctx, member) < 0)
            return -1;
    }
    return 0;
}

/* Surplus members go first. If others went first, the Fleet would no longer have too many. */
int members_remove_chosen(struct fleet_ctx *ctx)
{
    int writes = 0;
    return remove_chosen(ctx, true, &writes) < 0 ? -1 : remove_chosen(ctx, false, &writes);
}
