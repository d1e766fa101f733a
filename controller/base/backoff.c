#include "base/backoff.h"

#include "base/random.h"

int64_t backoff_ms(unsigned failures, int64_t first_ms, int64_t most_ms)
{
    int64_t delay_ms = first_ms;
    for (unsigned i = 1; i < failures && delay_ms < most_ms; i++)
        delay_ms *= 2;
    if (delay_ms > most_ms)
        delay_ms = most_ms;

    uint32_t dice;
    random_bytes(&dice, sizeof(dice));
    return delay_ms - dice % (delay_ms / 4 + 1);
}
