#include "tests/sim/ending.h"

#include "base/minmax.h"
#include "base/text.h"
#include "tests/sim/manifests.h"
#include "tests/sim/oracle.h"
#include "tests/sim/plot.h"
#include "tests/sim/warrants.h"
#include "tests/sim/world/apiserver.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/timeline.h"
#include "tests/sim/world/world.h"

/* Longer than the brake on failing launches. */
#define PATIENCE_MS (3 * HOUR_MS)
/* Longer than the time between two sweeps. */
#define REST_MS (11 * MINUTE_MS)

static void stop_faults(void)
{
    estate.weather = (struct weather){ .most_latency_ms = estate.weather.most_latency_ms,
                                       .most_list_lag_ms = estate.weather.most_list_lag_ms };
    apiserver.failure_percent = 0;
    for (struct account_truth *account = estate.accounts; account < estate.accounts + ACCOUNTS;
         account++)
        account->down_until_ms = account->throttled_until_ms = account->deletes_refused_until_ms =
            account->lists_short_until_ms = 0;
    EACH(vm, &estate.vms) {
        (*vm)->running_ms = min64((*vm)->running_ms, clock_mono_ms() + 20 * SECOND_MS);
        vm_power_on(*vm);
    }
}

static void lift_limits(void)
{
    for (int i = 0; i < manifests.fleet_count; i++)
        manifest_edit(&manifests.fleets[i], "{s:{s:n, s:n, s:n, s:n, s:n, s:n}}", "spec", "paused",
                      "expiresAt", "scaleDown", "maxHourlyCost", "deletionPolicy", "regions");
    for (int i = 0; i < manifests.backend_count; i++)
        manifest_edit(&manifests.backends[i], "{s:{s:n, s:n}, s:{s:n}}", "spec", "limits",
                      "regions", "metadata", "annotations");
    manifest_edit(&manifests.cluster, "{s:{s:n}}", "spec", "maxHourlyCost");
}

static void remove_annotations(enum kind kind)
{
    MAP_EACH(entry, objects_of(kind)) {
        if (!json_at(entry->value, "metadata.annotations"))
            continue;
        json_auto_t *draft = object_draft(entry->value);
        json_object_del(json_at(draft, "metadata"), "annotations");
        object_update(BY_USER, kind, draft, false, NULL, &(struct err){ 0 });
    }
}

static const struct map_entry *first_deleting(enum kind kind)
{
    MAP_EACH(entry, objects_of(kind))
        if (object_is_deleting(entry->value))
            return entry;
    return NULL;
}

static void delete_all(enum kind kind)
{
    MAP_EACH(entry, objects_of(kind))
        object_delete(BY_USER, kind, entry->key, PROPAGATE_BACKGROUND);
}

/* Rightly so: what is deleted stays while it is used, and a group does not leave its place. */
static bool is_deadlocked(void)
{
    /* Only a restore can record a machine in another group than its own. */
    EACH(vm, &estate.vms) {
        const char *group = json_string_at(instance_of_machine((*vm)->name), "spec.group");
        if (vm_is_live(*vm) && (*vm)->group && group && !text_equal(group, (*vm)->group) &&
            restores_happened())
            return true;
    }
    MAP_EACH(entry, objects_of(KIND_GROUP))
        if (text_equal(
                json_string_at(object_get(KIND_FLEET, entry->key), "status.conditions.0.reason"),
                "NoMatchingOffer"))
            return true;
    /* Nor does a Cluster leave its place for the kept volumes of a Fleet that came later. */
    MAP_EACH(entry, objects_of(KIND_FLEET))
        if (text_contains_nocase(json_string_at(entry->value, "status.conditions.0.message"),
                                 "its kept volumes are in"))
            return true;
    return first_deleting(KIND_BACKEND) || first_deleting(KIND_CLUSTER) ||
           first_deleting(KIND_GROUP);
}

/* What an operator would do. */
static void tend(bool is_overdue)
{
    remove_annotations(KIND_INSTANCE);
    remove_annotations(KIND_BACKEND);
    cluster_install_crds();
    for (int i = 0; i < manifests.backend_count; i++)
        secret_apply(i, i);
    manifests_apply_all(0);
    if (is_overdue && is_deadlocked()) {
        delete_all(KIND_FLEET);
        delete_all(KIND_INSTANCE);
        delete_all(KIND_GROUP);
        world_run_for(5 * MINUTE_MS);
    }
}

