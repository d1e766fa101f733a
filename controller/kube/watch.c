/*
 * Each watch goes round the phases below. Whatever can block, which is listing and fetching
 * credentials, is done by a few listers; one more thread serves all the sockets, and alone frees
 * watches.
 */
#include "kube/watch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "kube/watch_socket.h"

#define LISTERS 4
#define FIRST_DELAY_MS 250
#define MOST_DELAY_MS (4 * SECOND_MS)
/* A socket that lasts this long ends a run of failures. */
#define STEADY_MS (5 * SECOND_MS)
/* Bookmarks come about once a minute, but not to a watch whose version is from the future. */
#define SILENCE_MS (3 * MINUTE_MS)

enum phase {
    PHASE_WAITING,   /* for due_ms and a lister */
    PHASE_PREPARING, /* in a lister's hands */
    PHASE_PREPARED,  /* for the socket thread */
    PHASE_STREAMING, /* from opening the socket to its end */
};

struct kube_watch {
    struct kube_watcher *watcher;
    struct kube_selector selector; /* owns its strings */

    /* Guards what we were lent, all NULL once removed. Taken before the watcher's lock. */
    pthread_mutex_t lent;
    struct kube_feed *feed;
    void (*on_state)(void *context);
    void *context;

    /* Under the watcher's lock. */
    enum phase phase;
    bool must_list, removed;
    int64_t due_ms;
    unsigned failures;
    uint64_t attempts, settled; /* the last begun, and the last to connect or fail */
    struct err failure;

    /* For the thread whose phase it is. */
    bool was_listed;
    struct kube_credentials credentials;
    struct watch_socket socket;
    struct buf message;
    int64_t opened_ms, heard_ms;
};

struct watch_list {
    struct kube_watch **items;
    size_t len;
};

struct kube_watcher {
    struct kube_client *client;
    struct watch_hub *hub;
    pthread_t socket_thread, listers[LISTERS];
    atomic_bool stopping;
    _Atomic uint64_t restarts;

    pthread_mutex_t lock;
    pthread_cond_t work_due, attempt_settled;
    struct watch_list watches;
};

/* Ends an attempt's suspense: the watch has connected or, with a `failure`, has not. */
static void settle(struct kube_watch *watch, const struct err *failure)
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

static void fail(struct kube_watch *watch, struct err err)
{
    const struct kube_resource *resource = watch->selector.resource;
    if (err.kind == ERR_NOT_FOUND)
        err_format(&err, ERR_NOT_FOUND,
                   "the API server has no %s in %s; install the CRDs: kubectl apply -f crds/",
                   resource->plural, resource->api_version);
    else if (err.kind == ERR_DENIED)
        err_prefix(&err, "need credentials that RBAC allows to list and watch %s",
                   resource->plural);
    else
        err_prefix(&err, "watch %s", resource->plural);
    if (!watch->watcher->stopping)
        log_warn("watch failed", "error", err.text);
    settle(watch, &err);
}

static void try_again(struct kube_watch *watch, bool was_steady, int64_t least_delay_ms)
{
    LOCK(&watch->watcher->lock);
    watch->failures = was_steady ? 0 : watch->failures + 1;
    int64_t delay_ms = was_steady ? 0 : backoff_ms(watch->failures, FIRST_DELAY_MS, MOST_DELAY_MS);
    watch->due_ms = clock_mono_ms() + (delay_ms > least_delay_ms ? delay_ms : least_delay_ms);
    watch->phase = PHASE_WAITING;
    pthread_cond_signal(&watch->watcher->work_due);
}

static void require_list(struct kube_watch *watch)
{
    LOCK(&watch->watcher->lock);
    watch->must_list = true;
}

static uint64_t version_of(struct kube_watch *watch)
{
    LOCK(&watch->lent);
    return watch->feed ? kube_feed_version(watch->feed) : 0;
}

static void begin_list(struct kube_watch *watch)
{
    LOCK(&watch->lent);
    if (watch->feed)
        kube_feed_begin_list(watch->feed);
}

static void on_listed(const json_t *item, void *context)
{
    struct kube_watch *watch = context;
    LOCK(&watch->lent);
    if (watch->feed)
        kube_feed_listed(watch->feed, item);
}

static void end_list(struct kube_watch *watch, uint64_t version)
{
    LOCK(&watch->lent);
    if (watch->feed)
        kube_feed_end_list(watch->feed, version);
    watch->was_listed = true;
}

