/* Runs that wait for machines: too few of them, or ones that they cannot use. */
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "tests/sim/ranks.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/world/apiserver.h"

#define VOLUMES "volumes: [{name: data, mountPath: /data, size: 10}]"

static bool is_in_phase(const char *run, const char *phase)
{
    return text_equal(script_run_says(run, "phase"), phase);
}

static bool says(const char *run, const char *text)
{
    return text_contains_nocase(script_run_says(run, "conditions.0.message"), text);
}

static int paid_minutes_in(int minutes)
{
    int paid = 0;
    while (minutes-- > 0) {
        world_run_for(MINUTE_MS);
        paid += script_live(OWNED_FLEET);
    }
    return paid;
}

static void start_short_of_quota(const char *machines)
{
    AUTO_FREE char *spec = xasprintf("nodes: 2, command: '3600 0', machines: {%s}", machines);
    script_backend(0, "type: token");
    fake_cloud.accounts[0].quota = 1;
    script_run(OWNING_RUN, spec);
}

SCRIPT(a_run_does_not_pay_for_ever_for_some_of_its_machines)
{
    start_short_of_quota("placement: Any, " VOLUMES);
    EXPECT(paid_minutes_in(14) == 14);
    world_run_for(6 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0 && says(OWNING_RUN, "only some of its machines"));
    EXPECT(objects_of(KIND_VOLUME)->len == 1);
    controller_kill(SECOND_MS);
    EXPECT(paid_minutes_in(15) == 0);
    EXPECT(paid_minutes_in(240) < 60);
    fake_cloud.accounts[0].quota = 2;
    world_run_for(130 * MINUTE_MS);
    EXPECT(fake_ranks_started() == 2);
}

