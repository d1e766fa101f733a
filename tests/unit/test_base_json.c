#include "unit.h"

#include "base/json.h"

static void leaves_unread_only_what_is_named(void **state)
{
    (void)state;
    static const char *const unread[] = { "bulk", NULL };
    static const struct {
        const char *text, *want; /* NULL: not JSON */
    } cases[] = {
        { "{\"a\":1,\"bulk\":[{\"bulk\":{}}],\"b\":2}", "{\"a\":1,\"bulk\":null,\"b\":2}" },
        { "[{\"bulk\": {}},{\"x\":{\"bulk\":[]}}]", "[{\"bulk\":null},{\"x\":{\"bulk\":null}}]" },
        { "{\"bulk\":[\"]\\\"}\"],\"b\":[]}", "{\"bulk\":null,\"b\":[]}" },
        { "{\"bulk\":\"text\",\"bulky\":[1]}", "{\"bulk\":\"text\",\"bulky\":[1]}" },
        { "[\"bulk\",[1]]", "[\"bulk\",[1]]" },
        { "{\"a\":\"\\\"bulk\\\":[1]\"}", "{\"a\":\"\\\"bulk\\\":[1]\"}" },
        { "{\"bulk\":[1,2", NULL },
        { "],\"bulk\":[1],\"bulk\":[2]", NULL },
        { "{\"bulk\":[\"\\", NULL },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *value = NULL;
        struct err err;
        int outcome =
            json_parse_without(cases[i].text, strlen(cases[i].text), unread, &value, &err);
        assert_int_equal(outcome, cases[i].want ? 0 : -1);
        AUTO_FREE char *text = json_text(value);
        if (cases[i].want)
            assert_string_equal(text, cases[i].want);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(leaves_unread_only_what_is_named) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
