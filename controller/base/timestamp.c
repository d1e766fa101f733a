#include "base/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"

struct timestamp timestamp_format(int64_t wall_ms)
{
    struct timestamp out = { "" };
    time_t seconds = wall_ms / SECOND_MS;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

struct timestamp timestamp_format_precise(int64_t wall_ms)
{
    struct timestamp out = timestamp_format(wall_ms);
    size_t zone_at = strcspn(out.text, "Z");
    snprintf(out.text + zone_at, sizeof(out.text) - zone_at, ".%03d000Z",
             (int)(wall_ms % SECOND_MS));
    return out;
}

bool timestamp_parse(const char *text, int64_t *wall_ms)
{
    struct tm parts = { 0 };
    const char *at = text ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    if (!at || toupper((unsigned char)*at) != 'T')
        return false;
    at = strptime(at + 1, "%H:%M:%S", &parts);
    if (!at)
        return false;

    int64_t fraction_ms = 0;
    if (*at == '.') {
        at++;
        for (int64_t weight = 100; isdigit((unsigned char)*at); at++, weight /= 10)
            fraction_ms += (*at - '0') * weight;
    }

    struct tm zone = { 0 };
    at = *at == 'z' ? at + 1 : strptime(at, "%z", &zone);
    if (!at || *at)
        return false;
    *wall_ms = (timegm(&parts) - zone.tm_gmtoff) * SECOND_MS + fraction_ms;
    return true;
}

int64_t timestamp_or_zero(const char *text)
{
    int64_t wall_ms;
    return timestamp_parse(text, &wall_ms) ? wall_ms : 0;
}
