/* Recoveries that once destroyed a machine, or left two billing for one. */
#include "base/text.h"
#include "tests/sim/disks.h"
#include "tests/sim/ranks.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"
#include "tests/sim/world/apiserver.h"
#include "tests/sim/world/store.h"

/* Rents on the dearer Backend, so that a Fleet that misses it has somewhere else to go. */
static void run_on_second_backend(const char *spec)
{
    script_backend(0, "type: token, limits: {maxInstances: 0}");
    script_backend(1, "type: token");
    script_fleet(0, spec);
    world_run_for(2 * MINUTE_MS);
}

static void recover_with_second_backend_late(int64_t delay_ms)
{
    cluster_lose();
    script_backend(0, "limits: null");
    world_run_for(5 * SECOND_MS);
    script_fleet(0, "");
    world_run_for(delay_ms);
    script_backend(1, "");
    world_run_for(5 * MINUTE_MS);
}

static bool is_on_originals(const char *indexes)
{
    for (const char *digit = indexes; *digit; digit++) {
        const struct vm *vm = script_machine(0, *digit - '0');
        if (!vm || vm->account != 1)
            return false;
    }
    return script_live(0) == (int)strlen(indexes) && text_equal(script_reason(0), "Ready");
}

SCRIPT(a_lost_fleet_with_no_nodes_in_git_keeps_its_machines)
{
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 4");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    script_backend(0, "");
    script_fleet(0, "nodes: null");
    world_run_for(2 * MINUTE_MS);
    controller_kill(0);
    script_fleet(0, "image: new, update: {strategy: Rolling, maxSurge: 3}");
    world_run_for(20 * MINUTE_MS);
    EXPECT(script_live(0) == 4 && fake_cloud.vms.len == 4);
    EXPECT(text_equal(script_reason(0), "SurplusHeld"));

    script_fleet(0, "nodes: 3, image: null");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 3);
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 1 && text_equal(script_reason(0), "Ready"));
}

/* The Instances may be seen to lose their owner before the Fleet is seen to be deleted. */
SCRIPT(a_deletion_that_orphans_its_instances_destroys_nothing)
{
    script_backend(0, "type: plain");
    for (int round = 0; round < 10; round++) {
        script_fleet(0, "nodes: 2");
        world_run_for(MINUTE_MS);
        object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_ORPHAN);
        world_run_for(3 * MINUTE_MS);
    }
    EXPECT(script_live(0) == 2 && fake_cloud.vms.len == 2);
}

SCRIPT(a_new_fleet_keeps_the_instances_that_an_earlier_one_left)
{
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 3");
    world_run_for(2 * MINUTE_MS);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_ORPHAN);
    world_run_for(3 * MINUTE_MS);
    script_fleet(0, "nodes: null");
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 3 && text_equal(script_reason(0), "SurplusHeld"));
}

SCRIPT(a_restore_from_before_a_scale_up_destroys_nothing)
{
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 2");
    world_run_for(MINUTE_MS);
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    objects_back_up(&backup);
    script_fleet(0, "nodes: 4");
    world_run_for(MINUTE_MS);
    controller_kill(SECOND_MS);
    objects_restore(&backup, true);
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 4 && text_equal(script_reason(0), "SurplusHeld"));
}

SCRIPT(a_backend_one_second_late_gets_its_machines_back)
{
    run_on_second_backend("nodes: 3");
    recover_with_second_backend_late(SECOND_MS);
    EXPECT(fake_cloud.vms.len > 3 && is_on_originals("012"));
}

SCRIPT(a_substitute_goes_for_an_original_of_another_index)
{
    run_on_second_backend("nodes: 3");
    script_fleet(0, "nodes: 2, scaleDown: Manual");
    world_run_for(10 * SECOND_MS);
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    world_run_for(2 * MINUTE_MS);
    script_fleet(0, "scaleDown: null");
    recover_with_second_backend_late(MINUTE_MS);
    EXPECT(is_on_originals("12"));
}

SCRIPT(a_group_of_substitutes_makes_way_for_the_original_group)
{
    run_on_second_backend("nodes: 2, placement: Cluster");
    recover_with_second_backend_late(MINUTE_MS);
    EXPECT(is_on_originals("01"));
    const json_t *group = object_get(KIND_GROUP, fleet_keys[0]);
    EXPECT(text_equal(json_string_at(group, "spec.backend"), backend_names[1]));
    EXPECT(json_int_at(object_get(KIND_FLEET, fleet_keys[0]), "status.outdatedNodes", -1) == 0);
}

#define WITH_VOLUME "nodes: 1, volumes: [{name: data, size: 10GB, mountPath: /data}]"

