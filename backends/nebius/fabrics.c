/* Which InfiniBand fabrics fit an offer, and what Nebius's capacity advice says of its stock. */
#include "backends/nebius/nebius.h"

#include "base/text.h"

/* For service accounts that may not read the advice, and for checking the allow-list. */
static const struct {
    const char *name, *region, *platform;
} known[] = {
    { "fabric-2", "eu-north1", "gpu-h100-sxm" },
    { "fabric-3", "eu-north1", "gpu-h100-sxm" },
    { "fabric-4", "eu-north1", "gpu-h100-sxm" },
    { "fabric-5", "eu-west1", "gpu-h200-sxm" },
    { "fabric-6", "eu-north1", "gpu-h100-sxm" },
    { "fabric-7", "eu-north1", "gpu-h200-sxm" },
    { "eu-north2-a", "eu-north2", "gpu-h200-sxm" },
    { "eu-west2-a", "eu-west2", "gpu-b300-sxm" },
    { "me-west1-a", "me-west1", "gpu-b200-sxm-a" },
    { "uk-south1-a", "uk-south1", "gpu-b300-sxm" },
    { "us-central1-a", "us-central1", "gpu-h200-sxm" },
    { "us-central1-b", "us-central1", "gpu-b200-sxm" },
    { "us-north1-a", "us-north1", "gpu-b300-sxm" },
};

int nebius_check_fabrics(const struct cloud *c, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        strlist_add(&names, known[i].name);
    AUTO_FREE char *choices = strlist_join(&names, ", ");
    JSON_EACH(name, json_at(c->settings, "fabrics"))
        if (!strlist_has(&names, json_string_value(name)))
            return err_set(err, ERR_INVALID, "nebius.fabrics: \"%.64s\" is none of %s",
                           json_string_value(name), choices);
    return 0;
}

static bool is_about(const json_t *row, const struct offer *offer)
{
    return text_equal(json_string_at(row, "spec.region"), offer->region) &&
           text_equal(nebius_type_at(row, "spec.computeInstance.platform",
                                     "spec.computeInstance.preset.name"),
                      offer->instance_type);
}

/* NULL unless it is fresh. */
static const json_t *availability_in(const json_t *row, const struct offer *offer)
{
    const json_t *found = json_at(row, offer->spot ? "status.preemptible" : "status.onDemand");
    return text_equal(json_string_at(found, "dataState"), "DATA_STATE_FRESH") ? found : NULL;
}

/* There is a row for each fabric, so an offer is sold out only if all of them say so. */
static enum stock stock_of(json_t *rows, const struct offer *offer)
{
    bool is_known = json_array_size(rows) > 0;
    enum stock lack = STOCK_NONE;
    JSON_EACH(row, rows) {
        const json_t *availability = availability_in(row, offer);
        if (json_count_at(availability, "available") > 0)
            return STOCK_AVAILABLE;
        if (!availability)
            is_known = false;
        if (text_ends_with(json_string_at(availability, "availabilityLevel"), "LIMIT_REACHED"))
            lack = STOCK_NO_QUOTA;
    }
    return is_known ? lack : STOCK_UNKNOWN;
}

/* A fabric of which nothing is known goes between those with room and those without. */
static int64_t rank_of(const char *fabric, const json_t *rows, const struct offer *offer)
{
    const json_t *availability = availability_in(json_find(rows, "spec.fabric", fabric), offer);
    return availability ? 2 * (int64_t)json_count_at(availability, "available") : 1;
}

static void add_fitting(json_t *rows, const struct offer *offer, struct strlist *out)
{
    for (size_t i = 0; i < ARRAY_LEN(known); i++) {
        AUTO_FREE char *prefix = xasprintf("%s" NEBIUS_TYPE_SEPARATOR, known[i].platform);
        if (text_equal(known[i].region, offer->region) &&
            text_starts_with(offer->instance_type, prefix))
            strlist_add(out, known[i].name);
    }
    JSON_EACH(row, rows)
        if (!text_is_empty(json_string_at(row, "spec.fabric")))
            strlist_add_once(out, json_string_at(row, "spec.fabric"));
}

/* Stable, so that the order of equals does not change from one listing to the next. */
static void sort_roomiest_first(struct strlist *fabrics, const json_t *rows,
                                const struct offer *offer)
{
    for (size_t i = 1; i < fabrics->len; i++) {
        char *fabric = fabrics->items[i];
        int64_t rank = rank_of(fabric, rows, offer);
        size_t at = i;
        for (; at > 0 && rank_of(fabrics->items[at - 1], rows, offer) < rank; at--)
            fabrics->items[at] = fabrics->items[at - 1];
        fabrics->items[at] = fabric;
    }
}

static void set_fabrics(const struct cloud *c, json_t *rows, struct offer *offer)
{
    AUTO_CLEAR(strlist) struct strlist allowed = { 0 };
    AUTO_CLEAR(strlist) struct strlist fitting = { 0 };
    AUTO_CLEAR(strlist) struct strlist fabrics = { 0 };
    json_strings_at(c->settings, "fabrics", &allowed);
    add_fitting(rows, offer, &fitting);
    EACH(fabric, &fitting)
        if (strlist_allows(&allowed, *fabric))
            strlist_add(&fabrics, *fabric);
    if (fabrics.len == 0)
        return;

    sort_roomiest_first(&fabrics, rows, offer);
    AUTO_FREE char *joined = strlist_join(&fabrics, ",");
    offer->fabrics = text_intern(joined);
    offer->hardware.fabric = FABRIC_INFINIBAND;
    offer->hardware.fabric_ports = offer->hardware.gpu.count;
}

void nebius_advise(const struct cloud *c, const json_t *advice, bool can_cluster,
                   struct offer *offer)
{
    json_auto_t *rows = json_array();
    JSON_EACH(row, (json_t *)advice)
        if (is_about(row, offer))
            json_array_append(rows, row);
    offer->stock = stock_of(rows, offer);
    if (can_cluster)
        set_fabrics(c, rows, offer);
}
