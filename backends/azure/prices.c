/* List prices, from the Retail Prices API. It needs no credentials, and national clouds lack it. */
#include "backends/azure/azure.h"

#include "backends/shapes.h"
#include "base/encode.h"
#include "base/map.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"

static char *key_of(const char *size, bool spot)
{
    AUTO_FREE char *key = xasprintf("%s %s", size, spot ? "spot" : "regular");
    return text_lowercase(key);
}

static bool is_linux_by_the_hour(const json_t *item)
{
    const char *product = json_string_at(item, "productName");
    return text_equal(json_string_at(item, "type"), "Consumption") &&
           !text_contains_nocase(product, "Windows") &&
           !text_contains_nocase(product, "Dedicated") &&
           !text_contains_nocase(json_string_at(item, "meterName"), "Low Priority");
}

static int take_price(const json_t *item, void *offers_by_key, struct err *err)
{
    (void)err;
    bool spot = text_contains_nocase(json_string_at(item, "meterName"), "Spot");
    AUTO_FREE char *key = key_of(text_or(json_string_at(item, "armSkuName"), ""), spot);
    struct offer *offer = map_get(offers_by_key, key);
    int64_t price = money_from_json(json_at(item, "retailPrice"));
    /* Of two meters for one size the dearer is believed, so that no budget is passed. */
    if (offer && price > 0 && is_linux_by_the_hour(item))
        offer->price = max64(offer->price, price);
    return 0;
}

int azure_set_prices(struct cloud *c, const char *region, struct offer_list *offers,
                     struct err *err)
{
    AUTO_CLEAR(map) struct map offers_by_key = { 0 };
    EACH(offer, offers) {
        AUTO_FREE char *key = key_of(offer->instance_type, offer->spot);
        map_put(&offers_by_key, key, offer);
    }

    static const struct paging paging = { .style = PAGING_LINK, .next = "NextPageLink" };
    AUTO_FREE char *filter = xasprintf("serviceName eq 'Virtual Machines' and "
                                       "priceType eq 'Consumption' and armRegionName eq '%s'",
                                       region);
    AUTO_FREE char *url = url_format(
        "https://prices.azure.com/api/retail/prices?api-version=2023-01-01-preview&$filter=%s",
        filter);
    struct listing listing = { url, "Items", &paging, &(struct call){ .anonymous = true } };
    return cloud_each(c, &listing, take_price, &offers_by_key, err);
}
