#include "kube/watch_state.h"

#include <stdlib.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"

#define FIRST_DELAY_MS 250
#define MOST_DELAY_MS (4 * SECOND_MS)

void watch_settle(struct kube_watch *watch, const struct err *failure)
{
    LOCK(&watch->lent);
    if (!watch->feed)
        return;
    kube_feed_set_connected(watch->feed, !failure);

    pthread_mutex_lock(&watch->watcher->lock);
    watch->failure = failure ? *failure : (struct err){ 0 };
    watch->settled = watch->attempts;
    /* What failed may be an API server that will come back with other data. */
    watch->must_list |= failure != NULL;
    pthread_cond_broadcast(&watch->watcher->attempt_settled);
    pthread_mutex_unlock(&watch->watcher->lock);

    if (watch->on_state)
        watch->on_state(watch->context);
}

void watch_fail(struct kube_watch *watch, struct err err)
{
    const struct kube_resource *resource = watch->selector.resource;
    if (err.kind == ERR_NOT_FOUND)
        err_format(
            &err, ERR_NOT_FOUND,
            "the API server has no %s in %s; install the CRDs: kubectl apply --server-side -f crds",
            resource->plural, resource->api_version);
    else if (err.kind == ERR_DENIED)
        err_prefix(&err, "need credentials that RBAC allows to list and watch %s",
                   resource->plural);
    else
        err_prefix(&err, "watch %s", resource->plural);
    if (!watch->watcher->stopping)
        log_warn("watch failed", "error", err.text);
    watch_settle(watch, &err);
}

void watch_try_again(struct kube_watch *watch, bool was_steady, int64_t least_delay_ms)
{
    LOCK(&watch->watcher->lock);
    watch->failures = was_steady ? 0 : watch->failures + 1;
    int64_t delay_ms = was_steady ? 0 : backoff_ms(watch->failures, FIRST_DELAY_MS, MOST_DELAY_MS);
    watch->due_ms = clock_mono_ms() + (delay_ms > least_delay_ms ? delay_ms : least_delay_ms);
    watch->phase = PHASE_WAITING;
    pthread_cond_signal(&watch->watcher->work_due);
}

uint64_t watch_version(struct kube_watch *watch)
{
    LOCK(&watch->lent);
    return watch->feed ? kube_feed_version(watch->feed) : 0;
}

void watch_free(struct kube_watch *watch)
{
    free((char *)watch->selector.namespace);
    free((char *)watch->selector.labels);
    free((char *)watch->selector.fields);
    kube_credentials_clear(&watch->credentials);
    buf_clear(&watch->message);
    pthread_mutex_destroy(&watch->lent);
    free(watch);
}
