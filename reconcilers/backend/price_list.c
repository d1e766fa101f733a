#include "reconcilers/backend/price_list.h"

#include "backends/offers/catalog.h"
#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "http/http.h"
#include "http/url.h"

static void clear(void *object)
{
    struct price_list *list = object;
    offer_list_clear(&list->offers);
    strlist_clear(&list->notes);
}

struct price_list *price_list_new(void)
{
    return shared_new(sizeof(struct price_list), clear);
}

static bool may_follow(const char *url, void *allowed)
{
    struct err ignored;
    return url_check_allowed(url, allowed, &ignored) == 0;
}

static int fetch_catalog(const struct backend *backend, const struct policy *policy,
                         struct offer_list *out, struct err *err)
{
    struct http_request request = {
        .method = "GET",
        .url = backend->catalog_url,
        .timeout_ms = 2 * MINUTE_MS,
        .may_follow = may_follow,
        .follow_context = (void *)&policy->allowed_endpoints,
    };
    AUTO_CLEAR(http_reply) struct http_reply reply = { 0 };
    if (http_send(&request, &reply, err) < 0)
        return -1;
    if (reply.status != 200)
        return err_set(err, ERR_RETRY, "the server answered %d", reply.status);
    const char *provider = text_or(backend->driver->catalog_name, backend->driver->name);
    return catalog_parse(buf_text(&reply.body), reply.body.len, provider, out, err);
}

static void add_catalog_prices(const struct backend *backend, const struct policy *policy,
                               struct price_list *list)
{
    AUTO_CLEAR(offer_list) struct offer_list catalog = { 0 };
    struct err why;
    if (fetch_catalog(backend, policy, &catalog, &why) < 0)
        strlist_addf(&list->notes, "catalogURL: %s", why.text);
    else
        catalog_fill_prices(&catalog, &list->offers);
}

int price_list_fetch(const struct backend *backend, struct cloud *c, const struct policy *policy,
                     struct price_list **out, struct err *err)
{
    AUTO(price_list) struct price_list *list = price_list_new();
    AUTO_CLEAR(offer_list) struct offer_list all = { 0 };
    list->fetched_ms = clock_mono_ms();
    if (c->driver->offers(c, &all, &list->notes, err) < 0)
        return err_wrap(err, "list offers");
    EACH(offer, &all)
        if (strlist_allows(&backend->regions, offer->region))
            *PUSH(&list->offers) = *offer;

    if (backend->catalog_url)
        add_catalog_prices(backend, policy, list);
    size_t unpriced = 0;
    EACH(offer, &list->offers) {
        int64_t price = money_from_json(json_object_get(backend->prices, offer->instance_type));
        if (price != MONEY_NONE)
            offer->price = price;
        unpriced += offer->price == MONEY_NONE;
    }
    if (unpriced)
        strlist_addf(&list->notes, "%zu with no known price will not be bought; see `prices`",
                     unpriced);
    *out = TAKE(list);
    return 0;
}
