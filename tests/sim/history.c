#include "tests/sim/history.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"

struct past {
    json_t *object;
    int64_t until_ms;
};

static struct pasts {
    struct past *items;
    size_t len;
} pasts[KIND_COUNT];
static int64_t window_ms, silent_from_ms, silent_until_ms;

void history_reset(int64_t lately_ms)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        EACH(past, &pasts[kind])
            json_decref(past->object);
        free(pasts[kind].items);
        pasts[kind] = (struct pasts){ 0 };
    }
    window_ms = lately_ms;
    silent_from_ms = silent_until_ms = 0;
}

void history_record(const struct change *change)
{
    if (change->before)
        *PUSH(&pasts[change->kind]) =
            (struct past){ json_incref((json_t *)change->before), clock_mono_ms() };
}

int64_t history_horizon_ms(void)
{
    int64_t horizon_ms = clock_mono_ms() - window_ms;
    return horizon_ms <= silent_until_ms ? silent_from_ms : horizon_ms;
}

bool history_is_recent(int64_t wall_ms)
{
    return wall_ms + SECOND_MS - clock_wall_ms() + clock_mono_ms() >= history_horizon_ms();
}

void history_note_silence(int64_t until_ms)
{
    silent_from_ms = history_horizon_ms();
    silent_until_ms = max64(silent_until_ms, until_ms);
}

static void add_if_named(struct versions *versions, const json_t *object, const char *key)
{
    const char *name = key && strchr(key, '/') ? strchr(key, '/') + 1 : key;
    if (!name || text_equal(json_string_at(object, "metadata.name"), name))
        *PUSH(versions) = object;
}

struct versions versions_of(enum kind kind, const char *key)
{
    struct versions versions = { 0 };
    MAP_EACH(entry, objects_of(kind))
        add_if_named(&versions, entry->value, key);
    const struct pasts *all = &pasts[kind];
    for (size_t i = all->len; i > 0 && all->items[i - 1].until_ms >= history_horizon_ms(); i--)
        add_if_named(&versions, all->items[i - 1].object, key);
    return versions;
}

void versions_clear(struct versions *versions)
{
    free(versions->items);
}

double versions_least(const struct versions *versions, const char *path, double absent)
{
    double least = versions->len ? INFINITY : absent;
    EACH(version, versions)
        least = fmin(least, json_number_at(*version, path, absent));
    return least;
}

double versions_most(const struct versions *versions, const char *path, double absent)
{
    double most = versions->len ? -INFINITY : absent;
    EACH(version, versions)
        most = fmax(most, json_number_at(*version, path, absent));
    return most;
}

bool versions_any(const struct versions *versions, bool (*holds)(const json_t *object))
{
    EACH(version, versions)
        if (holds(*version))
            return true;
    return false;
}

bool versions_say(const struct versions *versions, const char *path, const char *text)
{
    EACH(version, versions)
        if (text_equal(json_string_at(*version, path), text))
            return true;
    return false;
}
