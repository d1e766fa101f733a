#include "tests/sim/scenario.h"

#include "base/minmax.h"
#include "tests/sim/demand_checks.h"
#include "tests/sim/disks.h"
#include "tests/sim/exemptions.h"
#include "tests/sim/final_checks.h"
#include "tests/sim/joined_cluster.h"
#include "tests/sim/manifests.h"
#include "tests/sim/oracle.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"
#include "tests/sim/world/apiserver.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/timeline.h"
#include "tests/sim/world/workers.h"
#include "tests/sim/world/world.h"

#define MAX_TURNS 16
/* In one of so many scenarios, demand sets the size of the Fleets. */
#define SEEDS_PER_DEMAND_SCENARIO 5

static struct policy policy = { .owner = OWNER };

/* A fault that is always there hides bugs that need a quiet time, so each is off in many scenarios.
 */
static int64_t sometimes(int percent, int64_t min, int64_t max)
{
    return chance_percent(percent) ? chance_between(min, max) : 0;
}

/* A machine with no marks, and one that another owner has for a Fleet of our name. */
static void add_foreign_machines(int account)
{
    struct scope scope = scope_of_fleet("other", NAMESPACE, fleet_names[0]);
    AUTO_FREE char *name_prefix = naming_prefix(&scope, fleet_names[0]);
    AUTO_FREE char *name = naming_new_machine(name_prefix, 0);
    vm_add((struct vm){ .name = name, .account = account, .is_foreign = true });
    vm_add((struct vm){ .name = (char[]){ "web" }, .account = account, .is_foreign = true });
    struct fake_resource key = { RESOURCE_KEY, naming_resource(name_prefix, "key"),
                                 .account = account };
    *PUSH(&fake_cloud.resources) = key;
}

static void set_up_cloud(void)
{
    for (int i = 0; i < ACCOUNTS; i++) {
        fake_cloud_set_stock(i, 20);
        if (chance_percent(20))
            add_foreign_machines(i);
    }
    struct fault_rates *fault_rates = &fake_cloud.fault_rates;
    fault_rates->max_latency_ms = sometimes(80, 1, 1500);
    fault_rates->max_list_lag_ms = sometimes(60, 1, SETTLE_MS - SECOND_MS);
    fault_rates->failure_percent = (int)sometimes(60, 1, 25);
    fault_rates->kill_percent = (int)sometimes(30, 1, 10);
    fault_rates->failed_start_percent = (int)sometimes(40, 1, 30);
}

static void reset_oracle(const struct world_options *options)
{
    oracle_reset(2 * options->max_lag_ms + 4 * fake_cloud.fault_rates.max_latency_ms +
                 20 * apiserver.max_latency_ms);
}

static void set_up(uint64_t seed)
{
    chance_seed(~seed);
    struct world_options options = { seed, &policy, .observer = oracle_observe };
    options.workers = 1 + (unsigned)chance_below(MAX_WORKERS);
    options.max_lag_ms = sometimes(80, 1, 2000);
    world_begin(&options);
    apiserver.max_latency_ms = sometimes(70, 1, 100);
    apiserver.failure_percent = (int)sometimes(40, 1, 10);
    set_up_cloud();
    reset_oracle(&options);
    manifests_randomize();
}

/* Nothing fails, but everything takes a little time. */
static void set_up_calm(uint64_t seed)
{
    struct world_options options = { seed, &policy, .workers = MAX_WORKERS, .max_lag_ms = 100,
                                     .observer = oracle_observe };
    world_begin(&options);
    apiserver.max_latency_ms = 10;
    fake_cloud.fault_rates.max_latency_ms = 100;
    for (int i = 0; i < ACCOUNTS; i++)
        fake_cloud_set_stock(i, 0);
    reset_oracle(&options);
    script_cluster("colocate: false");
}

/* Each scenario leaves some turns out altogether, and so has more of the others. */
void take_turn(const struct turns *turns, uint64_t left_out)
{
    const struct turn *chosen = NULL;
    int total = 0;
    for (size_t i = 0; i < turns->len; i++) {
        const struct turn *turn = &turns->items[i];
        if (!(left_out >> i & 1) && chance_below(total += turn->weight) < turn->weight)
            chosen = turn;
    }
    if (!chosen)
        return;
    trace("turn: %s", chosen->name);
    chosen->take();
}

static bool has_cloud_been_called(void *changes)
{
    return fake_cloud.changes != *(const uint64_t *)changes;
}

/* Most of what can go wrong needs something to happen in the middle of a launch or a removal. */
static void wait_for_next_turn(void)
{
    uint64_t changes = fake_cloud.changes;
    if (chance_percent(40)) {
        world_run_until(has_cloud_been_called, &changes, 5 * SECOND_MS);
        world_run_for(chance_delay_ms(4 * fake_cloud.fault_rates.max_latency_ms));
    } else {
        world_run_for(chance_percent(3) ? ORPHAN_GRACE_MS : chance_delay_ms(2 * MINUTE_MS));
    }
}

static void play_turns(void)
{
    uint64_t edits_left_out = (uint64_t)chance_between(0, UINT32_MAX);
    uint64_t faults_left_out = (uint64_t)chance_between(0, UINT32_MAX);
    manifests_apply_all(SECOND_MS / 2);
    for (int left = 1 + chance_below(MAX_TURNS); left > 0 && !oracle_failure(); left--) {
        wait_for_next_turn();
        if (chance_percent(60))
            take_turn(fleet_is_autoscaled(0) ? &demand_edits : &edits, edits_left_out);
        else
            take_turn(&faults, faults_left_out);
    }
}

static char *play_stages(void (*first)(void))
{
    void (*const stages[])(void) = { first, final_check_convergence, runs_check_end,
                                     final_check_idle, final_check_deletion };
    for (size_t i = 0; i < ARRAY_LEN(stages) && !oracle_failure(); i++) {
        trace("stage %zu", i + 1);
        stages[i]();
    }
    char *failure = xstrdup(oracle_failure());
    world_end();
    policy.owner = OWNER;
    oracle_reset(0);
    exemptions_end_scenario();
    faults_reset();
    manifests_clear();
    runs_reset();
    disks_reset();
    joined_cluster_reset();
    fake_cloud_reset();
    return failure;
}

char *scenario_play(uint64_t seed)
{
    set_up(seed);
    if (seed % SEEDS_PER_DEMAND_SCENARIO == 0)
        manifests_add_autoscale();
    return play_stages(play_turns);
}

char *scenario_play_runs(uint64_t seed)
{
    set_up(seed);
    manifests.fleet_count = 1;
    manifest_edit(&manifests.fleets[0], "{s:{s:i, s:n, s:n, s:{s:n}}}", "spec", "nodes", 3,
                  "volumes", "cluster", "health", "checks");
    if (seed % SEEDS_PER_DEMAND_SCENARIO == 0)
        manifest_edit(&manifests.fleets[0], "{s:{s:n, s:{s:i, s:s}, s:{s:i}}}", "spec", "nodes",
                      "autoscale", "max", 3, "idleAfter", "1m", "update", "maxSurge", 0);
    return play_stages(runs_play_turns);
}

char *scenario_play_script(void (*play)(void), uint64_t seed)
{
    set_up_calm(seed);
    return play_stages(play);
}

void scenario_restart_as(const char *owner)
{
    controller_kill(SECOND_MS);
    world_run_for(1);
    policy.owner = owner;
}
