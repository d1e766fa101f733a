#include "backends/offers/catalog.h"

#include <stdlib.h>

#include "backends/offers/catalog_table.h"
#include "backends/offers/zip.h"
#include "base/map.h"
#include "base/money.h"
#include "base/strlist.h"
#include "base/text.h"

static const char *file_name(const struct zip_member *member)
{
    const char *slash = strrchr(member->name, '/');
    return slash ? slash + 1 : member->name;
}

/* macOS adds a hidden ._NAME beside each file that it zips. */
static bool is_list(const struct zip_member *member)
{
    return text_equal_nocase(strrchr(member->name, '.'), ".csv") && *file_name(member) != '.';
}

static int read_member(const struct zip_member *member, size_t *unpacked, struct offer_list *out,
                       struct err *err)
{
    *unpacked += member->len;
    if (*unpacked > BUF_DEFAULT_LIMIT)
        return err_set(err, ERR_INVALID, "the archive unpacks to more than 64 MiB");
    AUTO_CLEAR(buf) struct buf text = { 0 };
    if (zip_extract(member, &text, err) < 0)
        return -1;
    return catalog_table_read(buf_text(&text), text.len, out, err);
}

static int read_archive(const char *bytes, size_t len, const char *provider, struct offer_list *out,
                        struct err *err)
{
    AUTO_CLEAR(zip_members) struct zip_members members = { 0 };
    if (zip_list(bytes, len, &members, err) < 0)
        return -1;
    size_t lists = 0, read = 0, unpacked = 0;
    EACH(member, &members)
        lists += is_list(member);

    AUTO_FREE char *wanted = provider && lists > 1 ? xasprintf("%s.csv", provider) : NULL;
    EACH(member, &members) {
        if (!is_list(member) || (wanted && !text_equal_nocase(file_name(member), wanted)))
            continue;
        if (read_member(member, &unpacked, out, err) < 0)
            return err_wrap(err, "%.80s", member->name);
        read++;
    }
    if (read == 0)
        return err_set(err, ERR_INVALID, "the archive holds no %s", wanted ? wanted : "CSV file");
    return 0;
}

int catalog_parse(const char *bytes, size_t len, const char *provider, struct offer_list *out,
                  struct err *err)
{
    size_t len_before = out->len;
    int result = zip_is_archive(bytes, len) ? read_archive(bytes, len, provider, out, err)
                                            : catalog_table_read(bytes, len, out, err);
    if (result < 0)
        out->len = len_before;
    if (out->len == 0)
        offer_list_clear(out);
    return result;
}

static char *price_key(const struct offer *offer, const char *location)
{
    return xasprintf("%d\n%s\n%s", offer->spot, text_or(offer->instance_type, ""),
                     text_or(location, ""));
}

static int64_t dearest_price(const struct map *rows, const struct offer *offer)
{
    AUTO_CLEAR(strlist) struct strlist locations = { 0 };
    strlist_add(&locations, offer->region);
    strlist_split(&locations, offer->zones, ",");

    int64_t price = MONEY_NONE;
    EACH(location, &locations) {
        AUTO_FREE char *key = price_key(offer, *location);
        const struct offer *row = map_get(rows, key);
        if (row && row->price > price)
            price = row->price;
    }
    return price;
}

void catalog_fill_prices(const struct offer_list *catalog, struct offer_list *offers)
{
    AUTO_CLEAR(map) struct map rows = { 0 };
    EACH(row, catalog) {
        AUTO_FREE char *key = price_key(row, row->region);
        struct map_entry *entry = map_entry(&rows, key);
        const struct offer *dearest = entry->value;
        if (!dearest || row->price > dearest->price)
            entry->value = row;
    }
    EACH(offer, offers)
        if (offer->price == MONEY_NONE)
            offer->price = dearest_price(&rows, offer);
}
