#include "tests/sim/oracle.h"

#include <math.h>
#include <stdlib.h>

#include "base/minmax.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "tests/sim/history.h"
#include "tests/sim/manifests.h"
#include "tests/sim/warrants.h"
#include "tests/sim/world/timeline.h"

/* How long after a cloud is back the controller's back-off may keep it from noticing. */
#define RECOVERY_MS (2 * MINUTE_MS)
#define POLL_MS (30 * SECOND_MS)

static struct oracle {
    char *finding;
    int64_t blind_until_ms[ACCOUNTS];
    int64_t fleet_went_ms[FLEETS];
} oracle;

void oracle_reset(int64_t lately_ms)
{
    free(oracle.finding);
    oracle = (struct oracle){ 0 };
    history_reset(lately_ms);
    warrants_reset();
}

const char *oracle_finding(void)
{
    return oracle.finding;
}

void oracle_fail(const char *promise, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *how = xvasprintf(format, args);
    va_end(args);
    trace("BROKEN: %s: %s", promise, how);
    if (!oracle.finding)
        oracle.finding = xasprintf("%s: %s", promise, how);
}

void oracle_note_blind(int account, int64_t until_ms)
{
    oracle.blind_until_ms[account] = max64(oracle.blind_until_ms[account], until_ms);
}

static bool is_recorded_in(const struct vm *vm, const json_t *instance)
{
    return text_equal(json_string_at(instance, "status.providerID"), vm->id) ||
           text_equal(json_string_at(instance, "spec.takenBack"), vm->id);
}

void oracle_note_unlisted(struct vm *vm)
{
    /* Within settleTime that is to be expected, by whoever knows of the launch. */
    const json_t *instance = instance_of_machine(vm->name);
    if (vm->was_hidden || (instance && (is_recorded_in(vm, instance) ||
                                        clock_mono_ms() < vm->created_ms + SETTLE_MS)))
        return;
    trace("oracle: machine %s is hidden", vm->id);
    vm->was_hidden = true;
}

/* Only a new Fleet must wait for a list that works, and only of the regions that it may use. */
void oracle_note_list_failed(struct vm *vm)
{
    if (!vm->forgotten_ms)
        return;
    const json_t *fleet = object_get(KIND_FLEET, fleet_keys[vm->fleet]);
    const json_t *asked = fleet ? fleet : manifests.fleets[vm->fleet];
    bool is_left_out =
        text_equal(json_string_at(asked, "spec.regions.0"), region_names[1 - vm->region]);
    if (is_left_out || json_bool_at(fleet, "status.mayLaunch", false))
        oracle_note_unlisted(vm);
}

static bool has_twin(const struct vm *vm)
{
    EACH(other, &estate.vms)
        if (*other != vm && text_equal((*other)->name, vm->name))
            return true;
    return false;
}

static void observe_instance_gone(struct vm *vm, const struct change *change)
{
    vm->forgotten_ms = clock_mono_ms();
    vm->was_ready = false;
    if (change->actor != BY_CONTROLLER || !vm_is_live(vm))
        return;
    vm->is_retained = instance_is_retained(change->before) && is_recorded_in(vm, change->before) &&
                      !instance_is_abandoned(change->before);
    bool was_unseen = !is_recorded_in(vm, change->before) && (vm->was_hidden || has_twin(vm));
    if (!was_unseen && !instance_is_retained(change->before) &&
        !instance_is_abandoned(change->before))
        oracle_fail("no leak", "machine %s, %s, still runs, and its Instance is gone", vm->id,
                    vm->name);
}

/* Only a machine that the last poll can have shown to be down. */
static bool needs_repair(const struct vm *vm)
{
    AUTO_CLEAR(versions) struct versions fleets = versions_of(KIND_FLEET, fleet_keys[vm->fleet]);
    return versions_say(&fleets, "spec.health.replaceAfter", "30s") &&
           (vm_state(vm) != MACHINE_RUNNING || vm->running_ms + POLL_MS >= history_horizon_ms());
}

