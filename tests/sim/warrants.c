#include "tests/sim/warrants.h"

#include <stdlib.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/names.h"
#include "tests/sim/history.h"
#include "tests/sim/manifests.h"
#include "tests/sim/world/timeline.h"
#include "tests/sim/world/world.h"

/* Sets, but for `shapes`. */
static struct map warrants;     /* machine names */
static struct map bequeathed;   /* machine names, of ownerless Instances that a Fleet retained */
static struct map dismissed;    /* UIDs of Instances that the controller has deleted */
static struct map doomed;       /* UIDs of Fleets that were deleted, with their machines */
static struct map whole_groups; /* UIDs of PlacementGroups whose Fleet has been Ready */
static struct map shapes; /* machine names to what the Fleet asked for then, if it is certain */

void warrants_reset(void)
{
    map_clear(&warrants);
    map_clear(&bequeathed);
    map_clear(&dismissed);
    map_clear(&doomed);
    map_clear(&whole_groups);
    map_clear_with(&shapes, free);
}

static const char *uid_of(const json_t *object)
{
    return text_or(json_string_at(object, "metadata.uid"), "");
}

static const char *machine_of(const json_t *instance)
{
    return json_string_at(instance, "spec.machineName");
}

int fleet_of_instance(const json_t *instance)
{
    int fleet = FLEETS - 1;
    while (fleet > 0 && !text_starts_with(machine_of(instance), fleet_names[fleet]))
        fleet--;
    return fleet;
}

const json_t *instance_of_machine(const char *machine_name)
{
    MAP_EACH(entry, objects_of(KIND_INSTANCE))
        if (text_equal(machine_of(entry->value), machine_name))
            return entry->value;
    return NULL;
}

static struct versions fleet_versions(const json_t *instance)
{
    return versions_of(KIND_FLEET, fleet_keys[fleet_of_instance(instance)]);
}

static bool retains(const json_t *fleet)
{
    return text_equal(json_string_at(fleet, "spec.deletionPolicy"), "Retain");
}

static bool any_is_deleting(enum kind kind)
{
    AUTO_CLEAR(versions) struct versions versions = versions_of(kind, NULL);
    return versions_any(&versions, object_is_deleting);
}

static bool are_crds_going(void)
{
    return objects_of(KIND_CRD)->len < KIND_COUNT - FIRST_CUSTOM_KIND || any_is_deleting(KIND_CRD);
}

bool instance_is_retained(const json_t *instance)
{
    AUTO_CLEAR(versions) struct versions fleets = fleet_versions(instance);
    EACH(fleet, &fleets)
        if (retains(*fleet) && (object_is_deleting(*fleet) || any_is_deleting(KIND_NAMESPACE)))
            return true;
    return false;
}

bool instance_is_abandoned(const json_t *instance)
{
    const char *owner = json_string_at(instance, "metadata.ownerReferences.0.uid");
    const json_t *fleet = object_get(KIND_FLEET, fleet_keys[fleet_of_instance(instance)]);
    return are_crds_going() || !text_equal(owner, uid_of(fleet));
}

/* The fields whose change may make a machine outdated. To free. */
static char *shape_of(const json_t *fleet)
{
    const json_t *spec = json_at(fleet, "spec");
    json_auto_t *shape =
        json_pack("[O?, O?, O?, O?]", json_at(spec, "image"), json_at(spec, "placement"),
                  json_at(spec, "resources"), json_at(spec, "regions"));
    return json_text(shape);
}

static bool all_have_shape(const struct versions *fleets, const char *shape)
{
    EACH(fleet, fleets) {
        AUTO_FREE char *other = shape_of(*fleet);
        if (!text_equal(other, shape))
            return false;
    }
    return true;
}

static void note_shape(const json_t *instance)
{
    AUTO_CLEAR(versions) struct versions fleets = fleet_versions(instance);
    AUTO_FREE char *shape = fleets.len ? shape_of(fleets.items[0]) : NULL;
    bool is_certain = !json_at(instance, "spec.takenBack") && all_have_shape(&fleets, shape);
    free(map_put(&shapes, machine_of(instance), is_certain ? TAKE(shape) : NULL));
}

