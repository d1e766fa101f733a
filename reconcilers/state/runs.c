#include "reconcilers/state/runs.h"

#include "reconcilers/scheduling/run_demand.h"
#include "reconcilers/state/instance_state.h"

bool instance_awaits_runs(const struct instance *instance)
{
    return instance->adopted_id &&
           clock_wall_ms() < instance->object.created_wall_ms + RUN_RECOVERY_MS;
}

bool instance_may_hold_unknown_rank(const struct controller *ctl, const struct instance *instance)
{
    int64_t leading_ms = clock_mono_ms() - ctl->leading_since_mono_ms;
    return instance->adopted_id ||
           (ctl->may_be_restored && instance_was_ready(instance) &&
            instance->status.first_ready_wall_ms < clock_wall_ms() - leading_ms);
}

const struct volume *instance_missing_volume(struct controller *ctl, const struct fleet *fleet,
                                             const struct instance *instance)
{
    if (!fleet || !instance || fleet->volumes.len == 0)
        return NULL;
    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    kube_cache_find(ctl->volumes.cache, VOLUMES_BY_INSTANCE, instance->object.key, &volumes);
    return volume_missing_from(fleet, instance, &volumes);
}

void runs_waiting(struct controller *ctl, const char *fleet_key, struct kube_object_list *out)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list runs = { 0 };
    kube_cache_find(ctl->runs.cache, RUNS_BY_FLEET, fleet_key, &runs);
    EACH(object, &runs)
        if (run_is_in_line(as_run(*object)))
            *PUSH(out) = kube_object_ref(*object);
    runs_sort_by_turn(out);
}

void runs_by_machine(struct controller *ctl, const char *fleet_key, struct map *out)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list runs = { 0 };
    kube_cache_find(ctl->runs.cache, RUNS_BY_FLEET, fleet_key, &runs);
    EACH(object, &runs)
        EACH(rank, &as_run(*object)->status.ranks)
            kube_object_unref(map_put(out, rank->machine, kube_object_ref(*object)));
}

void run_map_clear(struct map *map)
{
    map_clear_with(map, kube_object_unref);
}

struct run *run_on_machine(struct controller *ctl, const struct instance *instance)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list runs = { 0 };
    kube_cache_find(ctl->runs.cache, RUNS_BY_FLEET, instance->fleet_key, &runs);
    EACH(object, &runs)
        if (run_rank_of(as_run(*object), instance) >= 0)
            return kube_object_ref(*object);
    return NULL;
}

struct run *run_that_may_adopt(struct controller *ctl, const char *fleet_key)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list runs = { 0 };
    kube_cache_find(ctl->runs.cache, RUNS_BY_FLEET, fleet_key, &runs);
    const struct run *first = NULL;
    EACH(object, &runs) {
        const struct run *run = as_run(*object);
        if (run->status.attempts == 0 && run_is_waiting(run) &&
            (!first || run_goes_before(run, first)))
            first = run;
    }
    return first ? kube_object_ref(first) : NULL;
}

bool instance_may_hold_lost_attempt(struct controller *ctl, const struct instance *instance)
{
    if (!instance->object.deleted_wall_ms || !instance->adopted_id || instance->status.failure ||
        instance->status.phase == PHASE_TERMINATING ||
        instance_state_get(ctl, instance).run_trace == RUN_TRACE_NONE)
        return false;
    /* With `checks: []` the controller logs in only for a Run. */
    AUTO(fleet) struct fleet *fleet = cached_fleet(ctl, instance->fleet_key);
    return fleet && (fleet->has_default_checks || fleet->checks || fleet->run ||
                     kube_cache_count(ctl->runs.cache, RUNS_BY_FLEET, instance->fleet_key));
}
