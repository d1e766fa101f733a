#include "reconcilers/run/own_fleet.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/run/views.h"
#include "reconcilers/run/wiring.h"
#include "reconcilers/state/runs.h"

/* A machine that is released may be hard to get back, so it waits this long for the others. */
#define SHORTAGE_TIMEOUT_MS (15 * MINUTE_MS)
/* A machine that has restarted is not ready while its start-up runs again. */
#define UNREADY_TIMEOUT_MS (2 * MINUTE_MS)

bool run_owns(const struct run *run, const struct fleet *fleet)
{
    return fleet && run->owns_fleet && text_equal(fleet->run, run->object.name) &&
           (!fleet->object.controller_uid ||
            text_equal(fleet->object.controller_uid, run->object.uid));
}

/* The merge patch that turns one object into another. */
static json_t *difference(json_t *before, json_t *after)
{
    if (!json_is_object(before) || !json_is_object(after))
        return json_incref(after);
    json_t *patch = json_object(), *value;
    const char *key;
    json_object_foreach(before, key, value)
        json_object_set_new(patch, key, json_null());
    json_object_foreach(after, key, value)
        json_object_set_new(patch, key, difference(json_object_get(before, key), value));
    return patch;
}

static MUST_CHECK int create(struct controller *ctl, const struct run *run, json_t *manifest,
                             struct err *err)
{
    json_t *metadata = json_object_get(manifest, "metadata");
    json_object_set_new(metadata, "ownerReferences", kube_owner_references(&run->object));
    json_object_set_new(metadata, "finalizers", json_pack("[s]", FINALIZER));
    return kube_edit_create(ctl->fleets, fleet_kind.resource, manifest, err);
}

int own_fleet_sync(struct controller *ctl, const struct run *run, const struct fleet *fleet,
                   int nodes, struct err *err)
{
    /* By a digest, because the stored spec has the API server's defaults in it. */
    AUTO_FREE char *digest = fields_digest(json_at(run->spec, "machines"));
    json_auto_t *manifest = run_fleet_manifest(run, nodes);
    json_auto_t *annotations = json_pack("{s:s}", ANNOTATION_MACHINES, digest);
    json_object_set(json_object_get(manifest, "metadata"), "annotations", annotations);
    if (!fleet && nodes > 0 && !run->invalid && create(ctl, run, manifest, err) < 0)
        return err_wrap(err, "create Fleet %s", kube_key_name(run->fleet_key));
    if (!run_owns(run, fleet) || fleet->object.deleted_wall_ms)
        return 0;

    bool is_edited = !run->invalid && !text_equal(fleet->machines_digest, digest);
    bool adopts = !fleet->object.controller_uid && !run->object.deleted_wall_ms;
    if (!is_edited && !adopts && fleet->nodes == nodes)
        return 0;
    json_auto_t *patch = json_pack("{s:{s:O*, s:o*}, s:o}", "metadata", "annotations",
                                   is_edited ? annotations : NULL, "ownerReferences",
                                   adopts ? kube_owner_references(&run->object) : NULL, "spec",
                                   is_edited ? difference(fleet->spec, json_at(manifest, "spec"))
                                             : json_pack("{s:i}", "nodes", nodes));
    if (kube_edit_patch(ctl->fleets, &fleet->object, patch, err) < 0)
        return err_wrap(err, "update Fleet %s", fleet->object.name);
    return 0;
}

static bool is_long_held_up(const struct conditions *reported)
{
    return reported->kstatus > KSTATUS_READY &&
           !text_equal(reported->reason, REASON_PROVISIONING) &&
           !text_equal(reported->reason, REASON_DRAINING) &&
           llabs(clock_wall_ms() - reported->ready_since_wall_ms) > SHORTAGE_TIMEOUT_MS;
}

static bool must_release_group(struct controller *ctl, const struct fleet *fleet,
                               const struct kube_object_list *instances)
{
    AUTO(placement_group)
    struct placement_group *group = cached_placement_group(ctl, fleet->object.key);
    int ready = 0;
    EACH(object, instances)
        ready += as_instance(*object)->status.phase == PHASE_READY;
    /* With all of them ready, the Fleet's reason is out of date. */
    if (!group || !group->was_whole || ready >= fleet->nodes)
        return false;
    const struct conditions *its = &fleet->reported.conditions;
    return is_long_held_up(its) || (fleet_cannot_launch(its) && !fleet_keeps_volumes(fleet));
}

static bool may_predate_run(const struct run *run, const struct instance *instance)
{
    return run->status.attempts == 0 &&
           (instance->adopted_id || instance->object.created_wall_ms < run->object.created_wall_ms);
}