static int list(struct kube_watch *watch, struct err *err)
{
    begin_list(watch);
    uint64_t version = 0;
    int result =
        kube_list(watch->watcher->client, watch->selector, on_listed, watch, &version, err);
    if (result == 0)
        end_list(watch, version);
    else if (err->kind == ERR_NOT_FOUND && watch->was_listed)
        end_list(watch, version_of(watch)); /* the objects went with their CRD */
    return result;
}

/* A watch from a version that an etcd restore has undone would connect, and stay silent. */
static int list_if_rewound(struct kube_watch *watch, struct err *err)
{
    uint64_t stored = 0;
    if (kube_list_version(watch->watcher->client, watch->selector, &stored, err) < 0)
        return -1;
    return stored < version_of(watch) ? list(watch, err) : 0;
}

static void prepare(struct kube_watch *watch, bool must_list)
{
    struct kube_watcher *watcher = watch->watcher;
    struct kube_login *login = kube_config_login(kube_client_config(watcher->client));
    kube_credentials_clear(&watch->credentials);
    struct err err;
    if ((must_list ? list(watch, &err) : list_if_rewound(watch, &err)) < 0 ||
        kube_login_get(login, &watch->credentials, &err) < 0) {
        fail(watch, err);
        try_again(watch, false, err.retry_after_ms < MINUTE_MS ? err.retry_after_ms : MINUTE_MS);
        return;
    }
    LOCK(&watcher->lock);
    watch->phase = PHASE_PREPARED;
    watch_hub_wake(watcher->hub);
}

/* With the lock held. */
static struct kube_watch *longest_due(const struct kube_watcher *watcher)
{
    int64_t now_ms = clock_mono_ms();
    struct kube_watch *first = NULL;
    EACH(at, &watcher->watches) {
        struct kube_watch *watch = *at;
        if (watch->phase == PHASE_WAITING && !watch->removed && watch->due_ms <= now_ms &&
            (!first || watch->due_ms < first->due_ms))
            first = watch;
    }
    return first;
}

static void *run_lister(void *context)
{
    struct kube_watcher *watcher = context;
    LOCK(&watcher->lock);
    while (!watcher->stopping) {
        struct kube_watch *watch = longest_due(watcher);
        if (!watch) {
            pthread_cond_wait(&watcher->work_due, &watcher->lock);
            continue;
        }
        bool must_list = watch->must_list;
        watch->must_list = false;
        watch->phase = PHASE_PREPARING;
        watcher->restarts += watch->attempts++ > 0;
        pthread_mutex_unlock(&watcher->lock);
        prepare(watch, must_list);
        pthread_mutex_lock(&watcher->lock);
    }
    return NULL;
}

static void on_open(void *context)
{
    struct kube_watch *watch = context;
    watch->opened_ms = clock_mono_ms();
    settle(watch, NULL);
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
        fail(watch, err);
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
        fail(watch, *failure);
    else
        disconnect(watch);
    try_again(watch, !failure && clock_mono_ms() - watch->opened_ms >= STEADY_MS, 0);
}

static void open_socket(struct kube_watch *watch)
{
    AUTO_FREE char *query = xasprintf(
        "watch=true&allowWatchBookmarks=true&resourceVersion=%" PRIu64, version_of(watch));
    AUTO_FREE char *path = kube_selector_path(watch->selector, query);
    AUTO_CLEAR(kube_credentials) struct kube_credentials credentials = watch->credentials;
    watch->credentials = (struct kube_credentials){ 0 };
    watch->heard_ms = clock_mono_ms();
    watch_socket_open(&watch->socket, watch->watcher->hub, path, &credentials);
}