static const char *unready_of(enum kind kind, const char *const *keys, int count)
{
    for (int i = 0; i < count; i++)
        if (!object_is_ready(object_get(kind, keys[i])))
            return keys[i];
    return NULL;
}

static const char *unready_instance(void)
{
    MAP_EACH(entry, objects_of(KIND_INSTANCE))
        if (!object_is_ready(entry->value))
            return entry->key;
    return NULL;
}

/* The key of something that has not settled, or NULL. */
static const char *unsettled(void)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (first_deleting(kind))
            return first_deleting(kind)->key;
    if (objects_of(KIND_CRD)->len < KIND_COUNT - FIRST_CUSTOM_KIND)
        return "a CRD";
    const char *key = unready_of(KIND_BACKEND, backend_keys, manifests.backend_count);
    key = key ? key : unready_of(KIND_FLEET, fleet_keys, manifests.fleet_count);
    key = key ? key : unready_of(KIND_CLUSTER, (const char *[]){ CLUSTER_KEY }, 1);
    return key ? key : unready_instance();
}

/* Its own and its group's, which differ for a machine that was taken back after a restore. */
static bool are_backends_ready(const struct vm *vm)
{
    const json_t *group = object_get(KIND_GROUP, fleet_keys[vm->fleet]);
    AUTO_FREE char *key = xasprintf(NAMESPACE "/%s", json_string_at(group, "spec.backend"));
    return vm->account < BACKENDS &&
           object_is_ready(object_get(KIND_BACKEND, backend_keys[vm->account])) &&
           object_is_ready(object_get(KIND_BACKEND, key));
}

/* While stock is short, a group that cannot be completed holds no machine for long, provided
 * that its Backend can be asked. */
static void check_all_or_nothing(void)
{
    const int64_t long_ms = BOOT_TIMEOUT_MS + 2 * MINUTE_MS;
    world_run_for(long_ms);
    EACH(at, &estate.vms) {
        const struct vm *vm = *at;
        if (vm_is_live(vm) && vm->created_ms + long_ms < clock_mono_ms() &&
            instance_is_in_partial_group(instance_of_machine(vm->name)) && are_backends_ready(vm))
            oracle_fail("placement", "machine %s, %s, waits for the rest of its group", vm->id,
                        vm->name);
    }
}

/* Ready may be out of date, so it has to last through a few polls. */
void ending_converge(void)
{
    stop_faults();
    lift_limits();
    tend(false);
    if (objects_of(KIND_GROUP)->len && !is_deadlocked() && chance_percent(50))
        check_all_or_nothing();
    for (int account = 0; account < ACCOUNTS; account++)
        estate_stock_up(account, 0);

    int64_t deadline_ms = clock_mono_ms() + PATIENCE_MS;
    for (int64_t calm_ms = 0, step_ms = 30 * SECOND_MS; calm_ms < REST_MS && !oracle_finding();) {
        if (calm_ms == 0)
            tend(step_ms > 2 * MINUTE_MS);
        world_run_for(step_ms);
        const char *key = unsettled();
        calm_ms = key ? 0 : calm_ms + step_ms;
        step_ms = min64(step_ms + 30 * SECOND_MS, 5 * MINUTE_MS);
        if (key && clock_mono_ms() > deadline_ms)
            oracle_fail("convergence", "%s never settles", key);
    }
}

static bool is_reported(const struct vm *vm)
{
    const json_t *status = json_at(object_get(KIND_BACKEND, backend_keys[vm->account]), "status");
    JSON_EACH(orphan, json_at(status, "orphans"))
        if (text_equal(json_string_at(orphan, "id"), vm->id))
            return true;
    JSON_EACH(retained, json_at(status, "retained"))
        if (text_equal(json_string_at(retained, "name"), vm->name))
            return true;
    return false;
}

static bool is_in_service(const struct vm *vm)
{
    const json_t *instance = instance_of_machine(vm->name);
    return vm_exists(vm) && text_equal(json_string_at(instance, "status.providerID"), vm->id);
}

