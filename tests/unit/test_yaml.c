#include "base/yaml.h"

#include "base/json.h"
#include "scratch.h"

/* The documents as compact JSON, or the error. */
static char *read_bytes(const char *text, size_t len)
{
    json_auto_t *documents = NULL;
    struct err err;
    return yaml_parse_all(text, len, &documents, &err) < 0 ? xstrdup(err.text)
                                                           : json_text(documents);
}

static void assert_reads(const char *text, const char *want)
{
    AUTO_FREE char *got = read_bytes(text, strlen(text));
    assert_string_equal(got, want);
}

static void types_scalars_as_kubectl_does(void **state)
{
    (void)state;
    assert_reads("[yes, Off, n, ~, Null, 'yes', yEs]",
                 "[[true,false,false,null,null,\"yes\",\"yEs\"]]");
    assert_reads("[0, -12, +3, 0x1F, 0o17, 017, 09, 0b11, 1_000]", "[[0,-12,3,31,15,15,9,3,1000]]");
    assert_reads("[2.50, .5, 2.0, 1e3, 8.10, -9223372036854775808]",
                 "[[2.5,0.5,2,1000,8.1,-9223372036854775808]]");
    assert_reads("[1..4, 2.., 12:30, 2026-01-02, 0x, 1e999, inf, _1]",
                 "[[\"1..4\",\"2..\",\"12:30\",\"2026-01-02\",\"0x\",\"1e999\",\"inf\",\"_1\"]]");
    assert_reads("[!!str 1, !!int '2', !!binary aGk=, !own 3]", "[[\"1\",2,\"hi\",\"3\"]]");
    assert_reads("{1: a, on: b, '': }", "[{\"1\":\"a\",\"true\":\"b\",\"\":null}]");
}

static void merges_with_own_keys_first(void **state)
{
    (void)state;
    assert_reads("[&a {p: 1, q: 1}, &b {q: 2, r: 2}, {p: 3, <<: [*a, *b]}, {'<<': 4}]",
                 "[[{\"p\":1,\"q\":1},{\"q\":2,\"r\":2},{\"p\":3,\"q\":1,\"r\":2},{\"<<\":4}]]");
}

static void skips_empty_documents(void **state)
{
    (void)state;
    assert_reads("", "[]");
    assert_reads("---\n# nothing\n---\na: 1\n---\n---\nb: 2\n---\n", "[{\"a\":1},{\"b\":2}]");
    json_t *document;
    struct err err;
    assert_int_equal(yaml_parse("a\n---\nb", 7, &document, &err), -1);
    assert_contains(err.text, "but found 2");
}

static void reads_files_as_editors_save_them(void **state)
{
    (void)state;
    static const char want[] = "[{\"run\":\"a\\nb\\n\"}]", crlf[] = "run: |\r\n  a\r\n  b\r\n";
    AUTO_FREE char *marked = xasprintf("\xEF\xBB\xBF%s", crlf);
    assert_reads(marked, want);
    for (size_t low = 0; low < 2; low++) {
        unsigned char wide[2 * sizeof(crlf)] = { 0 };
        wide[low] = 0xFF;
        wide[!low] = 0xFE;
        for (size_t i = 0; crlf[i]; i++)
            wide[2 + 2 * i + low] = (unsigned char)crlf[i];
        AUTO_FREE char *got = read_bytes((char *)wide, sizeof(wide));
        assert_string_equal(got, want);
    }
}

