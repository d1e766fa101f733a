#include "tests/sim/runs.h"

#include "base/text.h"
#include "base/yaml.h"
#include "kube/object.h"
#include "tests/sim/deletion_rules.h"
#include "tests/sim/demand_checks.h"
#include "tests/sim/history.h"
#include "tests/sim/ranks.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"
#include "tests/sim/world/chance.h"

#define MAX_TURNS 12
#define POOL_NODES 3

static const char *const names[] = { OWNING_RUN, "dog", "eel" };
static json_t *wanted; /* the manifests, by name */

void runs_reset(void)
{
    json_decref(TAKE(wanted));
    fake_ranks_reset();
}

static const json_t *run_named(const char *name)
{
    AUTO_FREE char *key = xasprintf(NAMESPACE "/%s", name);
    return object_get(KIND_RUN, key);
}

void script_run(const char *name, const char *spec)
{
    AUTO_FREE char *text =
        xasprintf("{metadata: {namespace: " NAMESPACE ", name: %s}, spec: {%s}}", name, spec);
    json_auto_t *patch = NULL;
    struct err err;
    EXPECT(yaml_parse(text, strlen(text), &patch, &err) == 0);
    wanted = wanted ?: json_object();
    json_t *manifest = json_incref(json_object_get(wanted, name));
    manifest_edit(&manifest, "O", patch);
    if (!json_at(manifest, "spec.fleet") && !json_at(manifest, "spec.machines.health"))
        manifest_edit(&manifest, "{s:{s:{s:{s:s}, s:{s:s, s:[]}}}}", "spec", "machines",
                      "resources", "gpu", "H100:1..", "health", "bootTimeout", "2m", "checks");
    json_object_set_new(wanted, name, manifest);
    manifest_apply(KIND_RUN, manifest);
}

const char *script_run_says(const char *name, const char *path)
{
    return json_string_at(json_at(run_named(name), "status"), path);
}

struct vm *script_run_machine(const char *name, int rank)
{
    AUTO_FREE char *path = xasprintf("attempt.ranks.%d.machine", rank);
    EACH(vm, &fake_cloud.vms)
        if (text_equal((*vm)->name, script_run_says(name, path)))
            return *vm;
    return NULL;
}

static bool is_final(const json_t *run)
{
    const char *phase = json_string_at(run, "status.phase");
    return text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
}

static void check_result(const json_t *run)
{
    const char *name = json_string_at(run, "metadata.name");
    int attempt = (int)json_int_at(run, "status.attempts", 0);
    bool only_master = text_equal(json_string_at(run, "spec.stopWhen"), "MasterDone");
    if (!text_equal(json_string_at(run, "status.phase"), "Succeeded"))
        return;
    for (int rank = 0; rank < (only_master ? 1 : json_int_at(run, "spec.nodes", 1)); rank++)
        if (!fake_rank_has_succeeded(name, attempt, rank))
            oracle_fail("true status", "Run %s has succeeded, but its rank %d has not", name, rank);
}

static void check_logs(const json_t *run)
{
    const char *name = json_string_at(run, "metadata.name");
    int attempt = (int)json_int_at(run, "status.attempts", 0);
    AUTO_FREE char *key = xasprintf(NAMESPACE "/run-%s-logs", name);
    const json_t *files = json_at(object_get(KIND_CONFIG_MAP, key), "binaryData");
    if (object_is_deleting(run) || restores_happened() ||
        text_contains_nocase(json_string_at(run, "status.outcome.message"), "is lost"))
        return;
    EACH(vm, &fake_cloud.vms) {
        const struct fake_rank *rank = &fake_host_of(*vm)->rank;
        AUTO_FREE char *file = xasprintf("%d.%d.gz", attempt, rank->number);
        if (text_equal(rank->uid, json_string_at(run, "metadata.uid")) &&
            rank->attempt == attempt && rank->was_started && vm_is_live(*vm) &&
            vm_state(*vm) == MACHINE_RUNNING && !(*vm)->was_stopped &&
            !json_object_get(files, file))
            oracle_fail("no lost data", "Run %s has ended without its log %s", name, file);
    }
}

