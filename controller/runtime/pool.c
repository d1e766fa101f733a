#include "runtime/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/thread.h"
#include "runtime/wait.h"

struct pool {
    struct queue *queue;
    atomic_uint working;
    struct latch drained;
    unsigned started;
    pthread_t threads[];
};

static void *work(void *context)
{
    struct pool *pool = context;
    queue_work(pool->queue);
    if (--pool->working == 0)
        latch_raise(&pool->drained);
    return NULL;
}

int pool_start(struct queue *queue, unsigned workers, struct pool **out, struct err *err)
{
    struct pool *pool = xcalloc(1, sizeof(*pool) + workers * sizeof(pthread_t));
    pool->queue = queue;
    pool->working = workers;
    latch_init(&pool->drained);

    for (; pool->started < workers; pool->started++) {
        if (thread_start(&pool->threads[pool->started], "worker", work, pool, err) < 0) {
            pool_free(pool);
            return -1;
        }
    }
    *out = pool;
    return 0;
}

bool pool_drain(struct pool *pool, int64_t timeout_ms)
{
    queue_stop(pool->queue);
    return latch_wait(&pool->drained, timeout_ms);
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    queue_stop(pool->queue);
    for (unsigned i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    latch_clear(&pool->drained);
    free(pool);
}
