/* Fleets with `autoscale`. The first Backend is the cheaper one, and a large machine has two GPUs.
 */
#include "base/month.h"
#include "base/text.h"
#include "tests/sim/bill_checks.h"
#include "tests/sim/joined_cluster.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/world/apiserver.h"

#define RANGE "cluster: pool, autoscale: {max: 4, idleAfter: 5m}"

static void begin(const char *cluster, const char *fleet)
{
    script_cluster(JOIN_SPEC);
    script_cluster(cluster);
    script_backend(0, "type: token");
    script_backend(1, "type: token");
    script_fleet(0, RANGE);
    script_fleet(0, fleet);
    world_run_for(MINUTE_MS);
}

static void add_pods(int count, int64_t run_ms)
{
    joined_add_job(count, (struct sim_pod){ .gpus = 1, .run_ms = run_ms });
}

static void run_to_the_end(void)
{
    for (int left = 3600; left > 0 && joined_count_unfinished() > 0; left--)
        world_run_for(SECOND_MS);
    EXPECT(joined_count_unfinished() == 0);
}

static void sell_out(int account)
{
    memset(fake_cloud.accounts[account].stock, 0, sizeof(fake_cloud.accounts[account].stock));
}

static int64_t status_of(int fleet, const char *field)
{
    return json_int_at(json_at(object_get(KIND_FLEET, fleet_keys[fleet]), "status"), field, 0);
}

SCRIPT(the_idle_time_survives_a_restart)
{
    begin("", "");
    add_pods(3, MINUTE_MS);
    run_to_the_end();
    world_run_for(4 * MINUTE_MS);
    EXPECT(script_live(0) == 2 && status_of(0, "idleNodes") == 2);
    controller_kill(SECOND_MS);
    world_run_for(90 * SECOND_MS);
    EXPECT(script_live(0) == 0 && fake_cloud.vms.len == 2 && status_of(0, "desiredNodes") == 0);
}

SCRIPT(pods_that_stay_pending_rent_once)
{
    begin("", "");
    joined_add_job(3, (struct sim_pod){ .gpus = 1, .is_refused = true });
    for (int64_t wait_ms = SECOND_MS; wait_ms < HOUR_MS; wait_ms *= 3) {
        world_run_for(wait_ms);
        controller_kill(SECOND_MS);
    }
    world_run_for(2 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 2 && script_live(0) == 2 && status_of(0, "waitingPods") == 3);
    EXPECT(script_says(0, "no other machine is rented"));
}

SCRIPT(a_colocated_cluster_leaves_a_cloud_without_stock)
{
    begin("colocate: true", "");
    sell_out(0);
    add_pods(3, MINUTE_MS);
    run_to_the_end();
    EXPECT(fake_cloud.vms.len == 2 && fake_cloud.vms.items[0]->account == 1);
}

SCRIPT(a_shortage_is_reported_and_retried_ever_more_slowly)
{
    begin("colocate: true", "");
    sell_out(0);
    sell_out(1);
    add_pods(1, MINUTE_MS);
    world_run_for(30 * MINUTE_MS);
    uint64_t creates = fake_cloud.creates;
    for (int i = 0; i < 600; i++) {
        world_run_for(SECOND_MS);
        EXPECT(text_equal(script_reason(0), "NoCapacity"));
    }
    EXPECT(fake_cloud.creates - creates <= UINT64_C(3) * BACKENDS * REGIONS * TYPES);
}

SCRIPT(only_the_cheapest_fleet_serves_a_pod)
{
    begin("", "backends: [second]");
    script_fleet(1, RANGE ", backends: [first]");
    world_run_for(MINUTE_MS);
    add_pods(2, HOUR_MS);
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 0 && script_live(1) == 1);
    add_pods(8, 10 * MINUTE_MS);
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 1 && script_live(1) == 4);
}

SCRIPT(a_batch_comes_whole_or_not_at_all)
{
    begin("", "placement: Cluster, maxHourlyCost: 5");
    add_pods(6, 20 * MINUTE_MS);
    world_run_for(5 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 0 && text_equal(script_reason(0), "BudgetExceeded"));
    script_fleet(0, "maxHourlyCost: null, autoscale: {max: 6}");
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 3);

    /* The group is whole now, and its location has stock for only a part of the next batch. */
    fake_cloud.accounts[0].stock[0][1] = 4;
    add_pods(4, MINUTE_MS);
    world_run_for(5 * MINUTE_MS);
    EXPECT(joined_count_unfinished() == 10 && text_equal(script_reason(0), "NoCapacity"));
}

