/* Runs that must find their attempt again, after a restore or in a new cluster. */
#include "base/text.h"
#include "tests/sim/ranks.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"

static bool has_failed_instance(void *context)
{
    (void)context;
    return json_at(object_get(KIND_INSTANCE, NAMESPACE "/ant-0"), "status.failure") != NULL;
}

/* What the controller had seen of the machine outlasts the failed Instance that has its index. */
SCRIPT(a_run_sees_its_end_after_a_restore_has_brought_back_a_failed_instance)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    memset(fake_cloud.accounts[0].stock, 0, sizeof(fake_cloud.accounts[0].stock));
    script_backend(0, "type: token");
    script_run("dog", "fleet: ant, command: '900 0'");
    script_fleet(0, "nodes: 1");
    EXPECT(world_run_until(has_failed_instance, NULL, MINUTE_MS));
    objects_back_up(&backup);
    fake_cloud_set_stock(0, 0);
    world_run_for(10 * MINUTE_MS);
    EXPECT(fake_ranks_started() == 1);
    cluster_restore(&backup);
    world_run_for(20 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Succeeded") && fake_ranks_started() == 1);
}

static struct vm *apply_running_run_as_suspended(void)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    script_run("dog", "fleet: ant, command: '3600 0'");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    manifests_apply_all(0);
    script_run("dog", "suspend: true");
    return fake_cloud.vms.items[0];
}

SCRIPT(a_run_that_is_applied_as_suspended_stops_the_command_that_it_had)
{
    struct vm *vm = apply_running_run_as_suspended();
    world_run_for(2 * MINUTE_MS);
    EXPECT(fake_host_of(vm)->rank.stopped_by == RANK_STOPPED_BY_REQUEST);
}

static bool has_instance(void *context)
{
    (void)context;
    return objects_of(KIND_INSTANCE)->len > 0;
}

SCRIPT(a_drain_lets_the_command_of_a_suspended_run_save_its_work)
{
    struct vm *vm = apply_running_run_as_suspended();
    EXPECT(world_run_until(has_instance, NULL, MINUTE_MS));
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    world_run_for(2 * MINUTE_MS);
    EXPECT(!vm_is_live(vm) && fake_host_of(vm)->rank.state == RANK_ENDED);
}

/* The machine refuses the first attempt, which it has had before, and only that one. */
SCRIPT(a_run_that_is_restored_to_before_its_attempt_begins_one_more)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    script_run("dog", "fleet: ant, command: '60 0'");
    objects_back_up(&backup);
    world_run_for(3 * MINUTE_MS);
    cluster_restore(&backup);
    world_run_for(20 * SECOND_MS);
    EXPECT(json_int_at(object_get(KIND_RUN, NAMESPACE "/dog"), "status.attempts", 0) == 2);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Running"));
}

static bool is_in_phase(const char *run, const char *phase)
{
    return text_equal(script_run_says(run, "phase"), phase);
}

static struct fake_host *cut_off(struct vm *vm)
{
    struct fake_host *host = fake_host_of(vm);
    host->unreachable_until_mono_ms = NOT_DUE;
    host->was_unreachable = true;
    return host;
}

/* Returns the machine of rank 1, which does not answer the new cluster. */
static struct fake_host *recover_with_a_silent_rank(const char *spec)
{
    script_backend(0, "type: token");
    script_run(OWNING_RUN, spec);
    world_run_for(2 * MINUTE_MS);
    struct fake_host *silent = cut_off(script_run_machine(OWNING_RUN, 1));
    cluster_lose();
    manifests_apply_all(0);
    script_run(OWNING_RUN, "");
    return silent;
}

