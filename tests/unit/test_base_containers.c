/* Maps, buffers, lists of strings and JSON paths. */
#include "base/json.h"
#include "base/map.h"
#include "base/strlist.h"
#include "scratch.h"

static void map_agrees_with_an_array(void **state)
{
    (void)state;
    AUTO_CLEAR(map) struct map map = { 0 };
    static char values[5000];
    char *model[300] = { 0 };
    uint64_t seed = 1;
    for (size_t step = 0; step < ARRAY_LEN(values); step++) {
        size_t slot = seeded_below(&seed, ARRAY_LEN(model));
        AUTO_FREE char *key = xasprintf("%zu", slot);
        assert_ptr_equal(map_get(&map, key), model[slot]);
        if (model[slot])
            assert_ptr_equal(map_remove(&map, key), model[slot]);
        else
            assert_null(map_put(&map, key, &values[step]));
        model[slot] = model[slot] ? NULL : &values[step];
    }

    const char *previous = values;
    assert_true(map.len > 0);
    MAP_EACH(entry, &map) {
        assert_true((char *)entry->value >= previous); /* insertion order */
        previous = map_remove(&map, entry->key);
    }
    assert_int_equal(map.len, 0);
}

static void buffer_stops_at_its_limit_for_good(void **state)
{
    (void)state;
    AUTO_CLEAR(buf) struct buf buf = { .limit = 4 };
    assert_string_equal(buf_text(&buf), "");
    buf_printf(&buf, "%d", 123);
    buf_puts(&buf, "45");
    buf_putc(&buf, '4');
    assert_true(buf.overflowed);
    AUTO_FREE char *taken = buf_take(&buf);
    assert_string_equal(taken, "123");

    buf_puts(&buf, "1234");
    assert_false(buf.overflowed);
    buf_add(&buf, "", SIZE_MAX);
    assert_true(buf.overflowed);
}

static void list_splits_sorts_and_joins(void **state)
{
    (void)state;
    AUTO_CLEAR(strlist) struct strlist list = { 0 };
    assert_true(strlist_allows(&list, "anything"));
    strlist_split(&list, ",c, a,,", ", ");
    strlist_add_once(&list, "a");
    strlist_add_once(&list, "b");
    strlist_sort(&list);
    AUTO_FREE char *joined = strlist_join(&list, "+");
    assert_string_equal(joined, "a+b+c");
    assert_true(strlist_allows(&list, "B"));
    assert_false(strlist_has(&list, "B"));
    assert_false(strlist_allows(&list, "d"));
}

static void json_paths_take_the_wrong_type_for_absent(void **state)
{
    (void)state;
    static const char text[] = "\xEF\xBB\xBF{\"a\":[{\"b\":\"c\"},3.39,null],\"0\":7}";
    json_auto_t *root = NULL;
    struct err err;
    assert_int_equal(json_parse(text, strlen(text), &root, &err), 0);
    assert_ptr_equal(json_at(root, ""), root);
    assert_string_equal(json_string_at(root, "a.0.b"), "c");
    assert_int_equal(json_int_at(root, "0", -1), 7);
    assert_int_equal(json_int_at(root, "a.1", -1), -1);
    assert_true(json_bool_at(root, "0", true));
    assert_null(json_at(root, "a.2"));
    assert_null(json_at(root, "a.9.b"));
    assert_null(json_at(root, "a.b"));
    assert_null(json_string_at(NULL, "a"));
    AUTO_FREE char *written = json_text(root);
    assert_string_equal(written, text + 3);
}

static void json_errors_quote_nothing_and_depth_is_bounded(void **state)
{
    (void)state;
    json_auto_t *root = NULL;
    struct err err;
    assert_int_equal(json_parse("{\"a\": hush}", 11, &root, &err), -1);
    assert_null(strstr(err.text, "hush"));
    assert_int_equal(json_parse(NULL, 0, &root, &err), -1);

    char text[2 * (JSON_MAX_DEPTH + 1)];
    memset(text, '[', sizeof(text) / 2);
    memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
    assert_int_equal(json_parse(text, sizeof(text), &root, &err), -1);
    assert_contains(err.text, "deeper than 64");
    assert_int_equal(json_parse(text + 1, sizeof(text) - 2, &root, &err), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(buffer_stops_at_its_limit_for_good),
        cmocka_unit_test(list_splits_sorts_and_joins),
        cmocka_unit_test(json_paths_take_the_wrong_type_for_absent),
        cmocka_unit_test(json_errors_quote_nothing_and_depth_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
