/* The record of what was spent, and Budgets. */
#include <stdlib.h>

#include "base/money.h"
#include "base/month.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/names.h"
#include "tests/sim/bill_checks.h"
#include "tests/sim/ranks.h"
#include "tests/sim/runs.h"
#include "tests/sim/script.h"
#include "tests/sim/turns.h"
#include "tests/sim/world/apiserver.h"
#include "tests/sim/world/chance.h"

#define DOLLARS(amount) ((int64_t)((amount)*1e6))
/* Each machine here costs a dollar an hour, so this is 36 seconds of one. */
#define CENT DOLLARS(0.01)
#define CURRENT NAMESPACE "/current"

static int this_month(void)
{
    return month_of(clock_wall_ms());
}

static void run_to(int64_t wall_ms)
{
    world_run_for(wall_ms - clock_wall_ms());
}

/* Time passes for nothing while the controller is down. */
static void skip_to(int64_t wall_ms)
{
    controller_kill(wall_ms - clock_wall_ms());
    run_to(wall_ms + MINUTE_MS);
}

static void start_in_new_month(const char *fleet_spec)
{
    run_to(month_start_wall_ms(this_month() + 1));
    script_backend(0, "type: plain, pollInterval: 5m");
    script_fleet(0, fleet_spec);
    world_run_for(2 * MINUTE_MS);
}

static void end_machines(void)
{
    script_backend(0, "pollInterval: null");
    script_fleet(0, "nodes: 0");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 0);
}

static bool is_recorded(int month, int64_t within)
{
    return llabs(recorded_in_month(month) - bill_of_month(month)) <= within;
}

static const json_t *budget_status(void)
{
    return json_at(object_get(KIND_BUDGET, BUDGET_KEY), "status");
}

static void set_budget(double limit, const char *when_spent)
{
    budget_apply(json_pack("{s:f, s:s}", "monthlyLimit", limit, "whenSpent", when_spent));
}

static void remove_budget(void)
{
    object_delete(BY_USER, KIND_BUDGET, BUDGET_KEY, PROPAGATE_BACKGROUND);
    script_backend(0, "pollInterval: null");
}

SCRIPT(months_that_end_while_the_controller_is_down_are_split)
{
    start_in_new_month("nodes: 2");
    int first = this_month();
    skip_to(month_start_wall_ms(first + 2) + DAY_MS);
    end_machines();
    for (int month = first; month <= first + 2; month++)
        EXPECT(bill_of_month(month) > DOLLARS(47) && is_recorded(month, CENT));
    EXPECT(objects_of(KIND_USAGE)->len == 3);
}

SCRIPT(the_record_is_kept_for_thirteen_months)
{
    start_in_new_month("nodes: 1");
    int first = this_month();
    end_machines();
    skip_to(month_start_wall_ms(first + 14) - HOUR_MS);
    EXPECT(recorded_in_month(first) > 0 && objects_of(KIND_USAGE)->len == 2);
    world_run_for(2 * HOUR_MS);
    EXPECT(objects_of(KIND_USAGE)->len == 1);
    /* The cloud's bill is not compared with a month that is gone. */
    EXPECT(recorded_in_month(first) == 0);
}

SCRIPT(at_rest_there_is_one_write_an_hour_for_the_record_and_one_for_a_budget)
{
    start_in_new_month("nodes: 2");
    set_budget(1000, "StopLaunches");
    world_run_for(10 * MINUTE_MS);
    uint64_t writes = apiserver.writes;
    world_run_for(3 * HOUR_MS);
    EXPECT(apiserver.writes - writes == 6);
    remove_budget();
}

SCRIPT(a_large_fleet_ends_in_few_writes_of_the_record)
{
    start_in_new_month("nodes: 40");
    EXPECT(script_live(0) == 40 && bill_writes().usage == 0);
    end_machines();
    EXPECT(bill_writes().usage <= 4 && is_recorded(this_month(), 10 * CENT));
}

SCRIPT(a_retained_machine_is_counted_once_until_it_is_gone)
{
    start_in_new_month("nodes: 1, deletionPolicy: Retain");
    script_backend(0, "pollInterval: null");
    struct vm *vm = script_machine(0, 0);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    world_run_for(10 * MINUTE_MS);
    skip_to(clock_wall_ms() + DAY_MS);
    vm->gone_mono_ms = clock_mono_ms();
    world_run_for(2 * MINUTE_MS);
    EXPECT(is_recorded(this_month(), 2 * CENT));
    EXPECT(!json_at(object_get(KIND_USAGE, CURRENT), "spec.running.0"));
}

