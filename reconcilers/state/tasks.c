#include "reconcilers/state/tasks.h"

#include "base/clock.h"
#include "reconcilers/api/service.h"

/* The delay for a request to many objects, so that a burst of such requests runs each only once. */
#define FAN_OUT_DELAY_MS 20

int task_run_if_leading(reconciler *work, struct controller *ctl, const char *key,
                        struct task_result *result)
{
    if (controller_is_leading(ctl))
        return work(ctl, key, result);
    task_again(result, SECOND_MS);
    return 0;
}

void queue_task(struct controller *ctl, enum kind_id kind, int task, struct task_request request)
{
    if (!request.key || !controller_reconciles(ctl, request.key))
        return;

    const struct kind_task *definition = ctl->kinds[kind]->tasks[task];
    struct task_lane lane = { 0 };
    if (definition->lane)
        lane = definition->lane(ctl, &request);
    AUTO_FREE char *prefixed = lane.prefix ? xasprintf("%s %s", lane.prefix, lane.name) : NULL;
    struct task queued = {
        .kind = &definition->queued,
        .key = request.key,
        .lane = prefixed ? prefixed : lane.name,
        .flow = lane.flow,
        .urgent = lane.urgent,
    };
    if (request.delay_ms > 0)
        queue_add_after(ctl->queue, queued, request.delay_ms);
    else
        queue_add(ctl->queue, queued);
}

void queue_reconcile(struct controller *ctl, enum kind_id kind, const struct kube_object *object,
                     int64_t delay_ms)
{
    queue_task(ctl, kind, TASK_RECONCILE, (struct task_request){ object->key, object, delay_ms });
}

void queue_reconcile_by(struct controller *ctl, enum kind_id kind, int index, const char *value,
                        int64_t delay_ms)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list found = { 0 };
    kube_cache_find(ctl->clients[kind].cache, index, value, &found);
    EACH(object, &found)
        queue_reconcile(ctl, kind, *object, delay_ms);
}

static void queue_by_key(struct controller *ctl, enum kind_id kind, int task, const char *key,
                         int64_t delay_ms)
{
    queue_task(ctl, kind, task, (struct task_request){ .key = key, .delay_ms = delay_ms });
}

void queue_backend(struct controller *ctl, const char *key, int64_t delay_ms)
{
    queue_by_key(ctl, KIND_ID_BACKEND, TASK_RECONCILE, key, delay_ms);
}

void queue_poll(struct controller *ctl, const char *backend_key, int64_t delay_ms)
{
    queue_by_key(ctl, KIND_ID_BACKEND, BACKEND_TASK_POLL, backend_key, delay_ms);
}

void queue_offers(struct controller *ctl, const char *backend_key)
{
    queue_by_key(ctl, KIND_ID_BACKEND, BACKEND_TASK_OFFERS, backend_key, 0);
}

void queue_gc(struct controller *ctl, const char *backend_key)
{
    queue_by_key(ctl, KIND_ID_BACKEND, BACKEND_TASK_GC, backend_key, 0);
}

void queue_cluster(struct controller *ctl, const char *key, int64_t delay_ms)
{
    queue_by_key(ctl, KIND_ID_CLUSTER, TASK_RECONCILE, key, delay_ms);
}

void queue_clusters_in(struct controller *ctl, const char *namespace)
{
    queue_reconcile_by(ctl, KIND_ID_CLUSTER, CLUSTERS_BY_NAMESPACE, namespace, FAN_OUT_DELAY_MS);
}

void queue_node_poll(struct controller *ctl, const char *cluster_key, int64_t delay_ms)
{
    queue_by_key(ctl, KIND_ID_CLUSTER, CLUSTER_TASK_NODE_POLL, cluster_key, delay_ms);
}

void queue_fleet(struct controller *ctl, const char *key, int64_t delay_ms)
{
    queue_by_key(ctl, KIND_ID_FLEET, TASK_RECONCILE, key, delay_ms);
}

void queue_fleets_in(struct controller *ctl, const char *namespace)
{
    queue_reconcile_by(ctl, KIND_ID_FLEET, FLEETS_BY_NAMESPACE, namespace, FAN_OUT_DELAY_MS);
}

void queue_fleets_of_cluster(struct controller *ctl, const char *cluster_key)
{
    queue_reconcile_by(ctl, KIND_ID_FLEET, FLEETS_BY_CLUSTER, cluster_key, FAN_OUT_DELAY_MS);
}

void queue_firewall(struct controller *ctl, const char *fleet_key, const char *backend_key,
                    int64_t delay_ms)
{
    AUTO_FREE char *key = xasprintf("%s %s", fleet_key, backend_key);
    queue_by_key(ctl, KIND_ID_FLEET, FLEET_TASK_FIREWALL, key, delay_ms);
}

void queue_instance(struct controller *ctl, const struct instance *instance)
{
    queue_reconcile(ctl, KIND_ID_INSTANCE, &instance->object, 0);
}

void queue_instances_by(struct controller *ctl, int index, const char *value)
{
    queue_reconcile_by(ctl, KIND_ID_INSTANCE, index, value, 0);
}

void queue_run_machine(struct controller *ctl, const struct instance *instance, int64_t delay_ms)
{
    queue_task(ctl, KIND_ID_RUN, RUN_TASK_MACHINE,
               (struct task_request){ instance->object.key, &instance->object, delay_ms });
}

void queue_volume(struct controller *ctl, const struct volume_object *volume)
{
    queue_reconcile(ctl, KIND_ID_VOLUME, &volume->object, 0);
}

void queue_volumes_by(struct controller *ctl, int index, const char *value)
{
    queue_reconcile_by(ctl, KIND_ID_VOLUME, index, value, 0);
}

bool fleet_event_affects_children(const struct object_event *event)
{
    const struct fleet *before = as_fleet(event->before), *after = as_fleet(event->after);
    return event->is_user_change || before->paused != after->paused ||
           fleet_has_service(before) != fleet_has_service(after);
}
