/* A Backend whose credentials lead to another account than its machines are in. */
#include "base/text.h"
#include "tests/sim/script.h"
#include "tests/sim/world/watches.h"

/* The watches come back in any order, so it takes a few restores to meet the Instances' first. */
#define RESTORES 6

SCRIPT(restored_instances_are_not_looked_for_in_a_later_account)
{
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 2, deletionPolicy: Retain");
    world_run_for(MINUTE_MS);
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    objects_back_up(&backup);

    for (int i = 0; i < RESTORES; i++) {
        object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
        world_run_for(MINUTE_MS);
        secret_apply(0, BACKENDS);
        world_run_for(MINUTE_MS);
        apiserver_go_down(5 * SECOND_MS);
        objects_restore(&backup, true);
        watches_break(0, false);
        world_run_for(2 * MINUTE_MS);
    }
    EXPECT(fake_cloud.vms.len == 2 && script_live(0) == 2 && text_equal(script_reason(0), "Ready"));
}
SCRIPT(an_orphan_stays_in_the_cost_when_the_credentials_lead_to_another_account)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(MINUTE_MS);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    object_remove_finalizer(BY_USER, KIND_FLEET, fleet_keys[0], NULL);
    world_run_for(3 * MINUTE_MS);
    secret_apply(0, BACKENDS);
    world_run_for(3 * MINUTE_MS);
    script_fleet(0, "");
    world_run_for(MINUTE_MS);
    controller_kill(SECOND_MS);
    world_run_for(3 * MINUTE_MS);

    const json_t *status = json_at(object_get(KIND_BACKEND, backend_keys[0]), "status");
    EXPECT(text_equal(json_string_at(status, "conditions.0.reason"), "AccountChanged"));
    EXPECT(json_int_at(status, "orphanCount", 0) == 1);
    EXPECT(json_number_at(status, "hourlyCost", 0) == 1);
}