void runs_observe(const struct change *change)
{
    const json_t *before = change->before, *after = change->after;
    if (change->kind != KIND_RUN || change->actor != BY_CONTROLLER || !after)
        return;
    if (is_final(after) && !is_final(before)) {
        check_result(after);
        check_logs(after);
    }
    for (const char *const *path = (const char *const[]){ "status.phase", "status.attempts", NULL };
         *path && is_final(before); path++)
        if (!json_equal(json_at(before, *path), json_at(after, *path)))
            oracle_fail("one start", "%s of a finished Run changes", *path);
    if (json_int_at(after, "status.retries", 0) > json_int_at(after, "spec.retry.limit", 3))
        oracle_fail("one start", "a Run exceeds its retry.limit");
}

bool runs_may_delete(const json_t *instance)
{
    AUTO_CLEAR(versions) struct versions runs = versions_of(KIND_RUN, NULL);
    EACH(run, &runs) {
        bool is_owner = fleet_of_instance(instance) == OWNED_FLEET && !json_at(*run, "spec.fleet");
        /* Between two attempts it may leave a place that is full. */
        if (is_owner && (object_is_deleting(*run) ||
                         (json_at(*run, "status.outcome") && !json_at(*run, "status.attempt"))))
            return true;
        /* Before the first, it replaces only a machine that it has rented and cannot use. */
        if (is_owner && !json_at(*run, "status.attempt") && !json_at(instance, "spec.takenBack") &&
            (text_equal(json_string_at(instance, "status.phase"), "NotReady") ||
             json_array_size(json_at(instance, "spec.volumes")) <
                 json_array_size(json_at(*run, "spec.machines.volumes"))))
            return true;
        JSON_EACH(rank, json_at(*run, "status.attempt.ranks"))
            if (json_at(rank, "replace") &&
                json_equal(json_at(rank, "machine"), json_at(instance, "spec.machineName")))
                return true;
    }
    return false;
}

static void apply_all(void)
{
    const char *name;
    json_t *manifest;
    json_object_foreach(wanted, name, manifest)
        manifest_apply(KIND_RUN, manifest);
}

static const char *any_name(void)
{
    return names[chance_below(ARRAY_LEN(names))];
}

static void add_random_run(const char *name)
{
    static const char *const orders[] = { "Any", "Any", "MasterFirst", "WorkersFirst" };
    int nodes = 1 + chance_below(2), seconds = (int)chance_between(1, 400);
    int status = chance_percent(20), limit = chance_below(4);
    const char *order = orders[chance_below(ARRAY_LEN(orders))];
    const char *stop = chance_percent(20) ? "MasterDone" : "AllDone";
    const char *on_error = chance_percent(50) ? "true" : "false";
    const char *keep = chance_percent(20) ? "2m" : "0s";
    AUTO_FREE char *spec =
        xasprintf("%s, nodes: %d, command: '%d %d', startOrder: %s, stopWhen: %s, keepFailed: %s, "
                  "retry: {limit: %d, onError: %s}",
                  text_equal(name, OWNING_RUN) ? "machines: {spotPolicy: Any, backends: [first]}"
                                               : "fleet: ant",
                  nodes, seconds, status, order, stop, keep, limit, on_error);
    script_run(name, spec);
}

static void suspend_or_resume(void)
{
    const char *name = any_name();
    script_run(name, json_bool_at(run_named(name), "spec.suspend", false) ? "suspend: false"
                                                                          : "suspend: true");
}

static void delete_run(void)
{
    AUTO_FREE char *key = xasprintf(NAMESPACE "/%s", any_name());
    object_delete(BY_USER, KIND_RUN, key,
                  chance_percent(70) ? PROPAGATE_BACKGROUND : PROPAGATE_FOREGROUND);
}

