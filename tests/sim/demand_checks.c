#include "tests/sim/demand_checks.h"

#include "base/text.h"
#include "tests/sim/deletion_rules.h"
#include "tests/sim/joined_cluster.h"
#include "tests/sim/manifests.h"
#include "tests/sim/oracle.h"
#include "tests/sim/ranks.h"

#define PROMISE "no more machines than the demand explains"

/* How old a request may be, beyond the lag of the watches, when its Fleet gets to it. */
#define REQUEST_AGE_MS (15 * SECOND_MS)

bool fleet_is_autoscaled(int fleet)
{
    return json_at(manifests.fleets[fleet], "spec.autoscale") != NULL;
}

const char *fleet_size_path(int fleet)
{
    return fleet_is_autoscaled(fleet) ? "spec.autoscale.max" : "spec.nodes";
}

static bool is_unusable(const json_t *instance)
{
    return object_is_deleting(instance) || json_at(instance, "status.failure") ||
           text_equal(json_string_at(instance, "status.phase"), "NotReady");
}

/* Counts of pods or of machines, by their number of GPUs. */
struct by_size {
    int of[TYPES + 1];
};

/* The machines that have been there to take a pod, or on their way, all the time since then. */
static struct by_size count_vacant(const json_t *except, int64_t since_mono_ms)
{
    struct by_size vacant = { 0 };
    MAP_EACH(entry, objects_of(KIND_INSTANCE)) {
        const json_t *instance = entry->value;
        const char *name = json_string_at(instance, "spec.machineName");
        AUTO_CLEAR(versions) struct versions versions = versions_of(KIND_INSTANCE, entry->key);
        if (instance != except && !versions_any(&versions, is_unusable) &&
            !json_at(instance, "spec.takenBack") && !joined_has_pod_on(name) &&
            joined_node(name)->used_mono_ms < since_mono_ms)
            vacant.of[json_int_at(instance, "spec.hardware.gpuCount", 0)]++;
    }
    return vacant;
}

static bool is_doomed(const struct vm *vm)
{
    return vm && object_is_deleting(instance_of_machine(vm->name));
}

static struct by_size count_waiting(int64_t since_mono_ms)
{
    struct by_size waiting = { 0 };
    EACH(pod, &joined.pods)
        waiting.of[pod->gpus] += pod->waited_mono_ms >= since_mono_ms || is_doomed(pod->vm);
    return waiting;
}

static int count_instances(int fleet)
{
    int count = 0;
    MAP_EACH(entry, objects_of(KIND_INSTANCE))
        count += fleet_of_instance(entry->value) == fleet && !object_is_deleting(entry->value);
    return count;
}

static bool wants_machines(const json_t *run)
{
    return !json_at(run, "status.finishedAt") || json_at(run, "status.attempt");
}

/* For longer than any outage that a random scenario has. */
static bool is_cut_off(const json_t *instance)
{
    EACH(vm, &fake_cloud.vms)
        if (text_equal((*vm)->id, json_string_at(instance, "status.providerID")))
            return fake_host_of(*vm)->unreachable_until_mono_ms > clock_mono_ms() + 10 * MINUTE_MS;
    return false;
}

static bool can_take_a_run(const json_t *instance, int fleet)
{
    bool lacks_volume = json_at(manifests.fleets[fleet], "spec.volumes.0") &&
                        !json_at(instance, "spec.volumes") && !json_at(instance, "spec.takenBack");
    return !is_unusable(instance) && !lacks_volume && !is_cut_off(instance);
}

/* Whether the Fleet's Runs, as a cache may still show them, need every machine that works. */
static bool is_explained_by_runs(int fleet)
{
    AUTO_CLEAR(versions) struct versions runs = versions_of(KIND_RUN, NULL);
    AUTO_CLEAR(strlist) struct strlist counted = { 0 };
    int64_t room = 0;
    EACH(run, &runs) {
        const char *name = json_string_at(*run, "metadata.name");
        if (text_equal(json_string_at(*run, "spec.fleet"), fleet_names[fleet]) &&
            wants_machines(*run) && !strlist_has(&counted, name)) {
            strlist_add(&counted, name);
            room += json_int_at(*run, "spec.nodes", 1);
        }
    }
    MAP_EACH(entry, objects_of(KIND_INSTANCE))
        room -= fleet_of_instance(entry->value) == fleet && can_take_a_run(entry->value, fleet);
    return room >= 0;
}

/* A machine is unexplained if the vacant ones hold the waiting pods however those are placed. */
void demand_checks_observe(const struct change *change)
{
    const json_t *instance = change->after;
    if (change->kind != KIND_INSTANCE || change->before || change->actor != BY_CONTROLLER ||
        json_at(instance, "spec.takenBack") || !fleet_is_autoscaled(fleet_of_instance(instance)))
        return;
    int fleet = fleet_of_instance(instance), count = count_instances(fleet);
    const char *name = json_string_at(instance, "spec.machineName");
    AUTO_CLEAR(versions) struct versions fleets = versions_of(KIND_FLEET, fleet_keys[fleet]);
    if (count > versions_max(&fleets, "spec.autoscale.max", 0))
        oracle_fail(PROMISE, "%s makes %d machines, beyond autoscale.max", name, count);
    if (count <= versions_max(&fleets, "spec.autoscale.min", 0) || is_explained_by_runs(fleet))
        return;

    int64_t since_mono_ms = history_horizon_mono_ms() - REQUEST_AGE_MS;
    struct by_size vacant = count_vacant(instance, since_mono_ms);
    struct by_size waiting = count_waiting(since_mono_ms);
    if (waiting.of[2] ? vacant.of[2] >= waiting.of[1] + waiting.of[2]
                      : vacant.of[1] + 2 * vacant.of[2] >= waiting.of[1])
        oracle_fail(PROMISE,
                    "%s is rented for %d small and %d large pods, beside %d small and %d large "
                    "vacant machines",
                    name, waiting.of[1], waiting.of[2], vacant.of[1], vacant.of[2]);
}

const char *autoscale_delete_reason(const json_t *instance, const struct versions *fleets,
                                    int siblings)
{
    const char *name = json_string_at(instance, "spec.machineName");
    if (siblings > versions_min(fleets, "spec.autoscale.max", 0))
        return "it is beyond autoscale.max";
    if (json_at(instance, "spec.group") && !json_at(instance, "status.firstReadyAt") &&
        !json_at(instance, "spec.takenBack"))
        return "its batch is not whole";
    const struct sim_node *node = joined_node(name);
    if (node->has_notice)
        return "its cloud has given notice";
    bool is_idle = !joined_has_pod_on(name) && !node->is_open && !node->has_login;
    return is_idle && siblings > versions_min(fleets, "spec.autoscale.min", 0) ? "it is idle"
                                                                               : NULL;
}
