#include "reconcilers/fleet/wiring.h"

#include "base/clock.h"
#include "reconcilers/api/hosts.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/generations.h"
#include "reconcilers/state/limit_waiters.h"

static struct task_lane firewall_lane(struct controller *ctl, const struct task_request *request)
{
    (void)ctl;
    const char *backend_key = strchr(request->key, ' ') + 1;
    return (struct task_lane){ .name = backend_key, .urgent = request->delay_ms == 0 };
}

DEFINE_TASK(reconcile_task, "fleet", fleet_reconcile, 15 * SECOND_MS, NULL);
DEFINE_TASK(firewall_task, "firewall", fleet_update_firewalls, MINUTE_MS, firewall_lane);
DEFINE_TASK(service_task, "service", fleet_sync_service, 15 * SECOND_MS, NULL);
DEFINE_TASK(generations_task, "generations", generations_write, MINUTE_MS, NULL);

static void on_backend(struct controller *ctl, const struct object_event *event)
{
    const struct backend *before = as_backend(event->before), *after = as_backend(event->after);
    if (event->is_added_or_removed ||
        !conditions_equal(&before->reported.conditions, &after->reported.conditions))
        queue_fleets_in(ctl, event->object->namespace);
}

static void on_cluster(struct controller *ctl, const struct object_event *event)
{
    queue_fleets_of_cluster(ctl, event->object->key);
}

static void on_fleet(struct controller *ctl, const struct object_event *event)
{
    queue_fleet(ctl, event->object->key, 0);
    if (event->is_user_change)
        generations_queue_write(ctl, event->object);
}

/* A PlacementGroup has the same key as its Fleet. */
static void on_placement_group(struct controller *ctl, const struct object_event *event)
{
    queue_fleet(ctl, event->object->key, 0);
}

static void on_volume(struct controller *ctl, const struct object_event *event)
{
    const struct volume_object *volume = as_volume(event->object);
    if (*volume->owner)
        queue_fleet(ctl, volume->fleet_key, EVENT_BATCH_MS);
}

static void on_instance(struct controller *ctl, const struct object_event *event)
{
    const struct instance *instance = as_instance(event->object);
    if (*instance->owner && !event->after)
        limit_waiters_wake(ctl, EVENT_BATCH_MS);
    bool needs_replacement = instance->status.failure != FAILURE_NONE;
    queue_fleet(ctl, instance->fleet_key, needs_replacement ? 0 : EVENT_BATCH_MS);
}

static void on_run(struct controller *ctl, const struct object_event *event)
{
    const struct run *before = as_run(event->before), *after = as_run(event->after);
    if (event->is_user_change || before->status.ranks.len != after->status.ranks.len ||
        run_is_in_line(before) != run_is_in_line(after))
        queue_fleet(ctl, as_run(event->object)->fleet_key, 0);
}

static void on_host_list(struct controller *ctl, const struct object_event *event)
{
    queue_fleet(ctl, as_host_list(event->object)->fleet_key, SECOND_MS);
}

const struct kind fleet_wiring = {
    .objects = &fleet_kind,
    .tasks = {
        [TASK_RECONCILE] = &reconcile_task,
        [FLEET_TASK_FIREWALL] = &firewall_task,
        [FLEET_TASK_SERVICE] = &service_task,
        [FLEET_TASK_GENERATIONS] = &generations_task,
    },
    .handlers = {
        [KIND_ID_BACKEND] = on_backend,
        [KIND_ID_CLUSTER] = on_cluster,
        [KIND_ID_FLEET] = on_fleet,
        [KIND_ID_PLACEMENT_GROUP] = on_placement_group,
        [KIND_ID_VOLUME] = on_volume,
        [KIND_ID_INSTANCE] = on_instance,
        [KIND_ID_RUN] = on_run,
        [KIND_ID_HOST_LIST] = on_host_list,
    },
    .before_leading = generations_check,
    .write_metrics = fleet_write_metrics,
};

const struct kind host_list_wiring = {
    .objects = &host_list_kind,
    .label_selector = LABEL_FLEET,
    .may_be_stale = true,
};
