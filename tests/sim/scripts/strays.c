/* Commands that are found on a machine after their Run has gone on without them. */
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "tests/sim/ranks.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"

static void use_only_second_backend(void)
{
    script_backend(0, "type: token, limits: {maxInstances: 0}");
    script_backend(1, "type: token");
}

SCRIPT(a_machine_that_is_found_after_its_run_has_ended_goes_when_it_has_no_work)
{
    use_only_second_backend();
    script_run(OWNING_RUN, "command: '1800 0'");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    script_backend(0, "limits: null");
    script_run(OWNING_RUN, "command: '60 0'");
    world_run_for(5 * MINUTE_MS);
    EXPECT(text_equal(script_run_says(OWNING_RUN, "phase"), "Succeeded"));
    script_backend(1, "");
    world_run_for(15 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 1);
    world_run_for(15 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0);
}

SCRIPT(a_command_that_is_found_beside_its_successor_gets_time_to_save)
{
    use_only_second_backend();
    script_fleet(0, "nodes: 2");
    world_run_for(2 * MINUTE_MS);
    script_run("eel", "fleet: ant, command: '3600 0'");
    world_run_for(MINUTE_MS);
    script_run("dog", "fleet: ant, command: '3600 0'");
    world_run_for(MINUTE_MS);
    struct vm *first = script_run_machine("dog", 0);
    EXPECT(first == script_machine(0, 1));
    script_machine(0, 0)->gone_mono_ms = clock_mono_ms();
    cluster_lose();
    script_backend(0, "limits: null");
    script_fleet(0, "nodes: 1");
    script_run("dog", "");
    world_run_for(2 * MINUTE_MS);
    script_backend(1, "");
    world_run_for(MINUTE_MS);
    script_run("eel", "");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_run_machine("dog", 0) != first);
    EXPECT(!text_equal(fake_host_of(first)->rank.run, "dog"));
}

static bool dog_runs_attempt(int attempt)
{
    return text_equal(script_run_says("dog", "phase"), "Running") &&
           json_int_at(object_get(KIND_RUN, NAMESPACE "/dog"), "status.attempts", 0) == attempt;
}

/* Returns the machine of Run dog, which the new cluster will not see until Backend 1 is applied. */
static struct fake_host *lose_sight_of_a_command(int64_t save_ms)
{
    use_only_second_backend();
    script_fleet(0, "nodes: 2");
    world_run_for(2 * MINUTE_MS);
    script_run("eel", "fleet: ant, command: '3600 0'");
    world_run_for(MINUTE_MS);
    script_run("dog", "fleet: ant, command: '3600 0', terminationGracePeriod: 5m");
    world_run_for(MINUTE_MS);
    struct fake_host *stray = fake_host_of(script_machine(0, 1));
    EXPECT(text_equal(stray->rank.run, "dog"));
    stray->rank.save_ms = save_ms;
    script_machine(0, 0)->gone_mono_ms = clock_mono_ms();
    cluster_lose();
    script_backend(0, "limits: null");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    return stray;
}

static bool has_second_instance(void *context)
{
    (void)context;
    return script_machine(0, 1) != NULL;
}

static void find_the_stray_beside_its_successor(void)
{
    script_run("dog", "");
    world_run_for(MINUTE_MS);
    EXPECT(dog_runs_attempt(1));
    script_backend(1, "");
    EXPECT(world_run_until(has_second_instance, NULL, MINUTE_MS));
}

static void retry_beside_the_stray(void)
{
    find_the_stray_beside_its_successor();
    fake_host_reboot(fake_host_of(script_machine(0, 0)));
    script_fleet(0, "nodes: 3"); /* so that a machine is free for it */
}

SCRIPT(a_stray_command_is_stopped_when_its_machine_is_adopted)
{
    struct fake_host *stray = lose_sight_of_a_command(0);
    find_the_stray_beside_its_successor();
    world_run_for(2 * MINUTE_MS);
    EXPECT(!stray->rank.claim && dog_runs_attempt(1));
}