static bool is_rented(void *context)
{
    (void)context;
    return fake_cloud.vms.len > 0;
}

SCRIPT(a_machine_that_is_retained_before_any_listing_shows_it_is_counted)
{
    start_in_new_month("nodes: 0, deletionPolicy: Retain");
    script_fleet(0, "nodes: 1");
    EXPECT(world_run_until(is_rented, NULL, MINUTE_MS));
    fake_cloud.accounts[0].down_until_mono_ms = clock_mono_ms() + 3 * HOUR_MS;
    world_run_for(SECOND_MS);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    world_run_for(2 * HOUR_MS);
    EXPECT(recorded_in_month(this_month()) >= DOLLARS(1));
    script_backend(0, "pollInterval: null");
}

SCRIPT(a_machine_that_is_retained_during_its_create_is_not_counted_for_the_wait_before)
{
    start_in_new_month("nodes: 0, deletionPolicy: Retain");
    fake_cloud.accounts[0].throttled_until_mono_ms = clock_mono_ms() + 30 * SECOND_MS;
    fake_cloud.fault_rates.max_latency_ms = SECOND_MS;
    script_fleet(0, "nodes: 1");
    EXPECT(world_run_until(is_rented, NULL, 5 * MINUTE_MS));
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    object_delete(BY_USER, KIND_INSTANCE, NAMESPACE "/ant-0", PROPAGATE_BACKGROUND);
    world_run_for(MINUTE_MS);
    EXPECT(recorded_in_month(this_month()) <= bill_of_month(this_month()));
    script_backend(0, "pollInterval: null");
}

SCRIPT(a_machine_counts_from_its_launch_when_a_restore_undoes_its_adoption)
{
    AUTO_CLEAR(backup) struct backup backup = { 0 };
    start_in_new_month("nodes: 1");
    world_run_for(10 * MINUTE_MS);
    objects_back_up(&backup);
    cluster_lose();
    script_backend(0, "pollInterval: null");
    script_fleet(0, "nodes: 1");
    world_run_for(2 * MINUTE_MS);
    fake_cloud.accounts[0].down_until_mono_ms = clock_mono_ms() + MINUTE_MS;
    cluster_restore(&backup);
    world_run_for(2 * MINUTE_MS);
    end_machines();
    EXPECT(is_recorded(this_month(), 2 * CENT));
}

static bool is_known_to_be_gone(void *context)
{
    const struct vm *vm = context;
    return vm->not_found_mono_ms >= vm->gone_mono_ms;
}

SCRIPT(a_duplicate_that_outlasts_the_original_is_counted_only_until_it_is_gone)
{
    start_in_new_month("nodes: 1, regions: [north]");
    struct vm *duplicate = vm_add(
        (struct vm){ .name = script_machine(0, 0)->name, .hidden_by = EXEMPTION_LATE_DUPLICATE });
    fake_cloud.accounts[0].deletes_refused_until_mono_ms = clock_mono_ms() + MINUTE_MS;
    script_backend(0, "pollInterval: null");
    world_run_for(50 * SECOND_MS);
    script_fleet(0, "nodes: 0");
    EXPECT(world_run_until(is_known_to_be_gone, fake_cloud.vms.items[0], 5 * MINUTE_MS));
    EXPECT(vm_is_live(duplicate));
    fake_cloud.accounts[0].deletes_refused_until_mono_ms = clock_mono_ms() + MINUTE_MS;
    world_run_for(30 * MINUTE_MS);
    EXPECT(!vm_exists(duplicate));
    EXPECT(!json_at(object_get(KIND_USAGE, CURRENT), "spec.running.0"));
    EXPECT(is_recorded(this_month(), 3 * CENT));
}

static int64_t backend_hourly_cost(void)
{
    return money_from_json(json_at(object_get(KIND_BACKEND, backend_keys[0]), "status.hourlyCost"));
}

/* Returns the duplicate, once a listing has shown it. The cloud refuses to delete anything. */
static struct vm *start_with_duplicate(void)
{
    start_in_new_month("nodes: 1, regions: [north]");
    struct vm *duplicate = vm_add(
        (struct vm){ .name = script_machine(0, 0)->name, .hidden_by = EXEMPTION_LATE_DUPLICATE });
    fake_cloud.accounts[0].deletes_refused_until_mono_ms = clock_mono_ms() + 10 * MINUTE_MS;
    script_backend(0, "pollInterval: null");
    world_run_for(MINUTE_MS);
    EXPECT(backend_hourly_cost() == DOLLARS(2));
    return duplicate;
}

