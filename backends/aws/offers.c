/*
 * An on-demand offer is a type in all of a region's zones that have both it and a subnet. A spot
 * offer is for one zone, since each has its price.
 */
#include "backends/aws/aws.h"

#include "base/text.h"

enum source {
    ON_DEMAND_PRICES,
    SPOT_PRICES,
    QUOTAS,
    SOURCE_COUNT,
};

/* What offers can do without. */
static const struct {
    int (*read)(struct cloud *c, const struct aws_market *market, json_t **out, struct err *err);
    const char *note;
} sources[SOURCE_COUNT] = {
    [ON_DEMAND_PRICES] = { aws_on_demand_prices,
                           "on-demand prices are unknown; set prices or catalogURL" },
    [SPOT_PRICES] = { aws_spot_prices, "spot prices are unknown" },
    [QUOTAS] = { aws_quotas, "quotas are unknown" },
};

struct survey {
    struct offer_list *offers;
    struct strlist *notes;
    bool noted[SOURCE_COUNT];
};

struct shelf {
    struct aws_market market;
    json_t *subnets;
    json_t *known[SOURCE_COUNT]; /* NULL where the source failed */
};

static void shelf_clear(struct shelf *shelf)
{
    json_decref(shelf->market.types);
    json_decref(shelf->subnets);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        json_decref(shelf->known[i]);
}

/* A Local Zone, such as us-west-2-lax-1a, has other prices than its region. */
static bool is_ordinary_zone(const char *zone, const char *region)
{
    return strlen(zone) == strlen(region) + 1;
}

static void add_offer(const struct shelf *shelf, struct offer offer, const char *zones,
                      const json_t *price, struct offer_list *out)
{
    offer.zones = text_intern(zones);
    offer.price = json_price_at(price, "");
    offer.stock = aws_quota_forbids(shelf->known[QUOTAS], &offer) ? STOCK_NO_QUOTA : STOCK_UNKNOWN;
    *PUSH(out) = offer;
}

static void add_type(const struct shelf *shelf, const char *name, const json_t *json,
                     struct offer_list *out)
{
    AUTO_CLEAR(strlist) struct strlist zones = { 0 };
    JSON_EACH(item, json_at(json, "zones")) {
        const char *zone = json_string_value(item);
        if (json_object_get(shelf->subnets, zone) && is_ordinary_zone(zone, shelf->market.region))
            strlist_add_once(&zones, zone);
    }
    strlist_sort(&zones);

    struct aws_type type = aws_type_from_json(json);
    struct offer offer = {
        .region = shelf->market.region,
        .instance_type = text_intern(name),
        .minimum_minutes = 1,
        .hardware = type.hardware,
    };
    AUTO_FREE char *all = strlist_join(&zones, ",");
    if (type.on_demand && zones.len)
        add_offer(shelf, offer, all, json_object_get(shelf->known[ON_DEMAND_PRICES], name), out);
    if (!type.spot)
        return;

    offer.spot = true;
    EACH(zone, &zones) {
        AUTO_FREE char *key = xasprintf("%s %s", name, *zone);
        const json_t *entry = json_object_get(shelf->known[SPOT_PRICES], key);
        add_offer(shelf, offer, *zone, json_at(entry, "spotPrice"), out);
    }
}

static int add_region(struct cloud *c, const char *region, struct survey *survey, struct err *err)
{
    AUTO_CLEAR(shelf) struct shelf shelf = { .market.region = text_intern(region) };
    if (aws_subnets(c, region, &shelf.subnets, err) < 0 ||
        aws_types(c, region, &shelf.market.types, err) < 0)
        return -1;

    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        struct err why;
        if (sources[i].read(c, &shelf.market, &shelf.known[i], &why) == 0 || survey->noted[i])
            continue;
        strlist_addf(survey->notes, "%s (%s)", sources[i].note, why.text);
        survey->noted[i] = true;
    }

    const char *name = NULL;
    json_t *type = NULL;
    json_object_foreach(shelf.market.types, name, type)
        add_type(&shelf, name, type, survey->offers);
    return 0;
}

int aws_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    if (aws_regions(c, &regions, err) < 0)
        return -1;
    EACH(wanted, &c->regions)
        if (!regions.len || !strlist_allows(&regions, *wanted))
            strlist_addf(notes, "%s is not a region that is enabled for this account", *wanted);

    struct survey survey = { .offers = out, .notes = notes };
    size_t failures = 0;
    EACH(region, &regions) {
        if (add_region(c, *region, &survey, err) == 0)
            continue;
        strlist_addf(notes, "nothing is offered in %s: %s", *region, err->text);
        failures++;
    }
    return failures && failures == regions.len ? -1 : 0;
}
