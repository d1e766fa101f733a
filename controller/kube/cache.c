#include "kube/cache.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/json.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/text.h"

/* The latest that is known of one key. */
struct slot {
    struct kube_object *object;
    bool gone;           /* hidden from readers, and kept until its feed has seen it go too */
    uint64_t written_in; /* the epoch of the last news that did not come from a list */
    uint64_t listed_in;  /* the epoch of the last list that had the key */
    TAILQ_ENTRY(slot) links[KUBE_MAX_INDEXES];
};

/* The slots that have one value in one index. */
struct members {
    TAILQ_HEAD(, slot) slots;
    size_t len;
};

struct kube_feed {
    struct kube_cache *cache;
    char *namespace;
    uint64_t list_epoch;
    _Atomic uint64_t version;
    atomic_bool synced, connected, rewound;
    atomic_bool was_cut; /* since its last list */
};

struct kube_cache {
    const struct kube_kind *kind;
    kube_cache_handler *handler;
    void *context;

    /* Held through a whole change, decoding and handler included, while readers carry on. */
    pthread_mutex_t writing;
    uint64_t epoch; /* counts the lists begun */

    /* Held briefly, and after `writing`. What follows is changed under both, and read under either.
     */
    pthread_mutex_t reading;
    struct map slots;
    struct map indexes[KUBE_MAX_INDEXES]; /* of struct members */

    /* Under `reading`. */
    struct {
        struct kube_feed **items;
        size_t len;
    } feeds;
};

struct kube_cache *kube_cache_new(const struct kube_kind *kind, kube_cache_handler *handler,
                                  void *context)
{
    struct kube_cache *cache = xcalloc(1, sizeof(*cache));
    cache->kind = kind;
    cache->handler = handler;
    cache->context = context;
    pthread_mutex_init(&cache->writing, NULL);
    pthread_mutex_init(&cache->reading, NULL);
    return cache;
}

static void slot_free(void *pointer)
{
    struct slot *slot = pointer;
    kube_object_unref(slot->object);
    free(slot);
}

void kube_cache_free(struct kube_cache *cache)
{
    if (!cache)
        return;
    EACH(feed, &cache->feeds) {
        free((*feed)->namespace);
        free(*feed);
    }
    free(cache->feeds.items);
    for (int i = 0; i < KUBE_MAX_INDEXES; i++)
        map_clear_with(&cache->indexes[i], free);
    map_clear_with(&cache->slots, slot_free);
    pthread_mutex_destroy(&cache->reading);
    pthread_mutex_destroy(&cache->writing);
    free(cache);
}

static struct kube_object *visible(const struct slot *slot)
{
    return slot && !slot->gone ? slot->object : NULL;
}

void *kube_cache_get(struct kube_cache *cache, const char *key)
{
    LOCK(&cache->reading);
    return kube_object_ref(visible(map_get(&cache->slots, key)));
}

static const struct members *members_of(const struct kube_cache *cache, int index,
                                        const char *value)
{
    static const struct members none;
    const struct members *members = value ? map_get(&cache->indexes[index], value) : NULL;
    return members ? members : &none;
}

void kube_cache_find(struct kube_cache *cache, int index, const char *value,
                     struct kube_object_list *out)
{
    LOCK(&cache->reading);
    const struct members *members = members_of(cache, index, value);
    const struct slot *slot;
    TAILQ_FOREACH(slot, &members->slots, links[index])
        *PUSH(out) = kube_object_ref(slot->object);
}

void kube_cache_all(struct kube_cache *cache, struct kube_object_list *out)
{
    LOCK(&cache->reading);
    MAP_EACH(entry, &cache->slots)
        if (visible(entry->value))
            *PUSH(out) = kube_object_ref(visible(entry->value));
}

size_t kube_cache_count(struct kube_cache *cache, int index, const char *value)
{
    LOCK(&cache->reading);
    return members_of(cache, index, value)->len;
}

static void join_index(struct kube_cache *cache, int index, const char *value, struct slot *slot)
{
    struct map_entry *entry = map_entry(&cache->indexes[index], value);
    struct members *members = entry->value;
    if (!members) {
        members = entry->value = xcalloc(1, sizeof(*members));
        TAILQ_INIT(&members->slots);
    }
    TAILQ_INSERT_TAIL(&members->slots, slot, links[index]);
    members->len++;
}