static void observe_instance(const struct change *change)
{
    const json_t *instance = change->after ? change->after : change->before;
    const char *name = json_string_at(instance, "spec.machineName");
    EACH(at, &estate.vms) {
        struct vm *vm = *at;
        if (!text_equal(vm->name, name))
            continue;
        if (object_is_deleting(change->after) && !object_is_deleting(change->before))
            vm->is_due_for_repair |= needs_repair(vm);
        if (!change->after) {
            observe_instance_gone(vm, change);
        } else if (is_recorded_in(vm, instance)) {
            vm->forgotten_ms = 0;
            vm->is_retained = vm->was_hidden = false;
            vm->was_ready |= text_equal(json_string_at(instance, "status.phase"), "Ready");
        } else if (!change->before) {
            vm->forgotten_ms = 0;
        }
    }
}

static void observe_backend_gone(int account, enum actor actor)
{
    /* Only a new Fleet waits for a Backend that is missing. */
    if (actor != BY_DISASTER)
        oracle_note_blind(account, NOT_DUE / 2);
    /* Its status said what was retained. The next one goes by its first listing. */
    EACH(vm, &estate.vms)
        if ((*vm)->account == account && (*vm)->was_hidden)
            (*vm)->is_retained = false;
}

void oracle_observe(const struct change *change)
{
    history_record(change);
    warrants_observe(change);
    if (change->kind == KIND_INSTANCE)
        observe_instance(change);

    const char *gone = change->after ? NULL : json_string_at(change->before, "metadata.name");
    for (int i = 0; gone && change->kind == KIND_FLEET && i < FLEETS; i++)
        if (text_equal(gone, fleet_names[i]))
            oracle.fleet_went_ms[i] = clock_mono_ms();
    for (int i = 0; gone && change->kind == KIND_BACKEND && i < BACKENDS; i++)
        if (text_equal(gone, backend_names[i]))
            observe_backend_gone(i, change->actor);
}

/* Whether a Fleet could not be expected to find a machine that no Instance stands for. */
static bool is_out_of_sight(const struct vm *lost, const struct vm *made)
{
    AUTO_CLEAR(versions)
    struct versions backends = versions_of(KIND_BACKEND, backend_keys[lost->account]);
    if (versions_say(&backends, "spec.regions.0", region_names[1 - lost->region]))
        return true;
    if (lost->account == made->account)
        return false;
    /* Calls that are lost one after another make a Backend as blind as an outage does. */
    if (versions_say(&backends, "status.conditions.0.reason", "CloudUnreachable"))
        return true;
    AUTO_CLEAR(versions) struct versions fleets = versions_of(KIND_FLEET, fleet_keys[made->fleet]);
    EACH(fleet, &fleets)
        if (!json_at(*fleet, "spec.backends"))
            return true;
    return oracle.blind_until_ms[lost->account] + RECOVERY_MS >= lost->forgotten_ms;
}

static void check_no_double(const struct vm *made)
{
    EACH(at, &estate.vms) {
        struct vm *vm = *at;
        if (vm == made || !vm_is_live(vm) || vm->fleet != made->fleet || vm->index != made->index ||
            vm->was_hidden)
            continue;
        /* A create that was on its way when the Instance was taken from under it. */
        bool is_overtaken = made->forgotten_ms || vm->forgotten_ms >= history_horizon_ms();
        if (vm->forgotten_ms && (is_out_of_sight(vm, made) || is_overtaken))
            vm->was_hidden = true;
        else if (!made->forgotten_ms)
            oracle_fail("no double", "machine %s, %s, is rented beside %s, %s", made->id,
                        made->name, vm->id, vm->name);
    }
}

static bool is_new(const json_t *object)
{
    return history_is_recent(
        timestamp_or_zero(json_string_at(object, "metadata.creationTimestamp")));
}

/* A machine that was taken back a moment ago was not rented under the ceiling. */
static bool counts_against_ceilings(const struct vm *vm, const json_t *instance)
{
    return instance && !vm->was_hidden && (is_recorded_in(vm, instance) || !has_twin(vm)) &&
           !(json_at(instance, "spec.takenBack") && is_new(instance));
}

static void check_ceiling(enum kind kind, const char *key, const char *path, double used)
{
    AUTO_CLEAR(versions) struct versions versions = versions_of(kind, key);
    double ceiling = versions_most(&versions, path, INFINITY);
    if (used > ceiling)
        oracle_fail("budget", "%g passes the %s of %s, %g", used, path, key, ceiling);
}

