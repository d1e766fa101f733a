#include "base/yaml_scalar.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/buf.h"

#define DIGITS "0123456789"

static bool is_one_of(const char *text, const char *words)
{
    size_t len = strlen(text);
    for (const char *word = words; *word; word += strspn(word, " ")) {
        size_t word_len = strcspn(word, " ");
        if (word_len == len && memcmp(word, text, len) == 0)
            return true;
        word += word_len;
    }
    return false;
}

static const char *after_sign(const char *text)
{
    return text + (*text == '+' || *text == '-');
}

/* Go's syntax, in which a leading zero means octal. NULL for anything else. */
static json_t *read_integer(const char *text)
{
    static const struct {
        const char *prefix, *digits;
        int base;
    } forms[] = {
        { "0x", DIGITS "abcdefABCDEF", 16 },
        { "0o", "01234567", 8 },
        { "0b", "01", 2 },
        { "0", "01234567", 8 },
        { "", DIGITS, 10 },
    };

    const char *digits = after_sign(text);
    size_t form = 0;
    while (strncasecmp(digits, forms[form].prefix, strlen(forms[form].prefix)) != 0)
        form++;
    digits += strlen(forms[form].prefix);
    if (!*digits || digits[strspn(digits, forms[form].digits)])
        return NULL;

    AUTO_FREE char *bare = xasprintf("%s%s", *text == '-' ? "-" : "", digits);
    errno = 0;
    long long value = strtoll(bare, NULL, forms[form].base);
    return errno ? NULL : json_integer(value);
}

/* kubectl passes through JSON text, so 2.0 and 1e3 come out as integers. */
static json_t *read_decimal(const char *text)
{
    if (text[strspn(text, DIGITS ".eE+-")])
        return NULL;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value))
        return NULL;
    if (value == trunc(value) && fabs(value) < 0x1p63)
        return json_integer((json_int_t)value);
    return json_real(value);
}

static json_t *read_number(const char *text)
{
    if (!strchr(DIGITS "+-.", *text))
        return NULL;
    AUTO_CLEAR(buf) struct buf packed = { 0 };
    for (; *text; text++)
        if (*text != '_')
            buf_putc(&packed, *text);
    json_t *integer = read_integer(buf_text(&packed));
    return integer ? integer : read_decimal(buf_text(&packed));
}

json_t *yaml_scalar_resolve(const char *text)
{
    if (!*text || is_one_of(text, "~ null Null NULL"))
        return json_null();
    if (is_one_of(text, "true True TRUE y Y yes Yes YES on On ON"))
        return json_true();
    if (is_one_of(text, "false False FALSE n N no No NO off Off OFF"))
        return json_false();
    if (is_one_of(text, ".nan .NaN .NAN") || is_one_of(after_sign(text), ".inf .Inf .INF"))
        return NULL;
    json_t *number = read_number(text);
    return number ? number : json_string_nocheck(text);
}