static void set_pool_size(int nodes)
{
    if (fleet_is_autoscaled(0))
        manifest_edit(&manifests.fleets[0], "{s:{s:{s:i}}}", "spec", "autoscale", "max",
                      nodes ?: 1);
    else
        manifest_edit(&manifests.fleets[0], "{s:{s:i}}", "spec", "nodes", nodes);
}

static void scale_pool(void)
{
    set_pool_size(chance_below(POOL_NODES + 1));
    manifest_apply(KIND_FLEET, manifests.fleets[0]);
}

static void delete_instance(void)
{
    struct vm *vm = vm_pick_random();
    const json_t *instance = vm ? instance_of_machine(vm->name) : NULL;
    AUTO_FREE char *key = instance ? kube_key_of(instance) : NULL;
    if (key)
        object_delete(BY_USER, KIND_INSTANCE, key, PROPAGATE_BACKGROUND);
}

static void trouble_host(void)
{
    struct vm *vm = vm_pick_random();
    struct fake_host *host = vm ? fake_host_of(vm) : NULL;
    if (!host)
        return;
    int64_t outage_ms = chance_delay_ms(10 * MINUTE_MS);
    int trouble = chance_below(3);
    trace("machine %s has trouble %d", vm->id, trouble);
    if (trouble == 0) {
        fake_host_reboot(host);
    } else if (trouble == 1) {
        host->unreachable_until_mono_ms = clock_mono_ms() + outage_ms;
        host->was_unreachable |= outage_ms > 20 * SECOND_MS;
    } else if (host->rank.state == RANK_RUNNING) {
        fake_host_give_notice(host);
        world_run_for(chance_between(20 * SECOND_MS, 2 * MINUTE_MS));
        if (vm_is_live(vm))
            vm->later_state = MACHINE_PREEMPTED;
    }
}

static const struct turn turns[] = {
    { "a Run is suspended or resumed", 3, suspend_or_resume },
    { "a Run is deleted", 2, delete_run },
    { "the Runs are applied again", 4, apply_all },
    { "the shared Fleet is scaled", 2, scale_pool },
    { "an Instance is deleted", 2, delete_instance },
    { "a machine reboots, is cut off or gets notice", 6, trouble_host },
};

void runs_play_turns(void)
{
    manifests_apply_all(SECOND_MS / 2);
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        add_random_run(names[i]);
    for (int left = 1 + chance_below(MAX_TURNS); left > 0 && !oracle_failure(); left--) {
        world_run_for(chance_between(0, chance_percent(50) ? 10 * SECOND_MS : 2 * MINUTE_MS));
        take_turn(chance_percent(50) ? &(struct turns){ turns, ARRAY_LEN(turns) } : &faults, 0);
        if (objects_of(KIND_RUN)->len == 0 && chance_percent(70))
            apply_all();
    }
    set_pool_size(POOL_NODES);
}

static bool are_all_over(void *context)
{
    (void)context;
    MAP_EACH(entry, objects_of(KIND_RUN))
        if (!is_final(entry->value) || json_at(entry->value, "status.attempt"))
            return false;
    return true;
}

void runs_check_end(void)
{
    if (!wanted)
        return;
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (json_object_get(wanted, names[i]))
            script_run(names[i], "suspend: false");
    if (!world_run_until(are_all_over, NULL, 4 * HOUR_MS))
        oracle_fail("convergence", "a Run never ends");
    world_run_for(15 * MINUTE_MS);

    EACH(vm, &fake_cloud.vms) {
        const json_t *instance = vm_is_live(*vm) ? instance_of_machine((*vm)->name) : NULL;
        const struct fake_host *host = instance ? fake_host_of(*vm) : NULL;
        if (host && (*vm)->fleet == OWNED_FLEET)
            oracle_fail("no leak", "machine %s stays after the end of its Run", (*vm)->id);
        if (host && host->rank.state == RANK_RUNNING)
            oracle_fail("no leak", "%s still runs on %s", host->rank.claim, (*vm)->id);
    }
}
