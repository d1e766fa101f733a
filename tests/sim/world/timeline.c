#include "tests/sim/world/timeline.h"

#include <stdio.h>

#include "base/minmax.h"
#include "base/timestamp.h"

#define FIRST_MONO_MS DAY_MS
#define FIRST_WALL_MS INT64_C(1893456000000) /* 2030-01-01 */

bool is_tracing;
static int64_t now_ms = FIRST_MONO_MS;

void timeline_reset(void)
{
    now_ms = FIRST_MONO_MS;
}

void timeline_advance_to(int64_t mono_ms)
{
    now_ms = max64(now_ms, mono_ms);
}

int64_t clock_mono_ms(void)
{
    return now_ms;
}

int64_t clock_wall_ms(void)
{
    return FIRST_WALL_MS + now_ms - FIRST_MONO_MS;
}

void trace_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    fprintf(stderr, "time=%s %s\n", timestamp_format_precise(clock_wall_ms()).text, line);
}
