#include "cmd/market.h"

#include <stdlib.h>

#include "backends/offers/catalog.h"
#include "backends/offers/zip.h"
#include "base/file.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/inquiry.h"
#include "cmd/warn.h"

void market_clear(struct market *market)
{
    EACH(seller, market)
        offer_list_clear(&seller->offers);
    free(market->items);
}

static struct offer_list *add_seller(struct market *market, const char *name)
{
    struct seller *seller = PUSH(market);
    seller->name = text_intern(name);
    return &seller->offers;
}

/* "prices/aws.csv" is aws's. To free. */
static char *seller_of_file(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    char *seller = xstrndup(name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
    text_make_printable(seller);
    return seller;
}

static int name_lists(const char *path, const struct buf *bytes, struct strlist *out,
                      struct err *err)
{
    AUTO_CLEAR(zip_members) struct zip_members members = { 0 };
    if (zip_is_archive(buf_text(bytes), bytes->len) &&
        zip_list(buf_text(bytes), bytes->len, &members, err) < 0)
        return -1;
    EACH(member, &members) {
        AUTO_FREE char *name = seller_of_file(member->name);
        if (text_equal_nocase(strrchr(member->name, '.'), ".csv") && *name != '.')
            strlist_add_once(out, name);
    }
    if (out->len == 0)
        *PUSH(out) = seller_of_file(path);
    return 0;
}

static int read_catalog(const char *path, const struct strlist *wanted, struct market *market,
                        struct err *err)
{
    AUTO_CLEAR(buf) struct buf bytes = { 0 };
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    if (file_read(path, &bytes, err) < 0)
        return -1;
    if (name_lists(path, &bytes, &names, err) < 0)
        return err_wrap(err, "%s", path);
    EACH(name, &names)
        if (strlist_allows(wanted, *name) &&
            catalog_parse(buf_text(&bytes), bytes.len, *name, add_seller(market, *name), err) < 0)
            return err_wrap(err, "%s", path);
    return 0;
}

static void warn_of_unpriced_rows(const struct seller *seller)
{
    size_t count = 0;
    EACH(offer, &seller->offers)
        count += offer->price == MONEY_NONE;
    if (count)
        warn_user("catalog %s: %zu with no price left out", seller->name, count);
}

static int read_catalogs(const struct args *args, struct market *market, struct err *err)
{
    EACH(path, args_list(args, "catalog"))
        if (read_catalog(*path, args_list(args, "backend"), market, err) < 0)
            return -1;
    if (market->len == 0)
        return err_set(err, ERR_NOT_FOUND,
                       "--backend names none of the catalogs; that of aws.csv is called aws");
    EACH(seller, market)
        warn_of_unpriced_rows(seller);
    return 0;
}

static int choose_backends(const struct connection *connection, const struct strlist *wanted,
                           struct kube_object_list *out, struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list all = { 0 };
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    if (lookup_all(connection->client, &backend_kind, connection->namespace, NULL, &all, err) < 0)
        return -1;
    if (all.len == 0)
        return err_set(
            err, ERR_NOT_FOUND,
            "there is no Backend in %s%s; create one, or read a price list with --catalog",
            connection->namespace ? "the namespace " : "any namespace",
            text_or(connection->namespace, ""));

    EACH(backend, &all) {
        strlist_add_once(&names, (*backend)->name);
        if (strlist_allows(wanted, (*backend)->name))
            *PUSH(out) = kube_object_ref(*backend);
    }
    AUTO_FREE char *known = strlist_join(&names, ", ");
    EACH(name, wanted)
        if (!strlist_allows(&names, *name))
            return err_set(err, ERR_NOT_FOUND, "there is no Backend %s; choose from %s", *name,
                           known);
    return 0;
}

static int ask_backends(const struct args *args, const struct resources *wanted,
                        struct market *market, struct err *err)
{
    AUTO_CLEAR(connection) struct connection connection = { 0 };
    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    if (connection_open(args, &connection, err) < 0 ||
        choose_backends(&connection, args_list(args, "backend"), &backends, err) < 0)
        return -1;

    AUTO_CLEAR(account_list) struct account_list accounts = { 0 };
    struct inquiry inquiry = { .args = args, .keyring.client = connection.client };
    inquiry_make(&inquiry, &backends, &accounts);
    EACH(account, &accounts) {
        const struct backend *backend = account->backend;
        if (!account->is_reachable)
            continue;
        struct offer_list *offers =
            add_seller(market, connection.namespace ? backend->object.name : backend->object.key);
        EACH(offer, &account->price_list->offers)
            *PUSH(offers) = *offer;
        if (backend->driver->tailor)
            EACH(offer, offers)
                backend->driver->tailor(offer, wanted);
    }
    return market->len ? 0 : err_set(err, ERR_RETRY, "no Backend could be asked");
}

int market_gather(const struct args *args, const struct resources *wanted, struct market *market,
                  struct err *err)
{
    if (args_list(args, "catalog")->len)
        return read_catalogs(args, market, err);
    return ask_backends(args, wanted, market, err);
}
