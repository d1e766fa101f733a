/* Many waits on the network at once. */
#pragma once

#include <stddef.h>

struct parallel_work {
    void *items;
    size_t count, item_size;
    void (*run)(void *item);
    size_t most_threads; /* the caller's among them; 0 for 32 */
};

/* Calls `run` once for each of the items, on several threads, and returns when all are done. */
void parallel_each(const struct parallel_work *work);
