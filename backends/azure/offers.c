/* An offer is a size in a region, regular or spot. Quota and prices are added if they can be had.
 */
#include "backends/azure/azure.h"

#include <stdlib.h>

#include "backends/settings.h"
#include "backends/shapes.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/money.h"
#include "base/text.h"

#define LARGEST_DISK_GIB 4095
#define LARGEST_GENERATION_1_DISK_GIB 2048

/* One region's offers, while they are put together. */
struct shelf {
    const char *region;
    json_t *cores_left; /* by the quota's name, in lower case */
    struct offer_list offers;
};

static void shelf_clear(struct shelf *shelf)
{
    json_decref(shelf->cores_left);
    offer_list_clear(&shelf->offers);
}

static int note_usage(const json_t *usage, void *cores_left, struct err *err)
{
    (void)err;
    AUTO_FREE char *name = text_lowercase(json_string_at(usage, "name.value"));
    int left = json_count_at(usage, "limit") - json_count_at(usage, "currentValue");
    if (name)
        json_object_set_new(cores_left, name, json_integer(left));
    return 0;
}

static bool exceeds(const struct shelf *shelf, const char *quota, int cores)
{
    AUTO_FREE char *name = text_lowercase(text_or(quota, ""));
    const json_t *left = json_object_get(shelf->cores_left, name);
    return left && json_integer_value(left) < cores;
}

static const json_t *capability(const json_t *sku, const char *name)
{
    return json_at(json_find(json_at(sku, "capabilities"), "name", name), "value");
}

static bool says(const json_t *sku, const char *name, const char *word)
{
    return text_contains_nocase(json_string_value(capability(sku, name)), word);
}

static const char *zones_of(const json_t *sku)
{
    AUTO_CLEAR(strlist) struct strlist barred = { 0 };
    JSON_EACH(restriction, json_at(sku, "restrictions"))
        json_strings_at(restriction, "restrictionInfo.zones", &barred);
    AUTO_CLEAR(strlist) struct strlist zones = { 0 };
    JSON_EACH(zone, json_at(sku, "locationInfo.0.zones"))
        if (json_is_string(zone) && !strlist_has(&barred, json_string_value(zone)))
            strlist_add(&zones, json_string_value(zone));
    strlist_sort(&zones);
    AUTO_FREE char *joined = strlist_join(&zones, ",");
    return zones.len ? text_intern(joined) : NULL;
}

static const char *detail_of(const json_t *sku)
{
    bool is_old = says(sku, "HyperVGenerations", "V1") && !says(sku, "HyperVGenerations", "V2");
    AUTO_FREE char *detail =
        xasprintf("%s,%s,%s", is_old ? AZURE_GENERATION_1_ONLY : "",
                  says(sku, "AcceleratedNetworkingEnabled", "True") ? AZURE_ACCELERATED : "",
                  says(sku, "PremiumIO", "True") ? AZURE_PREMIUM : "");
    return text_intern(detail);
}

static bool describe(const json_t *sku, struct offer *offer)
{
    struct hardware *hardware = &offer->hardware;
    double memory_gib = strtod(text_or(json_string_value(capability(sku, "MemoryGB")), ""), NULL);
    int gpus = json_count_at(capability(sku, "GPUs"), "");
    if (!(memory_gib > 0 && memory_gib < 1e6) ||
        (gpus && !azure_describe_gpu(offer->instance_type, gpus, &hardware->gpu)))
        return false;

    hardware->cpus = json_count_at(capability(sku, "vCPUsAvailable"), "");
    if (!hardware->cpus)
        hardware->cpus = json_count_at(capability(sku, "vCPUs"), "");
    hardware->memory_mib = (int64_t)(memory_gib * 1024);
    hardware->arch = says(sku, "CpuArchitectureType", "Arm64") ? ARCH_ARM : ARCH_X86;
    hardware->fabric = says(sku, "RdmaEnabled", "True") ? FABRIC_INFINIBAND : FABRIC_NONE;
    offer->zones = zones_of(sku);
    offer->detail = detail_of(sku);
    hardware->disk_min_gib = azure_least_disk_gib(offer);
    hardware->disk_max_gib = text_contains_nocase(offer->detail, AZURE_GENERATION_1_ONLY)
                                 ? LARGEST_GENERATION_1_DISK_GIB
                                 : LARGEST_DISK_GIB;
    return true;
}

