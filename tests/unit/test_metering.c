#include "base/money.h"
#include "base/month.h"
#include "base/timestamp.h"
#include "reconcilers/api/usage_codec.h"
#include "reconcilers/scheduling/budgets.h"
#include "tests/unit/unit.h"

#define DOLLAR INT64_C(1000000)
#define FEBRUARY (2030 * 12 + 1)

static struct billed_item machine_from(int64_t start_wall_ms)
{
    return (struct billed_item){
        .name = "train-0",
        .provider_id = "1",
        .meter = { { BILLED_MACHINE, "train", .backend = "do" }, .price = DOLLAR, .gpus = 8 },
        .start_wall_ms = start_wall_ms,
    };
}

static bool always(const struct usage_meter *meter, void *context)
{
    (void)meter;
    (void)context;
    return true;
}

/* One write of the record, through its stored form. `item` may be NULL. */
static struct spend meter(struct usage **current, int64_t now_wall_ms,
                          const struct billed_item *item)
{
    AUTO_CLEAR(metering) struct metering metering = { 0 };
    struct err err;
    assert_int_equal(metering_begin(&metering, *current, now_wall_ms, &err), 0);
    if (item)
        metering_add(&metering, item);
    metering_end(&metering, always, NULL);
    json_auto_t *json = usage_record_encode(&metering.record, "ns");
    kube_object_unref(*current);
    *current = kube_object_decode(&usage_kind, json);
    return metering.spend;
}

static void a_minimum_term_is_owed_at_once_and_only_once(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t start = month_start_wall_ms(FEBRUARY);
    struct billed_item item = machine_from(start);
    item.minimum_ms = 10 * HOUR_MS;
    struct spend spend = meter(&current, start + HOUR_MS, &item);
    assert_int_equal(spend.spent, 10 * DOLLAR);
    assert_int_equal(spend_projected(&spend), 28 * DAY_MS / HOUR_MS * DOLLAR);
    assert_int_equal(meter(&current, start + 9 * HOUR_MS, &item).spent, 10 * DOLLAR);
    assert_int_equal(meter(&current, start + 12 * HOUR_MS, &item).spent, 12 * DOLLAR);
}

static struct billed_item hourly_machine_from(int64_t start_wall_ms)
{
    struct billed_item item = machine_from(start_wall_ms);
    item.minimum_ms = item.meter.increment_ms = HOUR_MS;
    return item;
}

static void hours_beyond_the_monthly_cap_are_free(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t march = month_start_wall_ms(FEBRUARY + 1), april = month_start_wall_ms(FEBRUARY + 2);
    struct billed_item item = hourly_machine_from(march - 10 * MINUTE_MS);
    item.cap = (struct monthly_cap){ 672 * HOUR_MS, item.start_wall_ms };
    assert_int_equal(meter(&current, march + 600 * HOUR_MS, &item).rate, DOLLAR);
    for (int hours = 700; hours < 744; hours += 20) {
        struct spend spend = meter(&current, march + hours * HOUR_MS, &item);
        assert_int_equal(spend.spent, 672 * DOLLAR);
        assert_int_equal(spend_projected(&spend), 672 * DOLLAR);
    }
    assert_int_equal(meter(&current, april + 2 * HOUR_MS, &item).spent, 2 * DOLLAR);
}

static void an_increment_is_owed_when_it_begins_however_often_the_record_is_written(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t start = month_start_wall_ms(FEBRUARY) + 7 * MINUTE_MS;
    struct billed_item item = hourly_machine_from(start);
    for (int minutes = 1; minutes < 200; minutes += 17)
        assert_int_equal(meter(&current, start + minutes * MINUTE_MS, &item).spent,
                         (minutes + 59) / 60 * DOLLAR);
    assert_int_equal(meter(&current, start + 241 * MINUTE_MS, NULL).spent, 5 * DOLLAR);
    item.end_wall_ms = start + 359 * MINUTE_MS;
    assert_int_equal(meter(&current, start + DAY_MS, &item).spent, 6 * DOLLAR);
}

static void an_increment_counts_in_the_month_in_which_it_begins(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t midnight = month_start_wall_ms(FEBRUARY);
    struct billed_item item = hourly_machine_from(midnight - 90 * MINUTE_MS);
    assert_int_equal(meter(&current, midnight + 29 * MINUTE_MS, &item).spent, 0);
    assert_int_equal(meter(&current, midnight + 31 * MINUTE_MS, &item).spent, DOLLAR);
}

static void a_step_of_the_clock_begins_no_increment(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t start = month_start_wall_ms(FEBRUARY);
    struct billed_item item = hourly_machine_from(start);
    meter(&current, start + MINUTE_MS, &item);
    AUTO_CLEAR(metering) struct metering metering = { 0 };
    struct err err;
    assert_int_equal(metering_begin(&metering, current, start + DAY_MS + 2 * MINUTE_MS, &err), 0);
    metering_follow_clock(&metering, DAY_MS);
    metering_end(&metering, NULL, NULL);
    assert_int_equal(metering.spend.spent, DOLLAR);
}

static void a_budget_foresees_the_next_increment(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t start = month_start_wall_ms(FEBRUARY);
    struct billed_item item = hourly_machine_from(start);
    item.is_releasable = true;
    struct spend spend = meter(&current, start + 30 * MINUTE_MS, &item);
    assert_int_equal(spend_reaches_wall_ms(&spend, DOLLAR + 1), start + HOUR_MS + 1);
    assert_int_equal(spend_reaches_wall_ms(&spend, 3 * DOLLAR), start + 2 * HOUR_MS + 1);
    struct budget budget = { .monthly_limit = 3 * DOLLAR, .releases = true };
    assert_in_range(budget_outlook(&budget, &spend).release_wall_ms, start + HOUR_MS,
                    start + 3 * HOUR_MS - RELEASE_MS);
}