SCRIPT(a_login_keeps_a_machine_and_min_keeps_another)
{
    begin("", "instanceTypes: [small], autoscale: {min: 1}");
    add_pods(3, MINUTE_MS);
    run_to_the_end();
    struct vm *used = script_machine(0, 2);
    joined_node(used->name)->has_login = true;
    world_run_for(HOUR_MS);
    EXPECT(script_live(0) == 1 && vm_is_live(used) && joined_node(used->name)->is_open);
    joined_node(used->name)->has_login = false;
    world_run_for(HOUR_MS);
    EXPECT(vm_is_live(used) && joined_node(used->name)->is_open);
}

SCRIPT(a_pod_that_arrives_during_the_cordon_gets_the_machine_back)
{
    begin("", "");
    add_pods(1, MINUTE_MS);
    run_to_the_end();
    const struct sim_node *node = joined_node(script_machine(0, 0)->name);
    for (int left = 60000; left > 0 && node->is_open; left--)
        world_run_for(10);
    joined.pods.items[0].vm = script_machine(0, 0); /* the scheduler had not seen the cordon yet */
    joined.pods.items[0].is_done = false;
    joined.pods.items[0].ends_mono_ms = clock_mono_ms() + 10 * MINUTE_MS;
    joined_add_job(0, (struct sim_pod){ 0 });
    world_run_for(MINUTE_MS);
    EXPECT(node->is_open && script_live(0) == 1 && fake_cloud.vms.len == 1);
}

SCRIPT(a_machine_that_joins_nothing_goes_only_if_a_login_shows_it_idle)
{
    fake_cloud.fault_rates.logins_fail = true;
    script_backend(0, "type: plain");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    script_fleet(0, "nodes: null, autoscale: {max: 1, idleAfter: 1m}");
    world_run_for(HOUR_MS);
    EXPECT(script_live(0) == 1 && script_says(0, "1 never idle"));
    fake_cloud.fault_rates.logins_fail = false;
    world_run_for(3 * MINUTE_MS);
    EXPECT(script_live(0) == 0);
}

SCRIPT(adopted_machines_keep_their_pods_and_get_their_full_idle_time)
{
    begin("", "backends: [first, second]");
    add_pods(2, 30 * MINUTE_MS);
    add_pods(1, MINUTE_MS);
    world_run_for(4 * MINUTE_MS);
    cluster_lose();
    manifests_apply_all(0);
    world_run_for(4 * MINUTE_MS);
    EXPECT(script_live(0) == 2 && fake_cloud.vms.len == 2);
    run_to_the_end();
    EXPECT(fake_cloud.vms.len == 2);
}

SCRIPT(a_notice_of_preemption_moves_the_pod_to_another_place)
{
    begin("", "spotPolicy: Spot");
    add_pods(1, 10 * MINUTE_MS);
    world_run_for(3 * MINUTE_MS);
    const struct vm *first = script_machine(0, 0);
    joined_node(first->name)->has_notice = true;
    world_run_for(10 * SECOND_MS);
    EXPECT(!joined_has_pod_on(first->name) && fake_cloud.vms.len == 2);
    run_to_the_end();
    const struct vm *second = fake_cloud.vms.items[fake_cloud.vms.len - 1];
    EXPECT(fake_cloud.vms.len == 2 &&
           (second->account != first->account || second->region != first->region));
}

SCRIPT(a_rolling_update_replaces_one_machine_at_a_time)
{
    begin("", "instanceTypes: [small], update: {strategy: Rolling}");
    add_pods(3, HOUR_MS);
    world_run_for(3 * MINUTE_MS);
    script_fleet(0, "image: new");
    for (int i = 0; i < 600; i++) {
        world_run_for(SECOND_MS);
        int running = 0;
        EACH(pod, &joined.pods)
            running += pod->vm != NULL;
        EXPECT(running >= 2);
    }
    EXPECT(fake_cloud.vms.len == 6 && script_live(0) == 3 && status_of(0, "outdatedNodes") == 0);
}

static bool is_in_phase(const char *run, const char *phase)
{
    return text_equal(script_run_says(run, "phase"), phase);
}

SCRIPT(waiting_runs_are_demand_and_running_ones_are_work)
{
    script_backend(0, "type: token");
    script_fleet(0, "autoscale: {max: 3, idleAfter: 1m}");
    script_run("first", "fleet: ant, nodes: 2, command: '1200 0', priority: 1");
    script_run("second", "fleet: ant, nodes: 3, command: '600 0'");
    world_run_for(15 * MINUTE_MS);
    EXPECT(is_in_phase("first", "Running") && fake_cloud.vms.len == 2);
    EXPECT(status_of(0, "waitingRuns") == 1);
    world_run_for(10 * MINUTE_MS);
    EXPECT(is_in_phase("second", "Running") && fake_cloud.vms.len == 3);
    world_run_for(15 * MINUTE_MS);
    EXPECT(is_in_phase("second", "Succeeded") && fake_cloud.vms.len == 3 && script_live(0) == 0);
}

