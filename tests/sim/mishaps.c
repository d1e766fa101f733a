/* What befalls the cloud, the cluster and the controller. */
#include "tests/sim/history.h"
#include "tests/sim/manifests.h"
#include "tests/sim/oracle.h"
#include "tests/sim/plot.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/disk.h"
#include "tests/sim/world/timeline.h"
#include "tests/sim/world/watches.h"
#include "tests/sim/world/world.h"

static struct backup backup;
static bool was_restored;

void mishaps_reset(void)
{
    backup_clear(&backup);
    was_restored = false;
}

bool restores_happened(void)
{
    return was_restored;
}

static struct account_truth *any_account(void)
{
    return &estate.accounts[chance_below(manifests.backend_count)];
}

static int64_t a_while_from_now(void)
{
    return clock_mono_ms() + chance_between(SECOND_MS, 90 * SECOND_MS);
}

static void cloud_goes_down(void)
{
    struct account_truth *account = any_account();
    int64_t *until_ms = chance_percent(50) ? &account->down_until_ms : &account->throttled_until_ms;
    *until_ms = a_while_from_now();
    oracle_note_blind((int)(account - estate.accounts), *until_ms);
}

static void deletes_are_refused(void)
{
    struct account_truth *account = any_account();
    account->deletes_refused_until_ms = a_while_from_now();
}

static void lists_fall_short(void)
{
    struct account_truth *account = any_account();
    account->lists_short_until_ms = a_while_from_now();
    account->hidden_percent = chance_percent(50) ? 100 : 50;
}

static void stock_changes(void)
{
    struct account_truth *account = any_account();
    for (int region = 0; region < REGIONS; region++)
        for (int type = 0; type < TYPES; type++)
            account->stock[region][type] = chance_below(4);
}

static void quota_changes(void)
{
    struct account_truth *account = any_account();
    account->quota = chance_below(6);
}

static void machine_fails(void)
{
    struct vm *vm = vm_by_chance();
    if (!vm || vm_state(vm) != MACHINE_RUNNING)
        return;
    if (chance_percent(40))
        vm->gone_ms = clock_mono_ms();
    else
        vm->fate = vm->spot ? MACHINE_PREEMPTED : MACHINE_STOPPED;
    vm->was_stopped |= vm->fate == MACHINE_STOPPED;
    trace("machine %s is %s", vm->id, !vm_exists(vm) ? "gone" : vm->spot ? "preempted" : "stopped");
}

/* It is powered off for long enough to be noticed, and is back before the controller is. */
static void machine_recovers_unseen(void)
{
    struct vm *vm = vm_by_chance();
    if (!vm || vm_state(vm) != MACHINE_RUNNING)
        return;
    vm->fate = MACHINE_STOPPED;
    vm->was_stopped = true;
    world_run_for(35 * SECOND_MS);
    controller_kill(MINUTE_MS);
    vm_power_on(vm);
    world_run_for(MINUTE_MS);
}

/* A create that was given up long ago takes effect after all. */
static void twin_turns_up(void)
{
    const struct vm *vm = vm_by_chance();
    if (!vm || !vm->was_ready)
        return;
    vm_add((struct vm){ .name = vm->name,
                        .account = vm->account,
                        .region = vm->region,
                        .type = vm->type,
                        .spot = vm->spot,
                        .was_hidden = true });
}

static void controller_dies(void)
{
    controller_kill(chance_delay_ms(2 * MINUTE_MS));
    if (chance_percent(30))
        disk_wipe();
}

static void lease_is_lost(void)
{
    int64_t duration_ms = chance_delay_ms(MINUTE_MS);
    controller_lose_lease(duration_ms);
    if (chance_percent(50))
        return;
    world_run_for(duration_ms);
    controller_kill(0);
}

static void api_goes_away(void)
{
    int64_t duration_ms = chance_delay_ms(3 * MINUTE_MS);
    history_note_silence(clock_mono_ms() + duration_ms);
    cluster_go_away(duration_ms);
}

static void etcd_is_restored(void)
{
    if (!backup.version) {
        if (!namespace_is_deleting())
            objects_back_up(&backup);
        return;
    }
    /* No request outlives the API server that it was sent to. */
    history_note_silence(clock_mono_ms() + 5 * SECOND_MS);
    cluster_go_away(5 * SECOND_MS);
    objects_restore(&backup, chance_percent(50));
    watches_break(0, false);
    was_restored = true;
    for (int account = 0; account < BACKENDS; account++)
        if (estate.accounts[account].token > 0)
            oracle_note_blind(account, NOT_DUE / 2);
}

static void cluster_is_lost(void)
{
    cluster_lose();
    manifests_apply_all(5 * SECOND_MS);
}

static const struct turn turns[] = {
    { "the cloud goes down", 6, cloud_goes_down },
    { "deletes are refused", 3, deletes_are_refused },
    { "lists fall short", 6, lists_fall_short },
    { "stock changes", 6, stock_changes },
    { "the quota changes", 2, quota_changes },
    { "a machine fails", 8, machine_fails },
    { "a machine recovers unseen", 3, machine_recovers_unseen },
    { "a twin turns up", 2, twin_turns_up },
    { "the controller dies", 12, controller_dies },
    { "the Lease is lost", 3, lease_is_lost },
    { "the API server goes away", 5, api_goes_away },
    { "etcd is backed up, or restored", 5, etcd_is_restored },
    { "the cluster is lost", 3, cluster_is_lost },
};

const struct turns mishaps = { turns, ARRAY_LEN(turns) };
