/*
 * Reading JSON whose shape is not promised.
 *
 * A path is keys and array positions joined by dots: "status.addresses.0.ip"; "" is the value
 * itself. Every reader takes NULL, and takes a value of the wrong type for an absent one. What is
 * returned is borrowed from the document.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/err.h"
#include "base/strlist.h"

/* The stated limit on nesting, for JSON and YAML. */
#define JSON_MAX_DEPTH 64

/* Parses any JSON value, after a byte order mark if there is one. The error quotes no content. */
int json_parse(const char *text, size_t len, json_t **out, struct err *err);
/*
 * The same, but an object or array under any of the keys in `unread`, a NULL-terminated list,
 * becomes null, at any depth. Building values is most of what parsing costs.
 */
int json_parse_without(const char *text, size_t len, const char *const *unread, json_t **out,
                       struct err *err);
/* Compact text, to free, with keys in insertion order. */
char *json_text(const json_t *value);

json_t *json_at(const json_t *root, const char *path);
const char *json_string_at(const json_t *root, const char *path);
int64_t json_int_at(const json_t *root, const char *path, int64_t fallback);
double json_number_at(const json_t *root, const char *path, double fallback);
bool json_bool_at(const json_t *root, const char *path, bool fallback);
/* Appends the strings of an array. */
void json_strings_at(const json_t *root, const char *path, struct strlist *out);

json_t *json_from_strlist(const struct strlist *list);
/* Sets a key, unless the text is NULL or empty. */
void json_set_text(json_t *object, const char *key, const char *text);

/* Visits the items of an array, which is evaluated once and may be NULL. */
#define JSON_EACH(item, array)                                                                     \
    for (json_t *item##_array = (array), *item = NULL; item##_array; item##_array = NULL)          \
        for (size_t item##_at = 0; ((item) = json_array_get(item##_array, item##_at)); item##_at++)
