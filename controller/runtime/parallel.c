#include "runtime/parallel.h"

#include <stdatomic.h>

#include "runtime/thread.h"

#define DEFAULT_THREADS 32

struct batch {
    const struct parallel_work *work;
    atomic_size_t next;
};

static void *drain(void *context)
{
    struct batch *batch = context;
    const struct parallel_work *work = batch->work;
    for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < work->count;)
        work->run((char *)work->items + i * work->item_size);
    return NULL;
}

void parallel_each(const struct parallel_work *work)
{
    struct batch batch = { .work = work };
    size_t most = work->most_threads ?: DEFAULT_THREADS, started = 0;
    AUTO_FREE pthread_t *threads = xcalloc(most, sizeof(*threads));
    /* This thread works too, so one that cannot be started only costs time. */
    struct err ignored;
    while (started + 1 < most && started + 1 < work->count &&
           thread_start(&threads[started], "parallel", drain, &batch, &ignored) == 0)
        started++;
    drain(&batch);
    while (started)
        pthread_join(threads[--started], NULL);
}
