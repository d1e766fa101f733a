#include "base/money.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MICROS_PER_DOLLAR 1000000

int64_t money_from_dollars(double dollars)
{
    return dollars >= 0 && dollars <= 1e9 ? llround(dollars * MICROS_PER_DOLLAR) : MONEY_NONE;
}

int64_t money_from_text(const char *text)
{
    if (!text || text[strspn(text, "0123456789.eE+-")] != '\0')
        return MONEY_NONE;
    char *end;
    double dollars = strtod(text, &end);
    return end == text || *end ? MONEY_NONE : money_from_dollars(dollars);
}

int64_t money_from_json(const json_t *value)
{
    if (json_is_number(value))
        return money_from_dollars(json_number_value(value));
    return money_from_text(json_string_value(value));
}

json_t *money_to_json(int64_t micros)
{
    if (micros % MICROS_PER_DOLLAR == 0)
        return json_integer(micros / MICROS_PER_DOLLAR);
    return json_real((double)micros / MICROS_PER_DOLLAR);
}

struct money_text money_format(int64_t micros)
{
    struct money_text out = { "unknown" };
    if (micros < 0)
        return out;
    int len = snprintf(out.text, sizeof(out.text), "$%" PRId64 ".%06" PRId64,
                       micros / MICROS_PER_DOLLAR, micros % MICROS_PER_DOLLAR);
    for (int spare = 4; spare > 0 && out.text[len - 1] == '0'; spare--)
        out.text[--len] = '\0';
    return out;
}