SCRIPT(a_run_that_a_limit_keeps_from_starting_rents_and_keeps_nothing)
{
    script_backend(0, "type: token");
    script_fleet(0, "autoscale: {max: 4, idleAfter: 1m}, maxHourlyCost: 2, batchSize: 1");
    script_run("first", "fleet: ant, nodes: 1, command: '300 0', priority: 1");
    script_run("second", "fleet: ant, nodes: 3, command: '300 0'");
    world_run_for(30 * MINUTE_MS);
    EXPECT(is_in_phase("first", "Succeeded") && text_equal(script_reason(0), "BudgetExceeded"));
    EXPECT(fake_cloud.vms.len == 1 && script_live(0) == 0);
    script_fleet(0, "maxHourlyCost: 3");
    world_run_for(30 * MINUTE_MS);
    EXPECT(is_in_phase("second", "Succeeded") && fake_cloud.vms.len == 4 && script_live(0) == 0);
}

static int paid_minutes_in(int minutes)
{
    int paid = 0;
    while (minutes-- > 0) {
        world_run_for(MINUTE_MS);
        paid += script_live(0);
    }
    return paid;
}

SCRIPT(a_run_that_is_short_of_stock_does_not_keep_the_machines_that_it_has)
{
    sell_out(0);
    fake_cloud.accounts[0].stock[0][0] = 1;
    script_backend(0, "type: token");
    script_fleet(0, "autoscale: {max: 4, idleAfter: 10m}");
    script_run("first", "fleet: ant, nodes: 2, command: '300 0'");
    EXPECT(paid_minutes_in(10) == 10);
    EXPECT(paid_minutes_in(170) < 45);
    EXPECT(text_equal(script_reason(0), "NoCapacity") && script_says(0, "Run first"));
    EXPECT(json_at(object_get(KIND_FLEET, fleet_keys[0]), "status.runPause.until"));
    fake_cloud_set_stock(0, 0);
    world_run_for(2 * HOUR_MS);
    EXPECT(is_in_phase("first", "Succeeded"));
}

SCRIPT(a_run_that_waits_for_the_end_of_another_keeps_no_idle_machine)
{
    script_backend(0, "type: token");
    script_fleet(0, "autoscale: {max: 2, idleAfter: 1m}");
    script_run("first", "fleet: ant, command: '1800 0', priority: 1");
    script_run("second", "fleet: ant, command: '60 0', priority: 1");
    script_run("third", "fleet: ant, nodes: 2, command: '60 0'");
    world_run_for(15 * MINUTE_MS);
    EXPECT(script_live(0) == 1 && fake_cloud.vms.len == 2);
    world_run_for(25 * MINUTE_MS);
    EXPECT(is_in_phase("third", "Succeeded"));
}

/* A rejection frees a lower index than that of the Instance which the watch has yet to show. */
SCRIPT(a_create_whose_reply_is_lost_rents_no_further_machine_for_a_run)
{
    script_backend(0, "type: token");
    script_backend(1, "type: token");
    sell_out(0);
    script_fleet(0, "autoscale: {max: 8, idleAfter: 1m}");
    for (int round = 0; round < 6; round++) {
        AUTO_FREE char *name = xasprintf("run-%d", round);
        size_t before = fake_cloud.vms.len;
        apiserver.failure_percent = 30;
        script_run(name, "fleet: ant, nodes: 3, command: '1 0'");
        world_run_for(2 * MINUTE_MS);
        apiserver.failure_percent = 0;
        world_run_for(10 * MINUTE_MS);
        EXPECT(is_in_phase(name, "Succeeded") && fake_cloud.vms.len == before + 3);
    }
}

SCRIPT(a_paid_term_is_used_up_even_if_the_cloud_no_longer_lists_the_offer)
{
    fake_cloud.minimum_minutes = 180;
    fake_cloud.accounts[0].lists_only_stock = true;
    begin("", "");
    add_pods(1, MINUTE_MS);
    run_to_the_end();
    sell_out(0);
    world_run_for(HOUR_MS);
    controller_kill(SECOND_MS);
    world_run_for(110 * MINUTE_MS);
    EXPECT(script_live(0) == 1 && joined_node(script_machine(0, 0)->name)->is_open);
    world_run_for(12 * MINUTE_MS);
    EXPECT(script_live(0) == 0 && fake_cloud.vms.len == 1);
}

