#include "reconcilers/tasks.h"

#include "base/clock.h"

/* Changes to many of an object's neighbours are answered by one run. */
#define GATHER_MS 20

static int run_if_leading(reconciler *work, void *context, const char *key,
                          struct task_result *result)
{
    if (controller_is_leading(context))
        return work(context, key, result);
    task_again(result, SECOND_MS);
    return 0;
}

#define TASK_KIND(kind, work, backoff_ms)                                                          \
    static int run_##kind(void *context, const char *key, struct task_result *result)              \
    {                                                                                              \
        return run_if_leading(work, context, key, result);                                         \
    }                                                                                              \
    static const struct task_kind kind##_task = { #kind, run_##kind, backoff_ms }

TASK_KIND(backend, backend_reconcile, 15 * SECOND_MS);
TASK_KIND(poll, backend_poll, MINUTE_MS);
TASK_KIND(offers, backend_refresh_offers, MINUTE_MS);
TASK_KIND(sweep, backend_sweep, MINUTE_MS);
TASK_KIND(fleet, fleet_reconcile, 15 * SECOND_MS);
TASK_KIND(firewall, fleet_update_firewalls, MINUTE_MS);
TASK_KIND(instance, instance_reconcile, MINUTE_MS);
TASK_KIND(health, instance_check_health, MINUTE_MS);
TASK_KIND(group, group_reconcile, 30 * SECOND_MS);
TASK_KIND(cluster, cluster_reconcile, 15 * SECOND_MS);
TASK_KIND(survey, cluster_survey, 30 * SECOND_MS);

/* A standby queues nothing: it goes through every object when it begins to lead. */
static void add(struct controller *ctl, struct task task, int64_t delay_ms)
{
    if (!ctl->leading_since_ms || !task.key)
        return;
    if (delay_ms > 0)
        queue_add_after(ctl->queue, task, delay_ms);
    else
        queue_add(ctl->queue, task);
}

static void add_for_account(struct controller *ctl, const struct task_kind *kind, const char *key,
                            int64_t delay_ms)
{
    add(ctl, (struct task){ .kind = kind, .key = key, .lane = key, .urgent = true }, delay_ms);
}

static void add_each(struct controller *ctl, const struct task_kind *kind, struct kube_table table,
                     int index, const char *value)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list found = { 0 };
    kube_cache_find(table.cache, index, value, &found);
    EACH(object, &found)
        add(ctl, (struct task){ .kind = kind, .key = (*object)->key }, GATHER_MS);
}

void queue_backend(struct controller *ctl, const char *key, int64_t delay_ms)
{
    add(ctl, (struct task){ .kind = &backend_task, .key = key }, delay_ms);
}

void queue_fleet(struct controller *ctl, const char *key, int64_t delay_ms)
{
    add(ctl, (struct task){ .kind = &fleet_task, .key = key }, delay_ms);
}

void queue_cluster(struct controller *ctl, const char *key, int64_t delay_ms)
{
    add(ctl, (struct task){ .kind = &cluster_task, .key = key }, delay_ms);
}

void queue_fleets_in(struct controller *ctl, const char *namespace)
{
    add_each(ctl, &fleet_task, ctl->fleets, FLEETS_BY_NAMESPACE, namespace);
}

void queue_fleets_of_cluster(struct controller *ctl, const char *cluster_key)
{
    add_each(ctl, &fleet_task, ctl->fleets, FLEETS_BY_CLUSTER, cluster_key);
}

void queue_clusters_in(struct controller *ctl, const char *namespace)
{
    add_each(ctl, &cluster_task, ctl->clusters, CLUSTERS_BY_NAMESPACE, namespace);
}

void queue_poll(struct controller *ctl, const char *backend_key, int64_t delay_ms)
{
    add_for_account(ctl, &poll_task, backend_key, delay_ms);
}

void queue_offers(struct controller *ctl, const char *backend_key)
{
    add_for_account(ctl, &offers_task, backend_key, 0);
}

void queue_sweep(struct controller *ctl, const char *backend_key)
{
    add_for_account(ctl, &sweep_task, backend_key, 0);
}

void queue_instance(struct controller *ctl, const struct instance *instance)
{
    struct task task = {
        .kind = &instance_task,
        .key = instance->object.key,
        .lane = instance->backend_key,
        .flow = instance->fleet_key,
        .urgent = instance->object.deleted_ms != 0,
    };
    add(ctl, task, 0);
}

void queue_instances_by(struct controller *ctl, int index, const char *value)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list found = { 0 };
    kube_cache_find(ctl->instances.cache, index, value, &found);
    EACH(object, &found)
        queue_instance(ctl, (const struct instance *)*object);
}

void queue_group(struct controller *ctl, const struct placement_group *placed)
{
    struct task task = { .kind = &group_task, .key = placed->object.key };
    task.lane = placed->backend_key;
    add(ctl, task, 0);
}

void queue_firewall(struct controller *ctl, const char *fleet_key)
{
    add(ctl, (struct task){ .kind = &firewall_task, .key = fleet_key, .lane = "firewalls" }, 0);
}

void queue_health(struct controller *ctl, const struct instance *instance, int64_t delay_ms)
{
    struct task task = {
        .kind = &health_task,
        .key = instance->object.key,
        .lane = "ssh",
        .flow = instance->fleet_key,
    };
    add(ctl, task, delay_ms);
}

void queue_survey(struct controller *ctl, const char *cluster_key, int64_t delay_ms)
{
    add(ctl, (struct task){ .kind = &survey_task, .key = cluster_key, .lane = "joins" }, delay_ms);
}
