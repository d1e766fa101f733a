#include "cmd/convert/conversion.h"

#include <stdlib.h>

#include "base/text.h"
#include "cmd/suggest.h"

void conversion_clear(struct conversion *c)
{
    json_decref(c->fleet);
    json_decref(c->backend);
    strlist_clear(&c->warnings);
    strlist_clear(&c->mistakes);
}

PRINTF_LIKE(3, 0)
static void record(struct strlist *list, const char *path, const char *format, va_list args)
{
    AUTO_FREE char *what = xvasprintf(format, args);
    AUTO_FREE char *line = xasprintf("%s%s%s", path, *path ? ": " : "", what);
    text_make_printable(line);
    strlist_add(list, line);
}

void conversion_warn(struct conversion *c, const char *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(&c->warnings, path, format, args);
    va_end(args);
}

void conversion_refuse(struct conversion *c, const char *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(&c->mistakes, path, format, args);
    va_end(args);
}

static char *hint_for(const char *place, const char *key, const char *known)
{
    if (text_equal(place, "termination_idle_time"))
        return xstrdup("; dstack now calls it idle_duration");
    if (text_equal(place, "resources.count"))
        return xstrdup("; a count of GPUs belongs under resources.gpu");

    AUTO_CLEAR(strlist) struct strlist keys = { 0 };
    strlist_split(&keys, known, " ");
    const char *meant = suggest(key, &keys);
    return meant ? xasprintf("; did you mean %s?", meant) : xstrdup("");
}

void conversion_check_keys(struct conversion *c, const char *path, const json_t *mapping,
                           const char *known)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)mapping, key, value) {
        if (conversion_is_among(key, known))
            continue;
        AUTO_FREE char *place = xasprintf("%s%s%s", path, *path ? "." : "", key);
        AUTO_FREE char *hint = hint_for(place, key, known);
        conversion_refuse(c, place, "unknown key%s", hint);
    }
}

json_t *conversion_get(const json_t *mapping, const char *key)
{
    json_t *value = json_object_get(mapping, key);
    return json_is_null(value) ? NULL : value;
}

bool conversion_is_among(const char *word, const char *words)
{
    AUTO_CLEAR(strlist) struct strlist list = { 0 };
    strlist_split(&list, words, " ");
    return strlist_has(&list, word);
}

char *conversion_scalar(const json_t *value)
{
    if (json_is_number(value))
        return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (!json_is_string(value))
        return NULL;
    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    strlist_split(&words, json_string_value(value), " ");
    return strlist_join(&words, "");
}

static char *end_of(const json_t *range, const char *key)
{
    json_t *end = conversion_get(range, key);
    return end ? conversion_scalar(end) : xstrdup("");
}

char *conversion_range(struct conversion *c, const char *path, const json_t *value)
{
    char *text = conversion_scalar(value);
    if (json_is_object(value)) {
        conversion_check_keys(c, path, value, "min max");
        AUTO_FREE char *min = end_of(value, "min");
        AUTO_FREE char *max = end_of(value, "max");
        text = min && max ? xasprintf("%s..%s", min, max) : NULL;
    }
    if (!text)
        conversion_refuse(c, path, "expected a number, a range such as 2..8, or {min, max}");
    return text;
}
