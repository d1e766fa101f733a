#include "base/map.h"

#include <stdlib.h>

#include "base/alloc.h"

static struct map_entry **bucket_of(const struct map *map, const char *key)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 0x100000001b3U;
    return &map->buckets[(hash ^ hash >> 32) & (map->bucket_count - 1)];
}

static struct map_entry *find(const struct map *map, const char *key)
{
    struct map_entry *entry = map->len ? *bucket_of(map, key) : NULL;
    while (entry && strcmp(entry->key, key) != 0)
        entry = entry->chain;
    return entry;
}

static void chain(struct map *map, struct map_entry *entry)
{
    struct map_entry **bucket = bucket_of(map, entry->key);
    entry->chain = *bucket;
    *bucket = entry;
}

static void grow(struct map *map)
{
    free(map->buckets);
    map->bucket_count = map->bucket_count ? 2 * map->bucket_count : 4;
    map->buckets = xcalloc(map->bucket_count, sizeof(struct map_entry *));
    MAP_EACH(entry, map)
        chain(map, entry);
}

void *map_get(const struct map *map, const char *key)
{
    const struct map_entry *entry = find(map, key);
    return entry ? entry->value : NULL;
}

bool map_has(const struct map *map, const char *key)
{
    return find(map, key) != NULL;
}

struct map_entry *map_entry(struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key);
    if (entry)
        return entry;
    if (map->len == map->bucket_count)
        grow(map);

    size_t key_size = strlen(key) + 1;
    entry = xcalloc(1, sizeof(*entry) + key_size);
    memcpy(entry->key, key, key_size);
    chain(map, entry);
    entry->previous = map->last;
    *(map->last ? &map->last->next : &map->first) = entry;
    map->last = entry;
    map->len++;
    return entry;
}

void *map_put(struct map *map, const char *key, void *value)
{
    struct map_entry *entry = map_entry(map, key);
    void *old = entry->value;
    entry->value = value;
    return old;
}

void *map_remove(struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key);
    if (!entry)
        return NULL;

    struct map_entry **link = bucket_of(map, key);
    while (*link != entry)
        link = &(*link)->chain;
    *link = entry->chain;
    *(entry->previous ? &entry->previous->next : &map->first) = entry->next;
    *(entry->next ? &entry->next->previous : &map->last) = entry->previous;
    map->len--;

    void *value = entry->value;
    free(entry);
    return value;
}

void map_clear_with(struct map *map, void (*free_value)(void *value))
{
    MAP_EACH(entry, map) {
        if (free_value)
            free_value(entry->value);
        free(entry);
    }
    free(map->buckets);
    *map = (struct map){ 0 };
}

void map_clear(struct map *map)
{
    map_clear_with(map, NULL);
}
