/* The thread that opens, reads and closes the sockets of all watches. */
#include "kube/watch_state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"

/* A socket that lasts this long ends a run of failures. */
#define STEADY_MS (5 * SECOND_MS)
/* Bookmarks come about once a minute, but not to a watch whose version is from the future. */
#define SILENCE_MS (3 * MINUTE_MS)

static void require_list(struct kube_watch *watch)
{
    LOCK(&watch->watcher->lock);
    watch->must_list = true;
}

static void on_open(void *context)
{
    struct kube_watch *watch = context;
    watch->opened_ms = clock_mono_ms();
    watch_settle(watch, NULL);
}

static int receive(struct kube_watch *watch, struct watch_piece piece, struct err *err)
{
    LOCK(&watch->lent);
    return watch->feed ? watch_message_receive(&watch->message, piece, watch->feed, err) : 0;
}

static void on_piece(void *context, struct watch_piece piece)
{
    struct kube_watch *watch = context;
    watch->heard_ms = clock_mono_ms();
    struct err err;
    if (receive(watch, piece, &err) == 0)
        return;
    /* A list also gets us past an event that we cannot take, which a resumed watch would repeat. */
    if (err.kind == ERR_CONFLICT)
        require_list(watch);
    else
        watch_fail(watch, err);
    watch_socket_close(&watch->socket);
}

static void disconnect(struct kube_watch *watch)
{
    LOCK(&watch->lent);
    if (watch->feed)
        kube_feed_set_connected(watch->feed, false);
}

static void on_end(void *context, const struct err *failure)
{
    struct kube_watch *watch = context;
    buf_clear(&watch->message);
    if (failure && !watch->socket.closing)
        watch_fail(watch, *failure);
    else
        disconnect(watch);
    watch_try_again(watch, !failure && clock_mono_ms() - watch->opened_ms >= STEADY_MS, 0);
}

static void open_socket(struct kube_watch *watch)
{
    AUTO_FREE char *query = xasprintf(
        "watch=true&allowWatchBookmarks=true&resourceVersion=%" PRIu64, watch_version(watch));
    AUTO_FREE char *path = kube_selector_path(watch->selector, query);
    AUTO_CLEAR(kube_credentials) struct kube_credentials credentials = watch->credentials;
    watch->credentials = (struct kube_credentials){ 0 };
    watch->heard_ms = clock_mono_ms();
    watch->socket = (struct watch_socket){
        .on_open = on_open, .on_piece = on_piece, .on_end = on_end, .context = watch
    };
    watch_socket_open(&watch->socket, watch->watcher->hub, path, &credentials);
}

/* Frees what was removed and is in nobody's hands, and copies out the rest. */
static struct watch_list sweep(struct kube_watcher *watcher)
{
    LOCK(&watcher->lock);
    struct watch_list kept = { 0 };
    EACH(at, &watcher->watches) {
        if ((*at)->removed && (*at)->phase == PHASE_WAITING)
            watch_free(*at);
        else
            *PUSH(&kept) = *at;
    }
    watcher->watches.len = 0;
    EACH(at, &kept)
        *PUSH(&watcher->watches) = *at;
    if (watcher_longest_due(watcher))
        pthread_cond_broadcast(&watcher->work_due);
    return kept;
}

/* One watch's evidence of an etcd restore holds for all of them. */
static bool any_is_rewound(const struct watch_list *watches)
{
    EACH(at, watches) {
        LOCK(&(*at)->lent);
        if ((*at)->socket.active && !(*at)->socket.closing && (*at)->feed &&
            kube_feed_is_rewound((*at)->feed))
            return true;
    }
    return false;
}

static void tend(struct kube_watch *watch, bool rewound)
{
    pthread_mutex_lock(&watch->watcher->lock);
    enum phase phase = watch->phase;
    if (rewound || (phase == PHASE_STREAMING && clock_mono_ms() - watch->heard_ms > SILENCE_MS))
        watch->must_list = true;
    bool outdated = watch->must_list || watch->removed;
    if (phase == PHASE_PREPARED)
        watch->phase = outdated ? PHASE_WAITING : PHASE_STREAMING;
    pthread_mutex_unlock(&watch->watcher->lock);

    if (phase == PHASE_PREPARED && !outdated)
        open_socket(watch);
    else if (phase == PHASE_STREAMING && outdated)
        watch_socket_close(&watch->socket);
}

void *watcher_run_sockets(void *context)
{
    struct kube_watcher *watcher = context;
    while (!watcher->stopping) {
        struct watch_list watches = sweep(watcher);
        bool rewound = any_is_rewound(&watches);
        if (rewound)
            log_warn("the API server went back in time; listing everything again");
        EACH(watch, &watches)
            tend(*watch, rewound);
        free(watches.items);
        watch_hub_serve(watcher->hub);
    }
    return NULL;
}
