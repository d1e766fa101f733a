#include "reconcilers/backend/pace.h"

#include "base/clock.h"
#include "base/minmax.h"

/* The time between listings while any machine is starting or ending. */
#define SHORTEST_MS SECOND_MS
#define LONGEST_MS (15 * SECOND_MS)
/* Listings leave at least half of a rate limit to launches and deletes. */
#define RATE_SHARE 2
/* While launches go on, the pause after a listing is this many times its length. */
#define PAUSES_WHILE_LAUNCHING 6

/* The time in which the rate limit allows one call. */
static int64_t call_ms(const struct backend *backend)
{
    int per_minute = backend->requests_per_minute, per_hour = 0;
    if (per_minute < 0) {
        per_minute = backend->driver->requests_per_minute;
        per_hour = backend->driver->requests_per_hour;
    }
    return max64(per_minute ? MINUTE_MS / per_minute : 0, per_hour ? HOUR_MS / per_hour : 0);
}

void pace_after_listing(struct pace *pace, const struct backend *backend, struct listing_cost cost)
{
    int64_t took_ms = cost.ended_ms - cost.began_ms;
    int64_t least_ms = RATE_SHARE * cost.calls * call_ms(backend);
    int64_t usual_ms = max64(least_ms, max64(SHORTEST_MS, took_ms));
    /* Under a rate limit a listing is slow only for waiting, and its share already spaces it. */
    int64_t most_ms = least_ms ? usual_ms : max64(usual_ms, PAUSES_WHILE_LAUNCHING * took_ms);

    /* Launches that come one by one would otherwise each bring a listing forward. */
    if (cost.began_ms < pace->usual_ms)
        least_ms = usual_ms;

    int64_t bound_ms = min64(backend->poll_ms, LONGEST_MS);
    pace->soonest_ms = cost.ended_ms + min64(least_ms, bound_ms);
    pace->usual_ms = cost.ended_ms + min64(usual_ms, bound_ms);
    pace->latest_ms = cost.ended_ms + min64(most_ms, bound_ms);
    if (pace->launched_ms < cost.began_ms)
        pace->launched_ms = 0;
}

void pace_after_failure(struct pace *pace, int64_t not_before_ms)
{
    pace->soonest_ms = pace->usual_ms = pace->latest_ms = not_before_ms;
}

int64_t pace_due_ms(const struct pace *pace, bool has_launches_waiting)
{
    if (has_launches_waiting)
        return pace->latest_ms;
    if (!pace->launched_ms)
        return pace->usual_ms;
    return max64(pace->soonest_ms, min64(pace->launched_ms + PACE_LULL_MS, pace->latest_ms));
}
