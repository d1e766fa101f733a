/* Runs. */
#include "tests/sim/runs.h"
#include "base/text.h"
#include "tests/sim/ranks.h"
#include "tests/sim/script.h"
#include "tests/sim/world/store.h"

static bool says(const char *path, const char *text)
{
    return text_equal(script_run_says(OWNING_RUN, path), text);
}

/* Returns the machine of rank 1. */
static struct vm *start(const char *spec)
{
    script_backend(0, "type: token");
    script_backend(1, "type: token");
    script_run(OWNING_RUN, spec);
    world_run_for(2 * MINUTE_MS);
    EXPECT(says("phase", "Running") && fake_ranks_started() == 2);
    return script_run_machine(OWNING_RUN, 1);
}

SCRIPT(a_retry_leaves_a_cloud_that_has_no_second_machine)
{
    struct vm *lost = start("nodes: 2, command: '3600 0'");
    if (!lost)
        return;
    memset(fake_cloud.accounts[lost->account].stock, 0, sizeof(fake_cloud.accounts->stock));
    lost->later_state = MACHINE_PREEMPTED;
    world_run_for(15 * MINUTE_MS);
    const struct vm *next = script_run_machine(OWNING_RUN, 0);
    EXPECT(says("phase", "Running") && next && next->account != lost->account);
    EXPECT(script_live(OWNED_FLEET) == 2 && fake_ranks_started() == 4);
}

SCRIPT(a_command_that_fails_for_the_loss_of_its_peer_is_retried)
{
    struct vm *lost = start("nodes: 2, command: '3600 1'");
    if (!lost)
        return;
    fake_host_of(lost)->unreachable_until_mono_ms = NOT_DUE;
    fake_host_of(script_run_machine(OWNING_RUN, 0))->rank.ends_mono_ms = clock_mono_ms();
    world_run_for(MINUTE_MS);
    EXPECT(says("outcome.reason", "CommandFailed"));
    lost->later_state = MACHINE_PREEMPTED;
    world_run_for(5 * MINUTE_MS);
    EXPECT(says("phase", "Running") && fake_ranks_started() == 4);
}

SCRIPT(a_retry_does_not_wait_for_a_machine_that_is_powered_off)
{
    struct vm *off = start("nodes: 2, command: '3600 0'");
    if (!off)
        return;
    off->later_state = MACHINE_STOPPED;
    off->was_stopped = true;
    world_run_for(10 * MINUTE_MS);
    EXPECT(says("phase", "Running") && fake_ranks_started() == 4 && !vm_is_live(off));
}

