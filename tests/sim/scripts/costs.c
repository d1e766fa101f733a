/* Machines that are billed although no Fleet of ours holds them. */
#include "base/money.h"
#include "base/text.h"
#include "tests/sim/scenario.h"
#include "tests/sim/script.h"
#include "tests/sim/status_checks.h"
#include "tests/sim/world/store.h"

static void delete_fleet(int fleet)
{
    object_delete(BY_USER, KIND_FLEET, fleet_keys[fleet], PROPAGATE_BACKGROUND);
}

static int64_t backend_cost(const char *path)
{
    return money_from_json(json_at(object_get(KIND_BACKEND, backend_keys[0]), path));
}

SCRIPT(retaining_fleet_after_fleet_does_not_exceed_a_limit)
{
    script_backend(0, "type: plain, regions: [north], limits: {maxHourlyCost: 3}");
    for (int fleet = 0; fleet < FLEETS; fleet++) {
        script_fleet(fleet, "nodes: 2, deletionPolicy: Retain");
        world_run_for(2 * MINUTE_MS);
        delete_fleet(fleet);
    }
    world_run_for(2 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 3);
    EXPECT(backend_cost("status.retainedHourlyCost") == 3 * fake_cloud_price(0, 0, 0, false));
    status_check_costs_cover();
}

SCRIPT(a_retained_machine_counts_before_any_list_shows_it)
{
    fake_cloud.fault_rates.max_list_lag_ms = SETTLE_MS - SECOND_MS;
    script_backend(0, "type: plain, limits: {maxInstances: 1}");
    script_fleet(0, "nodes: 1, deletionPolicy: Retain");
    while (!script_machine(0, 0))
        world_run_for(100);
    script_fleet(1, "nodes: 1");
    delete_fleet(0);
    world_run_for(2 * SECOND_MS);
    controller_kill(0);
    store_wipe();
    world_run_for(5 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 1 && text_equal(script_reason(1), "BudgetExceeded"));
}

SCRIPT(an_orphan_takes_room_until_it_is_deleted)
{
    script_backend(0, "type: plain, orphanPolicy: Delete, limits: {maxInstances: 1}");
    script_fleet(0, "nodes: 1");
    world_run_for(MINUTE_MS);
    script_fleet(1, "nodes: 1");
    controller_kill(SECOND_MS);
    delete_fleet(0);
    object_remove_finalizer(BY_USER, KIND_FLEET, fleet_keys[0], NULL);
    world_run_for(ORPHAN_GRACE_MS - MINUTE_MS);
    EXPECT(script_live(0) == 1 && script_live(1) == 0);
    world_run_for(ORPHAN_GRACE_MS);
    EXPECT(script_live(0) == 0 && script_live(1) == 1);
}

SCRIPT(a_fleet_deleted_under_another_owner_keeps_its_machines_in_sight)
{
    script_backend(0, "type: stepped, regions: [north]");
    script_fleet(0, "nodes: 2");
    world_run_for(MINUTE_MS);
    scenario_restart_as("other");
    world_run_for(MINUTE_MS);
    delete_fleet(0);
    world_run_for(10 * MINUTE_MS);
    EXPECT(script_live(0) == 2 && text_equal(script_reason(0), "DeleteFailing"));
    status_check_costs_cover();
    scenario_restart_as(OWNER);
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 0 && !script_reason(0));
}

SCRIPT(a_machine_is_not_adopted_without_its_price)
{
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 2");
    world_run_for(MINUTE_MS);
    fake_cloud.accounts[0].offers_fail_until_mono_ms = clock_mono_ms() + 2 * MINUTE_MS;
    cluster_lose();
    manifests_apply_all(0);
    world_run_for(10 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 2 &&
           json_at(object_get(KIND_INSTANCE, NAMESPACE "/ant-0"), "spec.price"));
}

SCRIPT(a_retained_machine_is_adopted_at_its_launch_price)
{
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 1, regions: [south], deletionPolicy: Retain");
    world_run_for(MINUTE_MS);
    delete_fleet(0);
    script_backend(0, "regions: [north]");
    world_run_for(MINUTE_MS);
    script_fleet(0, "regions: null");
    world_run_for(MINUTE_MS);
    EXPECT(script_machine(0, 0) &&
           backend_cost("status.hourlyCost") == fake_cloud_price(0, 1, 0, false));
}

SCRIPT(a_backend_shows_what_the_machines_of_another_owner_cost)
{
    script_backend(0, "type: plain, regions: [north]");
    script_fleet(0, "nodes: 2");
    world_run_for(MINUTE_MS);
    cluster_lose();
    scenario_restart_as("other");
    script_backend(0, "");
    world_run_for(2 * MINUTE_MS);
    const json_t *backend = object_get(KIND_BACKEND, backend_keys[0]);
    EXPECT(json_int_at(backend, "status.otherOwnerMachines", 0) == 2);
    EXPECT(backend_cost("status.otherOwnerHourlyCost") == 2 * fake_cloud_price(0, 0, 0, false));
    EXPECT(text_contains_nocase(json_string_at(backend, "status.conditions.0.message"),
                                "otherOwners), 2 machines are still billing"));
    scenario_restart_as(OWNER);
}

SCRIPT(a_new_machine_that_loses_its_instance_counts_until_a_listing_could_show_it)
{
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 0");
    script_fleet(1, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    fake_cloud.accounts[0].lists_short_until_mono_ms = clock_mono_ms() + SETTLE_MS;
    fake_cloud.accounts[0].hidden_percent = 100;
    script_fleet(0, "nodes: 1");
    world_run_for(3 * SECOND_MS);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    object_remove_finalizer(BY_USER, KIND_FLEET, fleet_keys[0], NULL);
    world_run_for(8 * SECOND_MS);
    /* The end of another machine has the record written, and the oracle checks it. */
    script_fleet(1, "nodes: 0");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 1 && script_live(1) == 0);
}