static void what_is_gone_is_never_counted_again(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t start = month_start_wall_ms(FEBRUARY);
    struct billed_item item = machine_from(start);
    item.end_wall_ms = start + HOUR_MS;
    assert_int_equal(meter(&current, start + 2 * HOUR_MS, &item).spent, DOLLAR);
    item.end_wall_ms = 0;
    assert_int_equal(meter(&current, start + DAY_MS, &item).spent, DOLLAR);
    assert_int_equal(meter(&current, start + 2 * DAY_MS, &item).spent, DOLLAR);
}

static void what_is_seen_again_counts_on_from_where_it_was_lost(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t start = month_start_wall_ms(FEBRUARY);
    struct billed_item item = machine_from(start);
    meter(&current, start + HOUR_MS, &item);
    meter(&current, start + 2 * HOUR_MS, NULL);
    assert_int_equal(meter(&current, start + 3 * HOUR_MS, NULL).spent, 2 * DOLLAR);
    assert_int_equal(meter(&current, start + 4 * HOUR_MS, &item).spent, 4 * DOLLAR);
}

static void a_disk_that_grows_costs_more_from_then_on(void **state)
{
    (void)state;
    AUTO(usage) struct usage *current = NULL;
    int64_t start = month_start_wall_ms(FEBRUARY);
    struct billed_item item = machine_from(start);
    item.meter.subject.kind = BILLED_VOLUME;
    meter(&current, start + HOUR_MS, &item);
    item.meter.price = 3 * DOLLAR;
    assert_int_equal(meter(&current, start + 2 * HOUR_MS, &item).spent, 2 * DOLLAR);
    assert_int_equal(meter(&current, start + 3 * HOUR_MS, &item).spent, 5 * DOLLAR);
}

static void very_many_fleets_lose_their_names_and_no_money(void **state)
{
    (void)state;
    int64_t start = month_start_wall_ms(FEBRUARY);
    AUTO_CLEAR(metering) struct metering metering = { .spend.at_wall_ms = start + HOUR_MS };
    for (int i = 0; i < 10000; i++) {
        AUTO_FREE char *fleet = xasprintf("%060d", i);
        struct billed_item item = machine_from(start);
        item.name = item.meter.subject.fleet = fleet;
        metering_add(&metering, &item);
    }
    metering_end(&metering, NULL, NULL);
    json_auto_t *json = usage_record_encode(&metering.record, "ns");
    assert_in_range(json_dumpb(json, NULL, 0, JSON_COMPACT), 1, 1 << 20);
    assert_int_equal(metering.spend.spent, 10000 * DOLLAR);
}

static void release_first_sets_aside_what_stays(void **state)
{
    (void)state;
    int64_t now = month_start_wall_ms(FEBRUARY + 1) - 100 * HOUR_MS;
    struct budget budget = { .monthly_limit = 200 * DOLLAR, .releases = true };
    struct spend spend = { now, 50 * DOLLAR, .rate = 11 * DOLLAR, .releasable_rate = 10 * DOLLAR };
    assert_int_equal(budget_outlook(&budget, &spend).release_wall_ms,
                     now + 5 * HOUR_MS - 20 * MINUTE_MS);
    budget.monthly_limit = 1150 * DOLLAR;
    assert_int_equal(budget_outlook(&budget, &spend).release_wall_ms, 0);
}

static void a_launch_needs_money_for_its_minimum_term(void **state)
{
    (void)state;
    struct budget_limits limits = { .left = { "cap", 5 * DOLLAR },
                                    .spendable = { "cap", 5 * DOLLAR } };
    struct budget_request request = { .added_cost = DOLLAR, .minimum_ms = 5 * HOUR_MS };
    struct err err;
    assert_int_equal(budget_limits_check(&limits, &request, &err), 0);
    request.minimum_ms += MINUTE_MS;
    assert_int_equal(budget_limits_check(&limits, &request, &err), -1);
}

static void months_are_read_strictly(void **state)
{
    (void)state;
    int month;
    assert_true(month_parse("2029-12", &month));
    assert_int_equal(month_start_wall_ms(month + 1), timestamp_or_zero("2030-01-01T00:00:00Z"));
    assert_int_equal(month_of(month_start_wall_ms(month + 1) - 1), month);
    const char *const wrong[] = { "", "2030", "2030-00", "2030-1", "2030-01-01", "1969-12", NULL };
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
        assert_false(month_parse(wrong[i], &month));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_minimum_term_is_owed_at_once_and_only_once),
        cmocka_unit_test(hours_beyond_the_monthly_cap_are_free),
        cmocka_unit_test(an_increment_is_owed_when_it_begins_however_often_the_record_is_written),
        cmocka_unit_test(an_increment_counts_in_the_month_in_which_it_begins),
        cmocka_unit_test(a_step_of_the_clock_begins_no_increment),
        cmocka_unit_test(a_budget_foresees_the_next_increment),
        cmocka_unit_test(what_is_gone_is_never_counted_again),
        cmocka_unit_test(what_is_seen_again_counts_on_from_where_it_was_lost),
        cmocka_unit_test(a_disk_that_grows_costs_more_from_then_on),
        cmocka_unit_test(very_many_fleets_lose_their_names_and_no_money),
        cmocka_unit_test(release_first_sets_aside_what_stays),
        cmocka_unit_test(a_launch_needs_money_for_its_minimum_term),
        cmocka_unit_test(months_are_read_strictly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