/* How many Instances of its Fleet the controller may have believed to stay, itself included. */
static int count_siblings(const json_t *instance, bool only_ready)
{
    AUTO_CLEAR(versions) struct versions versions = versions_of(KIND_INSTANCE, NULL);
    AUTO_CLEAR(map) struct map counted = { 0 };
    EACH(at, &versions)
        if (fleet_of_instance(*at) == fleet_of_instance(instance) && !object_is_deleting(*at) &&
            !map_has(&dismissed, uid_of(*at)) &&
            (!only_ready || text_equal(json_string_at(*at, "status.phase"), "Ready")))
            map_entry(&counted, uid_of(*at));
    return (int)counted.len;
}

static bool is_due_for_update(const json_t *instance, const struct versions *fleets)
{
    if (!versions_say(fleets, "spec.update.strategy", "Rolling") ||
        all_have_shape(fleets, map_get(&shapes, machine_of(instance))))
        return false;
    double needed = versions_least(fleets, "spec.nodes", 1) -
                    versions_most(fleets, "spec.update.maxUnavailable", 1);
    return !text_equal(json_string_at(instance, "status.phase"), "Ready") ||
           count_siblings(instance, true) - 1 >= needed;
}

bool instance_is_in_partial_group(const json_t *instance)
{
    const json_t *group = object_get(KIND_GROUP, fleet_keys[fleet_of_instance(instance)]);
    const json_t *fleet = object_get(KIND_FLEET, fleet_keys[fleet_of_instance(instance)]);
    return json_at(instance, "spec.group") && group &&
           text_equal(json_string_at(fleet, "spec.placement"), "Cluster") &&
           !json_bool_at(group, "spec.takenBack", false) &&
           !json_bool_at(group, "status.wasWhole", false) && !instance_is_abandoned(instance);
}

static bool may_go_with_its_group(const json_t *instance)
{
    AUTO_CLEAR(versions)
    struct versions groups = versions_of(KIND_GROUP, fleet_keys[fleet_of_instance(instance)]);
    EACH(group, &groups)
        if (json_at(instance, "spec.group") && !map_has(&whole_groups, uid_of(*group)))
            return true;
    return false;
}

static bool is_annotated(const json_t *object, const char *annotation)
{
    return json_object_get(json_at(object, "metadata.annotations"), annotation) != NULL;
}

static bool is_running(const json_t *fleet)
{
    return !json_bool_at(fleet, "spec.paused", false) && !object_is_deleting(fleet);
}

static bool has_expired(const json_t *fleet)
{
    int64_t expires_ms = timestamp_or_zero(json_string_at(fleet, "spec.expiresAt"));
    return expires_ms && expires_ms <= clock_wall_ms();
}

static bool scales_down_by_itself(const json_t *fleet)
{
    return !text_equal(json_string_at(fleet, "spec.scaleDown"), "Manual");
}

static bool may_launch(const json_t *fleet)
{
    int64_t expires_ms = timestamp_or_zero(json_string_at(fleet, "spec.expiresAt"));
    return is_running(fleet) && (!expires_ms || history_is_recent(expires_ms));
}

static bool is_open(const json_t *backend)
{
    return !is_annotated(backend, ANNOTATION_PAUSED) && !object_is_deleting(backend);
}

bool launch_is_allowed(int fleet, int backend)
{
    AUTO_CLEAR(versions) struct versions fleets = versions_of(KIND_FLEET, fleet_keys[fleet]);
    AUTO_CLEAR(versions)
    struct versions backends = versions_of(KIND_BACKEND, backend_keys[backend]);
    return versions_any(&fleets, may_launch) && versions_any(&backends, is_open);
}

static const char *cause_of_dismissal(const json_t *instance)
{
    AUTO_CLEAR(versions) struct versions fleets = fleet_versions(instance);
    if (!versions_any(&fleets, is_running))
        return NULL;
    if (versions_any(&fleets, has_expired))
        return "its Fleet has expired";
    if (may_go_with_its_group(instance))
        return "its group is not whole";
    if (is_annotated(instance, ANNOTATION_PROTECT))
        return NULL;
    if (count_siblings(instance, false) > versions_least(&fleets, "spec.nodes", 1) &&
        versions_any(&fleets, scales_down_by_itself))
        return "it is surplus";
    return is_due_for_update(instance, &fleets) ? "it is outdated" : NULL;
}

