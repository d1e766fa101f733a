#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>

static void *must(void *pointer)
{
    if (!pointer) {
        fputs("gpufleet: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xmalloc(size_t size)
{
    return must(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return must(reallocarray(items, count ? count : 1, size ? size : 1));
}

char *xstrndup(const char *text, size_t len)
{
    return must(strndup(text, len));
}

char *xstrdup(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void secret_free(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

void secret_free_indirect(char **secret)
{
    secret_free(*secret);
}

void *array_grow(void *items, size_t len, size_t item_size)
{
    /* The capacity is the next power of two, so the array is full at 0, 1, 2, 4... */
    if ((len & (len - 1)) == 0)
        items = xreallocarray(items, len ? 2 * len : 1, item_size);
    memset((char *)items + len * item_size, 0, item_size);
    return items;
}
