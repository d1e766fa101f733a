#include "backends/fields.h"

#include <limits.h>

#include "base/text.h"

char *json_id_at(const json_t *root, const char *path)
{
    const json_t *id = json_at(root, path);
    if (json_is_integer(id))
        return json_text(id);
    return xstrdup(text_or(json_string_value(id), NULL));
}

const char *json_intern_at(const json_t *root, const char *path)
{
    const char *text = json_string_at(root, path);
    return text_is_empty(text) ? NULL : text_intern(text);
}

int json_count_at(const json_t *root, const char *path)
{
    int64_t written = 0;
    bool is_text = text_to_int(text_or(json_string_at(root, path), ""), &written);
    double count = is_text ? (double)written : json_number_at(root, path, 0);
    return count > 0 && count <= INT_MAX ? (int)count : 0;
}

json_t *json_find(const json_t *array, const char *path, const char *value)
{
    JSON_EACH(item, (json_t *)array)
        if (value && text_equal(json_string_at(item, path), value))
            return item;
    return NULL;
}