static void watch_free(struct kube_watch *watch)
{
    free((char *)watch->selector.namespace);
    free((char *)watch->selector.labels);
    free((char *)watch->selector.fields);
    kube_credentials_clear(&watch->credentials);
    buf_clear(&watch->message);
    pthread_mutex_destroy(&watch->lent);
    free(watch);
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
    if (longest_due(watcher))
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

static void *run_sockets(void *context)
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

static void start_thread(pthread_t *thread, void *(*run)(void *), struct kube_watcher *watcher)
{
    /* It fails only for lack of resources, which we treat as we do a lack of memory. */
    if (pthread_create(thread, NULL, run, watcher) != 0) {
        log_error("cannot start a thread");
        abort();
    }
}

int kube_watcher_start(struct kube_client *client, struct kube_watcher **out, struct err *err)
{
    struct watch_hub *hub = NULL;
    if (watch_hub_new(kube_client_config(client), &hub, err) < 0)
        return -1;

    struct kube_watcher *watcher = xcalloc(1, sizeof(*watcher));
    watcher->client = client;
    watcher->hub = hub;
    pthread_mutex_init(&watcher->lock, NULL);
    pthread_cond_init(&watcher->work_due, NULL);
    pthread_cond_init(&watcher->attempt_settled, NULL);
    start_thread(&watcher->socket_thread, run_sockets, watcher);
    for (int i = 0; i < LISTERS; i++)
        start_thread(&watcher->listers[i], run_lister, watcher);
    *out = watcher;
    return 0;
}

static void give_back(struct kube_watch *watch)
{
    LOCK(&watch->lent);
    if (watch->feed)
        kube_feed_set_connected(watch->feed, false);
    watch->feed = NULL;
    watch->on_state = NULL;
    watch->context = NULL;
}

void kube_watcher_stop(struct kube_watcher *watcher)
{
    if (!watcher)
        return;
    pthread_mutex_lock(&watcher->lock);
    watcher->stopping = true;
    pthread_cond_broadcast(&watcher->work_due);
    pthread_mutex_unlock(&watcher->lock);
    watch_hub_wake(watcher->hub);
    pthread_join(watcher->socket_thread, NULL);
    EACH(watch, &watcher->watches)
        give_back(*watch);
    for (int i = 0; i < LISTERS; i++)
        pthread_join(watcher->listers[i], NULL);

    watch_hub_free(watcher->hub);
    EACH(watch, &watcher->watches)
        watch_free(*watch);
    free(watcher->watches.items);
    pthread_cond_destroy(&watcher->attempt_settled);
    pthread_cond_destroy(&watcher->work_due);
    pthread_mutex_destroy(&watcher->lock);
    free(watcher);
}

struct kube_watch *kube_watch_add(struct kube_watcher *watcher,
                                  const struct kube_watch_options *options)
{
    const struct kube_selector *selector = &options->selector;
    struct kube_watch *watch = xmalloc(sizeof(*watch));
    *watch = (struct kube_watch){
        .watcher = watcher,
        .selector = { selector->resource, xstrdup(selector->namespace), xstrdup(selector->labels),
                      xstrdup(selector->fields) },
        .feed = kube_cache_feed(options->cache, selector->namespace),
        .on_state = options->on_state,
        .context = options->context,
        .must_list = true,
        .socket = { .on_open = on_open, .on_piece = on_piece, .on_end = on_end, .context = watch },
    };
    pthread_mutex_init(&watch->lent, NULL);

    LOCK(&watcher->lock);
    *PUSH(&watcher->watches) = watch;
    pthread_cond_signal(&watcher->work_due);
    return watch;
}

void kube_watch_remove(struct kube_watch *watch)
{
    if (!watch)
        return;
    give_back(watch);
    LOCK(&watch->watcher->lock);
    watch->removed = true;
}

/* With the lock held. */
static int outcome(const struct kube_watch *watch, struct err *err)
{
    if (watch->failure.kind == ERR_NONE)
        return 0;
    *err = watch->failure;
    return -1;
}

int kube_watch_check(struct kube_watch *watch, struct err *err)
{
    LOCK(&watch->watcher->lock);
    return outcome(watch, err);
}

int kube_watch_refresh(struct kube_watch *watch, struct err *err)
{
    struct kube_watcher *watcher = watch->watcher;
    uint64_t stored = 0;
    if (kube_list_version(watcher->client, watch->selector, &stored, err) < 0)
        return -1;
    /* A watch that is ahead proves nothing: etcd may have been restored. */
    bool is_level = version_of(watch) == stored;

    LOCK(&watcher->lock);
    if (is_level && !watch->must_list && watch->phase == PHASE_STREAMING)
        return 0;
    uint64_t wanted = watch->attempts + 1;
    watch->must_list = true;
    watch_hub_wake(watcher->hub);
    while (watch->settled < wanted)
        pthread_cond_wait(&watcher->attempt_settled, &watcher->lock);
    return outcome(watch, err);
}

uint64_t kube_watcher_restarts(struct kube_watcher *watcher)
{
    return watcher->restarts;
}
