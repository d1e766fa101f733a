#include "reconcilers/backend/records.h"

#include "reconcilers/backend/inventory_codec.h"

static char *key_of(const char *table, const struct backend *backend)
{
    AUTO_FREE char *account = fields_digest(json_at(backend->reported.status, "account"));
    return xasprintf("%s %s %s", table, backend->object.key, account);
}

static void put(struct store *store, const char *table, const struct backend *backend,
                const struct buf *record)
{
    AUTO_FREE char *key = key_of(table, backend);
    if (!record->overflowed)
        store_put(store, key, buf_text(record), record->len);
}

static bool get(struct store *store, const char *table, const struct backend *backend,
                struct buf *record)
{
    AUTO_FREE char *key = key_of(table, backend);
    return backend->account && store_get(store, key, record);
}

void records_put_inventory(struct store *store, const struct backend *backend,
                           const struct inventory *inventory)
{
    AUTO_CLEAR(buf) struct buf record = { 0 };
    inventory_encode(inventory, &record);
    put(store, "machines", backend, &record);
}

void records_put_offers(struct store *store, const struct backend *backend,
                        const struct price_list *list)
{
    AUTO_CLEAR(buf) struct buf record = { 0 };
    offer_list_encode(&list->offers, &record);
    put(store, "offers", backend, &record);
}

struct inventory *records_get_inventory(struct store *store, const struct backend *backend)
{
    AUTO_CLEAR(buf) struct buf record = { 0 };
    if (!get(store, "machines", backend, &record))
        return NULL;
    return inventory_decode(buf_text(&record), record.len);
}

struct price_list *records_get_offers(struct store *store, const struct backend *backend)
{
    AUTO_CLEAR(buf) struct buf record = { 0 };
    AUTO(price_list) struct price_list *list = price_list_new();
    struct err ignored;
    if (!get(store, "offers", backend, &record) ||
        offer_list_decode(buf_text(&record), record.len, &list->offers, &ignored) < 0)
        return NULL;
    return TAKE(list);
}

static bool is_listed(const char *key, void *keys)
{
    return map_has(keys, key);
}

void records_prune(struct controller *ctl)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    AUTO_CLEAR(map) struct map keys = { 0 };
    kube_cache_all(ctl->backends.cache, &backends);
    EACH(object, &backends) {
        AUTO_FREE char *machines = key_of("machines", (const struct backend *)*object);
        AUTO_FREE char *offers = key_of("offers", (const struct backend *)*object);
        map_entry(&keys, machines);
        map_entry(&keys, offers);
    }
    store_prune(ctl->options.store, is_listed, &keys);
}