SCRIPT(a_duplicate_takes_room_on_its_backend_after_the_original_has_gone)
{
    struct vm *duplicate = start_with_duplicate();
    script_backend(0, "limits: {maxInstances: 1}");
    script_machine(0, 0)->gone_mono_ms = clock_mono_ms();
    duplicate->gone_mono_ms = clock_mono_ms() + 15 * MINUTE_MS;
    for (int i = 0; i < 14 * 60; i++) {
        world_run_for(SECOND_MS);
        EXPECT(fake_cloud.vms.len == 2 && backend_hourly_cost() >= DOLLARS(1));
    }
    EXPECT(backend_hourly_cost() == DOLLARS(1));
    world_run_for(5 * MINUTE_MS);
    EXPECT(script_machine(0, 0) && backend_hourly_cost() == DOLLARS(1));
}

SCRIPT(a_duplicate_that_ends_unlisted_after_the_original_leaves_the_record)
{
    struct vm *duplicate = start_with_duplicate();
    script_fleet(0, "paused: true");
    script_machine(0, 0)->gone_mono_ms = clock_mono_ms();
    world_run_for(3 * MINUTE_MS);
    duplicate->gone_mono_ms = clock_mono_ms();
    world_run_for(3 * MINUTE_MS);
    EXPECT(!json_at(object_get(KIND_USAGE, CURRENT), "spec.running.0"));
    script_fleet(0, "paused: false");
}

SCRIPT(after_a_lost_cluster_machines_count_from_their_creation)
{
    start_in_new_month("nodes: 2");
    skip_to(clock_wall_ms() + DAY_MS);
    cluster_lose();
    manifests_apply_all(5 * SECOND_MS);
    world_run_for(2 * MINUTE_MS);
    end_machines();
    EXPECT(bill_of_month(this_month()) > DOLLARS(48) && is_recorded(this_month(), CENT));
}

SCRIPT(a_minimum_term_is_counted_once_whether_or_not_the_machine_outlasts_it)
{
    fake_cloud.minimum_minutes = 90;
    start_in_new_month("nodes: 2");
    script_fleet(0, "nodes: 1");
    for (int i = 0; i < 3; i++) {
        world_run_for(2 * MINUTE_MS);
        skip_to(clock_wall_ms() + 40 * MINUTE_MS);
    }
    end_machines();
    EXPECT(bill_of_month(this_month()) > DOLLARS(3.5) && is_recorded(this_month(), CENT));
}

SCRIPT(a_disk_with_a_price_is_counted_with_and_without_its_machine)
{
    fake_cloud.disk_price = DOLLARS(0.1);
    int first = this_month() + 1;
    run_to(month_start_wall_ms(first));
    script_backend(0, "type: token");
    script_fleet(0, "nodes: 1, volumes: [{name: data, mountPath: /data, size: 100GB}]");
    world_run_for(2 * MINUTE_MS);
    end_machines();
    int64_t end_wall_ms = month_start_wall_ms(first + 1);
    skip_to(end_wall_ms + 10 * HOUR_MS);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[0], PROPAGATE_BACKGROUND);
    world_run_for(2 * HOUR_MS);
    int64_t hours = (end_wall_ms - month_start_wall_ms(first)) / HOUR_MS;
    EXPECT(llabs(recorded_for_disks(first) - hours * DOLLARS(0.1)) < CENT);
    EXPECT(llabs(recorded_for_disks(first + 1) - DOLLARS(1)) < CENT);
}

SCRIPT(a_step_of_the_clock_is_not_billed)
{
    start_in_new_month("nodes: 1");
    world_run_for(HOUR_MS);
    timeline_step_wall(DAY_MS);
    end_machines();
    timeline_step_wall(-DAY_MS);
    EXPECT(is_recorded(this_month(), CENT));
}

