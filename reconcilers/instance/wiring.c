#include "reconcilers/instance/wiring.h"

#include "base/clock.h"
#include "reconcilers/common/finalizer.h"
#include "reconcilers/configuration/file_systems.h"
#include "reconcilers/scheduling/cost_tracker.h"
#include "reconcilers/state/account_state.h"
#include "reconcilers/state/activity_state.h"
#include "reconcilers/state/instance_state.h"

enum {
    INSTANCE_TASK_HEALTH = INSTANCE_TASK_ACTIVITY + 1,
    INSTANCE_TASK_CONFIGURE,
    INSTANCE_TASK_JOIN,
    INSTANCE_TASK_KUBELET,
    INSTANCE_TASK_MESH,
    INSTANCE_TASK_FLUSH,
};

static struct task_lane cloud_lane(struct controller *ctl, const struct task_request *request)
{
    (void)ctl;
    const struct instance *instance = as_instance(request->object);
    return (struct task_lane){
        .name = instance->backend_key,
        .flow = instance->fleet_key,
        .urgent = instance->object.deleted_wall_ms != 0,
    };
}

/* A login that fails may take 20 s, so all unreachable machines together get one turn. */
static struct task_lane ssh_lane(struct controller *ctl, const struct task_request *request)
{
    const struct instance *instance = as_instance(request->object);
    bool is_unreachable = instance_state_get(ctl, instance).health == HEALTH_UNREACHABLE;
    return (struct task_lane){
        .prefix = "ssh",
        .name = instance->fleet_key,
        .flow = is_unreachable ? "unreachable" : NULL,
    };
}

static struct task_lane cluster_lane(const char *prefix, const struct instance *instance)
{
    return (struct task_lane){
        .prefix = prefix,
        .name = instance->cluster_key,
        .flow = instance->fleet_key,
    };
}

static struct task_lane join_lane(struct controller *ctl, const struct task_request *request)
{
    (void)ctl;
    return cluster_lane("join", as_instance(request->object));
}

static struct task_lane kubelet_lane(struct controller *ctl, const struct task_request *request)
{
    (void)ctl;
    return cluster_lane("kubelet", as_instance(request->object));
}

DEFINE_TASK(reconcile_task, "instance", instance_reconcile, MINUTE_MS, cloud_lane);
DEFINE_TASK(health_task, "health", instance_check_health, MINUTE_MS, ssh_lane);
DEFINE_TASK(configure_task, "configure", instance_configure, MINUTE_MS, ssh_lane);
DEFINE_TASK(activity_task, "activity", instance_probe_activity, MINUTE_MS, ssh_lane);
DEFINE_TASK(join_task, "join", instance_call_join_server, MINUTE_MS, join_lane);
DEFINE_TASK(kubelet_task, "kubelet", instance_probe_kubelet, MINUTE_MS, kubelet_lane);
DEFINE_TASK(mesh_task, "mesh", instance_probe_mesh, MINUTE_MS, ssh_lane);
DEFINE_TASK(flush_task, "flush", instance_flush, MINUTE_MS, ssh_lane);

static void queue_for(struct controller *ctl, int task, const struct instance *instance,
                      int64_t delay_ms)
{
    queue_task(ctl, KIND_ID_INSTANCE, task,
               (struct task_request){ instance->object.key, &instance->object, delay_ms });
}

void queue_health(struct controller *ctl, const struct instance *instance, int64_t delay_ms)
{
    queue_for(ctl, INSTANCE_TASK_HEALTH, instance, delay_ms);
}

void queue_configure(struct controller *ctl, const struct instance *instance, int64_t delay_ms)
{
    queue_for(ctl, INSTANCE_TASK_CONFIGURE, instance, delay_ms);
}

void queue_mesh_probe(struct controller *ctl, const struct instance *instance, int64_t delay_ms)
{
    queue_for(ctl, INSTANCE_TASK_MESH, instance, delay_ms);
}

void queue_flush(struct controller *ctl, const struct instance *instance)
{
    queue_for(ctl, INSTANCE_TASK_FLUSH, instance, 0);
}

