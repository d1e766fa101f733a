#include "base/money.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"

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

int64_t money_round_to_cents(int64_t micros)
{
    const int64_t cent = MICROS_PER_DOLLAR / 100;
    return (micros + cent / 2) / cent * cent;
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
    out.text[0] = '$';
    char *point = decimal_write(out.text + 1, (uint64_t)micros / MICROS_PER_DOLLAR, "");
    /* The leading 1 keeps the zeros at the start of the fraction. The point then replaces it. */
    char *end = decimal_write(point, MICROS_PER_DOLLAR + (uint64_t)micros % MICROS_PER_DOLLAR, "");
    *point = '.';
    while (end > point + 3 && end[-1] == '0')
        *--end = '\0';
    return out;
}

struct money_text money_format_short(int64_t micros)
{
    int64_t unit = MICROS_PER_DOLLAR / 100;
    while (unit > 1 && micros < 100 * unit)
        unit /= 10;
    return money_format((micros + unit / 2) / unit * unit);
}
