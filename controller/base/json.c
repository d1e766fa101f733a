#include "base/json.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/text.h"

/* The position after the string that opens at `at`. */
static size_t skip_string(const char *text, size_t len, size_t at)
{
    for (at++; at < len && text[at] != '"'; at++)
        at += text[at] == '\\';
    return at < len ? at + 1 : len;
}

static bool is_one_of(const char *name, size_t len, const char *const *names)
{
    for (; names && *names; names++)
        if (strlen(*names) == len && memcmp(*names, name, len) == 0)
            return true;
    return false;
}

/*
 * One pass over the text, before jansson's much slower one. It checks the depth and, if an object
 * or array is to be left unread, writes to `shorter` the text with null in its place.
 */
static bool survey(const char *text, size_t len, const char *const *unread, struct buf *shorter)
{
    int depth = 0, unread_depth = 0;
    size_t copied = 0, string_at = 0, string_end = 0;
    for (size_t at = 0; at < len; at++) {
        if (text[at] == '"') {
            string_at = at;
            string_end = skip_string(text, len, at);
            at = string_end - 1;
        } else if (text[at] == '{' || text[at] == '[') {
            if (++depth > JSON_MAX_DEPTH)
                return false;
            bool follows_key = string_end && string_end < at && text[string_end] == ':' &&
                               string_end + 1 + strspn(text + string_end + 1, " ") == at;
            if (unread_depth || !follows_key ||
                !is_one_of(text + string_at + 1, string_end - string_at - 2, unread))
                continue;
            unread_depth = depth;
            buf_add(shorter, text + copied, at - copied);
            copied = len;
        } else if ((text[at] == '}' || text[at] == ']') && depth > 0 && depth-- == unread_depth) {
            unread_depth = 0;
            buf_puts(shorter, "null");
            copied = at + 1;
        }
    }
    if (shorter->len)
        buf_add(shorter, text + copied, len - copied);
    return true;
}

int json_parse_without(const char *text, size_t len, const char *const *unread, json_t **out,
                       struct err *err)
{
    if (len >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
        text += 3;
        len -= 3;
    }
    AUTO_CLEAR(buf) struct buf shorter = { .limit = SIZE_MAX };
    if (!survey(text, len, unread, &shorter))
        return err_set(err, ERR_INVALID, "JSON nests deeper than %d levels", JSON_MAX_DEPTH);
    if (shorter.len) {
        text = shorter.data;
        len = shorter.len;
    }

    json_error_t why;
    json_t *value = json_loadb(len ? text : "", len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &why);
    if (!value) {
        /* jansson quotes the offending token, which may be a secret. */
        const char *quote = strstr(why.text, " near ");
        int shown = (int)(quote ? (size_t)(quote - why.text) : strlen(why.text));
        return err_set(err, ERR_INVALID, "not JSON: line %d: %.*s", why.line, shown, why.text);
    }
    *out = value;
    return 0;
}

int json_parse(const char *text, size_t len, json_t **out, struct err *err)
{
    return json_parse_without(text, len, NULL, out, err);
}

char *json_text(const json_t *value)
{
    /* 15 digits print 3.39 as 3.39. */
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return text ? text : xstrdup("null");
}

json_t *json_at(const json_t *root, const char *path)
{
    while (root && *path) {
        size_t len = strcspn(path, ".");
        if (json_is_array(root) && strspn(path, "0123456789") == len)
            root = json_array_get(root, strtoul(path, NULL, 10));
        else
            root = json_object_getn(root, path, len);
        path += len + (path[len] == '.');
    }
    return json_is_null(root) ? NULL : (json_t *)root;
}

const char *json_string_at(const json_t *root, const char *path)
{
    return json_string_value(json_at(root, path));
}

int64_t json_int_at(const json_t *root, const char *path, int64_t fallback)
{
    const json_t *value = json_at(root, path);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

double json_number_at(const json_t *root, const char *path, double fallback)
{
    const json_t *value = json_at(root, path);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

bool json_bool_at(const json_t *root, const char *path, bool fallback)
{
    const json_t *value = json_at(root, path);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

void json_strings_at(const json_t *root, const char *path, struct strlist *out)
{
    JSON_EACH(item, json_at(root, path))
        if (json_is_string(item))
            strlist_add(out, json_string_value(item));
}

json_t *json_from_strlist(const struct strlist *list)
{
    json_t *array = json_array();
    EACH(item, list)
        json_array_append_new(array, json_string(*item));
    return array;
}

void json_set_text(json_t *object, const char *key, const char *text)
{
    if (!text_is_empty(text))
        json_object_set_new(object, key, json_string(text));
}
