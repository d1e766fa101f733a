/*
 * Keeps an account's calls within sliding windows. Thread-safe; no lock is held while waiting.
 *
 * Creates may fill only part of a window, so that deletes and lists go ahead of them. They keep a
 * small share of their own, so that polling cannot stop every launch.
 */
#pragma once

#include <stdbool.h>

#include "base/err.h"

#define LIMITER_LONGEST_WAIT_MS 20000

/* At most `calls` in any `span_ms`. Calls that give the same name are counted together. */
struct rate {
    const char *name;
    int calls; /* 0 for no limit */
    int64_t span_ms;
};

struct limiter;

struct limiter *limiter_new(void);
struct limiter *limiter_ref(struct limiter *limiter);
void limiter_unref(struct limiter *limiter);

/*
 * Waits until one more call fits all the rates, and counts it. If that would take longer than
 * LIMITER_LONGEST_WAIT_MS, fails with ERR_THROTTLED and says when to come back.
 */
int limiter_take_turn(struct limiter *limiter, const struct rate *rates, size_t rate_count,
                      bool is_create, struct err *err);
/* Gives no turn for this long, whatever the rates. */
void limiter_pause(struct limiter *limiter, int64_t duration_ms);

/* From now on, in every limiter, a call that would have to wait fails. */
void limiter_abort_waits(void);
