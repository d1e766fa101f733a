/* Droplet sizes as offers, one for each region that sells the size. */
#include "backends/digitalocean/digitalocean.h"

#include "backends/common/lifecycle/prerequisite.h"
#include "backends/common/offers/gpu.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"

#define MONTHLY_CAP_HOURS 672

struct digitalocean_offer_scan {
    const struct strlist *regions;
    struct offer_list *offers;
};

/* Only the slug tells: the API has no field for it. */
bool digitalocean_size_is_spot(const char *slug)
{
    return text_ends_with(slug, "-spot");
}

static struct gpu gpu_of(const json_t *size)
{
    int count = json_count_at(size, "gpu_info.count");
    /* The figure is for all of the GPUs together. */
    double memory_gib = count ? json_number_at(size, "gpu_info.vram.amount", 0) / count : 0;
    const char *model = text_or(json_string_at(size, "gpu_info.model"), "unknown");
    return gpu_describe(model, count, memory_gib);
}

static struct offer offer_of(const json_t *size, const char *slug)
{
    /* Scratch disks are left out, since what is on them does not last. */
    int disk_gib = json_count_at(size, "disk");
    struct hardware hardware = {
        .cpus = json_count_at(size, "vcpus"),
        .memory_mib = json_count_at(size, "memory"),
        .gpu = gpu_of(size),
        .disk_min_gib = disk_gib,
        .disk_max_gib = disk_gib,
    };
    return (struct offer){
        .instance_type = text_intern(slug),
        .price = json_price_at(size, "price_hourly"),
        .spot = digitalocean_size_is_spot(slug),
        /* Nothing shows whether the team has the contract, so these are tried last. */
        .stock = text_ends_with(slug, "-contracted") ? STOCK_NO_QUOTA : STOCK_UNKNOWN,
        .minimum_minutes = 1,
        /* A GPU size's monthly price is that of a whole month, so it is no cap. */
        .monthly_cap_hours = hardware.gpu.count ? 0 : MONTHLY_CAP_HOURS,
        .hardware = hardware,
    };
}

static MUST_CHECK int add_size(const json_t *size, void *context, struct err *err)
{
    (void)err;
    const struct digitalocean_offer_scan *scan = context;
    const char *slug = json_string_at(size, "slug");
    if (!slug || !json_bool_at(size, "available", false))
        return 0;

    struct offer offer = offer_of(size, slug);
    JSON_EACH(item, json_at(size, "regions")) {
        const char *region = json_string_value(item);
        if (region && strlist_allows(scan->regions, region)) {
            offer.region = text_intern(region);
            *PUSH(scan->offers) = offer;
        }
    }
    return 0;
}

static void warn_vpcs(struct cloud *c, struct strlist *warnings)
{
    const char *region = NULL;
    json_t *id = NULL;
    json_object_foreach(json_at(c->settings, "vpcs"), region, id) {
        AUTO_FREE char *url = url_format("/v2/vpcs/%s", json_string_value(id));
        json_auto_t *reply = NULL;
        struct err why;
        bool is_missing = cloud_get(c, url, &reply, &why) == 0
                              ? !text_equal_nocase(json_string_at(reply, "vpc.region"), region)
                              : why.kind == ERR_NOT_FOUND;
        if (is_missing)
            prerequisite_warn(warnings, "the VPC that digitalocean.vpcs names in %s", region);
    }
}

static void warn_project(struct cloud *c, struct strlist *warnings)
{
    const char *project = json_string_at(c->settings, "project");
    struct err why;
    if (project && digitalocean_find_project(c, project, NULL, &why) < 0)
        strlist_add(warnings, why.text);
}

int digitalocean_offers(struct cloud *c, struct offer_list *out, struct strlist *warnings,
                        struct err *err)
{
    static const struct listing sizes = { .url = "/v2/sizes", .items = "sizes" };
    if (cloud_each(c, &sizes, add_size, &(struct digitalocean_offer_scan){ &c->regions, out },
                   err) < 0)
        return -1;
    warn_vpcs(c, warnings);
    warn_project(c, warnings);
    return 0;
}
