/* Many waits on the network at once. */
#pragma once

#include <stddef.h>

/* Calls `work` once for each of the items, on several threads, and returns when all are done. */
void parallel_each(void *items, size_t count, size_t item_size, void (*work)(void *item));
