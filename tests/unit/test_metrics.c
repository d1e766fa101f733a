#include "unit.h"

#include <math.h>

#include "runtime/metrics.h"

static void expect_written(const char *text)
{
    AUTO_CLEAR(buf) struct buf out = { 0 };
    metrics_write(&out);
    assert_string_equal(buf_text(&out), text);
}

static void counters_add_up_until_they_are_forgotten(void **state)
{
    static const struct metric calls = { .name = "calls_total",
                                         .help = "Calls.",
                                         .labels = { "namespace", "backend" } };

    (void)state;
    metrics_count(&calls, 1, LABELS("a", "do"));
    metrics_count(&calls, 1, LABELS("b", "do"));
    metrics_count(&calls, 2.5, LABELS("a", "do"));
    metrics_forget("a", "fleet", "do");
    metrics_forget("b", "backend", "do");
    expect_written("# HELP calls_total Calls.\n"
                   "# TYPE calls_total counter\n"
                   "calls_total{namespace=\"a\",backend=\"do\"} 3.5\n");
    metrics_forget("a", "backend", "do");
    expect_written("");
}

static void buckets_are_cumulative_and_include_their_bound(void **state)
{
    static const double bounds[] = { 0.5, 60 };
    static const struct metric launch = { "launch_seconds", "Time.", { 0 }, bounds, 2 };

    (void)state;
    metrics_observe(&launch, 0.5, NULL);
    metrics_observe(&launch, 2, NULL);
    metrics_observe(&launch, 100, NULL);
    expect_written("# HELP launch_seconds Time.\n"
                   "# TYPE launch_seconds histogram\n"
                   "launch_seconds_bucket{le=\"0.5\"} 1\n"
                   "launch_seconds_bucket{le=\"60\"} 2\n"
                   "launch_seconds_bucket{le=\"+Inf\"} 3\n"
                   "launch_seconds_sum 102.5\n"
                   "launch_seconds_count 3\n");
}

static void a_label_value_stays_data(void **state)
{
    static const struct metric cost = { .name = "cost", .help = "Cost.", .labels = { "a", "b" } };

    (void)state;
    AUTO_CLEAR(buf) struct buf out = { 0 };
    metrics_write_sample(&out, &cost, INFINITY, LABELS("\"} 1\n\\\xff", NULL));
    assert_string_equal(buf_text(&out), "cost{a=\"\\\"} 1 \\\\?\",b=\"\"} +Inf\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_add_up_until_they_are_forgotten),
        cmocka_unit_test(buckets_are_cumulative_and_include_their_bound),
        cmocka_unit_test(a_label_value_stays_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
