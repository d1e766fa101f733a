#include "base/clock.h"
#include "base/duration.h"
#include "base/timestamp.h"
#include "fuzz.h"

#define YEAR_10000_MS INT64_C(253402300800000)
/* Past this, the number of days has more digits than a duration may. */
#define LONGEST_WRITTEN_MS (1000000000 * DAY_MS)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_line(data, size);
    int64_t ms, again_ms;
    if (timestamp_parse(text, &ms) && ms >= 0 && ms < YEAR_10000_MS)
        assert(timestamp_or_zero(timestamp_format_precise(ms).text) == ms);

    struct err err;
    if (duration_parse(text, &ms, &err) < 0)
        return fuzz_refused(&err);
    assert(ms >= 0);
    if (ms < LONGEST_WRITTEN_MS)
        assert(duration_parse(duration_format(ms).text, &again_ms, &err) == 0 && again_ms == ms);
    return 0;
}