void queue_join_call(struct controller *ctl, const struct instance *instance)
{
    queue_for(ctl, INSTANCE_TASK_JOIN, instance, 0);
}

void queue_kubelet_probe(struct controller *ctl, const struct instance *instance)
{
    queue_for(ctl, INSTANCE_TASK_KUBELET, instance, 0);
}

/*
 * A Fleet that is deleted before it has our finalizer is gone at once. This event is then the only
 * place where its policy can be read.
 */
static void retain_inherited(struct controller *ctl, const struct fleet *fleet)
{
    if (!fleet->retains || finalizer_is_present(&fleet->object))
        return;
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key, &instances);
    EACH(object, &instances)
        if (!(*object)->controller_uid && !(*object)->deleted_wall_ms)
            instance_state_set_to_be_retained(ctl, as_instance(*object), true);
}

static void on_fleet(struct controller *ctl, const struct object_event *event)
{
    if (!event->after)
        retain_inherited(ctl, as_fleet(event->before));
    if (fleet_event_affects_children(event))
        queue_instances_by(ctl, INSTANCES_BY_FLEET, event->object->key);
}

static void on_volume(struct controller *ctl, const struct object_event *event)
{
    const struct volume_object *volume = as_volume(event->object);
    if (*volume->owner && volume_may_have_outgrown_mount(volume))
        queue_instances_by(ctl, INSTANCES_BY_MACHINE, volume->status.machine_name);
}

/* An Instance that is being deleted waits for the Run on its machine. */
static void on_run(struct controller *ctl, const struct object_event *event)
{
    const struct run *before = as_run(event->before), *after = as_run(event->after);
    if (before && !(after && after->status.stage))
        EACH(rank, &before->status.ranks)
            queue_instances_by(ctl, INSTANCES_BY_MACHINE, rank->machine);
}

static void instance_removed(struct controller *ctl, const struct instance *instance)
{
    /* Its finalizer was removed by force, or the machine was retained, or etcd was restored. */
    if (controller_reconciles(ctl, instance->object.key) &&
        !instance_state_get(ctl, instance).is_cleaned_up)
        cost_tracker_move_to_unmanaged(ctl->costs, instance,
                                       account_expect_untracked(ctl, instance));
    else
        cost_tracker_remove(ctl->costs, instance->machine_name);
    instance_state_forget(ctl, instance->machine_name);
    activity_forget(ctl, instance->machine_name);
}

static void on_instance(struct controller *ctl, const struct object_event *event)
{
    const struct instance *instance = as_instance(event->object);

    /* Its machine is billed even if another installation owns it. */
    if (*instance->owner && !event->before)
        cost_tracker_add_instance(ctl->costs, instance);
    if (*instance->owner && !event->after)
        instance_removed(ctl, instance);
    queue_instance(ctl, instance);
}

/* A ready machine needs nothing until its cloud has been listed. */
static bool needs_first_reconcile(const struct kube_object *object)
{
    return as_instance(object)->status.phase != PHASE_READY || object->deleted_wall_ms;
}

const struct kind instance_wiring = {
    .objects = &instance_kind,
    .tasks = {
        [TASK_RECONCILE] = &reconcile_task,
        [INSTANCE_TASK_ACTIVITY] = &activity_task,
        [INSTANCE_TASK_HEALTH] = &health_task,
        [INSTANCE_TASK_CONFIGURE] = &configure_task,
        [INSTANCE_TASK_JOIN] = &join_task,
        [INSTANCE_TASK_KUBELET] = &kubelet_task,
        [INSTANCE_TASK_MESH] = &mesh_task,
        [INSTANCE_TASK_FLUSH] = &flush_task,
    },
    .handlers = {
        [KIND_ID_FLEET] = on_fleet,
        [KIND_ID_VOLUME] = on_volume,
        [KIND_ID_INSTANCE] = on_instance,
        [KIND_ID_RUN] = on_run,
    },
    .needs_first_reconcile = needs_first_reconcile,
};
