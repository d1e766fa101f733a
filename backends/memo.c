#include "backends/memo.h"

#include <stdlib.h>

#include "backends/cloud_private.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/lock.h"
#include "base/map.h"

#define DEFAULT_LIFETIME_MS (10 * MINUTE_MS)

/* One fetch and its outcome. The map holds a reference, as does each thread that waits for it. */
struct entry {
    int references;
    bool fetching;
    bool doubted; /* dropped while it was being fetched, and so not to be kept */
    int64_t expires_ms;
    json_t *value; /* NULL after a failure */
    struct err *failure;
};

struct memo {
    pthread_mutex_t mutex;
    pthread_cond_t fetched;
    struct map entries;
};

static void entry_unref(void *pointer)
{
    struct entry *entry = pointer;
    if (!entry || --entry->references > 0)
        return;
    json_decref(entry->value);
    free(entry->failure);
    free(entry);
}

static bool entry_is_usable(const struct entry *entry, int64_t now_ms)
{
    return entry->fetching || now_ms < entry->expires_ms;
}

/* Gives a reference to the key's entry. A new one is the caller's to fetch. */
static struct entry *join(struct memo *memo, const char *key, bool *is_new)
{
    LOCK(&memo->mutex);
    int64_t now_ms = clock_mono_ms();
    struct entry *entry = map_get(&memo->entries, key);
    *is_new = !entry || !entry_is_usable(entry, now_ms);
    if (*is_new) {
        MAP_EACH(old, &memo->entries)
            if (!entry_is_usable(old->value, now_ms))
                entry_unref(map_remove(&memo->entries, old->key));
        entry = xmalloc(sizeof(*entry));
        *entry = (struct entry){ .references = 1, .fetching = true };
        map_put(&memo->entries, key, entry);
    }
    entry->references++;
    return entry;
}

static int64_t lifetime_ms(const struct fact *fact, const json_t *value)
{
    if (fact->lifetime_of)
        return fact->lifetime_of(value);
    return fact->lifetime_ms ? fact->lifetime_ms : DEFAULT_LIFETIME_MS;
}

static void fetch(struct memo *memo, struct cloud *c, const struct fact *fact, struct entry *entry)
{
    json_t *value = NULL;
    struct err failure = { 0 };
    bool failed = fact->fetch(c, fact->context, &value, &failure) < 0;

    LOCK(&memo->mutex);
    if (failed) {
        entry->failure = xmalloc(sizeof(failure));
        *entry->failure = failure;
    } else {
        entry->value = value;
        entry->expires_ms = entry->doubted ? 0 : clock_mono_ms() + lifetime_ms(fact, value);
    }
    entry->fetching = false;
    pthread_cond_broadcast(&memo->fetched);
}

int memo_get(struct memo *memo, struct cloud *c, const struct fact *fact, json_t **value,
             struct err *err)
{
    bool is_fetcher = false;
    struct entry *entry = join(memo, fact->key, &is_fetcher);
    if (is_fetcher)
        fetch(memo, c, fact, entry);

    LOCK(&memo->mutex);
    while (entry->fetching)
        pthread_cond_wait(&memo->fetched, &memo->mutex);

    int result = entry->failure ? -1 : 0;
    if (entry->failure) {
        *err = *entry->failure;
        /* A thread that only waited has sent nothing. */
        if (!is_fetcher && err->kind == ERR_UNKNOWN)
            err->kind = ERR_RETRY;
    } else if (value) {
        /* jansson's reference counts are not wholly atomic, so threads share no value. */
        *value = json_deep_copy(entry->value);
    }
    entry_unref(entry);
    return result;
}

/* An entry that is being fetched stays, so that no second fetch starts beside it. */
static void expire(struct entry *entry)
{
    entry->doubted = true;
    entry->expires_ms = 0;
}

void memo_drop(struct memo *memo, const char *key, const json_t *stale)
{
    LOCK(&memo->mutex);
    struct entry *entry = map_get(&memo->entries, key);
    if (entry && (!stale || json_equal(entry->value, stale)))
        expire(entry);
}

void memo_drop_all(struct memo *memo)
{
    LOCK(&memo->mutex);
    MAP_EACH(entry, &memo->entries)
        expire(entry->value);
}

struct memo *memo_new(void)
{
    struct memo *memo = xcalloc(1, sizeof(*memo));
    pthread_mutex_init(&memo->mutex, NULL);
    pthread_cond_init(&memo->fetched, NULL);
    return memo;
}

void memo_free(struct memo *memo)
{
    if (!memo)
        return;
    map_clear_with(&memo->entries, entry_unref);
    pthread_cond_destroy(&memo->fetched);
    pthread_mutex_destroy(&memo->mutex);
    free(memo);
}

int cloud_recall(struct cloud *c, const struct fact *fact, json_t **value, struct err *err)
{
    return memo_get(c->private->facts, c, fact, value, err);
}

void cloud_doubt(struct cloud *c, const char *key, const json_t *stale)
{
    memo_drop(c->private->facts, key, stale);
}

int cloud_recall_matching(struct cloud *c, const struct fact *fact, const char *path,
                          const json_t *wanted, json_t **value, struct err *err)
{
    json_auto_t *known = NULL;
    if (cloud_recall(c, fact, &known, err) < 0)
        return -1;
    if (!json_equal(json_at(known, path), wanted)) {
        cloud_doubt(c, fact->key, known);
        return cloud_recall(c, fact, value, err);
    }
    if (value)
        *value = TAKE(known);
    return 0;
}
