/*
 * A dstack fleet file on its way to manifests, and what all parts of the conversion share.
 *
 * A mistake is recorded and the work goes on, so that one run names them all. A `path` is where a
 * value stands in the file, such as "resources.gpu". A null value counts as an absent one.
 */
#pragma once

#include "base/json.h"

struct conversion {
    const char *name; /* the Fleet's; borrowed from the file */
    json_t *fleet;    /* the Fleet's spec */
    json_t *backend;  /* the spec of a Backend of type ssh, or NULL */
    struct strlist warnings, mistakes;
};

void conversion_clear(struct conversion *c);

void conversion_warn(struct conversion *c, const char *path, const char *format, ...)
    PRINTF_LIKE(3, 4);
void conversion_refuse(struct conversion *c, const char *path, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Refuses each key that is not among the space-separated `known`. The file's own path is "". */
void conversion_check_keys(struct conversion *c, const char *path, const json_t *mapping,
                           const char *known);

/* The value of a key, or NULL. */
json_t *conversion_get(const json_t *mapping, const char *key);
/* Whether `word` is one of the space-separated `words`. False for NULL. */
bool conversion_is_among(const char *word, const char *words);
/* A string without its spaces, or a number as text, to free. NULL for any other value. */
char *conversion_scalar(const json_t *value);
/* A scalar, or {min, max}, in the shorthand, to free. Refuses anything else, and gives NULL. */
char *conversion_range(struct conversion *c, const char *path, const json_t *value);