static bool was_launched_into_group(const struct vm *vm)
{
    const json_t *instance = instance_of_machine(vm->name);
    return json_at(instance, "spec.group") && !json_at(instance, "spec.takenBack");
}

static void check_fleet(int fleet)
{
    const json_t *object = object_get(KIND_FLEET, fleet_keys[fleet]);
    const struct vm *member = NULL;
    int64_t running = 0;
    EACH(at, &estate.vms) {
        const struct vm *vm = *at;
        if (vm->fleet != fleet || !is_in_service(vm))
            continue;
        running += vm_state(vm) == MACHINE_RUNNING;
        if (!was_launched_into_group(vm))
            continue;
        if (member && (member->account != vm->account || member->region != vm->region ||
                       member->type != vm->type))
            oracle_fail("placement", "machines %s and %s are apart", member->id, vm->id);
        member = vm;
    }
    if (running != json_int_at(object, "spec.nodes", 1))
        oracle_fail("convergence", "Fleet %s is Ready with %d machines", fleet_names[fleet],
                    (int)running);
    if (text_equal(json_string_at(object, "spec.update.strategy"), "Rolling") &&
        json_int_at(object, "status.outdatedNodes", 0) > 0)
        oracle_fail("convergence", "Fleet %s stays outdated", fleet_names[fleet]);
}

void ending_rest(void)
{
    /* Strays may still be waiting for their grace to end. */
    world_run_for(ORPHAN_GRACE_MS + MINUTE_MS);
    uint64_t writes = apiserver.writes, changes = estate.changes;
    trace("at rest");
    world_run_for(REST_MS);
    if (apiserver.writes != writes || estate.changes != changes)
        oracle_fail("rest", "%d writes to the cluster and %d to the cloud",
                    (int)(apiserver.writes - writes), (int)(estate.changes - changes));

    for (int fleet = 0; fleet < manifests.fleet_count; fleet++)
        check_fleet(fleet);
    EACH(at, &estate.vms) {
        struct vm *vm = *at;
        if (!vm_exists(vm) || vm->is_stranger || is_in_service(vm))
            continue;
        if (!is_reported(vm))
            oracle_fail("no leak", "nothing shows machine %s, %s", vm->id, vm->name);
        /* The user reads the report, and deletes it by hand. */
        vm->gone_ms = clock_mono_ms();
        EACH(thing, &estate.things)
            thing->is_gone |= text_starts_with(thing->name, vm->name);
    }
}

static bool is_cluster_empty(void *context)
{
    (void)context;
    for (enum kind kind = KIND_SECRET; kind < KIND_COUNT; kind++)
        if (objects_of(kind)->len)
            return false;
    return true;
}

static void delete_everything(void)
{
    static const enum kind kinds[] = { KIND_SECRET, KIND_BACKEND, KIND_CLUSTER, KIND_FLEET };
    int first = chance_below(ARRAY_LEN(kinds));
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        delete_all(kinds[(first + i) % ARRAY_LEN(kinds)]);
        world_run_for(chance_delay_ms(SECOND_MS / 2));
    }
}

void ending_tear_down(void)
{
    world_run_for(2 * MINUTE_MS);
    if (chance_percent(25))
        controller_kill(chance_delay_ms(MINUTE_MS));
    if (chance_percent(50))
        object_delete(BY_USER, KIND_NAMESPACE, NAMESPACE, PROPAGATE_BACKGROUND);
    else
        delete_everything();
    if (!world_run_until(is_cluster_empty, NULL, PATIENCE_MS))
        oracle_fail("convergence", "the deletion of everything never ends");

    EACH(vm, &estate.vms)
        if (vm_exists(*vm) != (*vm)->is_stranger)
            oracle_fail("no leak", "machine %s, %s, is left", (*vm)->id, (*vm)->name);
    EACH(thing, &estate.things) {
        struct marks marks;
        marks_parse(thing->name, &marks);
        if (!thing->is_gone && text_equal(marks.scope.owner, OWNER) &&
            marks.form != MARKS_KEPT_VOLUME)
            oracle_fail("no leak", "the part %s is left", thing->name);
    }
}
