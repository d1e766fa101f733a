#include "backends/limiter.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"

#define SLICE_MS 100

struct turn {
    int64_t ends_ms; /* when it leaves its window */
    bool is_create;
};

/* The turns that still count are items[first] to items[len - 1], oldest first. */
struct window {
    struct turn *items;
    size_t first, len, capacity;
    size_t creates;
};

struct limiter {
    atomic_int references;
    pthread_mutex_t mutex;
    struct map windows; /* by the name of their rate */
    int64_t paused_until_ms;
};

static atomic_bool waits_aborted;

static void window_free(void *pointer)
{
    struct window *window = pointer;
    free(window->items);
    free(window);
}

static void window_expire(struct window *window, int64_t now_ms)
{
    while (window->first < window->len && window->items[window->first].ends_ms <= now_ms)
        window->creates -= window->items[window->first++].is_create;
}

static void window_add(struct window *window, struct turn turn)
{
    if (window->len == window->capacity) {
        size_t live = window->len - window->first;
        if (live)
            memmove(window->items, window->items + window->first, live * sizeof(turn));
        window->first = 0;
        window->len = live;
        window->capacity = 2 * live + 16;
        window->items = xreallocarray(window->items, window->capacity, sizeof(turn));
    }
    window->items[window->len++] = turn;
    window->creates += turn.is_create;
}

static int64_t window_wait_ms(const struct window *window, size_t limit, bool is_create,
                              int64_t now_ms)
{
    bool has_own_share = window->creates <= limit / 10;
    size_t allowed = is_create && !has_own_share ? limit - limit / 5 : limit;
    if (window->len - window->first < allowed)
        return 0;
    return window->items[window->len - allowed].ends_ms - now_ms;
}

/* The cloud counts a call when it arrives, which is a varying time after we count it. */
static int64_t with_margin(int64_t span_ms)
{
    return span_ms + (span_ms < 20 * SECOND_MS ? span_ms / 10 : 2 * SECOND_MS);
}

static struct window *window_of(struct limiter *limiter, const struct rate *rate)
{
    struct map_entry *entry = map_entry(&limiter->windows, rate->name);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(struct window));
    return entry->value;
}

/* Takes a turn and returns 0, or returns how long there is none to be had. */
static int64_t try_turn(struct limiter *limiter, const struct rate *rates, size_t rate_count,
                        bool is_create)
{
    LOCK(&limiter->mutex);
    int64_t now_ms = clock_mono_ms();
    int64_t longest_ms = limiter->paused_until_ms - now_ms;
    for (const struct rate *rate = rates; rate < rates + rate_count; rate++) {
        if (rate->calls <= 0)
            continue;
        struct window *window = window_of(limiter, rate);
        window_expire(window, now_ms);
        int64_t wait_ms = window_wait_ms(window, (size_t)rate->calls, is_create, now_ms);
        if (wait_ms > longest_ms)
            longest_ms = wait_ms;
    }
    if (longest_ms > 0)
        return longest_ms;

    for (const struct rate *rate = rates; rate < rates + rate_count; rate++)
        if (rate->calls > 0)
            window_add(window_of(limiter, rate),
                       (struct turn){ now_ms + with_margin(rate->span_ms), is_create });
    return 0;
}

int limiter_take_turn(struct limiter *limiter, const struct rate *rates, size_t rate_count,
                      bool is_create, struct err *err)
{
    int64_t deadline_ms = clock_mono_ms() + LIMITER_LONGEST_WAIT_MS;
    for (;;) {
        int64_t wait_ms = try_turn(limiter, rates, rate_count, is_create);
        if (wait_ms == 0)
            return 0;
        if (clock_mono_ms() + wait_ms > deadline_ms || atomic_load(&waits_aborted)) {
            /* The text names no delay, so that a status which shows it stays the same. */
            err_format(err, ERR_THROTTLED, "waiting for room under the account's rate limit");
            err->retry_after_ms = wait_ms;
            return -1;
        }
        clock_sleep_ms(wait_ms < SLICE_MS ? wait_ms : SLICE_MS);
    }
}

void limiter_pause(struct limiter *limiter, int64_t duration_ms)
{
    LOCK(&limiter->mutex);
    int64_t until_ms = clock_mono_ms() + duration_ms;
    if (until_ms > limiter->paused_until_ms)
        limiter->paused_until_ms = until_ms;
}

void limiter_abort_waits(void)
{
    atomic_store(&waits_aborted, true);
}

struct limiter *limiter_new(void)
{
    struct limiter *limiter = xcalloc(1, sizeof(*limiter));
    atomic_init(&limiter->references, 1);
    pthread_mutex_init(&limiter->mutex, NULL);
    return limiter;
}

struct limiter *limiter_ref(struct limiter *limiter)
{
    atomic_fetch_add(&limiter->references, 1);
    return limiter;
}

void limiter_unref(struct limiter *limiter)
{
    if (!limiter || atomic_fetch_sub(&limiter->references, 1) > 1)
        return;
    map_clear_with(&limiter->windows, window_free);
    pthread_mutex_destroy(&limiter->mutex);
    free(limiter);
}
