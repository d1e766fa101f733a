#include "tests/sim/story.h"

#include "base/minmax.h"
#include "tests/sim/ending.h"
#include "tests/sim/manifests.h"
#include "tests/sim/oracle.h"
#include "tests/sim/plot.h"
#include "tests/sim/world/apiserver.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/timeline.h"
#include "tests/sim/world/workers.h"
#include "tests/sim/world/world.h"

#define MOST_TURNS 16

static const struct policy policy = { .owner = OWNER };

/* A fault that is always there hides those that need calm, so each is off in many stories. */
static int64_t sometimes(int percent, int64_t least, int64_t most)
{
    return chance_percent(percent) ? chance_between(least, most) : 0;
}

/* A machine with no marks, and one that another owner has for a Fleet of our name. */
static void add_strangers(int account)
{
    struct scope scope = scope_of_fleet("other", NAMESPACE, fleet_names[0]);
    AUTO_FREE char *stem = marks_stem(&scope, fleet_names[0]);
    AUTO_FREE char *name = marks_new_machine_name(stem, 0);
    vm_add((struct vm){ .name = name, .account = account, .is_stranger = true });
    vm_add((struct vm){ .name = (char[]){ "web" }, .account = account, .is_stranger = true });
    struct thing key = { PART_KEY, marks_part_name(stem, "key"), .account = account };
    *PUSH(&estate.things) = key;
}

static void set_up_cloud(void)
{
    for (int i = 0; i < ACCOUNTS; i++) {
        estate_stock_up(i, 20);
        if (chance_percent(20))
            add_strangers(i);
    }
    struct weather *weather = &estate.weather;
    weather->most_latency_ms = sometimes(80, 1, 1500);
    weather->most_list_lag_ms = sometimes(60, 1, SETTLE_MS - SECOND_MS);
    weather->failure_percent = (int)sometimes(60, 1, 25);
    weather->kill_percent = (int)sometimes(30, 1, 10);
    weather->doomed_percent = (int)sometimes(40, 1, 30);
}

static void set_up(uint64_t seed)
{
    chance_seed(~seed);
    struct world_options options = { seed, &policy, .observer = oracle_observe };
    options.workers = 1 + (unsigned)chance_below(MOST_WORKERS);
    options.most_lag_ms = sometimes(80, 1, 2000);
    world_begin(&options);
    apiserver.most_latency_ms = sometimes(70, 1, 100);
    apiserver.failure_percent = (int)sometimes(40, 1, 10);
    set_up_cloud();
    oracle_reset(2 * options.most_lag_ms + 4 * estate.weather.most_latency_ms +
                 20 * apiserver.most_latency_ms);
    manifests_invent();
}

/* Each story leaves some turns out altogether, and so has more of the others. */
static void take_turn(const struct turns *turns, uint64_t left_out)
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
    return estate.changes != *(const uint64_t *)changes;
}

/* Most of what can go wrong needs something to happen in the middle of a launch or a removal. */
static void wait_for_next_turn(void)
{
    uint64_t changes = estate.changes;
    if (chance_percent(40)) {
        world_run_until(has_cloud_been_called, &changes, 5 * SECOND_MS);
        world_run_for(chance_delay_ms(4 * estate.weather.most_latency_ms));
    } else {
        world_run_for(chance_percent(3) ? ORPHAN_GRACE_MS : chance_delay_ms(2 * MINUTE_MS));
    }
}

static void play_turns(void)
{
    uint64_t edits_left_out = (uint64_t)chance_between(0, UINT32_MAX);
    uint64_t mishaps_left_out = (uint64_t)chance_between(0, UINT32_MAX);
    manifests_apply_all(SECOND_MS / 2);
    for (int left = 1 + chance_below(MOST_TURNS); left > 0 && !oracle_finding(); left--) {
        wait_for_next_turn();
        if (chance_percent(60))
            take_turn(&edits, edits_left_out);
        else
            take_turn(&mishaps, mishaps_left_out);
    }
}

char *story_play(uint64_t seed)
{
    static void (*const acts[])(void) = { play_turns, ending_converge, ending_rest,
                                          ending_tear_down };
    set_up(seed);
    for (size_t i = 0; i < ARRAY_LEN(acts) && !oracle_finding(); i++) {
        trace("act %zu", i + 1);
        acts[i]();
    }
    char *finding = xstrdup(oracle_finding());
    world_end();
    oracle_reset(0);
    mishaps_reset();
    manifests_clear();
    estate_reset();
    return finding;
}
