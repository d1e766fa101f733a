/* The expected signatures were made by the signer of Crusoe's Go client, from a made-up key. */
#include "unit.h"

#include "backends/crusoe/signature.h"

#define VMS "/v1/projects/11111111-2222-3333-4444-555555555555/compute/vms/instances"

static void signs_as_crusoes_client_does(void **state)
{
    (void)state;
    static const struct {
        const char *method, *target, *signature;
    } cases[] = {
        { "GET", "/v1/capacities", "UjnrmO_wbsEYw3wpg__qZytdchuHP7aeKR0u0pf8igg" },
        { "POST", VMS, "Wb1Fh_KXSpGcWWu-TNGXI4Q9sUn8Yf7dlogYW0Veff4" },
        { "GET", VMS "?names=fleet-a,fleet-b&limit=100",
          "V5PxVJa6p2MexKeLgLr4vEtHw_b6Rgd2wM6UowUPs5c" },
        { "GET", VMS "?names=fleet%2da%2cfleet-b&limit=100",
          "V5PxVJa6p2MexKeLgLr4vEtHw_b6Rgd2wM6UowUPs5c" },
        { "GET",
          VMS "/operations?state=IN_PROGRESS&lower_time_bound=2026-01-02T03:00:00Z&state=FAILED",
          "yesmP-FyvedjjNwLiJ_RZWjv8dTzXgkVuXavwXVl0SI" },
    };
    struct err err;
    AUTO_CLEAR(buf) struct buf key = { 0 };
    assert_int_equal(crusoe_decode_key("-_-_AAECAwQFBgcICQoLDA", &key, &err), 0);

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = xasprintf("https://example.com%s", cases[i].target);
        AUTO_CLEAR(url) struct url url = { 0 };
        assert_int_equal(url_parse(text, &url, &err), 0);
        AUTO_FREE char *got = crusoe_sign(&key, cases[i].method, &url, "2026-01-02T03:04:05Z");
        assert_string_equal(got, cases[i].signature);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(signs_as_crusoes_client_does) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
