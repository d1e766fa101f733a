/* Which disk holds the data, when machines come and go. */
#include "base/text.h"
#include "tests/sim/disks.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"

#define VOLUME(fields) "volumes: [{name: data, mountPath: /data, " fields "}]"

static struct data_disk *run_with_volume(void)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1, " VOLUME("size: 10"));
    world_run_for(3 * MINUTE_MS);
    EXPECT(data_disks.len == 1 && text_equal(script_reason(0), "Ready"));
    return data_disks.items[0];
}

SCRIPT(a_rolling_update_hands_the_grown_disk_to_the_next_machine)
{
    const struct data_disk *disk = run_with_volume();
    script_fleet(0, "image: new, update: {strategy: Rolling}, " VOLUME("size: 20"));
    world_run_for(15 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 2 && data_disks.len == 1);
    EXPECT(disk->holder == script_machine(0, 0) && disk->file_system_gib == 20);
}

SCRIPT(a_machine_that_cannot_be_asked_gets_time_to_write_to_its_volume)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 3, health: {checks: null}, " VOLUME("size: 10"));
    world_run_for(3 * MINUTE_MS);
    script_fleet(0, "nodes: 2");
    world_run_for(20 * SECOND_MS);
    EXPECT(script_live(0) == 2);

    fake_cloud.fault_rates.logins_fail = true;
    script_fleet(0, "nodes: 1");
    world_run_for(35 * SECOND_MS);
    EXPECT(script_live(0) == 2);
    world_run_for(30 * SECOND_MS);
    EXPECT(script_live(0) == 1);

    /* This disk goes too. */
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    world_run_for(20 * SECOND_MS);
    EXPECT(script_live(0) == 0);
}

SCRIPT(a_disk_that_is_retained_at_the_last_moment_survives_its_fleet)
{
    const struct data_disk *disk = run_with_volume();
    script_fleet(0, VOLUME("size: 10, reclaimPolicy: Retain"));
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    world_run_for(15 * MINUTE_MS);
    EXPECT(script_live(0) == 0 && !disk->is_gone);
    script_fleet(0, "");
    world_run_for(5 * MINUTE_MS);
    EXPECT(data_disks.len == 1 && disk->holder == script_machine(0, 0));
}

SCRIPT(a_disk_with_no_machine_is_adopted_by_its_marks)
{
    const struct data_disk *disk = run_with_volume();
    script_fleet(0, "nodes: 0");
    world_run_for(10 * MINUTE_MS);
    cluster_lose();
    script_backend(0, "");
    script_backend(1, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(10 * MINUTE_MS);
    EXPECT(data_disks.len == 1 && disk->holder == script_machine(0, 0));
}

static void force_off(enum stored_kind kind, const char *key)
{
    object_delete(BY_USER, kind, key, PROPAGATE_BACKGROUND);
    object_remove_finalizer(BY_USER, kind, key, NULL);
}

SCRIPT(a_namespace_goes_though_a_disk_is_on_a_machine_with_no_instance)
{
    const struct data_disk *disk = run_with_volume();
    controller_kill(MINUTE_MS);
    force_off(KIND_INSTANCE, NAMESPACE "/ant-0");
    object_delete(BY_USER, KIND_NAMESPACE, NAMESPACE, PROPAGATE_BACKGROUND);
    world_run_for(15 * MINUTE_MS);
    EXPECT(!namespace_is_deleting() && !disk->is_gone);
}

SCRIPT(a_disk_that_awaits_its_volume_is_not_forgotten_when_its_region_goes_down)
{
    const struct data_disk *disk = run_with_volume();
    script_fleet(0, "nodes: 0");
    world_run_for(2 * MINUTE_MS);
    force_off(KIND_FLEET, fleet_keys[0]);
    world_run_for(15 * MINUTE_MS);
    fake_cloud.accounts[0].regions[0].unlisted_until_mono_ms = clock_mono_ms() + 20 * MINUTE_MS;
    world_run_for(15 * MINUTE_MS);
    script_fleet(0, "nodes: 1");
    world_run_for(20 * MINUTE_MS);
    EXPECT(data_disks.len == 1 && disk->holder == script_machine(0, 0));
}

static bool has_instance(void *context)
{
    (void)context;
    return objects_of(KIND_INSTANCE)->len > 0;
}

/* The launch makes its Volume for the Fleet as it was, after the others were disowned. */
SCRIPT(a_volume_made_while_its_fleet_orphans_the_rest_is_orphaned_too)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1, " VOLUME("size: 10"));
    for (int round = 0; round < 20; round++) {
        script_fleet(0, "");
        EXPECT(world_run_until(has_instance, NULL, MINUTE_MS));
        object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_ORPHAN);
        world_run_for(5 * MINUTE_MS);
        EXPECT(!object_get(KIND_FLEET, fleet_keys[0]));
        object_delete(BY_USER, KIND_VOLUME, NAMESPACE "/ant-0-data", PROPAGATE_BACKGROUND);
        object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
        world_run_for(5 * MINUTE_MS);
    }
}

