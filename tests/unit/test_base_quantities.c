/* Durations, timestamps, money and back-off. */
#include <limits.h>
#include <math.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/money.h"
#include "base/timestamp.h"
#include "scratch.h"

#define REFUSED INT64_C(-1)
#define NEW_YEAR_2026_MS INT64_C(1767225600000)

struct reading {
    const char *text;
    int64_t want;
};

static void assert_readings(int64_t (*parse)(const char *text), const struct reading *cases,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parse(cases[i].text) != cases[i].want)
            fail_msg("\"%s\" read as %lld", cases[i].text, (long long)parse(cases[i].text));
}

static int64_t duration_or_refused(const char *text)
{
    int64_t duration_ms;
    struct err err;
    return duration_parse(text, &duration_ms, &err) < 0 ? REFUSED : duration_ms;
}

static void reads_durations(void **state)
{
    (void)state;
    static const struct reading cases[] = {
        { "0", 0 },
        { "500ms", 500 },
        { "1m1ms", 60001 },
        { "1h30m", 90 * MINUTE_MS },
        { "1w2d", 9 * DAY_MS },
        { "999999999w", 7 * DAY_MS * 999999999 },
        { "", REFUSED },
        { "90", REFUSED },
        { "-1s", REFUSED },
        { "1.5h", REFUSED },
        { "30m1h", REFUSED },
        { "1s1s", REFUSED },
        { "1H", REFUSED },
        { "1s ", REFUSED },
        { "1000000000s", REFUSED },
    };
    assert_readings(duration_or_refused, cases, ARRAY_LEN(cases));
}

static void reads_timestamps(void **state)
{
    (void)state;
    static const struct reading cases[] = {
        { "2026-01-01T00:00:00Z", NEW_YEAR_2026_MS },
        { "2026-01-01t00:00:00.5z", NEW_YEAR_2026_MS + 500 },
        { "2026-01-01T00:00:00.123999999Z", NEW_YEAR_2026_MS + 123 },
        { "2026-01-01T05:30:00+05:30", NEW_YEAR_2026_MS },
        { "2025-12-31T16:00:00-08:00", NEW_YEAR_2026_MS },
        { "2026-01-01T00:00:00", 0 },
        { "2026-13-01T00:00:00Z", 0 },
        { "2026-01-01T00:00:00Zulu", 0 },
        { "2026-01-01", 0 },
        { NULL, 0 },
    };
    assert_readings(timestamp_or_zero, cases, ARRAY_LEN(cases));
}

static void reads_money(void **state)
{
    (void)state;
    static const struct reading cases[] = {
        { "0", 0 },
        { "3.39", 3390000 },
        { "0.0000006", 1 },
        { "8.93e-3", 8930 },
        { "", MONEY_NONE },
        { "-1", MONEY_NONE },
        { "nan", MONEY_NONE },
        { "0x10", MONEY_NONE },
        { "1e10", MONEY_NONE },
        { "1.2.3", MONEY_NONE },
        { "$1", MONEY_NONE },
        { NULL, MONEY_NONE },
    };
    assert_readings(money_from_text, cases, ARRAY_LEN(cases));
    assert_int_equal(money_from_dollars(NAN), MONEY_NONE);
    assert_int_equal(money_from_json(NULL), MONEY_NONE);
}

static void formats_for_people(void **state)
{
    (void)state;
    assert_string_equal(duration_format(0).text, "0s");
    assert_string_equal(duration_format(14 * DAY_MS + 90 * MINUTE_MS + 5).text, "14d1h30m5ms");
    assert_string_equal(timestamp_format(NEW_YEAR_2026_MS + 999).text, "2026-01-01T00:00:00Z");
    assert_string_equal(timestamp_format_precise(NEW_YEAR_2026_MS + 7).text,
                        "2026-01-01T00:00:00.007000Z");
    assert_string_equal(money_format(24000000).text, "$24.00");
    assert_string_equal(money_format(8930).text, "$0.00893");
    assert_string_equal(money_format(MONEY_NONE).text, "unknown");
    assert_string_equal(money_format_short(3396389).text, "$3.40");
    assert_string_equal(money_format_short(351389).text, "$0.351");
    assert_string_equal(money_format_short(999600).text, "$1.00");
    assert_string_equal(money_format_short(8930).text, "$0.00893");
    assert_string_equal(money_format_short(MONEY_NONE).text, "unknown");
}

static void reads_back_what_it_wrote(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        int64_t number = (int64_t)(seeded_below(&seed, 1 << 30) * seeded_below(&seed, 4000));
        assert_int_equal(duration_or_refused(duration_format(number).text), number);
        assert_int_equal(timestamp_or_zero(timestamp_format_precise(number).text), number);
        assert_int_equal(money_from_text(money_format(number).text + 1), number);
        json_auto_t *json = money_to_json(number);
        assert_int_equal(money_from_json(json), number);
    }
}

static void backs_off_with_jitter_up_to_a_limit(void **state)
{
    (void)state;
    bool varies = false;
    for (int round = 0; round < 100; round++) {
        assert_in_range(backoff_ms(1, 1000, HOUR_MS), 750, 1000);
        assert_in_range(backoff_ms(4, 1000, HOUR_MS), 6000, 8000);
        assert_in_range(backoff_ms(UINT_MAX, 1000, HOUR_MS), 45 * MINUTE_MS, HOUR_MS);
        varies |= backoff_ms(1, 1000, HOUR_MS) < 1000;
    }
    assert_true(varies);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_durations),
        cmocka_unit_test(reads_timestamps),
        cmocka_unit_test(reads_money),
        cmocka_unit_test(formats_for_people),
        cmocka_unit_test(reads_back_what_it_wrote),
        cmocka_unit_test(backs_off_with_jitter_up_to_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
