/*
 * The work queue. Thread-safe.
 *
 * A task is a kind of work and a key. It is queued at most once and run by one thread at a time; if
 * it is added while it runs, it runs again afterwards.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/err.h"

struct queue;

/* What a run asks for. It starts zeroed. */
struct task_result {
    int64_t again_ms; /* if positive, run again after this long */
    struct err err;
};

struct task_kind {
    const char *name;
    /*
     * After -1 the error is logged, and the task runs again with back-off from 500 ms up to
     * `most_backoff_ms`, though never before err.retry_after_ms. ERR_CONFLICT is routine: it is
     * not logged, and its back-off starts at 10 ms. again_ms, if sooner than the back-off, wins.
     */
    int (*run)(void *context, const char *key, struct task_result *result);
    int64_t most_backoff_ms; /* 0 means a minute */
};

struct task {
    const struct task_kind *kind;
    const char *key;
    /*
     * Tasks that wait on the same outside party share a lane. A lane may take a worker only while
     * it holds fewer than are idle, so no hung party can take them all. NULL is a lane with no cap.
     * Lanes take turns, and so do the flows within a lane.
     */
    const char *lane, *flow;
    bool urgent; /* goes first in its lane */
};

/* `context` is passed to every run. `workers` is how many threads will call queue_work. */
struct queue *queue_new(void *context, unsigned workers);
void queue_free(struct queue *queue);

/* Of several times asked for, the earliest wins; a run cancels the others. Strings are copied. */
void queue_add(struct queue *queue, struct task task);
void queue_add_after(struct queue *queue, struct task task, int64_t delay_ms);

/* Runs one task that is due, if there is one. Never waits. */
bool queue_run_one(struct queue *queue);
/* The monotonic time at which the next task is due, or INT64_MAX. */
int64_t queue_next_due_ms(struct queue *queue);
/* Runs tasks until queue_stop. */
void queue_work(struct queue *queue);
void queue_stop(struct queue *queue);

/* How many tasks are due and waiting for a worker. */
size_t queue_depth(struct queue *queue);

/* Asks for another run, unless a sooner one has been asked for. A delay below 1 ms counts as 1. */
void task_again(struct task_result *result, int64_t delay_ms);
