/* A Run that is deleted and created again must run again. */
#include "base/text.h"
#include "tests/sim/ranks.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"

/* Leaves the result of a deleted Run on the only machine of a shared Fleet, which is cut off. */
static struct fake_host *strand_a_result(void)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    script_run("dog", "fleet: ant, command: '300 0', maxDuration: 10m");
    world_run_for(2 * MINUTE_MS);
    struct vm *vm = script_run_machine("dog", 0);
    EXPECT(vm);
    if (!vm)
        return NULL;
    struct fake_host *host = fake_host_of(vm);
    host->unreachable_until_mono_ms = NOT_DUE;
    host->was_unreachable = true;
    world_run_for(20 * MINUTE_MS);
    object_delete(BY_USER, KIND_RUN, NAMESPACE "/dog", PROPAGATE_BACKGROUND);
    world_run_for(MINUTE_MS);
    EXPECT(objects_of(KIND_RUN)->len == 0 && fake_host_of(vm)->rank.state == RANK_ENDED);
    return host;
}

static bool has_run_again(void)
{
    return text_equal(script_run_says("dog", "phase"), "Succeeded") && fake_ranks_started() == 2;
}

SCRIPT(a_run_that_is_created_again_does_not_adopt_the_old_result)
{
    struct fake_host *host = strand_a_result();
    if (!host)
        return;
    script_run("dog", "");
    world_run_for(MINUTE_MS);
    host->unreachable_until_mono_ms = 0;
    world_run_for(10 * MINUTE_MS);
    EXPECT(has_run_again());
}

SCRIPT(a_run_that_is_created_again_does_not_take_the_old_result_for_its_first_attempt)
{
    struct fake_host *host = strand_a_result();
    if (!host)
        return;
    controller_kill(MINUTE_MS);
    host->unreachable_until_mono_ms = 0;
    script_run("dog", "");
    world_run_for(10 * MINUTE_MS);
    EXPECT(has_run_again());
}

/* Returns the machine of Run dog, of which the new cluster knows nothing. */
static struct fake_host *lose_the_cluster_for(int64_t outage_ms)
{
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1");
    script_run("dog", "fleet: ant, command: '300 0'");
    world_run_for(2 * MINUTE_MS);
    cluster_lose();
    world_run_for(outage_ms);
    return fake_host_of(fake_cloud.vms.items[0]);
}

static bool is_gone(void *context)
{
    (void)context;
    return objects_of(KIND_RUN)->len == 0;
}

static void delete_run(void)
{
    object_delete(BY_USER, KIND_RUN, NAMESPACE "/dog", PROPAGATE_BACKGROUND);
    EXPECT(world_run_until(is_gone, NULL, 11 * MINUTE_MS));
}

/* Only what is stored can tell the new Run from the old one. */
static void repeat_across_a_restart(struct fake_host *host)
{
    delete_run();
    controller_kill(SECOND_MS);
    world_run_for(2 * SECOND_MS);
    script_run("dog", "suspend: false");
    host->unreachable_until_mono_ms = 0;
    world_run_for(10 * MINUTE_MS);
    EXPECT(has_run_again());
}

SCRIPT(a_run_that_is_deleted_before_it_adopts_a_result_takes_that_with_it)
{
    struct fake_host *host = lose_the_cluster_for(10 * MINUTE_MS);
    manifests_apply_all(0);
    script_run("dog", "suspend: true");
    world_run_for(MINUTE_MS);
    repeat_across_a_restart(host);
}

SCRIPT(an_adopted_result_that_could_not_be_removed_is_not_adopted_again)
{
    struct fake_host *host = lose_the_cluster_for(0);
    manifests_apply_all(0);
    script_run("dog", "maxDuration: 1m, terminationGracePeriod: 1s");
    world_run_for(40 * SECOND_MS);
    host->unreachable_until_mono_ms = NOT_DUE;
    host->was_unreachable = true;
    host->rank.ends_mono_ms = clock_mono_ms();
    world_run_for(6 * MINUTE_MS);
    EXPECT(text_equal(script_run_says("dog", "phase"), "Failed"));
    script_run("dog", "maxDuration: null");
    repeat_across_a_restart(host);
}

static void repeat_before_the_machine_is_found(int64_t outage_ms)
{
    lose_the_cluster_for(outage_ms);
    script_fleet(0, "");
    script_run("dog", "");
    world_run_for(10 * SECOND_MS);
    delete_run();
    script_run("dog", "");
    world_run_for(10 * SECOND_MS);
    controller_kill(SECOND_MS);
    script_backend(0, "");
    world_run_for(10 * MINUTE_MS);
    EXPECT(has_run_again());
}

SCRIPT(a_repeated_run_does_not_adopt_a_result_that_is_found_later)
{
    repeat_before_the_machine_is_found(10 * MINUTE_MS);
}

SCRIPT(a_repeated_run_does_not_adopt_a_command_that_is_found_later)
{
    repeat_before_the_machine_is_found(0);
}