/* Whether the machine holds a rank, or may and has not said. It may queue a login. */
static bool may_hold_work(struct controller *ctl, const struct run *run,
                          const struct instance *instance)
{
    AUTO(machine_view) struct machine_view *view = machine_view_get(ctl, instance);
    if (view && view->report)
        return view->report->state != RANK_ABSENT;
    bool is_in_doubt = may_predate_run(run, instance);
    if (is_in_doubt && !view)
        queue_run_machine(ctl, instance, 0);
    return is_in_doubt;
}

/* A machine that is released within its minimum term saves nothing, and may be paid for twice. */
static bool has_waited_long(const struct instance *instance)
{
    int64_t timeout_ms = max64(SHORTAGE_TIMEOUT_MS,
                               instance->offer.minimum_minutes * MINUTE_MS - SHORTAGE_TIMEOUT_MS);
    return instance_was_ready(instance) &&
           llabs(clock_wall_ms() - instance->status.first_ready_wall_ms) > timeout_ms;
}

bool own_fleet_is_stuck_short(struct controller *ctl, const struct run *run,
                              const struct fleet *fleet)
{
    /* A placement group is released by itself, and its Fleet then gets all machines or none. */
    if (fleet->paused || (fleet->clustered && run->status.attempts > 0) ||
        !is_long_held_up(&fleet->reported.conditions))
        return false;
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key, &instances);
    int rented = 0;
    bool is_overdue = false;
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        if (instance->object.deleted_wall_ms || instance->status.failure ||
            !instance_machine_id(instance))
            continue;
        if (may_hold_work(ctl, run, instance))
            return false;
        rented++;
        is_overdue |= !instance->protected && has_waited_long(instance);
    }
    return is_overdue && rented < run->nodes;
}

/* Why a waiting Run gives up the machine, or NULL. */
static const char *reason_to_replace(struct controller *ctl, const struct run *run,
                                     const struct fleet *fleet, const struct instance *instance,
                                     bool leaves_group)
{
    if (fleet->paused || instance->object.deleted_wall_ms || instance->protected ||
        !instance_was_ready(instance))
        return NULL;
    if (instance_missing_volume(ctl, fleet, instance) && !may_hold_work(ctl, run, instance))
        return "it lacks a volume of its Run";
    if (may_predate_run(run, instance))
        return NULL;
    if (leaves_group)
        return "its Run cannot get its other machines in the same place";
    const struct instance_status *status = &instance->status;
    bool stays_unready =
        status->phase == PHASE_NOT_READY &&
        llabs(clock_wall_ms() - status->conditions.ready_since_wall_ms) > UNREADY_TIMEOUT_MS;
    return stays_unready ? "it is not ready for its Run's next attempt" : NULL;
}

int own_fleet_prepare_attempt(struct controller *ctl, const struct run *run,
                              const struct fleet *fleet, struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key, &instances);
    bool leaves = must_release_group(ctl, fleet, &instances);
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        const char *why = reason_to_replace(ctl, run, fleet, instance, leaves);
        if (!why)
            continue;
        log_info("removing an instance", "instance", instance->object.key, "why", why);
        if (kube_edit_delete(ctl->instances, &instance->object, err) < 0)
            return err_wrap(err, "delete Instance %s", instance->object.name);
    }
    return 0;
}

int own_fleet_release_held(struct controller *ctl, const struct fleet *fleet, struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key, &instances);
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        if (fleet->paused || !instance->is_held || instance->object.deleted_wall_ms ||
            instance->protected)
            continue;
        AUTO(machine_view) struct machine_view *view = machine_view_get(ctl, instance);
        if (!view)
            queue_run_machine(ctl, instance, 0);
        if (!view || !view->report || view->report->state != RANK_ABSENT)
            continue;
        log_info("removing an instance", "instance", (*object)->key, "why",
                 "it was found after its Run had released its machines");
        if (kube_edit_delete(ctl->instances, *object, err) < 0)
            return err_wrap(err, "delete Instance %s", (*object)->name);
    }
    return 0;
}

int own_fleet_disown(struct controller *ctl, const struct fleet *fleet, struct err *err)
{
    json_auto_t *metadata = json_pack("{s:n}", "ownerReferences");
    if (fleet->object.controller_uid &&
        kube_edit_metadata(ctl->fleets, &fleet->object, metadata, err) < 0 &&
        err->kind != ERR_NOT_FOUND)
        return -1;
    return 0;
}
