/* Runs that wait for machines: too few of them, or ones that they cannot use. */
#include "base/text.h"
#include "tests/sim/ranks.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"

#define VOLUMES "volumes: [{name: data, mountPath: /data, size: 10}]"

static bool is_in_phase(const char *run, const char *phase)
{
    return text_equal(script_run_says(run, "phase"), phase);
}

static bool says(const char *run, const char *text)
{
    return text_contains_nocase(script_run_says(run, "conditions.0.message"), text);
}

static int paid_minutes_in(int minutes)
{
    int paid = 0;
    while (minutes-- > 0) {
        world_run_for(MINUTE_MS);
        paid += script_live(OWNED_FLEET);
    }
    return paid;
}

static void start_short_of_quota(const char *machines)
{
    AUTO_FREE char *spec = xasprintf("nodes: 2, command: '3600 0', machines: {%s}", machines);
    script_backend(0, "type: token");
    fake_cloud.accounts[0].quota = 1;
    script_run(OWNING_RUN, spec);
}

SCRIPT(a_run_does_not_pay_for_ever_for_some_of_its_machines)
{
    start_short_of_quota("placement: Any, " VOLUMES);
    EXPECT(paid_minutes_in(14) == 14);
    world_run_for(6 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0 && says(OWNING_RUN, "only some of its machines"));
    EXPECT(object_get(KIND_VOLUME, NAMESPACE "/run-cat-0-data"));
    controller_kill(SECOND_MS);
    EXPECT(paid_minutes_in(15) == 0);
    EXPECT(paid_minutes_in(240) < 60);
    fake_cloud.accounts[0].quota = 2;
    world_run_for(130 * MINUTE_MS);
    EXPECT(fake_ranks_started() == 2);
}

SCRIPT(an_edit_ends_the_pause_of_a_run_whose_ceiling_allowed_only_some_machines)
{
    script_backend(0, "type: token");
    script_run(OWNING_RUN,
               "nodes: 2, command: '600 0', machines: {placement: Any, maxHourlyCost: 1.5}");
    world_run_for(20 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0 && fake_cloud.vms.len == 1);
    script_run(OWNING_RUN, "machines: {maxHourlyCost: 10}");
    world_run_for(2 * MINUTE_MS);
    EXPECT(is_in_phase(OWNING_RUN, "Running"));
}

SCRIPT(a_run_does_not_pay_for_the_rest_of_its_machines_while_one_cannot_be_replaced)
{
    start_short_of_quota("placement: Any");
    fake_cloud.accounts[0].quota = 2;
    world_run_for(30 * MINUTE_MS);
    fake_cloud.accounts[0].quota = 1;
    script_run_machine(OWNING_RUN, 1)->later_state = MACHINE_PREEMPTED;
    EXPECT(paid_minutes_in(14) >= 14);
    world_run_for(6 * MINUTE_MS);
    EXPECT(script_live(OWNED_FLEET) == 0);
    fake_cloud.accounts[0].quota = 2;
}

SCRIPT(a_run_releases_an_adopted_part_of_its_machines_only_once_that_has_answered)
{
    start_short_of_quota("placement: Any");
    world_run_for(2 * MINUTE_MS);
    struct vm *first = fake_cloud.vms.items[0];
    cluster_lose();
    fake_host_of(first)->unreachable_until_mono_ms = clock_mono_ms() + 8 * MINUTE_MS;
    manifests_apply_all(0);
    script_run(OWNING_RUN, "");
    EXPECT(paid_minutes_in(14) == 14);
    world_run_for(6 * MINUTE_MS);
    EXPECT(!vm_is_live(first) && script_live(OWNED_FLEET) == 0);
    fake_cloud.accounts[0].quota = 2;
}