static void leave_index(struct kube_cache *cache, int index, const char *value, struct slot *slot)
{
    struct members *members = map_get(&cache->indexes[index], value);
    TAILQ_REMOVE(&members->slots, slot, links[index]);
    if (--members->len == 0)
        free(map_remove(&cache->indexes[index], value));
}

static const char *value_in(const struct kube_cache *cache, int index,
                            const struct kube_object *object)
{
    return object && cache->kind->indexes[index] ? cache->kind->indexes[index](object) : NULL;
}

/* The slot takes over `after` and gives up its object; with NULL it keeps that, but hidden. */
static void show(struct kube_cache *cache, struct slot *slot, struct kube_object *after)
{
    LOCK(&cache->reading);
    for (int index = 0; index < KUBE_MAX_INDEXES; index++) {
        const char *was = value_in(cache, index, visible(slot));
        const char *is = value_in(cache, index, after);
        if (text_equal(was, is))
            continue;
        if (was)
            leave_index(cache, index, was, slot);
        if (is)
            join_index(cache, index, is, slot);
    }
    slot->gone = !after;
    if (after)
        slot->object = after;
}

/* Shows a change to readers, then to the handler. */
static void publish(struct kube_cache *cache, struct slot *slot, struct kube_object *after)
{
    const struct kube_object *before = visible(slot);
    show(cache, slot, after);
    if (cache->handler)
        cache->handler(before, after, cache->context);
}

static void hide(struct kube_cache *cache, struct slot *slot)
{
    if (visible(slot))
        publish(cache, slot, NULL);
}

static void drop(struct kube_cache *cache, struct slot *slot)
{
    hide(cache, slot);
    LOCK(&cache->reading);
    slot_free(map_remove(&cache->slots, slot->object->key));
}

static struct slot *slot_for(struct kube_cache *cache, const char *key)
{
    LOCK(&cache->reading);
    struct map_entry *entry = map_entry(&cache->slots, key);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(struct slot));
    return entry->value;
}

static struct slot *store(struct kube_cache *cache, const json_t *json)
{
    struct kube_object *object = kube_object_decode(cache->kind, json);
    struct slot *slot = slot_for(cache, object->key);
    struct kube_object *old = slot->object;
    if (old && !text_equal(old->uid, object->uid))
        hide(cache, slot);
    publish(cache, slot, object);
    kube_object_unref(old);
    return slot;
}

static bool has_uid_of(const struct slot *slot, const json_t *json)
{
    return text_equal(slot->object->uid, json_string_at(json, "metadata.uid"));
}

static bool is_news(const struct slot *slot, const json_t *json)
{
    if (!slot)
        return true;
    return kube_version_of(json) > slot->object->version && !(slot->gone && has_uid_of(slot, json));
}

static void store_if_news(struct kube_cache *cache, const json_t *json)
{
    AUTO_FREE char *key = kube_key_of(json);
    if (key && is_news(map_get(&cache->slots, key), json))
        store(cache, json)->written_in = cache->epoch;
}

static void drop_unless_newer(struct kube_cache *cache, const json_t *json)
{
    AUTO_FREE char *key = kube_key_of(json);
    struct slot *slot = key ? map_get(&cache->slots, key) : NULL;
    if (slot && slot->object->version <= kube_version_of(json))
        drop(cache, slot);
}

static bool covers(const struct kube_feed *feed, const char *namespace)
{
    return !feed->namespace || text_equal(feed->namespace, namespace);
}

uint64_t kube_cache_version(struct kube_cache *cache, const char *namespace)
{
    LOCK(&cache->reading);
    uint64_t version = 0;
    EACH(feed, &cache->feeds)
        if (covers(*feed, namespace) && (*feed)->version > version)
            version = (*feed)->version;
    return version;
}

void kube_cache_offer(struct kube_cache *cache, const json_t *json)
{
    LOCK(&cache->writing);
    /* A feed has told all that happened up to its version, this object's deletion included. */
    uint64_t told = kube_cache_version(cache, json_string_at(json, "metadata.namespace"));
    if (told == 0 || kube_version_of(json) > told)
        store_if_news(cache, json);
}

