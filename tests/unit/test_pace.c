#include "unit.h"

#include "reconcilers/backend/pace.h"

static void a_listing_is_due_when_it_is_worth_its_calls(void **state)
{
    (void)state;
    /* The last listing ended at 100,000 and took 5 calls. */
    static const struct {
        const char *name;
        int per_minute;
        int64_t poll_ms, took_ms, launched_ms, want_ms;
    } cases[] = {
        { "a second after a quick one", 0, 30000, 300, 0, 101000 },
        { "as long after a slow one as it took", 0, 30000, 4000, 0, 104000 },
        { "within half of the rate limit", 60, 30000, 300, 0, 110000 },
        { "never later than pollInterval", 60, 2000, 300, 0, 102000 },
        { "as usual, if it showed the last launch", 0, 30000, 300, 99000, 101000 },
        { "at once, if it may have missed the last launch", 0, 30000, 300, 99720, 100000 },
        { "just after the last launch", 0, 30000, 300, 100200, 100300 },
        { "later than usual while launches go on", 0, 30000, 300, 101500, 101600 },
        { "but not put off for ever", 0, 30000, 300, 101790, 101800 },
        { "nor for over 15 s", 0, 30000, 4000, 120000, 115000 },
        { "not put off under a rate limit", 600, 30000, 2000, 110000, 102000 },
        { "not sooner for a launch than the rate limit allows", 60, 30000, 300, 100200, 110000 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct backend backend = { .requests_per_minute = cases[i].per_minute,
                                   .poll_ms = cases[i].poll_ms };
        struct pace pace = { .launched_ms = cases[i].launched_ms };
        pace_after_listing(&pace, &backend,
                           (struct listing_cost){ 100000 - cases[i].took_ms, 100000, 5 });
        if (pace_due_ms(&pace, false) != cases[i].want_ms)
            fail_msg("%s: due at %lld", cases[i].name, (long long)pace_due_ms(&pace, false));
    }
}

static void launches_that_wait_put_a_listing_off(void **state)
{
    (void)state;
    struct backend backend = { .poll_ms = 30000 };
    struct pace pace = { .launched_ms = 100200 };
    pace_after_listing(&pace, &backend, (struct listing_cost){ 99700, 100000, 5 });
    assert_int_equal(pace_due_ms(&pace, true), 101800);
}

static void an_early_listing_is_not_followed_by_another(void **state)
{
    (void)state;
    struct backend backend = { .poll_ms = 30000 };
    struct pace pace = { .usual_ms = 100500 };
    pace_after_listing(&pace, &backend, (struct listing_cost){ 99700, 100000, 5 });
    pace.launched_ms = 100200;
    assert_int_equal(pace_due_ms(&pace, false), 101000);
}

static void a_launch_does_not_cut_a_back_off_short(void **state)
{
    (void)state;
    struct pace pace = { .launched_ms = 1000 };
    pace_after_failure(&pace, 60000);
    assert_int_equal(pace_due_ms(&pace, false), 60000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listing_is_due_when_it_is_worth_its_calls),
        cmocka_unit_test(launches_that_wait_put_a_listing_off),
        cmocka_unit_test(an_early_listing_is_not_followed_by_another),
        cmocka_unit_test(a_launch_does_not_cut_a_back_off_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
