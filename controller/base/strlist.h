/* A list of strings that it owns. Empty when zeroed. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

struct strlist {
    char **items;
    size_t len;
};

void strlist_add(struct strlist *list, const char *text);
void strlist_addf(struct strlist *list, const char *format, ...) PRINTF_LIKE(2, 3);
void strlist_add_once(struct strlist *list, const char *text);
/* Adds the non-empty pieces of `text`, which may be NULL, between any of the separators. */
void strlist_split(struct strlist *list, const char *text, const char *separators);

bool strlist_has(const struct strlist *list, const char *text);
/* As an allow-list: an empty list allows everything, and case is ignored. */
bool strlist_allows(const struct strlist *list, const char *text);
char *strlist_join(const struct strlist *list, const char *separator);
void strlist_sort(struct strlist *list);
/* Wipes and frees the strings. */
void strlist_clear(struct strlist *list);
