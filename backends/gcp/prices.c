/*
 * Prices. Google sells cores, memory, GPUs and local disks apart, and only an English description
 * tells which SKU is which. One that is not understood leaves its machine types without a price.
 */

#include "backends/gcp/gcp.h"
#include "base/money.h"
#include "base/text.h"

#include "backends/shapes.h"

#define SKUS_URL "https://cloudbilling.googleapis.com/v1/services/6F81-5844-456A/skus"
#define HOURS_A_MONTH 730

/* There are tens of thousands of SKUs, and a page is held in memory. */
static const struct paging sku_paging = {
    .style = PAGING_TOKEN,
    .parameter = "pageToken",
    .next = "nextPageToken",
    .size_parameter = "pageSize",
    .size = 2000,
    .omits_empty = true,
};

static const char *const other_terms[] = { "sole tenancy", "reserved", "premium", "custom",
                                           "suspended",    "extended", "dws " };

/* The first word of a series' SKUs, where it is not the first word of its machine types. */
static const struct {
    const char *types, *series;
} series_names[] = {
    { "a3-megagpu", "a3plus" },
    { "a3-ultragpu", "a3ultra" },
    { "c2-", "compute" },
    { "m1-", "memory-optimized" },
};

struct tariff {
    const struct strlist *regions;
    json_t *rates;
};

static char *rate_key(const char *region, bool spot, const char *subject, const char *unit)
{
    return xasprintf("%s %d %s %s", region, spot, subject, unit);
}

/* Cuts the text short at `words`, if they are in it. */
static bool cut_at(char *text, const char *words)
{
    char *found = strstr(text, words);
    if (found)
        *found = '\0';
    return found != NULL;
}

/* What a SKU sells, as "a2" and "core". `description` is in lower case, and is cut up. */
static bool read_description(char *description, const char **subject, const char **unit)
{
    static const char *const spot_words[] = { "spot ", "preemptible " };
    for (size_t i = 0; i < ARRAY_LEN(spot_words); i++)
        if (text_starts_with(description, spot_words[i]))
            description += strlen(spot_words[i]);

    *subject = description;
    if (text_starts_with(description, "ssd backed local storage")) {
        *unit = "month";
    } else if (cut_at(description, " (1 gpu slice)")) {
        *unit = "slice";
    } else if (cut_at(description, " core")) {
        *unit = "core";
    } else if (cut_at(description, " ram")) {
        *unit = "ram";
    } else {
        const struct gcp_gpu_model *model =
            cut_at(description, " gpu") ? gcp_gpu_model_of_sku(description) : NULL;
        *subject = model ? model->accelerator : NULL;
        *unit = "gpu";
        return model != NULL;
    }
    cut_at(description, " ");
    return true;
}

static bool is_on_other_terms(const char *description)
{
    for (size_t i = 0; i < ARRAY_LEN(other_terms); i++)
        if (strstr(description, other_terms[i]))
            return true;
    return false;
}

static int add_sku(const json_t *sku, void *context, struct err *err)
{
    (void)err;
    const struct tariff *tariff = context;
    const char *usage = json_string_at(sku, "category.usageType");
    bool spot = text_equal(usage, "Preemptible");
    AUTO_FREE char *description = text_lowercase(text_or(json_string_at(sku, "description"), ""));

    const char *subject = NULL, *unit = NULL;
    if ((!spot && !text_equal(usage, "OnDemand")) || is_on_other_terms(description) ||
        !read_description(description, &subject, &unit))
        return 0;

    const json_t *price = json_at(sku, "pricingInfo.0.pricingExpression.tieredRates.0.unitPrice");
    double dollars = json_count_at(price, "units") + json_count_at(price, "nanos") / 1e9;
    JSON_EACH(item, json_at(sku, "serviceRegions")) {
        const char *region = json_string_value(item);
        if (!region || !strlist_allows(tariff->regions, region))
            continue;
        /* Of two SKUs that read alike the dearer counts, so that no ceiling is passed. */
        AUTO_FREE char *key = rate_key(region, spot, subject, unit);
        if (dollars > json_number_value(json_object_get(tariff->rates, key)))
            json_object_set_new(tariff->rates, key, json_real(dollars));
    }
    return 0;
}

int gcp_rates_fetch(struct cloud *c, json_t **rates, struct err *err)
{
    static const struct listing skus = { SKUS_URL, "skus", .paging = &sku_paging };
    json_auto_t *found = json_object();
    if (cloud_each(c, &skus, add_sku, &(struct tariff){ &c->regions, found }, err) < 0)
        return -1;
    *rates = TAKE(found);
    return 0;
}

static char *series_of(const char *instance_type)
{
    for (size_t i = 0; i < ARRAY_LEN(series_names); i++)
        if (text_starts_with(instance_type, series_names[i].types))
            return xstrdup(series_names[i].series);
    return xstrndup(instance_type, strcspn(instance_type, "-"));
}

struct bill {
    const json_t *rates;
    const struct offer *offer;
    double dollars;
};

/* False if there is something to pay for, and no rate. */
static bool charge(struct bill *bill, double amount, const char *subject, const char *unit)
{
    AUTO_FREE char *key = rate_key(bill->offer->region, bill->offer->spot, subject, unit);
    const json_t *rate = json_object_get(bill->rates, key);
    bill->dollars += amount * json_number_value(rate);
    return rate || amount <= 0;
}

int64_t gcp_price(const json_t *rates, const struct offer *offer,
                  const struct gcp_gpu_model *gpu_model, int local_ssd_gib)
{
    const struct hardware *hardware = &offer->hardware;
    AUTO_FREE char *series = series_of(offer->instance_type);
    struct bill bill = { rates, offer, 0 };

    /* A slice is a GPU with its share of all the rest. */
    bool is_known =
        (hardware->gpu.count && charge(&bill, hardware->gpu.count, series, "slice")) ||
        (charge(&bill, hardware->cpus, series, "core") &&
         charge(&bill, (double)hardware->memory_mib / 1024, series, "ram") &&
         charge(&bill, hardware->gpu.count, gpu_model ? gpu_model->accelerator : "", "gpu") &&
         charge(&bill, (double)local_ssd_gib / HOURS_A_MONTH, "ssd", "month"));
    return is_known && bill.dollars > 0 ? money_from_dollars(bill.dollars) : MONEY_NONE;
}