static void names_the_line_and_no_value(void **state)
{
    (void)state;
    static const struct {
        const char *text, *want;
    } cases[] = {
        { "a: hush\nb: 1\na: hush", "line 3: the key \"a\" is repeated" },
        { "a: 1\nb: \"hush", "line 2: not YAML" },
        { "a:\n\tb: hush", "line 2: not YAML" },
        { "a: 1\nb: hush\xE9\n", "line 2: not YAML" },
        { "a: *hush", "line 1: an alias names no earlier anchor" },
        { "a: &hush [*hush]", "line 1: an alias names no earlier anchor" },
        { "&hush a\n---\n*hush", "line 3: an alias names no earlier anchor" },
        { "a: !!int hush", "line 1: a value does not fit its tag" },
        { "a: -.inf", "line 1: a number is not finite" },
        { "[hush]: 1", "line 1: a key must be" },
        { "\"hush\\0\": 1", "line 1: a key must be" },
        { "<<: hush", "line 1: << takes a mapping" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *got = read_bytes(cases[i].text, strlen(cases[i].text));
        assert_contains(got, cases[i].want);
        assert_null(strstr(got, "hush"));
    }
}

static char *nested(size_t depth, const char *inner)
{
    struct buf text = { 0 };
    for (size_t i = 0; i < depth; i++)
        buf_putc(&text, '[');
    buf_puts(&text, inner);
    for (size_t i = 0; i < depth; i++)
        buf_putc(&text, ']');
    return buf_take(&text);
}

static void bounds_depth_and_aliases(void **state)
{
    (void)state;
    AUTO_FREE char *deepest = nested(JSON_MAX_DEPTH, ""), *listed = nested(1, deepest);
    assert_reads(deepest, listed);
    assert_reads(listed, "line 1: YAML nests deeper than 64 levels");
    AUTO_FREE char *half = nested(40, ""), *holder = nested(40, "*a");
    AUTO_FREE char *stacked = xasprintf("- &a %s\n- %s", half, holder);
    assert_reads(stacked, "line 2: YAML nests deeper than 64 levels");

    AUTO_CLEAR(buf) struct buf doubling = { 0 };
    buf_puts(&doubling, "[&a0 x");
    for (int i = 0; i < 40; i++)
        buf_printf(&doubling, ", &a%d [*a%d, *a%d]", i + 1, i, i);
    buf_putc(&doubling, ']');
    assert_reads(buf_text(&doubling), "line 1: aliases expand past the limit of 8 MiB");
}

static void writes_block_style(void **state)
{
    (void)state;
    json_auto_t *value =
        json_pack("{s:[s,s,s,s,s], s:{s:f, s:f, s:n}, s:s, s:[]}", "words", "H100:8", "off", "7.5",
                  "12:30", "", "y", "price", 3.39, "tiny", 1e-6, "none", "run", "a\nb\n", "empty");
    AUTO_CLEAR(buf) struct buf text = { 0 };
    yaml_write(value, &text);
    assert_string_equal(buf_text(&text),
                        "words:\n- H100:8\n- \"off\"\n- \"7.5\"\n- \"12:30\"\n- \"\"\n"
                        "\"y\":\n  price: 3.39\n  tiny: 1.0e-06\n  none: null\n"
                        "run: |\n  a\n  b\n"
                        "empty: []\n");
}

static void reads_back_any_string_it_wrote(void **state)
{
    (void)state;
    static const char *const pieces[] = {
        " ",
        "\n",
        "\r",
        "\t",
        ":",
        "#",
        "-",
        "---",
        "<<",
        "'",
        "\"",
        "\\",
        "0",
        "1",
        ".",
        "e",
        "no",
        "~",
        "*",
        "é",
        "\xC2\x85",
        "\xE2\x80\xA8",
        "\xEF\xBB\xBF",
        "\x01",
    };
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_CLEAR(buf) struct buf word = { 0 }, text = { 0 };
        for (size_t left = seeded_below(&seed, 5); left > 0; left--)
            buf_puts(&word, pieces[seeded_below(&seed, ARRAY_LEN(pieces))]);
        json_auto_t *value = json_pack("{s:[s]}", buf_text(&word), buf_text(&word));
        json_auto_t *twice = json_pack("[O,O]", value, value);
        yaml_write(value, &text);
        buf_puts(&text, "---\n");
        yaml_write(value, &text);
        AUTO_FREE char *want = json_text(twice);
        assert_reads(buf_text(&text), want);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_scalars_as_kubectl_does),
        cmocka_unit_test(merges_with_own_keys_first),
        cmocka_unit_test(skips_empty_documents),
        cmocka_unit_test(reads_files_as_editors_save_them),
        cmocka_unit_test(names_the_line_and_no_value),
        cmocka_unit_test(bounds_depth_and_aliases),
        cmocka_unit_test(writes_block_style),
        cmocka_unit_test(reads_back_any_string_it_wrote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
