#include "backends/patience.h"

#include "backends/steps.h"
#include "base/clock.h"
#include "base/timestamp.h"

bool step_has_patience(struct machine *machine, const char *key, int64_t limit_ms)
{
    if (!step_note(machine, key))
        step_set_note(machine, key, timestamp_format(clock_wall_ms()).text);
    return clock_wall_ms() - timestamp_or_zero(step_note(machine, key)) < limit_ms;
}
