/* Plans as offers, one for each region that sells the plan. */
#include "backends/vultr/vultr.h"

#include <math.h>

#include "backends/common/offers/gpu.h"
#include "base/encode.h"
#include "base/text.h"

#define INCREMENT_MINUTES 60
#define MONTHLY_CAP_HOURS 672
#define GPU_MONTHLY_CAP_HOURS 730
/* A plan with less boots from block storage, which is ordered and billed separately. */
#define MIN_DISK_GIB 10
/* Vultr's figures for a card's memory are a little off the table's. */
#define WHOLE_CARD 0.9

struct vultr_offer_scan {
    const struct strlist *regions;
    struct offer_list *offers;
};

/* The number in the word of an id that ends in `unit`, such as 48 for "vram"; else 0. */
static int number_in_id(const char *id, const char *unit)
{
    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    strlist_split(&words, id, "-");
    EACH(word, &words) {
        size_t digits = strspn(*word, "0123456789");
        AUTO_FREE char *number = xstrndup(*word, digits);
        int64_t value = 0;
        if (digits <= 5 && text_equal(*word + digits, unit) && text_to_int(number, &value))
            return (int)value;
    }
    return 0;
}

static const char *model_of(const json_t *plan, const char *id)
{
    const char *in_id = gpu_known_name(id);
    if (vultr_is_metal(id) && text_equal(in_id, "L40"))
        in_id = "L40S";
    return text_or(json_string_at(plan, "gpu_type"), in_id);
}

/* Many plans lack some of the GPU's fields, and only their ids tell. No GPU unless it is whole. */
static struct gpu whole_gpus_of(const json_t *plan, const char *id)
{
    const char *model = model_of(plan, id);
    if (!model)
        return (struct gpu){ 0 };
    /* Vultr has only the larger A100. */
    double card_gib = text_equal(gpu_known_name(model), "A100")
                          ? 80
                          : gpu_describe(model, 1, 0).memory_mib / 1024.0;
    double total_gib = json_count_at(plan, "gpu_vram_gb") ?: number_in_id(id, "vram");
    if (total_gib > 0 && total_gib < card_gib * WHOLE_CARD)
        return (struct gpu){ 0 };

    int count = 0;
    if (json_at(plan, "gpu_count"))
        count = json_count_at(plan, "gpu_count"); /* 0 for a fraction, such as "1/8" */
    else if (vultr_is_metal(id))
        count = number_in_id(id, "") ?: 1;
    else if (card_gib > 0)
        count = (int)lround(total_gib / card_gib);
    return gpu_describe(model, count, count && card_gib <= 0 ? total_gib / count : card_gib);
}

static bool has_gpus(const json_t *plan, const char *id)
{
    return text_starts_with(id, "vcg-") || text_ends_with(id, "-gpu") ||
           json_count_at(plan, "gpu_vram_gb") ||
           gpu_known_name(text_or(json_string_at(plan, "gpu_type"), ""));
}

/* False for a plan that is not offered. */
static bool read_plan(const json_t *plan, const char *id, struct offer *out)
{
    int disk_gib = json_count_at(plan, "disk");
    struct gpu gpu = has_gpus(plan, id) ? whole_gpus_of(plan, id) : (struct gpu){ 0 };
    bool is_free = json_number_at(plan, "hourly_cost", 1) <= 0;
    bool lacks_ipv4 = text_ends_with(id, "-v6");
    if (!json_bool_at(plan, "deploy_ondemand", true) || is_free || lacks_ipv4 ||
        disk_gib < MIN_DISK_GIB || (has_gpus(plan, id) && !gpu.count))
        return false;

    *out = (struct offer){
        .instance_type = text_intern(id),
        .minimum_minutes = INCREMENT_MINUTES,
        .increment_minutes = INCREMENT_MINUTES,
        .monthly_cap_hours = gpu.count ? GPU_MONTHLY_CAP_HOURS : MONTHLY_CAP_HOURS,
        .hardware = {
            .cpus = json_count_at(plan, vultr_is_metal(id) ? "cpu_threads" : "vcpu_count"),
            .arch = gpu_is_grace(gpu.name) ? ARCH_ARM : ARCH_X86,
            .memory_mib = json_count_at(plan, "ram"),
            .gpu = gpu,
            .disk_min_gib = disk_gib,
            .disk_max_gib = disk_gib,
        },
    };
    return true;
}

static MUST_CHECK int add_plan(const json_t *plan, void *context, struct err *err)
{
    (void)err;
    const struct vultr_offer_scan *scan = context;
    const char *id = json_string_at(plan, "id");
    struct offer offer;
    if (text_is_empty(id) || !read_plan(plan, id, &offer))
        return 0;

    JSON_EACH(location, json_at(plan, "locations")) {
        const char *region = json_string_value(location);
        if (text_is_empty(region) || !strlist_allows(scan->regions, region))
            continue;
        const json_t *local = json_object_get(json_at(plan, "location_cost"), region);
        offer.region = text_intern(region);
        offer.price = json_price_at(local ? local : plan, "hourly_cost");
        *PUSH(scan->offers) = offer;
    }
    return 0;
}

/* It is not known whether availability covers bare metal, so its absence proves nothing. */
static MUST_CHECK int read_stock(struct cloud *c, const char *region, struct offer_list *offers,
                                 struct err *err)
{
    AUTO_FREE char *url = url_format("/regions/%s/availability", region);
    json_auto_t *reply = NULL;
    if (cloud_get(c, url, &reply, err) < 0)
        return -1;
    const json_t *available = json_at(reply, "available_plans");
    if (!json_is_array(available))
        return cloud_bad_reply(CALL_READ, "available_plans", err);

    EACH(offer, offers) {
        if (!text_equal(offer->region, region))
            continue;
        if (json_find(available, "", offer->instance_type))
            offer->stock = STOCK_AVAILABLE;
        else if (!vultr_is_metal(offer->instance_type))
            offer->stock = STOCK_NONE;
    }
    return 0;
}

int vultr_offers(struct cloud *c, struct offer_list *out, struct strlist *warnings, struct err *err)
{
    static const struct listing vms = { "/plans?type=all", .items = "plans" };
    static const struct listing metal = { "/plans-metal", .items = "plans_metal" };
    struct vultr_offer_scan scan = { &c->regions, out };
    if (cloud_each(c, &vms, add_plan, &scan, err) < 0 ||
        cloud_each(c, &metal, add_plan, &scan, err) < 0)
        return -1;

    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    EACH(offer, out)
        strlist_add_once(&regions, offer->region);
    EACH(region, &regions) {
        if (read_stock(c, *region, out, err) == 0)
            continue;
        if (err->kind == ERR_THROTTLED)
            return -1;
        strlist_addf(warnings, "the stock in %s is unknown: %s", *region, err->text);
    }
    return 0;
}
