#include "cmd/parallel.h"

#include <stdatomic.h>

#include "runtime/thread.h"

#define MOST_HELPERS 31

struct batch {
    char *items;
    size_t count, item_size;
    void (*work)(void *item);
    atomic_size_t next;
};

static void *drain(void *context)
{
    struct batch *batch = context;
    for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < batch->count;)
        batch->work(batch->items + i * batch->item_size);
    return NULL;
}

void parallel_each(void *items, size_t count, size_t item_size, void (*work)(void *item))
{
    struct batch batch = { .items = items, .count = count, .item_size = item_size, .work = work };
    pthread_t helpers[MOST_HELPERS];
    size_t started = 0;
    /* This thread works too, so a helper that cannot be started only costs time. */
    struct err ignored;
    while (started < MOST_HELPERS && started + 1 < count &&
           thread_start(&helpers[started], "helper", drain, &batch, &ignored) == 0)
        started++;
    drain(&batch);
    while (started)
        pthread_join(helpers[--started], NULL);
}