void kube_cache_forget(struct kube_cache *cache, const char *key, const char *uid)
{
    LOCK(&cache->writing);
    struct slot *slot = map_get(&cache->slots, key);
    if (slot && text_equal(slot->object->uid, uid)) {
        hide(cache, slot);
        slot->written_in = cache->epoch;
    }
}

void kube_cache_mark_rewound(struct kube_cache *cache)
{
    LOCK(&cache->reading);
    EACH(feed, &cache->feeds)
        (*feed)->rewound = true;
}

static bool every_feed_is_synced(struct kube_cache *cache, bool and_connected)
{
    LOCK(&cache->reading);
    EACH(feed, &cache->feeds)
        if (!(*feed)->synced || (and_connected && !(*feed)->connected))
            return false;
    return cache->feeds.len > 0;
}

bool kube_cache_is_synced(struct kube_cache *cache)
{
    return every_feed_is_synced(cache, false);
}

bool kube_cache_is_current(struct kube_cache *cache)
{
    return every_feed_is_synced(cache, true);
}

struct kube_feed *kube_cache_feed(struct kube_cache *cache, const char *namespace)
{
    struct kube_feed *feed = xcalloc(1, sizeof(*feed));
    feed->cache = cache;
    feed->namespace = xstrdup(namespace);
    LOCK(&cache->reading);
    *PUSH(&cache->feeds) = feed;
    return feed;
}

void kube_feed_begin_list(struct kube_feed *feed)
{
    LOCK(&feed->cache->writing);
    feed->list_epoch = ++feed->cache->epoch;
    feed->was_cut = feed->was_cut || feed->rewound;
    feed->rewound = false;
}

/* Only what was learnt after a list began can be later than the list. */
static bool may_postdate_list(const struct slot *slot, const struct kube_feed *feed)
{
    return slot->written_in >= feed->list_epoch;
}

/* A feed that was cut off may have missed a restore, after which etcd reuses its versions. */
static bool holds_exactly(const struct kube_feed *feed, const struct slot *slot, const json_t *json)
{
    return !feed->was_cut && !slot->gone && slot->object->version == kube_version_of(json) &&
           has_uid_of(slot, json);
}

void kube_feed_listed(struct kube_feed *feed, const json_t *json)
{
    AUTO_FREE char *key = kube_key_of(json);
    if (!key)
        return;
    LOCK(&feed->cache->writing);
    struct slot *slot = map_get(&feed->cache->slots, key);
    if (!slot ||
        (may_postdate_list(slot, feed) ? is_news(slot, json) : !holds_exactly(feed, slot, json)))
        slot = store(feed->cache, json);
    slot->listed_in = feed->list_epoch;
}

void kube_feed_end_list(struct kube_feed *feed, uint64_t version)
{
    LOCK(&feed->cache->writing);
    feed->was_cut = false;
    MAP_EACH(entry, &feed->cache->slots) {
        struct slot *slot = entry->value;
        bool made_since = may_postdate_list(slot, feed) && slot->object->version > version;
        if (covers(feed, slot->object->namespace) && slot->listed_in != feed->list_epoch &&
            !made_since)
            drop(feed->cache, slot);
    }
    feed->version = version;
    feed->synced = true;
}

void kube_feed_event(struct kube_feed *feed, const char *type, const json_t *json)
{
    LOCK(&feed->cache->writing);
    if (text_equal(type, "DELETED"))
        drop_unless_newer(feed->cache, json);
    else if (!text_equal(type, "BOOKMARK"))
        store_if_news(feed->cache, json);

    uint64_t version = kube_version_of(json);
    if (version > feed->version)
        feed->version = version;
}

void kube_feed_set_connected(struct kube_feed *feed, bool connected)
{
    if (feed->connected && !connected)
        feed->was_cut = true;
    feed->connected = connected;
}

uint64_t kube_feed_version(struct kube_feed *feed)
{
    return feed->version;
}

bool kube_feed_is_rewound(struct kube_feed *feed)
{
    return feed->rewound;
}
