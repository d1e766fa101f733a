/*
 * Allocation and scope-bound cleanup.
 *
 * Running out of memory aborts: a restarted controller resumes its work, which is safer than
 * carrying on along paths that no test has taken.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *items, size_t count, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t len);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);
/* The copy of NULL is NULL. */
char *xstrdup(const char *text);

/* Wipes a string, then frees it. */
void secret_free(char *secret);

void free_indirect(void *pointer);
void secret_free_indirect(char **secret);

/* AUTO_FREE char *text = NULL; */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))
#define AUTO_SECRET __attribute__((cleanup(secret_free_indirect)))

/* AUTO_CLEAR(buf) struct buf text = { 0 }; calls buf_clear(&text) when the scope ends. */
#define AUTO_CLEAR(type) __attribute__((cleanup(type##_clear)))

/* AUTO(cloud) struct cloud *c = NULL; calls what DEFINE_AUTO(cloud, destructor) named. */
#define AUTO(type) __attribute__((cleanup(type##_auto)))
#define DEFINE_AUTO(type, destructor)                                                              \
    __attribute__((unused)) static inline void type##_auto(struct type **pointer)                  \
    {                                                                                              \
        destructor(*pointer);                                                                      \
    }

/* Moves a pointer out of an owning variable. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/*
 * A list is any struct with `T *items; size_t len;`, empty when zeroed. Its capacity is implied by
 * its length, so it may only grow through PUSH, which appends a zeroed item and returns its
 * address.
 */
#define PUSH(list)                                                                                 \
    ((list)->items = array_grow((list)->items, (list)->len, sizeof(__typeof__(*(list)->items))),   \
     &(list)->items[(list)->len++])
#define EACH(item, list)                                                                           \
    for (__typeof__(&*(list)->items) item = (list)->items;                                         \
         (item) && (item) < (list)->items + (list)->len; (item)++)

NEVER_NULL void *array_grow(void *items, size_t len, size_t item_size);
