/* A user makes two changes in a row, and the watch of the first is slower than that of the second.
 */
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "tests/sim/bill_checks.h"
#include "tests/sim/joined_cluster.h"
#include "tests/sim/script.h"
#include "tests/sim/world/watches.h"

#define STALL_MS (20 * SECOND_MS)
#define INSTANCE_KEY(index) NAMESPACE "/ant-" #index

static void run_three(void)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 3");
    world_run_for(3 * MINUTE_MS);
    EXPECT(script_live(0) == 3 && text_equal(script_reason(0), "Ready"));
}

/* NULL removes the annotation. */
static void annotate(enum stored_kind kind, const char *key, const char *name, const char *value)
{
    json_auto_t *object = json_incref(object_get(kind, key));
    manifest_edit(&object, "{s:{s:{s:s?}}}", "metadata", "annotations", name, value);
    EXPECT(object_update(BY_USER, kind, object, false, NULL, &(struct err){ 0 }) == 0);
}

/* Whether the first three machines are as `expected` says, by index, and no other was rented. */
static bool ends_with(const char *expected)
{
    world_run_for(5 * MINUTE_MS);
    char found[] = "---";
    EACH(vm, &fake_cloud.vms)
        if (vm_is_live(*vm) && (*vm)->index < 3)
            found[(*vm)->index] = 'x';
    return fake_cloud.vms.len == 3 && text_equal(found, expected);
}

SCRIPT(a_scale_down_takes_the_machine_that_was_marked_just_before)
{
    run_three();
    watches_stall(KIND_INSTANCE, STALL_MS);
    annotate(KIND_INSTANCE, INSTANCE_KEY(1), ANNOTATION_DELETE_FIRST, "true");
    script_fleet(0, "nodes: 2");
    EXPECT(ends_with("x-x"));
}

SCRIPT(a_scale_down_counts_the_machine_that_was_deleted_just_before)
{
    run_three();
    watches_stall(KIND_INSTANCE, STALL_MS);
    object_delete(BY_USER, KIND_INSTANCE, INSTANCE_KEY(0), PROPAGATE_BACKGROUND);
    script_fleet(0, "nodes: 2");
    EXPECT(ends_with("-xx"));
}

SCRIPT(a_scale_down_waits_for_the_backend_that_was_paused_just_before)
{
    run_three();
    watches_stall(KIND_BACKEND, STALL_MS);
    annotate(KIND_BACKEND, backend_keys[0], ANNOTATION_PAUSED, "true");
    script_fleet(0, "nodes: 2");
    EXPECT(ends_with("xxx"));
    annotate(KIND_BACKEND, backend_keys[0], ANNOTATION_PAUSED, NULL);
}

SCRIPT(a_machine_that_loses_its_protection_stays_if_the_fleet_grew_just_before)
{
    run_three();
    annotate(KIND_INSTANCE, INSTANCE_KEY(0), ANNOTATION_PROTECT, "true");
    annotate(KIND_INSTANCE, INSTANCE_KEY(1), ANNOTATION_PROTECT, "true");
    annotate(KIND_INSTANCE, INSTANCE_KEY(2), ANNOTATION_PROTECT, "true");
    script_fleet(0, "nodes: 2");
    EXPECT(ends_with("xxx"));
    watches_stall(KIND_FLEET, STALL_MS);
    script_fleet(0, "nodes: 3");
    annotate(KIND_INSTANCE, INSTANCE_KEY(2), ANNOTATION_PROTECT, NULL);
    EXPECT(ends_with("xxx"));
}

SCRIPT(a_scale_up_keeps_to_the_budget_that_was_made_just_before)
{
    run_three();
    watches_stall(KIND_BUDGET, STALL_MS);
    budget_apply(json_pack("{s:i}", "maxHourlyCost", 0));
    script_fleet(0, "nodes: 4");
    EXPECT(ends_with("xxx"));
    object_delete(BY_USER, KIND_BUDGET, BUDGET_KEY, PROPAGATE_BACKGROUND);
}

SCRIPT(a_scale_up_keeps_to_the_backend_limit_that_was_set_just_before)
{
    run_three();
    watches_stall(KIND_BACKEND, STALL_MS);
    script_backend(0, "limits: {maxInstances: 3}");
    script_fleet(0, "nodes: 4");
    EXPECT(ends_with("xxx"));
    script_backend(0, "limits: null");
}

SCRIPT(a_scale_up_keeps_to_the_cluster_limit_that_was_set_just_before)
{
    script_cluster(JOIN_SPEC);
    script_fleet(0, "nodes: 3, cluster: " CLUSTER_NAME);
    run_three();
    watches_stall(KIND_CLUSTER, STALL_MS);
    script_cluster("maxHourlyCost: 1");
    script_fleet(0, "nodes: 4");
    EXPECT(ends_with("xxx"));
    script_cluster("maxHourlyCost: null");
}

SCRIPT(demand_keeps_to_the_budget_that_was_made_just_before)
{
    script_cluster(JOIN_SPEC);
    script_backend(0, "type: token");
    script_fleet(0, "cluster: " CLUSTER_NAME ", autoscale: {max: 1}");
    world_run_for(MINUTE_MS);
    watches_stall(KIND_BUDGET, STALL_MS);
    budget_apply(json_pack("{s:i}", "maxHourlyCost", 0));
    joined_add_job(1, (struct sim_pod){ .gpus = 1, .run_ms = MINUTE_MS });
    world_run_for(5 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 0);
    object_delete(BY_USER, KIND_BUDGET, BUDGET_KEY, PROPAGATE_BACKGROUND);
}