SCRIPT(an_edit_ends_the_pause_of_a_run_whose_ceiling_allowed_only_some_machines)
{
    script_backend(0, "type: token");
    script_run(OWNING_RUN,
               "nodes: 2, command: '600 0', machines: {placement: Any, maxHourlyCost: 1.5}");
    world_run_for(20 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0 && fake_cloud.vms.len == 1);
    script_run(OWNING_RUN, "machines: {maxHourlyCost: 10}");
    world_run_for(2 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Running"));
}

SCRIPT(a_run_does_not_pay_for_the_rest_of_its_machines_while_one_cannot_be_replaced)
{
    start_short_of_quota("placement: Any");
    fake_cloud.accounts[0].quota = 2;
    world_run_for(30 * MINUTE_MS);
    fake_cloud.accounts[0].quota = 1;
    script_run_machine(OWNING_RUN, 1)->later_state = MACHINE_PREEMPTED;
    EXPECT(paid_minutes_in(14) >= 14);
    world_run_for(6 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0);
    fake_cloud.accounts[0].quota = 2;
}

SCRIPT(a_run_releases_an_adopted_part_of_its_machines_only_once_that_has_answered)
{
    start_short_of_quota("placement: Any");
    world_run_for(2 * MINUTE_MS);
    struct vm *first = fake_cloud.vms.items[0];
    cluster_lose();
    fake_host_of(first)->unreachable_until_mono_ms = clock_mono_ms() + 8 * MINUTE_MS;
    manifests_apply_all(0);
    script_run(OWNING_RUN, "");
    EXPECT(paid_minutes_in(14) == 14);
    world_run_for(6 * MINUTE_MS);
    EXPECT(!vm_is_live(first) && script_live(OWNED_FLEET) == 0);
    fake_cloud.accounts[0].quota = 2;
}

static void add_a_volume_to(const char *fleet)
{
    script_backend(0, "type: token");
    script_fleet(0, fleet);
    world_run_for(2 * MINUTE_MS);
    script_fleet(0, VOLUMES);
    world_run_for(SECOND_MS);
}

SCRIPT(a_run_waits_for_a_machine_that_has_the_volumes_of_its_fleet)
{
    add_a_volume_to("nodes: 1");
    script_run("dog", "fleet: ant, command: '600 0'");
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Pending") && says("dog", "ant-0 has no volume at /data"));
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    world_run_for(3 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Running") && fake_cloud.vms.len == 2);
}

SCRIPT(a_run_takes_an_outdated_machine_that_was_adopted_with_its_volume)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1, " VOLUMES);
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    manifests_apply_all(0);
    world_run_for(5 * MINUTE_MS);
    script_fleet(0, "setup: other");
    script_run("dog", "fleet: ant, command: '600 0'");
    world_run_for(MINUTE_MS);
    EXPECT(is_in_phase("dog", "Running") && fake_cloud.vms.len == 1);
}

SCRIPT(a_machine_that_lacks_a_volume_answers_no_demand)
{
    add_a_volume_to("autoscale: {min: 1, max: 3, idleAfter: 10m}");
    script_run("dog", "fleet: ant, command: '3600 0'");
    world_run_for(2 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Running") && script_run_machine("dog", 0) == script_machine(0, 1));
    world_run_for(20 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 2 && script_live(0) == 1);
}

SCRIPT(machines_that_lack_a_volume_make_room_although_autoscale_min_keeps_them)
{
    add_a_volume_to("autoscale: {min: 2, max: 3, idleAfter: 10m}");
    script_run("dog", "fleet: ant, nodes: 3, command: '3600 0'");
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Pending") && fake_cloud.vms.len == 2);
    world_run_for(15 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Running") && fake_cloud.vms.len == 5);
}

SCRIPT(a_run_replaces_its_own_machine_that_lacks_a_volume)
{
    start_short_of_quota("placement: Any");
    world_run_for(2 * MINUTE_MS);
    struct vm *first = fake_cloud.vms.items[0];
    script_run(OWNING_RUN, "machines: {" VOLUMES "}");
    fake_cloud.accounts[0].quota = 2;
    world_run_for(10 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Running") && !vm_is_live(first) && fake_ranks_started() == 2);
}

static void cut_off(struct vm *vm, int64_t length_ms)
{
    fake_host_of(vm)->unreachable_until_mono_ms = clock_mono_ms() + length_ms;
}

SCRIPT(a_run_leaves_its_machine_if_a_volume_is_added_before_the_command_starts)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    cut_off(script_machine(0, 0), MINUTE_MS);
    script_run("dog", "fleet: ant, command: '600 0'");
    world_run_for(20 * SECOND_MS);
    script_fleet(0, VOLUMES);
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Pending") && fake_ranks_started() == 0);
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
}

SCRIPT(a_run_moves_from_a_machine_that_does_not_answer_to_a_free_one)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 2");
    world_run_for(2 * MINUTE_MS);
    cut_off(script_machine(0, 0), HOUR_MS);
    script_run("dog", "fleet: ant, command: '60 0', retry: {limit: 0}");
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Succeeded") && fake_ranks_started() == 1);

    world_run_for(5 * MINUTE_MS);
    script_run("eel", "fleet: ant, command: '60 0'");
    world_run_for(20 * SECOND_MS);
    EXPECT(is_in_phase("eel", "Running"));
}

SCRIPT(a_machine_that_has_stopped_answering_answers_no_demand)
{
    script_backend(0, "type: token");
    script_fleet(0, "autoscale: {min: 1, max: 3, idleAfter: 1m}, health: {checks: null}");
    world_run_for(2 * MINUTE_MS);
    cut_off(script_machine(0, 0), 2 * HOUR_MS);
    script_run("dog", "fleet: ant, command: '60 0'");
    world_run_for(20 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Succeeded") && fake_cloud.vms.len == 2);
}

static bool is_not_ready(void *key)
{
    return text_equal(json_string_at(object_get(KIND_INSTANCE, key), "status.phase"), "NotReady");
}

/* As a container does, when its cloud restarts it. */
static void restart_and_repeat_the_setup(int64_t length_ms)
{
    script_backend(0, "type: token");
    script_run(OWNING_RUN, "command: '3600 0', machines: {resources: {gpu: 'H100:1..'}, "
                           "health: {bootTimeout: 20m}}");
    world_run_for(2 * MINUTE_MS);
    fake_cloud.fault_rates.setup_hangs = true;
    EXPECT(world_run_until(is_not_ready, NAMESPACE "/run-cat-0", 10 * MINUTE_MS));
    fake_host_reboot(fake_host_of(script_run_machine(OWNING_RUN, 0)));
    world_run_for(length_ms);
    fake_cloud.fault_rates.setup_hangs = false;
    world_run_for(3 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Running") && fake_ranks_started() == 2);
}

SCRIPT(a_retry_keeps_a_machine_that_is_soon_ready_again)
{
    restart_and_repeat_the_setup(45 * SECOND_MS);
    EXPECT(fake_cloud.vms.len == 1);
}

SCRIPT(a_retry_replaces_a_machine_that_stays_unready)
{
    restart_and_repeat_the_setup(4 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 2);
}

static bool gives_up_its_machine(void *run)
{
    AUTO_FREE char *key = xasprintf(NAMESPACE "/%s", (const char *)run);
    return json_at(object_get(KIND_RUN, key), "status.attempt.ranks.0.replace");
}

static void protect(int index, const char *value)
{
    AUTO_FREE char *key = xasprintf("%s-%d", fleet_keys[0], index);
    json_auto_t *instance = json_incref(object_get(KIND_INSTANCE, key));
    manifest_edit(&instance, "{s:{s:{s:s}}}", "metadata", "annotations", ANNOTATION_PROTECT, value);
    EXPECT(object_update(BY_USER, KIND_INSTANCE, instance, false, NULL, &(struct err){ 0 }) == 0);
}

SCRIPT(a_scale_down_counts_the_machine_that_a_run_is_about_to_delete)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 2");
    script_run("dog", "fleet: ant, command: '3600 0'");
    world_run_for(2 * MINUTE_MS);
    struct vm *used = script_run_machine("dog", 0), *other = script_machine(0, !used->index);
    protect(other->index, "true");
    script_fleet(0, "nodes: 1");
    fake_host_give_notice(fake_host_of(used));
    EXPECT(world_run_until(gives_up_its_machine, "dog", 5 * MINUTE_MS));

    apiserver.max_latency_ms = 5 * SECOND_MS;
    protect(other->index, "false");
    world_run_for(MINUTE_MS);
    apiserver.max_latency_ms = 0;
    world_run_for(3 * MINUTE_MS);
    EXPECT(vm_is_live(other) && fake_cloud.vms.len == 2);
}