SCRIPT(an_idle_machine_is_gone_before_its_second_increment_begins)
{
    fake_cloud.minimum_minutes = fake_cloud.increment_minutes = 60;
    world_run_for(month_start_wall_ms(month_of(clock_wall_ms()) + 1) - clock_wall_ms());
    begin("", "");
    add_pods(1, MINUTE_MS);
    run_to_the_end();
    const struct vm *vm = fake_cloud.vms.items[0];
    world_run_for(vm->created_mono_ms + 45 * MINUTE_MS - clock_mono_ms());
    EXPECT(vm_is_live(vm));
    world_run_for(15 * MINUTE_MS);
    EXPECT(!vm_exists(vm));
}

static void remove_budget(void)
{
    object_delete(BY_USER, KIND_BUDGET, BUDGET_KEY, PROPAGATE_BACKGROUND);
}

SCRIPT(a_budget_bounds_what_pods_rent_from_all_fleets)
{
    budget_apply(json_pack("{s:i}", "maxHourlyCost", 2));
    begin("", "instanceTypes: [small]");
    script_fleet(1, RANGE ", instanceTypes: [small]");
    add_pods(5, 20 * MINUTE_MS);
    world_run_for(10 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 2 && text_equal(script_reason(0), "BudgetExceeded"));
    remove_budget();
    world_run_for(5 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 5 && script_live(0) + script_live(1) == 5);
}

SCRIPT(pods_do_not_rent_again_what_a_spent_budget_has_released)
{
    budget_apply(json_pack("{s:i, s:s}", "monthlyLimit", 2, "whenSpent", "Release"));
    begin("", "");
    add_pods(2, 90 * MINUTE_MS);
    world_run_for(3 * HOUR_MS);
    EXPECT(fake_cloud.vms.len == 1 && script_live(0) == 0 && status_of(0, "waitingPods") == 2);
    EXPECT(text_equal(script_reason(0), "BudgetExceeded"));
    remove_budget();
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(0) == 1);
    joined.pods.items[0].ends_mono_ms = joined.pods.items[1].ends_mono_ms = clock_mono_ms();
}

SCRIPT(turning_autoscale_on_and_off_keeps_busy_machines)
{
    begin("", "autoscale: null, nodes: 2, instanceTypes: [small], update: {strategy: Rolling}");
    world_run_for(5 * MINUTE_MS);
    size_t before = fake_cloud.vms.len;
    add_pods(3, 40 * MINUTE_MS);
    script_fleet(0, RANGE ", nodes: null");
    world_run_for(15 * MINUTE_MS);
    EXPECT(script_live(0) == 3 && fake_cloud.vms.len == before + 1);
    script_fleet(0, "autoscale: null, nodes: 3");
    world_run_for(HOUR_MS);
    EXPECT(script_live(0) == 3 && fake_cloud.vms.len == before + 1);
}

SCRIPT(a_pod_waits_for_the_machine_that_another_fleet_is_about_to_rent_for_its_min)
{
    script_cluster(JOIN_SPEC);
    script_cluster("colocate: true");
    script_fleet(0, RANGE);
    script_fleet(1, "cluster: pool, autoscale: {min: 1, max: 4}");
    add_pods(1, MINUTE_MS);
    world_run_for(MINUTE_MS);
    script_backend(0, "type: token");
    run_to_the_end();
    EXPECT(fake_cloud.vms.len == 1);
}

/* One Fleet is asked for the pod's machine long before either Fleet can launch. */
static void unblock_two_fleets(const char *first, const char *second)
{
    script_cluster(JOIN_SPEC);
    script_backend(0, "type: token, limits: {maxInstances: 0}");
    script_fleet(0, first);
    script_fleet(1, second);
    add_pods(1, MINUTE_MS);
    world_run_for(MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 0);
    script_backend(0, "limits: null");
    run_to_the_end();
    EXPECT(fake_cloud.vms.len == 1);
}

SCRIPT(a_blocked_request_lapses_when_another_fleet_rents_for_its_min)
{
    unblock_two_fleets(RANGE ", spotPolicy: Any", "cluster: pool, autoscale: {min: 1, max: 4}");
}

SCRIPT(a_blocked_request_lets_another_fleet_rent_for_its_min_first)
{
    unblock_two_fleets("cluster: pool, autoscale: {min: 1, max: 4}", RANGE ", spotPolicy: Any");
}

SCRIPT(a_blocked_request_lets_a_fleet_of_fixed_size_rent_first)
{
    unblock_two_fleets(RANGE, "cluster: pool, nodes: 1");
}

SCRIPT(a_pod_does_not_wait_long_for_a_fleet_that_cannot_reach_its_size)
{
    begin("", "");
    script_fleet(1, "cluster: pool, nodes: 1, maxHourlyCost: 0.01");
    add_pods(1, HOUR_MS);
    world_run_for(20 * SECOND_MS);
    EXPECT(script_live(0) == 1 && script_live(1) == 0);
}