static bool is_on_original_disk(void)
{
    return is_on_originals("0") && data_disks.items[0]->holder == script_machine(0, 0);
}

SCRIPT(an_original_comes_back_with_its_own_volume)
{
    run_on_second_backend(WITH_VOLUME);
    recover_with_second_backend_late(MINUTE_MS);
    EXPECT(is_on_original_disk() && script_machine(0, 0) == fake_cloud.vms.items[0]);
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_on_original_disk());
}

static void recover_only_a_disk(int64_t delay_ms)
{
    run_on_second_backend(WITH_VOLUME);
    fake_cloud.vms.items[0]->gone_mono_ms = clock_mono_ms();
    recover_with_second_backend_late(delay_ms);
    EXPECT(data_disks.len == 2 && !data_disks.items[0]->is_gone && !data_disks.items[1]->is_gone);
}

SCRIPT(a_substitute_on_a_blank_disk_goes_for_the_original_disk)
{
    recover_only_a_disk(MINUTE_MS);
    EXPECT(is_on_original_disk());
}

SCRIPT(an_old_substitute_on_a_blank_disk_stays_and_is_not_ready)
{
    recover_only_a_disk(HOUR_MS);
    EXPECT(script_machine(0, 0) == fake_cloud.vms.items[1]);
    EXPECT(text_equal(script_reason(0), "VolumeNotReady"));
    object_delete(BY_USER, KIND_VOLUME, NAMESPACE "/ant-0-data", PROPAGATE_BACKGROUND);
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_on_original_disk() && data_disks.items[1]->is_gone);
}

SCRIPT(an_old_substitute_stays_and_both_are_reported)
{
    run_on_second_backend("nodes: 1");
    recover_with_second_backend_late(HOUR_MS);
    EXPECT(script_live(0) == 2 && text_equal(script_reason(0), "SurplusHeld"));
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    world_run_for(2 * MINUTE_MS);
    EXPECT(is_on_originals("0"));
}

/* Run dog is on the substitute when the original is found, and Run eel waits for a machine. */
static void find_original_under_a_run(const char *spec)
{
    run_on_second_backend(spec);
    cluster_lose();
    script_backend(0, "limits: null");
    world_run_for(5 * SECOND_MS);
    script_fleet(0, "");
    script_run("dog", "fleet: ant, command: '3600 0'");
    world_run_for(3 * MINUTE_MS);
    script_run("eel", "fleet: ant, command: '7200 0'");
    script_backend(1, "");
    world_run_for(20 * MINUTE_MS);
    controller_kill(SECOND_MS);
    world_run_for(20 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Running") && fake_ranks_started() == 1);
    EXPECT(script_live(0) == 2 && text_equal(script_reason(0), "SurplusHeld"));
}

static void expect_substitute_to_go_after_run(const char *spec)
{
    find_original_under_a_run(spec);
    world_run_for(30 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Succeeded"));
    EXPECT(is_on_originals("0") && script_run_machine("eel", 0) == script_machine(0, 0));
}

SCRIPT(a_substitute_with_a_run_is_reported_and_goes_when_the_run_ends)
{
    expect_substitute_to_go_after_run("nodes: 1");
}

SCRIPT(a_group_of_substitutes_with_a_run_goes_when_the_run_ends)
{
    expect_substitute_to_go_after_run("nodes: 1, placement: Cluster");
}

SCRIPT(a_substitute_with_a_run_stays_in_use_if_its_original_is_deleted)
{
    find_original_under_a_run("nodes: 1");
    fake_cloud.vms.items[0]->gone_mono_ms = clock_mono_ms();
    world_run_for(30 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 2 && script_run_machine("eel", 0) == fake_cloud.vms.items[1]);
}

SCRIPT(a_machine_that_a_short_list_hid_displaces_its_substitute)
{
    run_on_second_backend("nodes: 1");
    fake_cloud.accounts[1].lists_short_until_mono_ms = clock_mono_ms() + MINUTE_MS;
    fake_cloud.accounts[1].hidden_percent = 100;
    recover_with_second_backend_late(0);
    EXPECT(fake_cloud.vms.len == 2 && is_on_originals("0"));
}

SCRIPT(an_orphan_in_a_region_that_is_down_outlasts_a_restart_without_the_cache)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    object_remove_finalizer(BY_USER, KIND_FLEET, fleet_keys[0], NULL);
    world_run_for(2 * MINUTE_MS);
    fake_cloud.accounts[0].regions[0].unlisted_until_mono_ms = clock_mono_ms() + 5 * MINUTE_MS;
    controller_kill(SECOND_MS);
    store_wipe();
    world_run_for(MINUTE_MS);
    const json_t *backend = object_get(KIND_BACKEND, backend_keys[0]);
    EXPECT(json_number_at(backend, "status.hourlyCost", 0) == 1);
    script_fleet(0, "");
    world_run_for(10 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 1 && script_machine(0, 0) == fake_cloud.vms.items[0]);
}

static bool is_first_listing_stored(void *context)
{
    (void)context;
    const json_t *backend = object_get(KIND_BACKEND, backend_keys[0]);
    return json_bool_at(backend, "status.firstListing.complete", false);
}

SCRIPT(a_restart_before_the_adoption_waits_for_a_region_that_is_down)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    script_fleet(0, "");
    world_run_for(5 * SECOND_MS);
    script_backend(0, "");
    EXPECT(world_run_until(is_first_listing_stored, NULL, MINUTE_MS));
    controller_kill(SECOND_MS);
    store_wipe();
    fake_cloud.accounts[0].regions[0].unlisted_until_mono_ms = clock_mono_ms() + 5 * MINUTE_MS;
    world_run_for(10 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 1 && script_machine(0, 0) == fake_cloud.vms.items[0]);
}