SCRIPT(a_retry_waits_while_a_stray_command_saves_its_work)
{
    lose_sight_of_a_command(4 * MINUTE_MS);
    retry_beside_the_stray();
    world_run_for(3 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Pending"));
    world_run_for(2 * MINUTE_MS);
    EXPECT(dog_runs_attempt(2));
}

SCRIPT(an_attempt_that_is_being_set_up_waits_for_a_stray_command)
{
    lose_sight_of_a_command(4 * MINUTE_MS);
    fake_host_of(script_machine(0, 0))->unreachable_until_mono_ms = clock_mono_ms() + 2 * MINUTE_MS;
    script_run("dog", "");
    world_run_for(30 * SECOND_MS);
    script_backend(1, "");
    world_run_for(3 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Provisioning"));
    world_run_for(3 * MINUTE_MS);
    EXPECT(dog_runs_attempt(1));
}

SCRIPT(a_stray_command_whose_machine_falls_silent_delays_a_retry_only_for_a_time)
{
    struct fake_host *stray = lose_sight_of_a_command(20 * MINUTE_MS);
    retry_beside_the_stray();
    world_run_for(MINUTE_MS);
    stray->unreachable_until_mono_ms = clock_mono_ms() + 20 * MINUTE_MS;
    stray->was_unreachable = true;
    world_run_for(4 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Pending"));
    world_run_for(2 * MINUTE_MS);
    EXPECT(dog_runs_attempt(2));
}

SCRIPT(an_adopted_machine_that_never_answers_delays_a_retry_only_for_a_time)
{
    struct fake_host *stray = lose_sight_of_a_command(0);
    stray->unreachable_until_mono_ms = clock_mono_ms() + 20 * MINUTE_MS;
    stray->was_unreachable = true;
    retry_beside_the_stray();
    world_run_for(50 * SECOND_MS);
    EXPECT(!dog_runs_attempt(2));
    world_run_for(MINUTE_MS);
    EXPECT(dog_runs_attempt(2));
}

/* Takes the Run to its third attempt, and returns its machine, which the new cluster cannot see. */
static struct fake_host *lose_sight_of_a_third_attempt(const char *run)
{
    world_run_for(2 * MINUTE_MS);
    struct fake_host *host = fake_host_of(script_run_machine(run, 0));
    for (int reboot = 0; reboot < 2; reboot++) {
        fake_host_reboot(host);
        world_run_for(2 * MINUTE_MS);
    }
    EXPECT(host->rank.attempt == 3 && host->rank.state == RANK_RUNNING);
    host->rank.ends_mono_ms = NOT_DUE;
    cluster_lose();
    script_backend(0, "limits: null");
    return host;
}

/* Its index is free in the new cluster, whose Fleet has one machine. */
static struct fake_host *lose_sight_of_the_third_attempt_of_dog(void)
{
    use_only_second_backend();
    script_fleet(0, "nodes: 2");
    world_run_for(2 * MINUTE_MS);
    script_run("eel", "fleet: ant, command: '120 0'");
    world_run_for(10 * SECOND_MS);
    script_run("dog", "fleet: ant, command: '1800 0'");
    world_run_for(10 * SECOND_MS);
    script_machine(0, 0)->gone_mono_ms = clock_mono_ms();
    script_run("eel", "suspend: true");
    script_fleet(0, "nodes: 1");
    struct fake_host *host = lose_sight_of_a_third_attempt("dog");
    script_fleet(0, "");
    world_run_for(15 * MINUTE_MS);
    return host;
}

SCRIPT(a_later_attempt_that_is_found_beside_a_running_one_is_stopped)
{
    struct fake_host *stray = lose_sight_of_the_third_attempt_of_dog();
    find_the_stray_beside_its_successor();
    world_run_for(2 * MINUTE_MS);
    EXPECT(!stray->rank.claim && dog_runs_attempt(1));
}

SCRIPT(a_later_attempt_that_is_found_after_the_end_of_its_run_is_stopped)
{
    struct fake_host *stray = lose_sight_of_the_third_attempt_of_dog();
    script_run("dog", "");
    world_run_for(35 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Succeeded"));
    script_backend(1, "");
    world_run_for(3 * MINUTE_MS);
    EXPECT(!stray->rank.claim);
}

SCRIPT(an_attempt_that_has_not_started_makes_way_for_a_later_one)
{
    struct fake_host *found = lose_sight_of_the_third_attempt_of_dog();
    fake_host_of(script_machine(0, 0))->unreachable_until_mono_ms = clock_mono_ms() + 2 * MINUTE_MS;
    int started = fake_ranks_started();
    script_run("dog", "");
    world_run_for(30 * SECOND_MS);
    script_backend(1, "");
    world_run_for(5 * MINUTE_MS);
    EXPECT(dog_runs_attempt(3) && fake_ranks_started() == started && !found->rank.stopped_by);
    found->rank.ends_mono_ms = clock_mono_ms();
}

SCRIPT(the_machine_of_a_later_attempt_goes_after_the_end_of_its_run)
{
    use_only_second_backend();
    script_run(OWNING_RUN, "command: '900 0'");
    lose_sight_of_a_third_attempt(OWNING_RUN);
    script_run(OWNING_RUN, "");
    world_run_for(20 * MINUTE_MS);
    EXPECT(text_equal(script_run_says(OWNING_RUN, "phase"), "Succeeded"));
    script_backend(1, "");
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0);
}

SCRIPT(a_later_attempt_does_not_hold_up_the_deletion_of_its_run)
{
    use_only_second_backend();
    script_run(OWNING_RUN, "command: '900 0'");
    struct fake_host *stray = lose_sight_of_a_third_attempt(OWNING_RUN);
    stray->unreachable_until_mono_ms = clock_mono_ms() + 80 * SECOND_MS;
    script_backend(1, "");
    script_run(OWNING_RUN, "");
    world_run_for(MINUTE_MS);
    stray->unreachable_until_mono_ms = 0;
    object_delete(BY_USER, KIND_RUN, NAMESPACE "/" OWNING_RUN, PROPAGATE_BACKGROUND);
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0 && objects_of(KIND_RUN)->len == 0);
}

SCRIPT(a_run_that_is_restored_to_an_earlier_attempt_goes_on_with_the_later_one)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    script_run("dog", "fleet: ant, command: '1800 0', retry: {limit: 0}");
    world_run_for(2 * MINUTE_MS);
    objects_back_up(&backup);
    script_run("dog", "suspend: true");
    world_run_for(2 * MINUTE_MS);
    script_run("dog", "suspend: false");
    world_run_for(MINUTE_MS);
    cluster_restore(&backup);
    world_run_for(5 * MINUTE_MS);
    EXPECT(dog_runs_attempt(2) && fake_ranks_started() == 2);
}

SCRIPT(a_dev_box_that_is_restored_to_idle_keeps_its_later_attempt_only_while_that_is_used)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    script_run("box", "fleet: ant, idleTimeout: 10m");
    world_run_for(15 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("box", "phase"), "Suspended"));
    objects_back_up(&backup);
    json_auto_t *woken = object_draft(object_get(KIND_RUN, NAMESPACE "/box"));
    manifest_edit(&woken, "{s:{s:{s:s}}}", "metadata", "annotations", ANNOTATION_WAKE, "now");
    struct err err;
    EXPECT(object_update(BY_USER, KIND_RUN, woken, false, NULL, &err) == 0);
    world_run_for(MINUTE_MS);
    struct fake_host *host = fake_host_of(script_machine(0, 0));
    cluster_restore(&backup);
    world_run_for(5 * MINUTE_MS);
    EXPECT(host->rank.attempt == 2 && !host->rank.stopped_by);
    world_run_for(10 * MINUTE_MS);
    EXPECT(host->rank.stopped_by == RANK_STOPPED_BY_REQUEST);
    object_delete(BY_USER, KIND_RUN, NAMESPACE "/box", PROPAGATE_BACKGROUND);
}