SCRIPT(a_spent_budget_starts_nothing_until_the_next_month)
{
    start_in_new_month("nodes: 2");
    set_budget(1, "StopLaunches");
    world_run_for(20 * MINUTE_MS);
    int64_t exhausted_wall_ms = timestamp_or_zero(json_string_at(budget_status(), "exhaustedAt"));
    EXPECT(llabs(exhausted_wall_ms - month_start_wall_ms(this_month()) - 30 * MINUTE_MS) <
           MINUTE_MS);
    EXPECT(!json_at(budget_status(), "warning"));
    world_run_for(4 * MINUTE_MS);
    EXPECT(json_int_at(budget_status(), "warning", 0) == 80);

    run_to(exhausted_wall_ms + SECOND_MS);
    script_fleet(0, "nodes: 3");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 2 && text_equal(script_reason(0), REASON_BUDGET_EXCEEDED));
    EXPECT(script_says(0, "Budget cap"));

    skip_to(month_start_wall_ms(this_month() + 1) - 5 * MINUTE_MS);
    EXPECT(script_live(0) == 2);
    world_run_for(6 * MINUTE_MS);
    EXPECT(script_live(0) == 3 && object_is_ready(object_get(KIND_BUDGET, BUDGET_KEY)));
    remove_budget();
}

SCRIPT(an_hourly_ceiling_covers_every_backend)
{
    budget_apply(json_pack("{s:f}", "maxHourlyCost", 3.3));
    script_backend(0, "type: plain");
    script_backend(1, "type: plain");
    script_fleet(0, "nodes: 2");
    AUTO_FREE char *spec = xasprintf("nodes: 2, backends: [%s]", backend_names[1]);
    script_fleet(1, spec);
    world_run_for(3 * MINUTE_MS);
    int64_t rate = script_live(0) * DOLLARS(1) + script_live(1) * DOLLARS(1.2);
    EXPECT(rate > DOLLARS(2.3) && rate <= DOLLARS(3.3));
    remove_budget();
}

SCRIPT(release_stays_within_the_limit_through_faults_protection_and_a_pause)
{
    start_in_new_month("nodes: 3");
    json_auto_t *instance = object_draft(object_get(KIND_INSTANCE, NAMESPACE "/ant-0"));
    json_object_set_new(json_at(instance, "metadata"), "annotations",
                        json_pack("{s:s}", ANNOTATION_PROTECT, "true"));
    object_update(BY_USER, KIND_INSTANCE, instance, false, NULL, &(struct err){ 0 });
    script_fleet(0, "paused: true");
    set_budget(3, "Release");
    fake_cloud.fault_rates.failure_percent = apiserver.failure_percent = 10;
    for (int i = 0; i < 10; i++) {
        world_run_for(chance_between(5 * MINUTE_MS, 8 * MINUTE_MS));
        controller_kill(chance_delay_ms(MINUTE_MS));
    }
    fake_cloud.fault_rates.failure_percent = apiserver.failure_percent = 0;
    script_fleet(0, "paused: false");
    world_run_for(10 * MINUTE_MS);
    int64_t billed = bill_of_month(this_month());
    EXPECT(script_live(0) == 0 && billed > DOLLARS(1.9) && billed <= DOLLARS(3));
    EXPECT(text_equal(script_reason(0), REASON_BUDGET_EXCEEDED));

    set_budget(100, "Release");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 3);
    remove_budget();
}

SCRIPT(a_slow_flush_leaves_the_cloud_its_time_to_delete)
{
    run_to(month_start_wall_ms(this_month() + 1));
    script_backend(0, "type: token");
    script_fleet(
        0, "nodes: 1, health: {checks: null}, volumes: [{name: data, mountPath: /data, size: 10}]");
    world_run_for(2 * MINUTE_MS);
    EXPECT(text_equal(script_reason(0), "Ready"));
    fake_cloud.fault_rates.flushes_hang = true;
    set_budget(0.35, "Release");
    world_run_for(10 * SECOND_MS);
    /* The flush begins again when the time for drains is over. */
    controller_kill(15 * MINUTE_MS);
    world_run_for(17 * MINUTE_MS);
    EXPECT(script_live(0) == 0 && bill_of_month(this_month()) <= DOLLARS(0.35));
    fake_cloud.fault_rates.flushes_hang = false;
    remove_budget();
}

SCRIPT(release_leaves_machines_that_the_month_can_afford)
{
    start_in_new_month("nodes: 1");
    int64_t end_wall_ms = month_start_wall_ms(this_month() + 1);
    int64_t hours = (end_wall_ms - month_start_wall_ms(this_month())) / HOUR_MS;
    set_budget((double)hours + 0.05, "Release");
    const struct vm *vm = script_machine(0, 0);
    skip_to(end_wall_ms - 30 * MINUTE_MS);
    world_run_for(40 * MINUTE_MS);
    EXPECT(vm_is_live(vm));
    remove_budget();
}