SCRIPT(an_attempt_is_adopted_with_a_machine_that_does_not_answer)
{
    struct fake_host *silent = recover_with_a_silent_rank("nodes: 2, command: '1800 0'");
    world_run_for(20 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Running"));
    silent->unreachable_until_mono_ms = 0;
    world_run_for(15 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Succeeded") && fake_ranks_started() == 2);
}

SCRIPT(a_machine_that_does_not_answer_does_not_hide_the_failure_of_its_peer)
{
    recover_with_a_silent_rank("nodes: 2, command: '300 1'");
    world_run_for(25 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Failed") && script_live(OWNED_FLEET) == 0);
}

SCRIPT(a_machine_that_does_not_answer_is_replaced_if_its_peer_is_lost)
{
    recover_with_a_silent_rank("nodes: 2, command: '300 0'");
    fake_cloud.vms.items[fake_host_of(fake_cloud.vms.items[0])->rank.number]->gone_mono_ms =
        clock_mono_ms();
    world_run_for(40 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Succeeded") && script_live(OWNED_FLEET) == 0);
}

SCRIPT(machines_that_may_run_the_command_are_kept_until_its_max_duration)
{
    recover_with_a_silent_rank("nodes: 2, command: '7200 0', maxDuration: 1h");
    EACH(vm, &fake_cloud.vms)
        cut_off(*vm);
    world_run_for(55 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 2 && fake_cloud.vms.len == 2);
    world_run_for(15 * MINUTE_MS);
    EXPECT(text_equal(script_run_says(OWNING_RUN, "outcome.reason"), "DeadlineExceeded"));
    EXPECT(script_live(OWNED_FLEET) == 0);
}

SCRIPT(a_machine_that_does_not_answer_does_not_hold_up_a_run_that_is_found_whole)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 2");
    world_run_for(2 * MINUTE_MS);
    script_run("dog", "fleet: ant, command: '600 0'");
    world_run_for(MINUTE_MS);
    struct fake_host *silent = cut_off(script_machine(0, 1));
    cluster_lose();
    manifests_apply_all(0);
    script_run("dog", "");
    world_run_for(15 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Succeeded") && fake_ranks_started() == 1);
    silent->unreachable_until_mono_ms = 0;
}

SCRIPT(a_run_that_waits_for_an_answer_keeps_no_machine_and_holds_up_no_other_run)
{
    script_backend(0, "type: token");
    script_fleet(0, "autoscale: {max: 3, idleAfter: 1m}");
    script_run("dog", "fleet: ant, command: '600 0'");
    world_run_for(2 * MINUTE_MS);
    struct fake_host *silent = cut_off(script_run_machine("dog", 0));
    /* The login that looks for idleness fails too. */
    fake_cloud.fault_rates.logins_fail = true;
    cluster_lose();
    manifests_apply_all(0);
    script_run("dog", "");
    world_run_for(15 * MINUTE_MS);
    EXPECT(fake_cloud.vms.len == 1);
    script_run("eel", "fleet: ant, nodes: 2, command: '60 0'");
    world_run_for(10 * MINUTE_MS);
    EXPECT(is_in_phase("eel", "Succeeded"));
    EXPECT(text_equal(script_run_says("dog", "conditions.0.reason"), "MachineUnreachable"));
    fake_cloud.fault_rates.logins_fail = false;
    silent->unreachable_until_mono_ms = 0;
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Succeeded") && fake_ranks_started() == 3);
}

/* The second attempt is on another machine, which the new process has no other reason to ask. */
static void restore_to_the_first_attempt_and_restart(const char *retry)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 2");
    script_run("dog", "fleet: ant, command: '1800 0', suspend: true");
    world_run_for(2 * MINUTE_MS);
    script_run("eel", "fleet: ant, command: '60 0'");
    script_run("dog", retry);
    world_run_for(10 * SECOND_MS);
    script_run("dog", "suspend: false");
    world_run_for(3 * MINUTE_MS);
    EXPECT(script_run_machine("dog", 0) == script_machine(0, 1));
    objects_back_up(&backup);
    script_run("dog", "suspend: true");
    world_run_for(2 * MINUTE_MS);
    script_run("dog", "suspend: false");
    world_run_for(MINUTE_MS);
    struct vm *later = script_run_machine("dog", 0);
    EXPECT(later == script_machine(0, 0));
    controller_kill(SECOND_MS);
    cluster_restore(&backup);
    world_run_for(5 * MINUTE_MS);
    EXPECT(is_in_phase("dog", "Running") && script_run_machine("dog", 0) == later);
    EXPECT(fake_ranks_started() == 3 && !fake_host_of(later)->rank.stopped_by);
    EXPECT(json_int_at(object_get(KIND_RUN, NAMESPACE "/dog"), "status.retries", -1) == 0);
}

SCRIPT(a_restored_run_looks_for_a_later_attempt_before_it_retries)
{
    restore_to_the_first_attempt_and_restart("retry: {limit: 3}");
}

SCRIPT(a_restored_run_looks_for_a_later_attempt_before_it_fails)
{
    restore_to_the_first_attempt_and_restart("retry: {limit: 0}");
}

SCRIPT(a_run_that_a_restore_has_removed_finds_its_attempt_on_another_machine)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 2");
    world_run_for(2 * MINUTE_MS);
    objects_back_up(&backup);
    script_run("eel", "fleet: ant, command: '60 0'");
    world_run_for(10 * SECOND_MS);
    script_run("dog", "fleet: ant, command: '1800 0'");
    world_run_for(3 * MINUTE_MS);
    controller_kill(SECOND_MS);
    cluster_restore(&backup);
    script_run("dog", "");
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_run_machine("dog", 0) == script_machine(0, 1) && fake_ranks_started() == 2);
}
