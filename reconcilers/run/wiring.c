#include "reconcilers/run/wiring.h"

#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/run/context.h"
#include "reconcilers/run/views.h"
#include "reconcilers/state/runs.h"

/* A login that fails may take 20 s, so all unreachable machines share one lane. */
static struct task_lane machine_lane(struct controller *ctl, const struct task_request *request)
{
    const struct instance *instance = as_instance(request->object);
    AUTO(machine_view) struct machine_view *view = machine_view_get(ctl, instance);
    return (struct task_lane){
        .prefix = "rank",
        .name = view && view->error ? "unreachable" : instance->fleet_key,
        .urgent = request->delay_ms == 0,
    };
}

static struct task_lane reconcile_lane(struct controller *ctl, const struct task_request *request)
{
    AUTO(run) struct run *run = cached_run(ctl, request->key);
    bool asks_outside = run && text_equal(run->status.conditions.reason, REASON_CHECKING);
    return (struct task_lane){ .name = asks_outside ? "registries" : NULL };
}

DEFINE_TASK(reconcile_task, "run", run_reconcile, 15 * SECOND_MS, reconcile_lane);
DEFINE_TASK(machine_task, "rank", run_sync_machine, 15 * SECOND_MS, machine_lane);

void queue_run_named(struct controller *ctl, const char *key, int64_t delay_ms)
{
    queue_task(ctl, KIND_ID_RUN, TASK_RECONCILE,
               (struct task_request){ .key = key, .delay_ms = delay_ms });
}

void queue_next_run(struct controller *ctl, const char *fleet_key)
{
    AUTO(run) struct run *next = next_in_line(ctl, fleet_key);
    if (next)
        queue_run_named(ctl, next->object.key, 0);
}

static void on_run(struct controller *ctl, const struct object_event *event)
{
    const struct run *before = as_run(event->before), *after = as_run(event->after);
    if (after)
        queue_run_named(ctl, after->object.key, 0);
    if (before && (event->is_user_change || before->status.ranks.len != after->status.ranks.len ||
                   run_is_in_line(before) != run_is_in_line(after)))
        queue_next_run(ctl, before->fleet_key);
}

static void on_fleet(struct controller *ctl, const struct object_event *event)
{
    const char *key = event->object->key;
    queue_reconcile_by(ctl, KIND_ID_RUN, RUNS_BY_OWNED_FLEET, key, 0);
    if (event->is_user_change || as_fleet(event->before)->reported.conditions.reason !=
                                     as_fleet(event->after)->reported.conditions.reason)
        queue_reconcile_by(ctl, KIND_ID_RUN, RUNS_BY_FLEET, key, 0);
    else if (kube_cache_count(ctl->runs.cache, RUNS_BY_FLEET, key))
        queue_next_run(ctl, key);
}

static void on_placement_group(struct controller *ctl, const struct object_event *event)
{
    queue_next_run(ctl, event->object->key);
}

/* A machine's task rests while its Instance is failed or gone, and a restore of etcd undoes both.
 */
static bool is_followed(const struct kube_object *object)
{
    const struct instance *instance = as_instance(object);
    return instance && !instance->status.failure && instance->status.phase != PHASE_TERMINATING;
}

static void on_instance(struct controller *ctl, const struct object_event *event)
{
    const struct instance *instance = as_instance(event->object);
    AUTO(machine_view) struct machine_view *view = machine_view_get(ctl, instance);
    if (view && (!event->after || (is_followed(event->after) && !is_followed(event->before))))
        queue_run_machine(ctl, instance, 0);
    if (!instance->fleet_key ||
        !kube_cache_count(ctl->runs.cache, RUNS_BY_NAMED_FLEET, instance->fleet_key))
        return;
    /* It may hold a stray, even if every Run has finished. */
    if (!view && is_followed(event->after) && instance->adopted_id)
        queue_run_machine(ctl, instance, 0);
    AUTO(run) struct run *holder = run_on_machine(ctl, instance);
    if (holder)
        queue_run_named(ctl, holder->object.key, 0);
    else
        queue_next_run(ctl, instance->fleet_key);
}

const struct kind run_wiring = {
    .objects = &run_kind,
    .tasks = {
        [TASK_RECONCILE] = &reconcile_task,
        [RUN_TASK_MACHINE] = &machine_task,
    },
    .handlers = {
        [KIND_ID_FLEET] = on_fleet,
        [KIND_ID_PLACEMENT_GROUP] = on_placement_group,
        [KIND_ID_INSTANCE] = on_instance,
        [KIND_ID_RUN] = on_run,
    },
    .write_metrics = run_write_metrics,
};