static bool has_no_instance(void *context)
{
    return !has_instance(context);
}

/* It has the name of the machine that had the disk. */
static void adopt_a_duplicate(const char *spec_meanwhile)
{
    run_with_volume();
    struct vm *duplicate = vm_add((struct vm){ .name = fake_cloud.vms.items[0]->name,
                                               .hidden_by = EXEMPTION_LATE_DUPLICATE });
    duplicate->visible_mono_ms = NOT_DUE;
    script_fleet(0, spec_meanwhile);
    world_run_for(SECOND_MS / 5);
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    EXPECT(world_run_until(has_no_instance, NULL, 2 * MINUTE_MS));
    duplicate->visible_mono_ms = 0;
    script_fleet(0, "nodes: 1");
    controller_kill(SECOND_MS);
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_machine(0, 0) == duplicate && text_equal(script_reason(0), "VolumeNotReady"));
}

SCRIPT(an_adopted_duplicate_is_not_mistaken_for_the_holder_of_the_disk)
{
    adopt_a_duplicate("");
}

SCRIPT(the_duplicate_of_a_machine_that_was_scaled_away_does_not_hold_its_disk)
{
    adopt_a_duplicate("nodes: 0");
}

static bool has_disk_of_size(void *size_gib)
{
    return data_disks.len && data_disks.items[0]->size_gib == *(int *)size_gib;
}

/* The disk is first read, and grown, in one run, whose status is never written. */
SCRIPT(a_restart_does_not_forget_that_a_file_system_has_yet_to_grow)
{
    script_backend(0, "type: token, pollInterval: 5s");
    script_fleet(0, "nodes: 1, " VOLUME("size: 10"));
    EXPECT(world_run_until(has_disk_of_size, &(int){ 10 }, MINUTE_MS));
    data_disks.items[0]->visible_mono_ms = clock_mono_ms() + MINUTE_MS;
    world_run_for(30 * SECOND_MS);
    script_fleet(0, VOLUME("size: 20"));
    EXPECT(world_run_until(has_disk_of_size, &(int){ 20 }, 5 * MINUTE_MS));
    controller_kill(SECOND_MS);
    world_run_for(10 * MINUTE_MS);
    EXPECT(data_disks.items[0]->file_system_gib == 20);
}

static const struct data_disk *lose_cluster_just_after_disk_grew(void)
{
    const struct data_disk *disk = run_with_volume();
    script_fleet(0, VOLUME("size: 20"));
    EXPECT(world_run_until(has_disk_of_size, &(int){ 20 }, MINUTE_MS));
    cluster_lose();
    script_backend(0, "");
    script_fleet(0, "");
    return disk;
}

SCRIPT(a_file_system_grows_though_the_cluster_was_lost_just_after_its_disk_grew)
{
    const struct data_disk *disk = lose_cluster_just_after_disk_grew();
    world_run_for(10 * MINUTE_MS);
    EXPECT(disk->file_system_gib == 20);
}

SCRIPT(a_file_system_grows_though_its_volume_was_forced_off_just_after_its_disk_grew)
{
    const struct data_disk *disk = run_with_volume();
    script_fleet(0, VOLUME("size: 20"));
    EXPECT(world_run_until(has_disk_of_size, &(int){ 20 }, MINUTE_MS));
    force_off(KIND_VOLUME, NAMESPACE "/ant-0-data");
    world_run_for(10 * MINUTE_MS);
    EXPECT(disk->file_system_gib == 20);
}

/* The backup has a Volume whose disk has never been read. */
SCRIPT(a_file_system_grows_though_etcd_was_restored_just_after_its_disk_grew)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1, " VOLUME("size: 10"));
    EXPECT(world_run_until(has_disk_of_size, &(int){ 10 }, MINUTE_MS));
    objects_back_up(&backup);
    world_run_for(3 * MINUTE_MS);
    script_fleet(0, VOLUME("size: 20"));
    EXPECT(world_run_until(has_disk_of_size, &(int){ 20 }, MINUTE_MS));
    cluster_restore(&backup);
    world_run_for(5 * MINUTE_MS);
    script_fleet(0, "");
    world_run_for(10 * MINUTE_MS);
    EXPECT(data_disks.items[0]->file_system_gib == 20);
}

SCRIPT(a_volume_away_from_its_clusters_place_is_not_reported_as_a_shortage)
{
    fake_cloud.accounts[0].stock[0][0] = 1;
    script_cluster("colocate: true");
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 2, " VOLUME("size: 10"));
    world_run_for(5 * MINUTE_MS);
    script_fleet(0, "nodes: 0");
    world_run_for(5 * MINUTE_MS);
    script_fleet(0, "nodes: 2, cluster: " CLUSTER_NAME);
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 1);
    EXPECT(text_equal(script_reason(0), "VolumeNotReady"));
}

