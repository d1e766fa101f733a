#include "unit.h"

#include "backends/offers/gpu.h"
#include "backends/offers/match.h"
#include "base/money.h"
#include "base/yaml.h"

static struct offer *sell(struct offer_list *shop, const char *type, const char *gpu, int count,
                          double dollars)
{
    struct offer *offer = PUSH(shop);
    *offer = (struct offer){
        .region = "west",
        .instance_type = type,
        .price = money_from_dollars(dollars),
        .hardware = {
            .cpus = 8,
            .memory_mib = 32768,
            .gpu = gpu_describe(gpu, count, 0),
            .disk_min_gib = 500,
            .disk_max_gib = 500,
        },
    };
    return offer;
}

static struct offer_list shop_new(void)
{
    struct offer_list shop = { 0 };
    sell(&shop, "cpu", NULL, 0, 0.1);
    sell(&shop, "a10g", "A10G", 1, 1);
    sell(&shop, "rtx", "RTX 4090", 1, 0.4)->zones = "west-a,west-bb";
    sell(&shop, "a100", "A100 80GB PCIe", 2, 3.39)->region = "east";
    struct hardware *big = &sell(&shop, "h100", "H100 SXM", 8, 24)->hardware;
    big->cpus = 96;
    big->fabric = FABRIC_INFINIBAND;
    big->disk_min_gib = 50;
    big->disk_max_gib = 4000;
    sell(&shop, "gh200", "GH200", 1, 2)->hardware.arch = ARCH_ARM;
    sell(&shop, "t4g", "T4g", 1, 0.5)->hardware.arch = ARCH_ARM;
    sell(&shop, "l4", "L4", 1, 0.3)->spot = true;
    sell(&shop, "mi300x", "MI300X", 1, -1);
    return shop;
}

static int parse(const char *yaml, struct demand *demand, struct err *err)
{
    AUTO_FREE char *text = xasprintf("{%s}", yaml);
    json_auto_t *spec = NULL;
    assert_int_equal(yaml_parse(text, strlen(text), &spec, err), 0);
    return demand_parse(spec, demand, err);
}

static struct demand demand_of(const char *yaml)
{
    struct demand demand;
    struct err err;
    if (parse(yaml, &demand, &err) < 0)
        fail_msg("%s", err.text);
    return demand;
}

static void every_bound_must_hold(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "", "cpu a10g rtx a100 h100" },
        { "resources: {gpu: 0}", "cpu" },
        { "resources: {gpu: 1}", "a10g rtx" },
        { "resources: {gpu: h100}", "h100" },
        { "resources: {gpu: A10}", "" },
        { "resources: {gpu: 'H100:0..8'}", "cpu h100" },
        { "resources: {gpu: 'H100:..8'}", "h100" },
        { "resources: {gpu: 24GB}", "a10g rtx" },
        { "resources: {gpu: 79.6GB}", "" },
        { "resources: {gpu: 'nvidia:2..'}", "a100 h100" },
        { "resources: {gpuTotalMemory: 160}", "a100" },
        { "resources: {gpuComputeCapability: '8.9'}", "rtx h100" },
        { "resources: {gpuFormFactor: SXM}", "h100" },
        { "resources: {cpu: 9..}", "h100" },
        { "resources: {memory: ..31GB}", "" },
        { "resources: {disk: 200GB}", "h100" },
        { "resources: {disk: 5TB..}", "" },
        { "resources: {cpu: arm}", "gh200 t4g" },
        { "resources: {gpu: GH200}", "gh200" },
        { "resources: {gpu: GH200, cpu: x86}", "" },
        { "instanceTypes: [T4G, cpu]", "cpu t4g" },
        { "regions: [EAST]", "a100" },
        { "zones: [west-bb]", "rtx" },
        { "zones: [west-b, West-a, west-bbb]", "" },
        { "spotPolicy: Spot", "l4" },
        { "spotPolicy: Any, maxPrice: 0.4", "cpu rtx l4" },
        { "resources: {gpu: amd}", "" },
    };
    AUTO_CLEAR(offer_list) struct offer_list shop = shop_new();

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLEAR(demand) struct demand demand = demand_of(cases[i][0]);
        AUTO_CLEAR(strlist) struct strlist types = { 0 };
        EACH(offer, &shop)
            if (demand_accepts(&demand, offer))
                strlist_add(&types, offer->instance_type);
        AUTO_FREE char *accepted = strlist_join(&types, " ");
        if (strcmp(accepted, cases[i][1]) != 0)
            fail_msg("%s accepts \"%s\"", cases[i][0], accepted);
    }
}

