/* An offer is a shape in a region. Its zones are availability domains, the most promising first. */
#include "backends/oci/oci.h"

#include "base/encode.h"
#include "base/text.h"

/* What a region's availability domains have said. */
struct survey {
    struct oci_place place;
    json_t *shapes; /* by name */
    json_t *stocks; /* by shape, then by zone */
    struct err no_stock, no_limits;
};

static void survey_clear(struct survey *survey)
{
    oci_place_clear(&survey->place);
    json_decref(survey->shapes);
    json_decref(survey->stocks);
}

static int add_shape(const json_t *shape, void *shapes, struct err *err)
{
    (void)err;
    if (json_string_at(shape, "shape"))
        json_object_set(shapes, json_string_at(shape, "shape"), (json_t *)shape);
    return 0;
}

static int survey_zone(struct survey *survey, const char *zone, struct err *err)
{
    AUTO_FREE char *filter = url_format("availabilityDomain=%s", zone);
    json_auto_t *shapes = json_object();
    if (oci_each(&survey->place, "shapes", filter, add_shape, shapes, err) < 0)
        return -1;

    /* A service that has refused once is not asked for the other zones. */
    json_auto_t *stocks = json_object();
    if (!survey->no_stock.kind)
        (void)oci_read_stock(&survey->place, zone, shapes, stocks, &survey->no_stock);
    if (!survey->no_limits.kind)
        (void)oci_read_limits(&survey->place, zone, shapes, stocks, &survey->no_limits);

    const char *name = NULL;
    json_t *shape = NULL;
    json_object_foreach(shapes, name, shape) {
        if (!json_object_get(survey->stocks, name))
            json_object_set_new(survey->stocks, name, json_object());
        json_object_set_new(json_object_get(survey->stocks, name), zone,
                            json_integer(json_integer_value(json_object_get(stocks, name))));
    }
    json_object_update_missing(survey->shapes, shapes);
    return 0;
}

static int survey_region(struct survey *survey, struct err *err)
{
    /* Their names start with a prefix that differs from one tenancy to the next. */
    AUTO_FREE char *url = url_format(
        "https://identity.%s.oci.oraclecloud.com/20160918/availabilityDomains?compartmentId=%s",
        survey->place.region, survey->place.compartment);
    json_auto_t *domains = NULL;
    struct listing listing = { .url = url, .items = "" };
    if (cloud_select(survey->place.cloud, &listing, NULL, NULL, &domains, err) < 0)
        return -1;
    JSON_EACH(domain, domains) {
        const char *zone = json_string_at(domain, "name");
        if (zone && survey_zone(survey, zone, err) < 0)
            return -1;
    }
    return 0;
}

static void place_offer(struct offer *offer, const char *region, json_t *stocks_by_zone)
{
    static const enum stock best_first[] = { STOCK_AVAILABLE, STOCK_UNKNOWN, STOCK_NONE,
                                             STOCK_NO_QUOTA };
    AUTO_CLEAR(strlist) struct strlist zones = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(best_first); i++) {
        if (zones.len == 0)
            offer->stock = best_first[i];
        const char *zone = NULL;
        json_t *stock = NULL;
        json_object_foreach(stocks_by_zone, zone, stock)
            if (json_integer_value(stock) == best_first[i])
                strlist_add(&zones, zone);
    }
    AUTO_FREE char *joined = strlist_join(&zones, ",");
    offer->region = region;
    offer->zones = text_intern(joined);
}

static int add_region(struct cloud *c, const char *region, const json_t *prices,
                      struct offer_list *out, struct strlist *notes, struct err *err)
{
    AUTO_CLEAR(survey) struct survey survey = { .shapes = json_object(), .stocks = json_object() };
    if (oci_place_init(&survey.place, c, region, err) < 0 || survey_region(&survey, err) < 0)
        return -1;
    /* Without their texts, whose request ids would change the Backend's status at every refresh. */
    if (survey.no_stock.kind)
        strlist_addf(notes, "stock in %s is unknown: capacity reports cannot be had (%s)", region,
                     err_kind_name(survey.no_stock.kind));
    if (survey.no_limits.kind)
        strlist_addf(notes, "quota in %s is unknown: service limits cannot be read (%s)", region,
                     err_kind_name(survey.no_limits.kind));

    const char *name = NULL;
    json_t *shape = NULL;
    json_object_foreach(survey.shapes, name, shape) {
        struct offer offer;
        for (int spot = 0; spot < 2 && oci_describe_shape(shape, prices, spot, &offer); spot++) {
            place_offer(&offer, survey.place.region, json_object_get(survey.stocks, name));
            *PUSH(out) = offer;
        }
    }
    return 0;
}

int oci_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    if (oci_regions(c, &regions, err) < 0)
        return -1;
    EACH(wanted, &c->regions)
        if (regions.len == 0 || !strlist_allows(&regions, *wanted))
            strlist_addf(notes, "the tenancy does not subscribe to %s", *wanted);
    json_auto_t *prices = NULL;
    if (oci_read_prices(c, &prices, err) < 0)
        strlist_addf(notes, "prices must come from prices or catalogURL: %s", err->text);

    size_t failures = 0;
    EACH(region, &regions) {
        if (add_region(c, *region, prices, out, notes, err) == 0)
            continue;
        failures++;
        err_prefix(err, "offers in %s", *region);
        strlist_add(notes, err->text);
    }
    return failures && failures == regions.len ? -1 : 0;
}
