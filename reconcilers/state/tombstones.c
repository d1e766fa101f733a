#include "reconcilers/state/tombstones.h"

#include <stdlib.h>

#include "base/clock.h"

#define TOMBSTONE_LIFETIME_MS (10 * MINUTE_MS)

struct tombstones {
    pthread_mutex_t mutex;
    struct map added_mono_ms; /* by name and id, oldest first */
};

struct tombstones *tombstones_new(void)
{
    struct tombstones *tombstones = xcalloc(1, sizeof(*tombstones));
    pthread_mutex_init(&tombstones->mutex, NULL);
    return tombstones;
}

void tombstones_free(struct tombstones *tombstones)
{
    if (!tombstones)
        return;
    map_clear_with(&tombstones->added_mono_ms, free);
    pthread_mutex_destroy(&tombstones->mutex);
    free(tombstones);
}

static void remove_expired(struct map *added)
{
    int64_t now_mono_ms = clock_mono_ms();
    while (added->first && *(int64_t *)added->first->value + TOMBSTONE_LIFETIME_MS < now_mono_ms)
        free(map_remove(added, added->first->key));
}

void tombstone_add(struct controller *ctl, const char *name, const char *id)
{
    AUTO_FREE char *key = xasprintf("%s %s", name, id);
    int64_t *now_mono_ms = xmalloc(sizeof(*now_mono_ms));
    *now_mono_ms = clock_mono_ms();

    LOCK(&ctl->tombstones->mutex);
    struct map *added = &ctl->tombstones->added_mono_ms;
    remove_expired(added);
    free(map_remove(added, key));
    map_put(added, key, now_mono_ms);
}

bool tombstone_has(struct controller *ctl, const char *name, const char *id)
{
    AUTO_FREE char *key = xasprintf("%s %s", name, id);
    LOCK(&ctl->tombstones->mutex);
    remove_expired(&ctl->tombstones->added_mono_ms);
    return map_has(&ctl->tombstones->added_mono_ms, key);
}
