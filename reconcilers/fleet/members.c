/* Making and deleting a Fleet's Instances. */
#include "base/log.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/pass.h"
#include "reconcilers/notes.h"
#include "runtime/metrics.h"

static const struct metric failures = {
    .name = "gpufleet_launch_failures_total",
    .help = "Attempts that ended before their machine was ever ready, by class.",
    .labels = { "namespace", "backend", "class" },
};

static json_t *spec_of(const struct fleet *fleet, const struct blueprint *blueprint)
{
    const struct offer *offer = &blueprint->offer;
    json_t *spec =
        json_pack("{s:s, s:s, s:s*, s:s, s:b, s:s, s:o, s:s, s:s, s:s*, s:s*, s:s*}", "backend",
                  blueprint->backend->object.name, "region", offer->region, "zone", offer->zones,
                  "instanceType", offer->instance_type, "spot", offer->spot, "machineName",
                  blueprint->machine_name, "hardware", hardware_to_json(&offer->hardware), "shape",
                  fleet->shape, "selection", fleet->selection, "cluster", fleet->cluster, "group",
                  blueprint->group, "takenBack", blueprint->taken_back_id);
    if (offer->price != MONEY_NONE)
        json_object_set_new(spec, "price", money_to_json(offer->price));
    /* What a machine that is taken back was given, we cannot know. */
    if (fleet->volumes.len || blueprint->taken_back_id)
        json_object_set_new(spec, "hasVolumes", json_true());
    return spec;
}

/* None of the Fleet's labels is copied: Argo CD would take the Instance for a stray and prune it.
 */
int members_create(struct pass *pass, const struct blueprint *blueprint)
{
    const struct kube_object *fleet = &pass->fleet->object;
    AUTO_FREE char *name = xasprintf("%s-%d", fleet->name, blueprint->index);
    json_auto_t *instance = json_pack(
        "{s:{s:s, s:s, s:{s:s}, s:[s], s:o}, s:o}", "metadata", "namespace", fleet->namespace,
        "name", name, "labels", LABEL_FLEET, fleet->name, "finalizers", FINALIZER,
        "ownerReferences", kube_owner_references(fleet), "spec", spec_of(pass->fleet, blueprint));
    if (kube_edit_create(pass->ctl->instances, instance_kind.resource, instance,
                         &pass->result->err) < 0)
        return err_wrap(&pass->result->err, "create Instance %s", name);
    pass->memory->member_count++;
    return 0;
}

static const char *describe_removal(const struct member *member)
{
    switch (member->removal) {
    case REMOVAL_FAILED:
        return text_or(member->instance->status.readiness.message, "it failed");
    case REMOVAL_EXPIRED:
        return "the Fleet has expired";
    case REMOVAL_OUTDATED:
        return "it is outdated";
    case REMOVAL_UNHEALTHY:
        return "it was not ready for all of health.replaceAfter";
    case REMOVAL_STRANDED:
        return "its place is given up for another";
    case REMOVAL_SURPLUS:
    case REMOVAL_NONE:
        break;
    }
    return "the Fleet has more than it wants";
}

static void count_failure(struct pass *pass, const struct member *member, int64_t made_ms)
{
    const struct instance *instance = member->instance;
    enum failure failure = instance->status.failure;
    if (member->was_ready || failure == FAILURE_WITHDRAWN)
        return;
    metrics_count(&failures, 1,
                  LABELS(instance->object.namespace, strchr(instance->backend_key, '/') + 1,
                         failure_name(failure)));
    /* A shortage is not the spec's fault, and the failure of an old spec is not the new one's. */
    if (failure != FAILURE_NO_CAPACITY && failure != FAILURE_QUOTA && !member->is_outdated)
        fleet_memory_notice_failure(pass->memory, failure, describe_removal(member), made_ms);
}

static int remove_member(struct pass *pass, const struct member *member)
{
    struct controller *ctl = pass->ctl;
    const struct instance *instance = member->instance;
    int64_t made_ms = note_get(ctl, instance).made_ms;

    /* Its group may be going with a CRD, which only the Instance's fresh reads can tell. */
    if (member->removal != REMOVAL_STRANDED)
        note_sentence(ctl, instance, member->is_surplus ? SENTENCE_SURPLUS : SENTENCE_REPLACE);
    if (kube_edit_delete(ctl->instances, &instance->object, &pass->result->err) < 0) {
        note_sentence(ctl, instance, SENTENCE_NONE);
        return err_wrap(&pass->result->err, "delete Instance %s", instance->object.name);
    }

    log_info("removing an instance", "instance", instance->object.key, "why",
             describe_removal(member));
    AUTO_FREE char *news = xasprintf("%s: %s", instance->object.name, describe_removal(member));
    text_replace(&pass->memory->last_removal, news);
    pass->memory->removed++;
    if (member->removal == REMOVAL_FAILED)
        count_failure(pass, member, made_ms);
    return 0;
}

static int remove_chosen(struct pass *pass, bool surplus, int *writes)
{
    /* From the top, so that a scale-down that is cut short leaves no gaps. */
    for (size_t i = pass->roster.len; i-- > 0;) {
        const struct member *member = &pass->roster.items[i];
        const struct account *account =
            account_list_find(&pass->accounts, member->instance->backend_key);
        if (member->removal == REMOVAL_NONE || (member->removal == REMOVAL_SURPLUS) != surplus ||
            (account && account->backend->paused))
            continue;
        if ((*writes)++ >= MOST_WRITES_PER_PASS) {
            task_again(pass->result, 1);
            break;
        }
        if (remove_member(pass, member) < 0)
            return -1;
    }
    return 0;
}

/* The surplus first: once others had gone, the Fleet would no longer have too many. */
int members_remove_chosen(struct pass *pass)
{
    int writes = 0;
    return remove_chosen(pass, true, &writes) < 0 ? -1 : remove_chosen(pass, false, &writes);
}
