#include "base/strlist.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/text.h"

void strlist_add(struct strlist *list, const char *text)
{
    *PUSH(list) = xstrdup(text);
}

void strlist_addf(struct strlist *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *PUSH(list) = xvasprintf(format, args);
    va_end(args);
}

void strlist_add_once(struct strlist *list, const char *text)
{
    if (!strlist_has(list, text))
        strlist_add(list, text);
}

void strlist_split(struct strlist *list, const char *text, const char *separators)
{
    while (text && *text) {
        size_t len = strcspn(text, separators);
        if (len)
            *PUSH(list) = xstrndup(text, len);
        text += len ? len : 1;
    }
}

bool strlist_has(const struct strlist *list, const char *text)
{
    EACH(item, list)
        if (text_equal(*item, text))
            return true;
    return false;
}

bool strlist_allows(const struct strlist *list, const char *text)
{
    EACH(item, list)
        if (text_equal_nocase(*item, text))
            return true;
    return list->len == 0;
}

char *strlist_join(const struct strlist *list, const char *separator)
{
    struct buf joined = { 0 };
    EACH(item, list)
        buf_printf(&joined, "%s%s", item == list->items ? "" : separator, *item);
    return buf_take(&joined);
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strlist_sort(struct strlist *list)
{
    if (list->len)
        qsort(list->items, list->len, sizeof(char *), compare);
}

void strlist_clear(struct strlist *list)
{
    EACH(item, list)
        secret_free(*item);
    free(list->items);
    *list = (struct strlist){ 0 };
}