/* Two machines, of which even one would use up the limit long before the month ends. */
static void start_two_fleets(const char *second_spec)
{
    start_in_new_month("nodes: 1");
    script_fleet(1, second_spec);
    set_budget(100, "Release");
    world_run_for(2 * MINUTE_MS);
}

SCRIPT(a_machine_that_is_retained_for_a_moment_begins_no_release)
{
    start_two_fleets("nodes: 1, deletionPolicy: Retain");
    const struct vm *first = script_machine(0, 0), *second = script_machine(1, 0);
    object_delete(BY_USER, KIND_FLEET, fleet_keys[1], PROPAGATE_BACKGROUND);
    world_run_for(20 * MINUTE_MS);
    script_fleet(1, "");
    world_run_for(2 * HOUR_MS);
    EXPECT(vm_is_live(first) && vm_is_live(second));
    remove_budget();
}

SCRIPT(a_machine_that_stays_retained_begins_a_release_after_an_hour)
{
    start_two_fleets("nodes: 1, deletionPolicy: Retain");
    object_delete(BY_USER, KIND_FLEET, fleet_keys[1], PROPAGATE_BACKGROUND);
    world_run_for(55 * MINUTE_MS);
    EXPECT(script_live(0) == 1);
    world_run_for(15 * MINUTE_MS);
    EXPECT(script_live(0) == 0);
    remove_budget();
}

static void pause_backend(int backend, const char *value)
{
    json_auto_t *draft = object_draft(object_get(KIND_BACKEND, backend_keys[backend]));
    json_object_set_new(json_at(draft, "metadata"), "annotations",
                        json_pack("{s:s*}", ANNOTATION_PAUSED, value));
    object_update(BY_USER, KIND_BACKEND, draft, false, NULL, &(struct err){ 0 });
}

SCRIPT(a_paused_backend_begins_no_release)
{
    start_in_new_month("nodes: 1");
    script_backend(1, "type: plain, pollInterval: 5m");
    AUTO_FREE char *spec = xasprintf("nodes: 1, backends: [%s]", backend_names[1]);
    script_fleet(1, spec);
    set_budget(100, "Release");
    world_run_for(2 * MINUTE_MS);
    pause_backend(1, "true");
    world_run_for(2 * HOUR_MS);
    pause_backend(1, NULL);
    script_backend(1, "pollInterval: null");
    world_run_for(2 * MINUTE_MS);
    EXPECT(script_live(0) == 1 && script_live(1) == 1);
    remove_budget();
}

SCRIPT(an_edit_of_a_budget_does_not_prolong_its_release)
{
    start_in_new_month("nodes: 1");
    set_budget(0.5, "Release");
    script_backend(0, "pollInterval: null");
    pause_backend(0, "true");
    world_run_for(15 * MINUTE_MS);
    AUTO_FREE char *began = xstrdup(json_string_at(budget_status(), "releasedAt"));
    set_budget(0.49, "Release");
    world_run_for(MINUTE_MS);
    EXPECT(began && text_equal(json_string_at(budget_status(), "releasedAt"), began));
    pause_backend(0, NULL);
    remove_budget();
}

SCRIPT(release_stops_runs_before_it_takes_their_machines)
{
    start_in_new_month("nodes: 1");
    script_backend(0, "pollInterval: null");
    script_run(OWNING_RUN, "nodes: 1, command: '3600 0'");
    script_run("dog", "fleet: ant, command: '3600 0'");
    set_budget(3, "Release");
    world_run_for(2 * MINUTE_MS);
    struct vm *own = script_run_machine(OWNING_RUN, 0), *borrowed = script_run_machine("dog", 0);
    EXPECT(own && borrowed);
    if (!own || !borrowed)
        return;
    set_budget(1, "Release");
    world_run_for(40 * MINUTE_MS);
    EXPECT(!vm_is_live(own) && !vm_is_live(borrowed) && bill_of_month(this_month()) <= DOLLARS(1));
    EXPECT(text_contains_nocase(script_run_says(OWNING_RUN, "outcome.message"), "a Budget"));
    EXPECT(text_contains_nocase(script_run_says("dog", "outcome.message"), "a Budget"));

    remove_budget();
    world_run_for(70 * MINUTE_MS);
    EXPECT(text_equal(script_run_says(OWNING_RUN, "phase"), "Succeeded"));
    EXPECT(text_equal(script_run_says("dog", "phase"), "Succeeded") && fake_ranks_started() == 4);
}
