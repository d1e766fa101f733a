#include "unit.h"

#include <stdlib.h>

#include "backends/common/offers/gpu.h"
#include "base/json.h"
#include "base/money.h"

static struct hardware sample_hardware(void)
{
    return (struct hardware){
        .cpus = 96,
        .arch = ARCH_ARM,
        .memory_mib = 1536,
        .gpu = gpu_describe("H100 SXM", 8, 0),
        .disk_min_gib = 100,
        .disk_max_gib = 4000,
        .fabric = FABRIC_ROCE,
        .fabric_ports = 4,
    };
}

static void encode_samples(struct buf *record)
{
    AUTO_CLEAR(offer_list) struct offer_list list = { 0 };
    *PUSH(&list) = (struct offer){ "r1",
                                   "big",
                                   "a,b",
                                   "f2",
                                   "",
                                   31920000,
                                   .spot = true,
                                   .needs_own_gpu_driver = true,
                                   .is_container = true,
                                   .stock = STOCK_NONE,
                                   .minimum_minutes = 60,
                                   .increment_minutes = 10,
                                   .monthly_cap_hours = 672,
                                   .hardware = sample_hardware() };
    *PUSH(&list) = (struct offer){
        .region = "r2", .instance_type = "small", .price = MONEY_NONE, .flex_start = true
    };
    offer_list_encode(&list, record);
}

static void hardware_is_stored_by_name(void **state)
{
    (void)state;
    struct hardware hardware = sample_hardware();
    json_auto_t *json = hardware_to_json(&hardware);
    AUTO_FREE char *text = json_text(json);
    assert_string_equal(text, "{\"cpus\":96,\"arch\":\"arm\",\"memoryGB\":1.5,\"diskGB\":100,"
                              "\"gpuName\":\"H100\",\"gpuCount\":8,\"gpuMemoryGB\":80,"
                              "\"gpuVendor\":\"nvidia\",\"gpuFormFactor\":\"SXM\","
                              "\"gpuComputeCapability\":\"9.0\",\"fabric\":\"RoCE\","
                              "\"fabricPorts\":4}");

    struct hardware back = hardware_from_json(json);
    json_auto_t *again = hardware_to_json(&back);
    assert_true(json_equal(json, again));
    assert_int_equal(back.disk_max_gib, 100);
}

static void what_has_no_value_is_left_out(void **state)
{
    (void)state;
    struct hardware none = hardware_from_json(NULL);
    json_auto_t *json = hardware_to_json(&none);
    AUTO_FREE char *text = json_text(json);
    assert_string_equal(text, "{\"arch\":\"x86\"}");
}

static void a_record_reads_back(void **state)
{
    (void)state;
    AUTO_CLEAR(buf) struct buf record = { 0 };
    AUTO_CLEAR(offer_list) struct offer_list list = { 0 };
    struct err err;
    encode_samples(&record);

    assert_int_equal(offer_list_decode(record.data, record.len, &list, &err), 0);
    assert_int_equal(list.len, 2);
    assert_string_equal(list.items[0].zones, "a,b");
    assert_string_equal(list.items[0].detail, "");
    assert_int_equal(list.items[0].price, 31920000);
    assert_int_equal(list.items[0].hardware.disk_max_gib, 4000);
    assert_true(list.items[0].needs_own_gpu_driver && !list.items[1].needs_own_gpu_driver);
    assert_true(list.items[0].spot && !list.items[0].flex_start);
    assert_true(!list.items[1].spot && list.items[1].flex_start);
    assert_null(list.items[1].zones);
    assert_true(list.items[1].price == MONEY_NONE);
}

static void a_record_of_another_length_is_refused(void **state)
{
    (void)state;
    AUTO_CLEAR(buf) struct buf record = { 0 };
    struct offer_list list = { 0 };
    struct err err;
    encode_samples(&record);

    for (size_t len = 0; len <= record.len + 1; len++)
        if (len != record.len)
            assert_int_equal(offer_list_decode(record.data, len, &list, &err), -1);
    assert_null(list.items);
}

static void whatever_decodes_encodes_to_the_same_bytes(void **state)
{
    (void)state;
    unsigned seed = 1;
    int accepted = 0;

    for (int round = 0; round < 3000; round++) {
        AUTO_CLEAR(buf) struct buf record = { 0 };
        AUTO_CLEAR(buf) struct buf again = { 0 };
        AUTO_CLEAR(offer_list) struct offer_list list = { 0 };
        struct err err;
        encode_samples(&record);
        size_t at = (size_t)rand_r(&seed) % record.len;
        record.data[at] = (char)rand_r(&seed);
        if (offer_list_decode(record.data, record.len, &list, &err) < 0)
            continue;
        accepted++;
        offer_list_encode(&list, &again);
        assert_int_equal(again.len, record.len);
        assert_memory_equal(again.data, record.data, record.len);
    }
    assert_in_range(accepted, 1, 2999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hardware_is_stored_by_name),
        cmocka_unit_test(what_has_no_value_is_left_out),
        cmocka_unit_test(a_record_reads_back),
        cmocka_unit_test(a_record_of_another_length_is_refused),
        cmocka_unit_test(whatever_decodes_encodes_to_the_same_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