SCRIPT(an_adoption_that_the_api_server_refuses_is_retried_with_back_off)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1, placement: Cluster");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    script_backend(0, "");
    world_run_for(MINUTE_MS);
    object_delete(BY_USER, KIND_CRD, "placementgroups.gpufleet.dev", PROPAGATE_BACKGROUND);
    world_run_for(MINUTE_MS);
    uint64_t writes = apiserver.writes;
    script_fleet(0, "");
    world_run_for(MINUTE_MS);
    EXPECT(apiserver.writes - writes < 100);
}

static void run_with_default_checks(void)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1, health: {checks: null}");
    world_run_for(3 * MINUTE_MS);
}

static void expect_unverified_until_a_login_works(void)
{
    fake_cloud.fault_rates.logins_fail = true;
    world_run_for(10 * MINUTE_MS);
    EXPECT(text_equal(script_reason(0), "Ready"));
    EXPECT(script_says(0, "keys and ports are unverified on ant-0"));
    fake_cloud.fault_rates.logins_fail = false;
    world_run_for(15 * MINUTE_MS);
    EXPECT(text_equal(script_reason(0), "Ready") && !script_says(0, "unverified"));
}

SCRIPT(a_fleet_says_that_it_could_not_check_the_keys_of_an_adopted_machine)
{
    run_with_default_checks();
    cluster_lose();
    manifests_apply_all(0);
    expect_unverified_until_a_login_works();
}

SCRIPT(a_fleet_says_that_it_could_not_check_the_keys_after_a_restore)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    run_with_default_checks();
    objects_back_up(&backup);
    cluster_restore(&backup);
    controller_kill(SECOND_MS);
    expect_unverified_until_a_login_works();
}

SCRIPT(a_fleet_that_is_deleted_before_it_has_its_finalizer_retains_inherited_machines)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_ORPHAN);
    world_run_for(5 * MINUTE_MS);
    script_fleet(0, "deletionPolicy: Retain");
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    world_run_for(MINUTE_MS);
    object_delete(BY_USER, KIND_NAMESPACE, NAMESPACE, PROPAGATE_BACKGROUND);
    world_run_for(10 * MINUTE_MS);
    EXPECT(!namespace_is_deleting() && script_live(0) == 1);
}

static bool has_no_instance(void *context)
{
    (void)context;
    return objects_of(KIND_INSTANCE)->len == 0;
}

/* The last listing that worked still shows the machine. */
static void go_down_just_after_a_deletion(void)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    script_backend(1, "type: token");
    world_run_for(MINUTE_MS);
    script_fleet(0, "nodes: 0");
    EXPECT(world_run_until(has_no_instance, NULL, 2 * MINUTE_MS));
    fake_cloud.accounts[0].down_until_mono_ms = clock_mono_ms() + 40 * MINUTE_MS;
}

static void expect_launch_on_second_backend(void)
{
    script_fleet(0, "nodes: 1");
    world_run_for(3 * MINUTE_MS);
    EXPECT(is_on_originals("0"));
    EXPECT(json_number_at(object_get(KIND_BACKEND, backend_keys[0]), "status.hourlyCost", 0) == 0);
}

SCRIPT(a_restart_does_not_forget_that_a_machine_was_deleted)
{
    go_down_just_after_a_deletion();
    world_run_for(5 * SECOND_MS);
    controller_kill(SECOND_MS);
    expect_launch_on_second_backend();
}

SCRIPT(a_long_outage_does_not_forget_that_a_machine_was_deleted)
{
    go_down_just_after_a_deletion();
    world_run_for(25 * MINUTE_MS);
    expect_launch_on_second_backend();
}
