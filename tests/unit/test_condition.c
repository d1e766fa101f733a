#include "unit.h"

#include "base/buf.h"
#include "base/json.h"
#include "kube/condition.h"

static void times_move_only_with_what_they_date(void **state)
{
    static const struct {
        enum standing standing;
        int64_t now_ms, ready_since_ms, standing_since_ms;
        const char *ready, *second_type;
    } steps[] = {
        { STANDING_RECONCILING, 1999, 1000, 1000, "False", "Reconciling" },
        { STANDING_RECONCILING, 2000, 1000, 1000, "False", "Reconciling" },
        { STANDING_STALLED, 3000, 1000, 3000, "False", "Stalled" },
        { STANDING_READY, 4000, 4000, 4000, "True", "none" },
        { STANDING_READY, 5000, 4000, 4000, "True", "none" },
        { STANDING_STALLED, 6000, 6000, 6000, "False", "Stalled" },
    };

    (void)state;
    AUTO_CLEAR(readiness) struct readiness stored = readiness_decode(NULL);
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        AUTO_CLEAR(readiness) struct readiness next = { 0 };
        readiness_set(&next, steps[i].standing, "Reason", "step %zu", i);
        readiness_date(&next, &stored, steps[i].now_ms);
        assert_false(readiness_equal(&next, &stored));

        json_auto_t *conditions = readiness_encode(&next, 7);
        const char *second_type = json_string_at(conditions, "1.type");
        assert_string_equal(json_string_at(conditions, "0.status"), steps[i].ready);
        assert_int_equal(json_int_at(conditions, "0.observedGeneration", 0), 7);
        assert_string_equal(second_type ? second_type : "none", steps[i].second_type);
        assert_null(json_at(conditions, "2"));

        readiness_clear(&stored);
        stored = readiness_decode(conditions);
        assert_true(readiness_equal(&next, &stored));
        assert_int_equal(stored.ready_since_ms, steps[i].ready_since_ms);
        assert_int_equal(stored.standing_since_ms, steps[i].standing_since_ms);
    }
}

static void a_long_message_is_cut_between_characters(void **state)
{
    (void)state;
    AUTO_CLEAR(buf) struct buf message = { 0 };
    for (int i = 0; i < 1000; i++)
        buf_puts(&message, "€");

    AUTO_CLEAR(readiness) struct readiness readiness = { 0 };
    readiness_set(&readiness, STANDING_STALLED, "Reason", "a\n\xff%s", buf_text(&message));
    assert_int_equal(strlen(readiness.message), 1998);
    json_auto_t *conditions = readiness_encode(&readiness, 1);
    assert_contains(json_string_at(conditions, "0.message"), "a ?€");
}

static void conditions_of_any_shape_are_read(void **state)
{
    (void)state;
    json_auto_t *odd =
        json_pack("[i, {s:i}, {s:s, s:s}]", 1, "type", 2, "type", "Ready", "status", "Unknown");
    AUTO_CLEAR(readiness) struct readiness readiness = readiness_decode(odd);
    assert_int_equal(readiness.standing, STANDING_RECONCILING);

    json_auto_t *none = readiness_encode(&(struct readiness){ 0 }, 1);
    assert_int_equal(json_array_size(none), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_move_only_with_what_they_date),
        cmocka_unit_test(a_long_message_is_cut_between_characters),
        cmocka_unit_test(conditions_of_any_shape_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
