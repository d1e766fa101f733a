/* Droplet sizes as offers, one for each region that sells the size. */
#include "backends/digitalocean/digitalocean.h"

#include "backends/offers/gpu.h"
#include "base/json.h"
#include "base/text.h"

struct shelf {
    const struct strlist *regions;
    struct offer_list *offers;
};

/* Only the slug tells: the API has no field for it. */
bool ocean_size_is_spot(const char *slug)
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
        .spot = ocean_size_is_spot(slug),
        /* Nothing shows whether the team has the contract, so these are tried last. */
        .stock = text_ends_with(slug, "-contracted") ? STOCK_NO_QUOTA : STOCK_UNKNOWN,
        .hardware = hardware,
    };
}

static int add_size(const json_t *size, void *context, struct err *err)
{
    (void)err;
    const struct shelf *shelf = context;
    const char *slug = json_string_at(size, "slug");
    if (!slug || !json_bool_at(size, "available", false))
        return 0;

    struct offer offer = offer_of(size, slug);
    JSON_EACH(item, json_at(size, "regions")) {
        const char *region = json_string_value(item);
        if (region && strlist_allows(shelf->regions, region)) {
            offer.region = text_intern(region);
            *PUSH(shelf->offers) = offer;
        }
    }
    return 0;
}

int ocean_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err)
{
    (void)notes;
    static const struct listing sizes = { .url = "/v2/sizes", .items = "sizes" };
    return cloud_each(c, &sizes, add_size, &(struct shelf){ &c->regions, out }, err);
}
