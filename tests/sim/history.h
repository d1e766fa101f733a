/*
 * What the controller may still believe. Its caches lag and its calls take time, so it is judged by
 * every version that an object has had of late, and given the benefit of any of them.
 */
#pragma once

#include "tests/sim/world/objects.h"

struct versions {
    const json_t **items;
    size_t len;
};

/* `lately_ms` is the longest that an honest task can be behind. */
void history_reset(int64_t lately_ms);
void history_record(const struct change *change);
/* Watches hear nothing from now until then. */
void history_note_silence(int64_t until_ms);
/* The time from which versions count. */
int64_t history_horizon_ms(void);
/* Whether a wall time, which may have been rounded down to a second, is past that. */
bool history_is_recent(int64_t wall_ms);

/* The present version, if there is one, and the recent ones. A NULL key gives every object's. */
struct versions versions_of(enum kind kind, const char *key);
void versions_clear(struct versions *versions);

/* Of a number in the versions, where `absent` stands in if it is not set. */
double versions_least(const struct versions *versions, const char *path, double absent);
double versions_most(const struct versions *versions, const char *path, double absent);
bool versions_any(const struct versions *versions, bool (*holds)(const json_t *object));
/* Whether any version has this string. */
bool versions_say(const struct versions *versions, const char *path, const char *text);
