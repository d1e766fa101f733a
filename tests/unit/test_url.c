#include "http/url.h"

#include "base/text.h"
#include "unit.h"

static void splits_a_url(void **state)
{
    (void)state;
    static const struct {
        const char *text, *host, *origin, *path, *query;
        int port;
    } cases[] = {
        { "HTTPS://Cloud.Example", "cloud.example", "https://cloud.example", "/", NULL, 443 },
        { "https://a.example:443/b?", "a.example", "https://a.example", "/b", NULL, 443 },
        { "http://a.example:443/%2F/..?q=%20#f", "a.example", "http://a.example:443", "/%2F/..",
          "q=%20", 443 },
        { "http://[::1]:8080", "::1", "http://[::1]:8080", "/", NULL, 8080 },
        { "http://a.example?to=x@b.example", "a.example", "http://a.example", "/", "to=x@b.example",
          80 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLEAR(url) struct url url = { 0 };
        struct err err;
        assert_int_equal(url_parse(cases[i].text, &url, &err), 0);
        assert_string_equal(url.host, cases[i].host);
        assert_string_equal(url.origin, cases[i].origin);
        assert_string_equal(url.path, cases[i].path);
        assert_true(text_equal(url.query, cases[i].query));
        assert_int_equal(url.port, cases[i].port);
    }
}

static void refuses_without_quoting(void **state)
{
    (void)state;
    static const char *const cases[] = {
        NULL,
        "",
        "hush.example",
        "ftp://hush.example",
        "https://",
        "https:/hush.example",
        "https:///hush.example",
        "https://me:hush@a.example",
        "https://hush@a.example",
        "https://a.example:0",
        "https://a.example:65536",
        "https://a.example/hush up",
        "https://a.example/hush\r\n",
        "https://a.example\\hush",
        "https://[fe80::1%25hush]",
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct url url;
        struct err err;
        if (url_parse(cases[i], &url, &err) == 0)
            fail_msg("took %s", cases[i]);
        assert_int_equal(err.kind, ERR_INVALID);
        assert_null(strstr(err.text, "hush"));
    }
}

static void judges_hosts(void **state)
{
    (void)state;
    static const struct {
        const char *host, *entry;
        bool allowed, loopback;
    } cases[] = {
        { "a.example", "A.Example", true, false },
        { "b.a.example", "a.example", false, false },
        { "localhost", "127.0.0.0/8", false, true },
        { "localhost.example", "localhost", false, false },
        { "127.0.0.1.example", "127.0.0.1", false, false },
        { "127.8.9.1", "127.8.9.1", true, true },
        { "::1", "[0:0::1]", true, true },
        { "::ffff:127.0.0.1", "127.0.0.1", true, true },
        { "192.0.2.127", "192.0.2.0/25", true, false },
        { "192.0.2.128", "192.0.2.0/25", false, false },
        { "192.0.2.1", "0.0.0.0/0", true, false },
        { "2001:db8::1", "0.0.0.0/0", false, false },
        { "2001:db8::1", "2001:db8::/32", true, false },
        { "192.0.2.1", "192.0.2.1/33", false, false },
        { "192.0.2.1", "192.0.2.1/-1", false, false },
        { "192.0.2.1", "192.0.2.1/", false, false },
        { "192.0.2.1", "", false, false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLEAR(strlist) struct strlist allowed = { 0 };
        assert_false(host_is_allowed(cases[i].host, &allowed));
        strlist_add(&allowed, cases[i].entry);
        if (host_is_allowed(cases[i].host, &allowed) != cases[i].allowed ||
            host_is_loopback(cases[i].host) != cases[i].loopback)
            fail_msg("misjudged %s under %s", cases[i].host, cases[i].entry);
    }
}

static void allows_plain_http_only_on_loopback(void **state)
{
    (void)state;
    AUTO_CLEAR(strlist) struct strlist allowed = { 0 };
    strlist_split(&allowed, "a.example 127.0.0.1", " ");
    struct err err;
    assert_int_equal(url_check_allowed("https://a.example:8443/v1", &allowed, &err), 0);
    assert_int_equal(url_check_allowed("http://127.0.0.1:8080", &allowed, &err), 0);
    assert_int_equal(url_check_allowed("http://a.example", &allowed, &err), -1);
    assert_contains(err.text, "only on loopback");
    assert_int_equal(url_check_allowed("http://localhost:8080", &allowed, &err), -1);
    assert_int_equal(err.kind, ERR_DENIED);
    assert_true(text_ends_with(err.text, "--allow-endpoint localhost"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_a_url),
        cmocka_unit_test(refuses_without_quoting),
        cmocka_unit_test(judges_hosts),
        cmocka_unit_test(allows_plain_http_only_on_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