static void a_miss_names_the_bound_and_a_fix(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "resources: {gpu: intel}", "the vendor", "amd, nvidia" },
        { "resources: {gpu: A10}", "the model", "A100, A10G, GH200" },
        { "resources: {gpu: 'RTX-4090:1'}", "the model", "`gpu: RTX4090:1`" },
        { "resources: {gpu: 4090}", "the count", "`gpu: RTX4090`" },
        { "resources: {gpu: 'A100:80'}", "the count", "`gpu: A100:80GB`" },
        { "resources: {gpu: 'H100:4'}", "the count", "`gpu: H100:4..`" },
        { "resources: {gpu: 'H100:16'}", "the count", "`gpu: H100:8..`" },
        { "resources: {gpu: 'A100:40GB'}", "the memory", "`gpu: A100:40GB..`" },
        { "resources: {gpuTotalMemory: 1TB..}", "gpuTotalMemory", "`gpuTotalMemory: 640GB..`" },
        { "resources: {gpuComputeCapability: '10.0'}", "Capability", "\"9.0\"" },
        { "resources: {gpu: A100, gpuFormFactor: SXM}", "gpuFormFactor", "PCIe" },
        { "resources: {cpu: ..2}", "resources.cpu", "`cpu: 0..8`" },
        { "resources: {memory: 16}", "resources.memory", "`memory: 16GB..`" },
        { "resources: {gpu: A100, disk: 200GB}", "disk removed the last 1 of 9",
          "`disk: 200GB..`" },
        { "resources: {gpu: T4g}", "only ARM", "`cpu: arm`" },
        { "resources: {gpu: A100, cpu: arm}", "only x86", "`cpu: x86`" },
        { "resources: {gpu: A100}, instanceTypes: [x]", "instanceTypes", "one of a100" },
        { "resources: {gpu: A100}, regions: [west]", "regions", "one of east" },
        { "zones: [x]", "zones", "west-a, west-bb" },
        { "resources: {gpu: A100}, zones: [x]", "zones", "leave the list out" },
        { "resources: {gpu: L4}", "only spot", "`spotPolicy: Any`" },
        { "resources: {gpu: amd}", "no known price", "prices for mi300x" },
        { "resources: {gpu: 80GB}, maxPrice: 3", "$3.39", "`maxPrice: 3.39`" },
    };
    AUTO_CLEAR(offer_list) struct offer_list shop = shop_new();

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLEAR(demand) struct demand demand = demand_of(cases[i][0]);
        AUTO_FREE char *why = demand_explain(&demand, &shop);
        assert_contains(why, cases[i][1]);
        assert_contains(why, cases[i][2]);
    }
}

static void an_empty_list_is_explained(void **state)
{
    (void)state;
    AUTO_CLEAR(demand) struct demand demand = demand_of("");
    AUTO_FREE char *why = demand_explain(&demand, &(struct offer_list){ 0 });
    assert_contains(why, "no offers at all");
}

static void a_running_machine_is_not_judged_by_its_terms(void **state)
{
    (void)state;
    AUTO_CLEAR(offer_list) struct offer_list shop = { 0 };
    AUTO_CLEAR(demand)
    struct demand demand =
        demand_of("resources: {gpu: L4}, regions: [west], maxPrice: 1, spotPolicy: Spot");
    demand.needs_fabric = true;
    struct offer *machine = sell(&shop, "l4", "L4", 1, 2);

    AUTO_FREE char *why = demand_explain(&demand, &shop);
    assert_contains(why, "`interconnect: Preferred`");
    assert_true(demand_still_fits(&demand, machine));
    machine->region = "east";
    assert_false(demand_still_fits(&demand, machine));
}

static void a_disk_is_the_least_that_fits(void **state)
{
    (void)state;
    static const struct {
        const char *spec;
        int least, most, want;
    } cases[] = {
        { "", 50, 4000, 100 },
        { "", 200, 4000, 200 },
        { "", 25, 25, 25 },
        { "", 500, 500, 500 },
        { "", 0, 0, 0 },
        { "resources: {disk: 10GB..}", 50, 4000, 50 },
        { "resources: {disk: 200.5GB..1TB}", 50, 4000, 201 },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLEAR(demand) struct demand demand = demand_of(cases[i].spec);
        struct offer offer = { .hardware.disk_min_gib = cases[i].least,
                               .hardware.disk_max_gib = cases[i].most };
        assert_true(demand_accepts(&demand, &offer));
        assert_int_equal(demand_disk_gib(&demand, &offer), cases[i].want);
    }
}

static void a_bound_that_cannot_be_read_is_not_dropped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "maxPrice: cheap", "maxPrice" },    { "maxPrice: -1", "maxPrice" },
        { "regions: west", "regions" },       { "zones: [a, 1]", "zones" },
        { "spotPolicy: auto", "spotPolicy" }, { "resources: H100", "resources" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct demand demand;
        struct err err;
        assert_int_equal(parse(cases[i][0], &demand, &err), -1);
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bound_must_hold),
        cmocka_unit_test(a_miss_names_the_bound_and_a_fix),
        cmocka_unit_test(an_empty_list_is_explained),
        cmocka_unit_test(a_running_machine_is_not_judged_by_its_terms),
        cmocka_unit_test(a_disk_is_the_least_that_fits),
        cmocka_unit_test(a_bound_that_cannot_be_read_is_not_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