static bool is_backend_draining_for(const char *text)
{
    const json_t *ready = json_at(object_get(KIND_BACKEND, backend_keys[0]), "status.conditions.0");
    return text_equal(json_string_at(ready, "reason"), "Draining") &&
           text_contains_nocase(json_string_at(ready, "message"), text);
}

static void expect_backend_to_wait_for_its_disk(void)
{
    world_run_for(15 * MINUTE_MS);
    object_delete(BY_USER, KIND_BACKEND, backend_keys[0], PROPAGATE_BACKGROUND);
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_backend_draining_for("1 retained or orphaned disk is still billing"));

    controller_kill(SECOND_MS);
    fake_cloud.accounts[0].down_until_mono_ms = clock_mono_ms() + 5 * MINUTE_MS;
    world_run_for(4 * MINUTE_MS);
    EXPECT(is_backend_draining_for("1 retained or orphaned disk is still billing"));
}

SCRIPT(a_deleted_backend_waits_for_a_retained_disk)
{
    run_with_volume();
    script_fleet(0, VOLUME("size: 10, reclaimPolicy: Retain"));
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    expect_backend_to_wait_for_its_disk();
}

SCRIPT(a_deleted_backend_waits_until_an_orphaned_disk_is_deleted)
{
    struct data_disk *disk = run_with_volume();
    script_fleet(0, "nodes: 0");
    world_run_for(5 * MINUTE_MS);
    cluster_lose();
    script_backend(0, "");
    expect_backend_to_wait_for_its_disk();
    disk->is_gone = disk->is_discarded_by_user = true;
    world_run_for(15 * MINUTE_MS);
    EXPECT(!object_get(KIND_BACKEND, backend_keys[0]));
}

static bool is_fleet_or_volume_ready(void *context)
{
    (void)context;
    return object_is_ready(object_get(KIND_FLEET, fleet_keys[0])) ||
           object_is_ready(object_get(KIND_VOLUME, NAMESPACE "/ant-0-data"));
}

SCRIPT(an_adopted_volume_is_not_ready_before_its_file_system_has_grown)
{
    const struct data_disk *disk = lose_cluster_just_after_disk_grew();
    EXPECT(world_run_until(is_fleet_or_volume_ready, NULL, 10 * MINUTE_MS));
    EXPECT(disk->file_system_gib == 20);
}

SCRIPT(a_fleet_says_that_it_could_not_check_an_adopted_file_system)
{
    const struct data_disk *disk = lose_cluster_just_after_disk_grew();
    fake_cloud.fault_rates.logins_fail = true;
    world_run_for(10 * MINUTE_MS);
    EXPECT(text_equal(script_reason(0), "Ready"));
    EXPECT(script_says(0, "the size of file systems is unverified on ant-0"));
    fake_cloud.fault_rates.logins_fail = false;
    world_run_for(15 * MINUTE_MS);
    EXPECT(disk->file_system_gib == 20 && !script_says(0, "unverified"));
}

static void restart_with_second_backend_down(void)
{
    fake_cloud.accounts[1].down_until_mono_ms = clock_mono_ms() + 5 * MINUTE_MS;
    controller_kill(10 * SECOND_MS);
}

SCRIPT(a_restore_from_before_a_disk_was_made_waits_for_its_backend)
{
    script_backend(0, "type: token");
    script_backend(1, "type: token");
    script_fleet(0, "nodes: 0, " VOLUME("size: 10"));
    world_run_for(2 * MINUTE_MS);
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    objects_back_up(&backup);
    script_backend(0, "limits: {maxInstances: 0}");
    world_run_for(MINUTE_MS);
    script_fleet(0, "nodes: 1");
    world_run_for(3 * MINUTE_MS);
    script_fleet(0, "nodes: 0");
    world_run_for(3 * MINUTE_MS);
    EXPECT(data_disks.len == 1 && data_disks.items[0]->account == 1);

    restart_with_second_backend_down();
    cluster_restore(&backup);
    world_run_for(MINUTE_MS);
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 0 && text_equal(script_reason(0), "VolumeNotReady"));
    world_run_for(15 * MINUTE_MS);
    EXPECT(data_disks.len == 1 && data_disks.items[0]->holder == script_machine(0, 0));
}

SCRIPT(a_new_fleet_with_a_volume_does_not_wait_for_a_listed_backend_that_is_down)
{
    script_backend(0, "type: token");
    script_backend(1, "type: token");
    world_run_for(2 * MINUTE_MS);
    restart_with_second_backend_down();
    world_run_for(MINUTE_MS);
    script_fleet(0, "nodes: 1, " VOLUME("size: 10"));
    world_run_for(3 * MINUTE_MS);
    EXPECT(text_equal(script_reason(0), "Ready"));
}