static int add_sku(const json_t *sku, void *context, struct err *err)
{
    (void)err;
    struct shelf *shelf = context;
    if (!text_equal(json_string_at(sku, "resourceType"), "virtualMachines") ||
        json_find(json_at(sku, "restrictions"), "type", "Location"))
        return 0;
    struct offer offer = { shelf->region, json_intern_at(sku, "name"), .price = MONEY_NONE };
    if (!offer.instance_type || !describe(sku, &offer))
        return 0;

    int cores = json_count_at(capability(sku, "vCPUs"), "");
    if (exceeds(shelf, json_string_at(sku, "family"), cores) || exceeds(shelf, "cores", cores))
        offer.stock = STOCK_NO_QUOTA;
    *PUSH(&shelf->offers) = offer;

    if (says(sku, "LowPriorityCapable", "True")) {
        offer.spot = true;
        offer.stock = exceeds(shelf, "lowPriorityCores", cores) ? STOCK_NO_QUOTA : STOCK_UNKNOWN;
        /* InfiniBand works within an availability set, which takes no spot machines. */
        offer.hardware.fabric = FABRIC_NONE;
        *PUSH(&shelf->offers) = offer;
    }
    return 0;
}

static int read_quota(struct cloud *c, struct shelf *shelf, struct err *err)
{
    AUTO_FREE char *url = url_format("/subscriptions/%s/providers/Microsoft.Compute/locations/%s"
                                     "/usages?api-version=" AZURE_COMPUTE_VERSION,
                                     json_string_at(c->settings, "subscriptionID"), shelf->region);
    struct listing listing = { .url = url, .items = "value" };
    return cloud_each(c, &listing, note_usage, shelf->cores_left, err);
}

static int read_sizes(struct cloud *c, struct shelf *shelf, struct err *err)
{
    AUTO_FREE char *filter = xasprintf("location eq '%s'", shelf->region);
    AUTO_FREE char *url = url_format(
        "/subscriptions/%s/providers/Microsoft.Compute/skus?api-version=2019-04-01&$filter=%s",
        json_string_at(c->settings, "subscriptionID"), filter);
    struct call slow = { .timeout_ms = 2 * MINUTE_MS };
    return cloud_each(c, &(struct listing){ url, "value", .call = &slow }, add_sku, shelf, err);
}

static int add_region(struct cloud *c, const char *region, struct offer_list *out,
                      struct strlist *notes, struct err *err)
{
    /* It goes between the quotes of a filter. */
    if (region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789")])
        return err_set(err, ERR_INVALID, "it is not the name of a region, such as eastus");

    AUTO_CLEAR(shelf) struct shelf shelf = { text_intern(region), .cores_left = json_object() };
    struct err why;
    bool knows_quota = read_quota(c, &shelf, &why) == 0;
    if (read_sizes(c, &shelf, err) < 0)
        return -1;
    if (shelf.offers.len == 0)
        return 0;
    if (!knows_quota)
        strlist_addf(notes, "quota in %s is unknown: %s", region, why.text);
    if (azure_set_prices(c, region, &shelf.offers, &why) < 0)
        strlist_addf(notes, "prices in %s must come from prices or catalogURL: %s", region,
                     why.text);
    EACH(offer, &shelf.offers)
        *PUSH(out) = *offer;
    return 0;
}

static int add_location(const json_t *location, void *regions, struct err *err)
{
    (void)err;
    const char *name = json_string_at(location, "name");
    if (name && !text_equal(json_string_at(location, "metadata.regionType"), "Logical"))
        strlist_add(regions, name);
    return 0;
}

static int find_regions(struct cloud *c, struct strlist *out, struct err *err)
{
    EACH(region, &c->regions)
        *PUSH(out) = text_lowercase(*region);
    if (out->len)
        return 0;
    AUTO_FREE char *url = url_format("/subscriptions/%s/locations?api-version=2022-12-01",
                                     json_string_at(c->settings, "subscriptionID"));
    if (cloud_each(c, &(struct listing){ .url = url, .items = "value" }, add_location, out, err) <
        0)
        return err_wrap(err, "find the regions, since the Backend names none");
    return 0;
}

int azure_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    if (find_regions(c, &regions, err) < 0)
        return -1;

    bool any_read = false, any_failed = false;
    EACH(region, &regions) {
        AUTO_FREE char *subnet = azure_configured_subnet(c, *region);
        if (!subnet && !settings_public_ips(c))
            continue;
        if (add_region(c, *region, out, notes, err) == 0) {
            any_read = true;
            continue;
        }
        any_failed = true;
        err_prefix(err, "offers in %s", *region);
        strlist_add(notes, err->text);
    }
    return any_failed && !any_read ? -1 : 0;
}
