/* When an account may next be listed. No I/O and no locking; all times are monotonic. */
#pragma once

#include "reconcilers/api/backend.h"

/* So long without a launch ends a run of them. */
#define PACE_LULL_MS 100

/* Zeroed, it allows a listing at once. */
struct pace {
    int64_t soonest_ms; /* as the rate limit, or a failure, allows */
    int64_t usual_ms;
    int64_t latest_ms;   /* while launches go on */
    int64_t launched_ms; /* of the last launch, if no listing has begun since; else 0 */
};

struct listing_cost {
    int64_t began_ms, ended_ms;
    int64_t calls;
};

void pace_after_listing(struct pace *pace, const struct backend *backend, struct listing_cost cost);
void pace_after_failure(struct pace *pace, int64_t not_before_ms);

/*
 * A listing is put off while machines are launched, since each would soon need another, and is
 * brought forward once they stop.
 */
int64_t pace_due_ms(const struct pace *pace, bool has_launches_waiting);
