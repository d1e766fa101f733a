#include "reconcilers/refusals.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/text.h"

/* Longer than the slowest refusal, so that a Fleet gets past one offer before it is forgiven. */
#define MEMORY_MS (10 * MINUTE_MS)

struct refusal {
    int64_t at_ms;
    struct err why;
};

struct refusals {
    pthread_mutex_t mutex;
    struct map by_key; /* oldest first */
};

static char *key_of(const struct request_for *request, enum err_kind kind)
{
    const struct backend *backend = request->backend;
    struct buf key = { 0 };
    buf_printf(&key, "%d %s %s %s %s %d", kind, backend->driver->name,
               text_or(backend->endpoint, ""), text_or(backend->account, ""),
               request->offer->instance_type, request->offer->spot);
    if (kind == ERR_NO_CAPACITY || backend->driver->traits.regional_quota)
        buf_printf(&key, " %s", request->offer->region);
    if (kind == ERR_NO_CAPACITY)
        buf_printf(&key, " %s %s %s", text_or(request->zone, ""), text_or(request->fabric_name, ""),
                   text_or(request->reservation, ""));
    return buf_take(&key);
}

static void forget_old(struct refusals *refusals)
{
    MAP_EACH(entry, &refusals->by_key) {
        if (((struct refusal *)entry->value)->at_ms + MEMORY_MS > clock_mono_ms())
            break;
        free(map_remove(&refusals->by_key, entry->key));
    }
}

struct refusals *refusals_new(void)
{
    struct refusals *refusals = xcalloc(1, sizeof(*refusals));
    pthread_mutex_init(&refusals->mutex, NULL);
    return refusals;
}

void refusals_free(struct refusals *refusals)
{
    if (!refusals)
        return;
    map_clear_with(&refusals->by_key, free);
    pthread_mutex_destroy(&refusals->mutex);
    free(refusals);
}

void refusals_add(struct refusals *refusals, const struct request_for *request,
                  const struct err *why)
{
    AUTO_FREE char *key = key_of(request, why->kind);
    struct refusal *refusal = xmalloc(sizeof(*refusal));
    *refusal = (struct refusal){ clock_mono_ms(), *why };

    LOCK(&refusals->mutex);
    free(map_remove(&refusals->by_key, key));
    map_put(&refusals->by_key, key, refusal);
}

void refusals_forget(struct refusals *refusals, const struct request_for *request,
                     enum err_kind kind)
{
    AUTO_FREE char *key = key_of(request, kind);
    LOCK(&refusals->mutex);
    free(map_remove(&refusals->by_key, key));
}

int refusals_check(struct refusals *refusals, const struct request_for *request, int64_t since_ms,
                   struct err *err)
{
    static const enum err_kind kinds[] = { ERR_QUOTA, ERR_NO_CAPACITY };

    LOCK(&refusals->mutex);
    forget_old(refusals);
    for (size_t i = 0; i < ARRAY_LEN(kinds) && refusals->by_key.len; i++) {
        AUTO_FREE char *key = key_of(request, kinds[i]);
        const struct refusal *refusal = map_get(&refusals->by_key, key);
        if (refusal && refusal->at_ms >= since_ms) {
            *err = refusal->why;
            return -1;
        }
    }
    return 0;
}