static bool is_doomed(const json_t *instance)
{
    AUTO_CLEAR(versions) struct versions fleets = fleet_versions(instance);
    EACH(fleet, &fleets)
        if (map_has(&doomed, uid_of(*fleet)))
            return true;
    return false;
}

bool warrant_exists(const char *machine_name)
{
    const json_t *instance = instance_of_machine(machine_name);
    return map_has(&warrants, machine_name) || (instance && is_doomed(instance));
}

static const char *cause_of_deletion(enum actor actor, const json_t *instance)
{
    const json_t *fleet = object_get(KIND_FLEET, fleet_keys[fleet_of_instance(instance)]);
    if (is_doomed(instance))
        return "its Fleet was deleted";
    if (actor == BY_USER && !(retains(fleet) && object_is_deleting(fleet)))
        return "the user deleted it";
    if (!json_at(instance, "metadata.ownerReferences") && namespace_is_deleting() &&
        !(retains(fleet) && object_has_finalizer(fleet, FINALIZER) &&
          json_at(instance, "status.providerID")) &&
        !map_has(&bequeathed, machine_of(instance)))
        return "its namespace was deleted, and it has no Fleet";
    return actor == BY_CONTROLLER ? cause_of_dismissal(instance) : NULL;
}

static void observe_deletion(enum actor actor, const json_t *instance)
{
    const char *cause = cause_of_deletion(actor, instance);
    trace("oracle: %s may go: %s", machine_of(instance), text_or(cause, "no"));
    if (cause)
        map_entry(&warrants, machine_of(instance));
    if (actor == BY_CONTROLLER)
        map_entry(&dismissed, uid_of(instance));
}

static void doom(const json_t *fleet)
{
    if (!retains(fleet))
        map_entry(&doomed, uid_of(fleet));
}

static void note_bequests(const json_t *fleet)
{
    MAP_EACH(entry, objects_of(KIND_INSTANCE))
        if (retains(fleet) && json_at(entry->value, "status.providerID") &&
            text_starts_with(machine_of(entry->value), json_string_at(fleet, "metadata.name")))
            map_entry(&bequeathed, machine_of(entry->value));
}

static void note_whole_group(const json_t *fleet)
{
    AUTO_FREE char *key = xasprintf(NAMESPACE "/%s", json_string_at(fleet, "metadata.name"));
    const json_t *group = object_get(KIND_GROUP, key);
    if (group && object_is_ready(fleet) && json_int_at(fleet, "status.readyNodes", 0) > 0)
        map_entry(&whole_groups, uid_of(group));
}

void warrants_observe(const struct change *change)
{
    /* A restored object may have forgotten what the oracle has seen. */
    if (change->actor == BY_DISASTER) {
        map_clear(&bequeathed);
        map_clear(&dismissed);
        map_clear(&whole_groups);
        return;
    }
    bool is_deletion = change->before && !object_is_deleting(change->before) &&
                       (!change->after || object_is_deleting(change->after));
    if (change->kind == KIND_INSTANCE && !change->before)
        note_shape(change->after);
    if (change->kind == KIND_INSTANCE && is_deletion)
        observe_deletion(change->actor, change->before);
    if (change->kind == KIND_FLEET && is_deletion && change->actor == BY_USER)
        doom(change->before);
    if (change->kind == KIND_FLEET && change->after && change->actor == BY_CONTROLLER)
        note_whole_group(change->after);
    if (change->kind == KIND_FLEET && !change->after && change->actor == BY_CONTROLLER)
        note_bequests(change->before);
    if (change->kind == KIND_FLEET && !change->before)
        map_clear(&bequeathed);
    if (change->kind == KIND_NAMESPACE && is_deletion)
        MAP_EACH(entry, objects_of(KIND_FLEET))
            doom(entry->value);
}
