#include "reconcilers/triggers.h"

#include <assert.h>

#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/hosts.h"
#include "reconcilers/backend/account.h"
#include "reconcilers/ledger.h"
#include "reconcilers/notes.h"
#include "reconcilers/tasks.h"

/* How long news of a Fleet's Instances is gathered, unless it calls for a replacement. */
#define FLEET_GATHER_MS 25
/* A Backend's run reads all its machines, so it gathers news for a second more with each so many.
 */
#define MACHINES_PER_BACKEND_SECOND 2000

/* Whether more has changed than the status, which is our own doing. */
static bool is_users_change(const struct kube_object *before, const struct kube_object *after)
{
    return !before || !after || before->generation != after->generation ||
           before->deleted_ms != after->deleted_ms;
}

static void queue_group_of(struct controller *ctl, const char *fleet_key)
{
    AUTO(placement_group)
    struct placement_group *placed = kube_cache_get(ctl->groups.cache, fleet_key);
    if (placed)
        queue_group(ctl, placed);
}

static void queue_backends_in(struct controller *ctl, const char *namespace)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    kube_cache_find(ctl->backends.cache, BACKENDS_BY_NAMESPACE, namespace, &backends);
    EACH(backend, &backends)
        queue_backend(ctl, (*backend)->key, SECOND_MS);
}

void backend_changed(const struct kube_object *before, const struct kube_object *after,
                     void *context)
{
    struct controller *ctl = context;
    const struct backend *was = (const struct backend *)before, *is = (const struct backend *)after;
    const struct kube_object *object = after ? after : before;

    queue_backend(ctl, object->key, 0);
    if (is_users_change(before, after) || was->paused != is->paused ||
        was->was_listed != is->was_listed || !text_equal(was->account, is->account))
        account_announce(ctl, object);
    else if (!readiness_equal(&was->reported.readiness, &is->reported.readiness))
        queue_fleets_in(ctl, object->namespace);
}

void fleet_changed(const struct kube_object *before, const struct kube_object *after, void *context)
{
    struct controller *ctl = context;
    const struct fleet *was = (const struct fleet *)before, *is = (const struct fleet *)after;
    const struct kube_object *object = after ? after : before;

    queue_fleet(ctl, object->key, 0);
    if (was)
        queue_cluster(ctl, was->cluster_key, FLEET_GATHER_MS);
    if (is)
        queue_cluster(ctl, is->cluster_key, FLEET_GATHER_MS);
    if (is_users_change(before, after) || was->paused != is->paused) {
        queue_instances_by(ctl, INSTANCES_BY_FLEET, object->key);
        queue_group_of(ctl, object->key);
    }
    /* What counts as an orphan depends on which Fleets there are. */
    if (!before || !after)
        queue_backends_in(ctl, object->namespace);
}

static void wake_fleets_over_budget(struct controller *ctl)
{
    LOCK(&ctl->mutex);
    MAP_EACH(entry, &ctl->over_budget)
        queue_fleet(ctl, entry->key, FLEET_GATHER_MS);
    map_clear(&ctl->over_budget);
}

static void instance_removed(struct controller *ctl, const struct instance *instance)
{
    /* Its finalizer was forced off, or the machine was retained, or etcd was restored. */
    if (ctl->leading_since_ms && !note_get(ctl, instance).left_nothing)
        account_expect_stray(ctl, instance);
    note_forget(ctl, instance->machine_name);
    ledger_remove(ctl->ledger, instance->machine_name);
    wake_fleets_over_budget(ctl);
    queue_group_of(ctl, instance->fleet_key);
}

void instance_changed(const struct kube_object *before, const struct kube_object *after,
                      void *context)
{
    assert(before || after);
    struct controller *ctl = context;
    const struct instance *instance = (const struct instance *)(after ? after : before);

    if (instance_is_ours(instance, ctl->owner) && !before)
        ledger_add_instance(ctl->ledger, instance);
    if (instance_is_ours(instance, ctl->owner) && !after)
        instance_removed(ctl, instance);

    queue_instance(ctl, instance);
    bool calls_for_replacement = instance->status.failure != FAILURE_NONE;
    queue_fleet(ctl, instance->fleet_key, calls_for_replacement ? 0 : FLEET_GATHER_MS);
    if (!before || !after) {
        int64_t machines = (int64_t)kube_cache_count(ctl->instances.cache, INSTANCES_BY_BACKEND,
                                                     instance->backend_key);
        queue_backend(ctl, instance->backend_key,
                      (1 + machines / MACHINES_PER_BACKEND_SECOND) * SECOND_MS);
        queue_cluster(ctl, instance->cluster_key, SECOND_MS);
    }
}

void group_changed(const struct kube_object *before, const struct kube_object *after, void *context)
{
    const struct placement_group *placed = (const struct placement_group *)(after ? after : before);
    queue_group(context, placed);
    queue_fleet(context, placed->object.key, 0);
    if (!after)
        queue_backend(context, placed->backend_key, 0);
}

void cluster_changed(const struct kube_object *before, const struct kube_object *after,
                     void *context)
{
    const char *key = (after ? after : before)->key;
    queue_cluster(context, key, 0);
    queue_fleets_of_cluster(context, key);
}

void host_list_changed(const struct kube_object *before, const struct kube_object *after,
                       void *context)
{
    queue_fleet(context, ((const struct host_list *)(after ? after : before))->fleet_key,
                SECOND_MS);
}