SCRIPT(a_run_goes_on_while_its_machine_cannot_be_asked)
{
    struct vm *silent = start("nodes: 2, command: '600 0'");
    if (!silent)
        return;
    fake_host_of(silent)->unreachable_until_mono_ms = clock_mono_ms() + 2 * HOUR_MS;
    world_run_for(2 * HOUR_MS);
    EXPECT(says("phase", "Running") && vm_is_live(silent));
    world_run_for(2 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded") && fake_ranks_started() == 2);
}

SCRIPT(machines_go_although_their_logs_cannot_be_had)
{
    struct vm *silent = start("nodes: 2, command: '600 0', stopWhen: MasterDone");
    if (!silent)
        return;
    fake_host_of(silent)->unreachable_until_mono_ms = NOT_DUE;
    fake_host_of(silent)->was_unreachable = true;
    world_run_for(15 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded") && script_live(OWNED_FLEET) == 0);
    EXPECT(text_contains_nocase(script_run_says(OWNING_RUN, "outcome.message"), "rank 1 is lost"));
}

SCRIPT(a_command_that_finished_unseen_has_not_exceeded_its_duration)
{
    start("nodes: 2, command: '300 0', maxDuration: 10m");
    controller_kill(HOUR_MS);
    world_run_for(HOUR_MS + 2 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded") && fake_ranks_started() == 2);
}

SCRIPT(a_new_cluster_adopts_an_attempt)
{
    start("nodes: 2, command: '600 0'");
    cluster_lose();
    manifests_apply_all(0);
    script_run(OWNING_RUN, "");
    world_run_for(15 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded") && fake_ranks_started() == 2);
}

SCRIPT(deleting_the_crd_of_runs_destroys_no_machine)
{
    start("nodes: 2, command: '3600 0'");
    object_delete(BY_USER, KIND_CRD, "runs.gpufleet.dev", PROPAGATE_BACKGROUND);
    world_run_for(5 * MINUTE_MS);
    cluster_install_crds();
    world_run_for(5 * MINUTE_MS);
    script_run(OWNING_RUN, "");
    world_run_for(2 * HOUR_MS);
    EXPECT(says("phase", "Succeeded") && fake_ranks_started() == 2);
}

SCRIPT(a_command_that_saves_on_notice_has_not_finished)
{
    struct vm *doomed = start("nodes: 2, command: '3600 0'");
    if (!doomed)
        return;
    fake_host_give_notice(fake_host_of(doomed));
    fake_host_give_notice(fake_host_of(script_run_machine(OWNING_RUN, 0)));
    world_run_for(10 * MINUTE_MS);
    EXPECT(says("phase", "Running") && fake_ranks_started() == 4 && !vm_is_live(doomed));
}

SCRIPT(a_scale_down_waits_until_a_run_has_found_its_machines_again)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 3");
    script_run("dog", "fleet: ant, command: '900 0'");
    world_run_for(2 * MINUTE_MS);
    struct vm *busy = script_run_machine("dog", 0);
    EXPECT(busy);
    if (!busy)
        return;
    cluster_lose();
    fake_host_of(busy)->unreachable_until_mono_ms = clock_mono_ms() + 4 * MINUTE_MS;
    manifests_apply_all(0);
    script_run("dog", "");
    world_run_for(2 * MINUTE_MS);
    script_fleet(0, "nodes: 0");
    world_run_for(5 * MINUTE_MS);
    EXPECT(vm_is_live(busy) && script_live(0) == 1);
}

/* Returns the machine on which Run dog runs, of which the new cluster knows nothing. */
static struct vm *lose_the_cluster_under_a_run(void)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 3, health: {checks: null}");
    script_run("dog", "fleet: ant, command: '3600 0'");
    world_run_for(2 * MINUTE_MS);
    struct vm *busy = script_run_machine("dog", 0);
    cluster_lose();
    manifests_apply_all(0);
    world_run_for(20 * MINUTE_MS);
    EXPECT(busy);
    return busy;
}

SCRIPT(a_scale_down_spares_a_run_that_has_not_been_applied_again)
{
    struct vm *busy = lose_the_cluster_under_a_run();
    if (!busy)
        return;
    script_fleet(0, "nodes: 0");
    world_run_for(10 * MINUTE_MS);
    EXPECT(vm_is_live(busy) && script_live(0) == 1);
    script_fleet(0, "nodes: 2");
    world_run_for(5 * MINUTE_MS);
    script_run("dog", "");
    world_run_for(HOUR_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Succeeded") && fake_ranks_started() == 1);
    EXPECT(!vm_is_live(busy));
}

SCRIPT(a_run_that_is_never_applied_again_keeps_its_machine_only_to_its_end)
{
    struct vm *busy = lose_the_cluster_under_a_run();
    script_fleet(0, "nodes: 0");
    world_run_for(45 * MINUTE_MS);
    EXPECT(busy && !vm_is_live(busy) && fake_rank_has_succeeded("dog", 1, 0));
    script_fleet(0, "nodes: 1");
}

SCRIPT(a_run_with_volumes_does_not_pay_for_idle_machines_while_it_waits_for_stock)
{
    struct vm *lost = start("nodes: 2, command: '3600 0', "
                            "machines: {volumes: [{name: data, mountPath: /data, size: 10}]}");
    if (!lost)
        return;
    struct fake_account *account = &fake_cloud.accounts[lost->account];
    memset(account->stock, 0, sizeof(account->stock));
    account->stock[lost->region][lost->type] = 1;
    lost->later_state = MACHINE_PREEMPTED;
    world_run_for(10 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 1 && fake_ranks_started() == 2);
    world_run_for(20 * MINUTE_MS);
    int paid_minutes = 0;
    for (int minute = 0; minute < 120; minute++) {
        world_run_for(MINUTE_MS);
        paid_minutes += script_live(OWNED_FLEET);
    }
    EXPECT(paid_minutes < 20);

    account->stock[lost->region][lost->type] = UNLIMITED_STOCK;
    world_run_for(40 * MINUTE_MS);
    const struct vm *next = script_run_machine(OWNING_RUN, 1);
    EXPECT(says("phase", "Running") && next && next->account == lost->account);
}

SCRIPT(a_command_stops_at_its_max_duration_with_no_controller)
{
    start("nodes: 2, command: '1800 0', maxDuration: 10m");
    controller_kill(HOUR_MS);
    world_run_for(HOUR_MS + 2 * MINUTE_MS);
    EXPECT(says("outcome.reason", "DeadlineExceeded") && fake_ranks_started() == 2);
}

SCRIPT(a_longer_max_duration_reaches_the_machines)
{
    start("nodes: 2, command: '1800 0', maxDuration: 10m");
    script_run(OWNING_RUN, "maxDuration: 1h");
    world_run_for(HOUR_MS);
    EXPECT(says("phase", "Succeeded") && fake_ranks_started() == 2);
}

SCRIPT(a_machine_that_breaks_before_the_first_attempt_is_replaced)
{
    script_backend(0, "type: token");
    fake_cloud.accounts[0].quota = 1;
    script_run(OWNING_RUN, "nodes: 2, command: '3600 0', machines: {placement: Any}");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 1);
    EACH(vm, &fake_cloud.vms) {
        (*vm)->later_state = MACHINE_STOPPED;
        (*vm)->was_stopped = true;
    }
    world_run_for(2 * MINUTE_MS);
    fake_cloud.accounts[0].quota = 2;
    world_run_for(HOUR_MS);
    EXPECT(fake_ranks_started() == 2);
}

SCRIPT(a_new_cluster_adopts_an_attempt_that_has_ended_unseen)
{
    script_backend(0, "type: token");
    script_run(OWNING_RUN, "command: '300 0'");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    world_run_for(10 * MINUTE_MS);
    manifests_apply_all(0);
    script_run(OWNING_RUN, "");
    world_run_for(4 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded") && fake_ranks_started() == 1);
}

SCRIPT(a_new_cluster_does_not_adopt_an_attempt_in_another_directory)
{
    script_backend(0, "type: token");
    script_run(OWNING_RUN, "command: '300 0', workingDir: /one");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    manifests_apply_all(0);
    script_run(OWNING_RUN, "workingDir: /other");
    world_run_for(30 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded") && fake_ranks_started() == 2);
}

static void hang_in_setup(const char *boot_timeout)
{
    AUTO_FREE char *spec = xasprintf("command: '300 0', machines: {resources: {gpu: 'H100:1..'}, "
                                     "health: {bootTimeout: %s}}",
                                     boot_timeout);
    fake_cloud.fault_rates.setup_hangs = true;
    script_backend(0, "type: token");
    script_run(OWNING_RUN, spec);
    world_run_for(110 * MINUTE_MS);
    EXPECT(says("phase", "Provisioning") && script_live(OWNED_FLEET) == 1);
    world_run_for(20 * MINUTE_MS);
}

SCRIPT(a_run_does_not_pay_for_ever_for_a_machine_that_never_finishes_its_start_up)
{
    hang_in_setup("20m");
    EXPECT(says("outcome.reason", "SetupFailed") && script_live(OWNED_FLEET) == 0);
    EXPECT(text_contains_nocase(script_run_says(OWNING_RUN, "outcome.message"), "still running"));
}

SCRIPT(a_longer_boot_timeout_gives_a_run_longer_for_its_setup)
{
    hang_in_setup("3h");
    fake_cloud.fault_rates.setup_hangs = false;
    world_run_for(10 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded"));
}

SCRIPT(a_deleted_run_whose_machine_answers_late_still_gets_time_to_save)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    script_run("dog", "fleet: ant, command: '3600 0'");
    world_run_for(2 * MINUTE_MS);
    struct fake_host *host = fake_host_of(fake_cloud.vms.items[0]);
    host->unreachable_until_mono_ms = clock_mono_ms() + 20 * MINUTE_MS;
    object_delete(BY_USER, KIND_RUN, NAMESPACE "/dog", PROPAGATE_BACKGROUND);
    world_run_for(23 * MINUTE_MS);
    EXPECT(!object_get(KIND_RUN, NAMESPACE "/dog") && !host->rank.claim);
}

/* With no listing, the controller has no address to log in to. */
static struct fake_host *restart_without_the_cache_while_the_cloud_is_down(void)
{
    struct vm *vm = start("nodes: 2, command: '3600 0', terminationGracePeriod: 2m");
    fake_host_of(vm)->rank.save_ms = MINUTE_MS;
    fake_cloud.accounts[vm->account].down_until_mono_ms = clock_mono_ms() + 20 * MINUTE_MS;
    controller_kill(SECOND_MS);
    store_wipe();
    world_run_for(MINUTE_MS);
    return fake_host_of(vm);
}

static void expect_time_to_save(const struct fake_host *host)
{
    world_run_for(30 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0 && host->rank.state != RANK_RUNNING);
}

SCRIPT(a_run_that_is_deleted_while_its_cloud_is_down_still_gets_time_to_save)
{
    struct fake_host *host = restart_without_the_cache_while_the_cloud_is_down();
    object_delete(BY_USER, KIND_RUN, NAMESPACE "/" OWNING_RUN, PROPAGATE_BACKGROUND);
    expect_time_to_save(host);
}

SCRIPT(a_run_that_is_suspended_while_its_cloud_is_down_still_gets_time_to_save)
{
    struct fake_host *host = restart_without_the_cache_while_the_cloud_is_down();
    script_run(OWNING_RUN, "suspend: true");
    expect_time_to_save(host);
}

SCRIPT(a_command_that_succeeds_while_its_cloud_is_down_has_not_exceeded_its_deadline)
{
    struct vm *vm = start("nodes: 2, command: '300 0', maxDuration: 10m");
    fake_cloud.accounts[vm->account].down_until_mono_ms = clock_mono_ms() + 30 * MINUTE_MS;
    controller_kill(SECOND_MS);
    store_wipe();
    world_run_for(45 * MINUTE_MS);
    EXPECT(says("phase", "Succeeded") && script_live(OWNED_FLEET) == 0);
}

SCRIPT(a_run_that_is_deleted_while_a_listing_omits_its_machines_still_gets_time_to_save)
{
    struct vm *vm = start("nodes: 2, command: '3600 0'");
    fake_cloud.accounts[vm->account].lists_short_until_mono_ms = clock_mono_ms() + 3 * MINUTE_MS;
    fake_cloud.accounts[vm->account].hidden_percent = 100;
    controller_kill(SECOND_MS);
    store_wipe();
    world_run_for(10 * SECOND_MS);
    object_delete(BY_USER, KIND_RUN, NAMESPACE "/" OWNING_RUN, PROPAGATE_BACKGROUND);
    expect_time_to_save(fake_host_of(vm));
}