static void check_ceilings(const struct vm *made)
{
    int64_t of_fleet = 0, of_backend = 0, of_cluster = 0, machines = 0;
    EACH(at, &estate.vms) {
        const struct vm *vm = *at;
        const json_t *instance = vm_exists(vm) ? instance_of_machine(vm->name) : NULL;
        if (!counts_against_ceilings(vm, instance))
            continue;
        int64_t price = estate_price(vm->account, vm->region, vm->type, vm->spot);
        of_fleet += vm->fleet == made->fleet ? price : 0;
        of_backend += vm->account == made->account ? price : 0;
        machines += vm->account == made->account;
        of_cluster += json_at(instance, "spec.cluster") ? price : 0;
    }
    const char *backend = backend_keys[made->account];
    check_ceiling(KIND_FLEET, fleet_keys[made->fleet], "spec.maxHourlyCost",
                  (double)of_fleet / 1e6);
    check_ceiling(KIND_BACKEND, backend, "spec.limits.maxHourlyCost", (double)of_backend / 1e6);
    check_ceiling(KIND_BACKEND, backend, "spec.limits.maxInstances", (double)machines);
    if (json_at(instance_of_machine(made->name), "spec.cluster"))
        check_ceiling(KIND_CLUSTER, CLUSTER_KEY, "spec.maxHourlyCost", (double)of_cluster / 1e6);
}

void oracle_judge_rental(struct vm *vm)
{
    AUTO_CLEAR(versions) struct versions instances = versions_of(KIND_INSTANCE, NULL);
    if (vm->account >= BACKENDS || !versions_say(&instances, "spec.machineName", vm->name)) {
        oracle_fail("no leak", "machine %s, %s, is rented with no Instance that could find it",
                    vm->id, vm->name);
        return;
    }
    if (!instance_of_machine(vm->name)) {
        vm->forgotten_ms = clock_mono_ms();
        vm->was_hidden = true;
    }
    if (!launch_is_allowed(vm->fleet, vm->account))
        oracle_fail("restraint", "machine %s, %s, is rented against orders", vm->id, vm->name);
    check_no_double(vm);
    check_ceilings(vm);
}

static bool is_spare_twin(const struct vm *vm)
{
    AUTO_CLEAR(versions) struct versions instances = versions_of(KIND_INSTANCE, NULL);
    EACH(other, &estate.vms)
        EACH(instance, &instances)
            if (*other != vm && text_equal((*other)->name, vm->name) &&
                is_recorded_in(*other, *instance))
                return true;
    return false;
}

static bool has_missed_its_boot(const struct vm *vm)
{
    int64_t deadline_ms = vm->created_ms + BOOT_TIMEOUT_MS;
    return !vm->was_ready && clock_mono_ms() >= deadline_ms &&
           (max64(vm->running_ms, vm->finished_ms) >= deadline_ms || vm->was_stopped);
}

static bool is_orphan_to_delete(const struct vm *vm)
{
    AUTO_CLEAR(versions)
    struct versions backends = versions_of(KIND_BACKEND, backend_keys[vm->account]);
    const json_t *fleet = object_get(KIND_FLEET, fleet_keys[vm->fleet]);
    return vm->forgotten_ms && !vm->is_retained && (!fleet || is_new(fleet)) &&
           versions_say(&backends, "spec.orphanPolicy", "Delete") &&
           clock_mono_ms() >= oracle.fleet_went_ms[vm->fleet] + ORPHAN_GRACE_MS;
}

void oracle_judge_deletion(const struct vm *vm)
{
    bool is_lifeless = vm_state(vm) == MACHINE_FAILED || vm_state(vm) == MACHINE_PREEMPTED;
    if (vm->is_stranger ||
        !(is_lifeless || warrant_exists(vm->name) || is_spare_twin(vm) || has_missed_its_boot(vm) ||
          vm->is_due_for_repair || is_orphan_to_delete(vm)))
        oracle_fail("no wrong delete", "machine %s, %s, is destroyed without cause", vm->id,
                    vm->name);
}

void oracle_judge_part_removal(const struct thing *thing)
{
    struct marks marks;
    if (!marks_parse(thing->name, &marks) || !text_equal(marks.scope.owner, OWNER))
        oracle_fail("no wrong delete", "the part %s is not ours", thing->name);
    else if (marks.form == MARKS_KEPT_VOLUME)
        oracle_fail("no wrong delete", "the volume %s was to be kept", thing->name);
}
