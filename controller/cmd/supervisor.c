#include "cmd/supervisor.h"

#include <stdlib.h>

#include "backends/marks.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/metrics.h"
#include "runtime/pool.h"
#include "runtime/shutdown.h"
#include "runtime/thread.h"
#include "runtime/wait.h"

#define CHECK_INTERVAL_MS SECOND_MS
#define STANDBY_INTERVAL_MS 100
#define CRD_INTERVAL_MS MINUTE_MS
/* Watches that take no longer than this to connect are not worth a warning. */
#define WATCH_PATIENCE_MS SECOND_MS
#define WATCH_POLL_MS 20

struct supervisor {
    struct supervisor_options options;
    struct kube_watcher *watcher;
    pthread_t thread;
    bool has_thread;
    struct latch stopping;

    /* For the thread alone. */
    char *derived_owner;
    int64_t crds_due_ms;

    /* Only the thread writes these, and it holds the mutex to do so. */
    pthread_mutex_t mutex;
    struct controller *controller;
    struct pool *pool;
    bool leading, ready, failed;
    struct err trouble; /* why it is not ready */
};

static bool may_act(void *context)
{
    struct supervisor *supervisor = context;
    return !supervisor->options.election || election_is_won(supervisor->options.election);
}

static int derive_owner(struct supervisor *supervisor, struct err *err)
{
    struct kube_ref ref = { .resource = &kube_namespaces, .name = "kube-system" };
    json_auto_t *namespace = NULL;
    if (kube_get(supervisor->options.client, ref, &namespace, err) < 0) {
        if (err->kind == ERR_DENIED && text_contains_nocase(err->text, "forbidden"))
            return err_wrap(err, "pass --owner, or allow reading the namespace kube-system, from "
                                 "whose UID the owner is derived");
        return -1;
    }
    const char *uid = json_string_at(namespace, "metadata.uid");
    if (text_is_empty(uid))
        return err_set(err, ERR_INVALID, "the namespace kube-system has no UID; pass --owner");

    supervisor->derived_owner = marks_derive_owner(uid);
    supervisor->options.policy.owner = supervisor->derived_owner;
    supervisor->options.policy.owner_is_derived = true;
    log_info("owner derived from this cluster; pass it as --owner to outlive the cluster", "owner",
             supervisor->derived_owner);
    return 0;
}

static int start_controller(struct supervisor *supervisor, struct err *err)
{
    const struct supervisor_options *options = &supervisor->options;

    LOCK(&supervisor->mutex);
    if (latch_wait(&supervisor->stopping, 0))
        return err_set(err, ERR_RETRY, "shutting down");

    supervisor->controller = controller_new(&(struct controller_options){
        .client = options->client,
        .watcher = supervisor->watcher,
        .store = options->store,
        .policy = &options->policy,
        .workers = options->workers,
        .is_leader = options->election ? may_act : NULL,
        .context = supervisor,
    });
    struct queue *queue = controller_queue(supervisor->controller);
    if (pool_start(queue, options->workers, &supervisor->pool, err) < 0) {
        supervisor->failed = true;
        return err_wrap(err, "try fewer --workers");
    }
    return 0;
}

static int check_crds(struct supervisor *supervisor, struct err *err)
{
    if (clock_mono_ms() < supervisor->crds_due_ms)
        return 0;
    if (controller_check_crds(supervisor->controller, err) < 0)
        return -1;
    supervisor->crds_due_ms = clock_mono_ms() + CRD_INTERVAL_MS;
    return 0;
}

static int await_watches(struct supervisor *supervisor, struct err *err)
{
    int64_t deadline_ms = clock_mono_ms() + WATCH_PATIENCE_MS;
    while (controller_check_watches(supervisor->controller, err) < 0) {
        if (clock_mono_ms() >= deadline_ms || latch_wait(&supervisor->stopping, WATCH_POLL_MS)) {
            /* The CRDs may be why, or may have changed by the time the watches are back. */
            supervisor->crds_due_ms = 0;
            return -1;
        }
    }
    return 0;
}

static int lead(struct supervisor *supervisor, struct err *err)
{
    if (controller_lead(supervisor->controller, err) < 0)
        return -1;
    log_info("reconciling", "owner", supervisor->options.policy.owner);
    LOCK(&supervisor->mutex);
    supervisor->leading = true;
    return 0;
}

/* Takes every step that is still to be taken. Succeeds when the process is ready. */
static int advance(struct supervisor *supervisor, struct err *err)
{
    struct election *election = supervisor->options.election;

    if (!supervisor->options.policy.owner && derive_owner(supervisor, err) < 0)
        return -1;
    if (!supervisor->controller && start_controller(supervisor, err) < 0)
        return -1;
    if (check_crds(supervisor, err) < 0 || await_watches(supervisor, err) < 0)
        return -1;
    if (election && election_enter(election, err) < 0)
        return -1;
    if (!supervisor->leading && may_act(supervisor))
        return lead(supervisor, err);
    return 0;
}

static void report(struct supervisor *supervisor, bool ready, const struct err *err)
{
    bool stopping = latch_wait(&supervisor->stopping, 0);
    if (ready && !supervisor->ready)
        log_info("ready");
    if (!ready && !stopping && !supervisor->failed)
        log_warn("not ready; will keep trying", "error", err->text);

    LOCK(&supervisor->mutex);
    supervisor->ready = ready;
    supervisor->trouble = *err;
}

static void *supervise(void *context)
{
    struct supervisor *supervisor = context;
    for (int64_t rest_ms = 0; !latch_wait(&supervisor->stopping, rest_ms);) {
        struct err err = { 0 };
        bool ready = advance(supervisor, &err) == 0;
        report(supervisor, ready, &err);
        if (supervisor->failed) {
            shutdown_request();
            break;
        }
        rest_ms = ready && !supervisor->leading ? STANDBY_INTERVAL_MS : CHECK_INTERVAL_MS;
    }
    return NULL;
}

int supervisor_new(const struct supervisor_options *options, struct supervisor **out,
                   struct err *err)
{
    struct supervisor *supervisor = xmalloc(sizeof(*supervisor));
    *supervisor = (struct supervisor){
        .options = *options,
        .trouble = { .kind = ERR_RETRY, .text = "starting: waiting for the API server" },
    };
    latch_init(&supervisor->stopping);
    pthread_mutex_init(&supervisor->mutex, NULL);

    if (kube_watcher_start(options->client, &supervisor->watcher, err) < 0) {
        supervisor_free(supervisor);
        return -1;
    }
    *out = supervisor;
    return 0;
}

int supervisor_start(struct supervisor *supervisor, struct err *err)
{
    if (thread_start(&supervisor->thread, "supervisor", supervise, supervisor, err) < 0)
        return -1;
    supervisor->has_thread = true;
    return 0;
}

int supervisor_check_ready(void *context, struct err *err)
{
    struct supervisor *supervisor = context;
    if (latch_wait(&supervisor->stopping, 0))
        return err_set(err, ERR_RETRY, "shutting down");

    LOCK(&supervisor->mutex);
    if (supervisor->ready)
        return controller_check_watches(supervisor->controller, err);
    *err = supervisor->trouble;
    return -1;
}

static const struct metric build_info = {
    .name = "gpufleet_build_info",
    .help = "Always 1; the label names the running version.",
    .labels = { "version" },
};
static const struct metric leader = {
    .name = "gpufleet_leader",
    .help = "1 while this process is the one that reconciles.",
};
static const struct metric depth = {
    .name = "gpufleet_queue_depth",
    .help = "Tasks that are due and waiting for a worker.",
};
static const struct metric watch_restarts = {
    .name = "gpufleet_watch_restarts_total",
    .help = "Times that a watch on the API server had to connect again.",
};

static void write_single(struct buf *out, const struct metric *metric, const char *type,
                         double value, const char *label)
{
    metrics_write_header(out, metric, type);
    metrics_write_sample(out, metric, value, LABELS(label));
}

void supervisor_write_metrics(void *context, struct buf *out)
{
    struct supervisor *supervisor = context;

    LOCK(&supervisor->mutex);
    struct controller *controller = supervisor->controller;
    size_t waiting = controller ? queue_depth(controller_queue(controller)) : 0;
    uint64_t restarts = kube_watcher_restarts(supervisor->watcher);

    write_single(out, &build_info, "gauge", 1, GPUFLEET_VERSION);
    write_single(out, &leader, "gauge", supervisor->leading && may_act(supervisor), NULL);
    write_single(out, &depth, "gauge", (double)waiting, NULL);
    write_single(out, &watch_restarts, "counter", (double)restarts, NULL);
    metrics_write(out);
    if (controller)
        controller_write_metrics(controller, out);
}

int supervisor_check_started(struct supervisor *supervisor, struct err *err)
{
    LOCK(&supervisor->mutex);
    if (!supervisor->failed)
        return 0;
    *err = supervisor->trouble;
    return -1;
}

/* Returns the pool, if there is one. After this none is started. */
static struct pool *begin_stopping(struct supervisor *supervisor)
{
    LOCK(&supervisor->mutex);
    latch_raise(&supervisor->stopping);
    return supervisor->pool;
}

bool supervisor_drain(struct supervisor *supervisor, int64_t timeout_ms)
{
    struct pool *pool = begin_stopping(supervisor);
    return !pool || pool_drain(pool, timeout_ms);
}

void supervisor_free(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    begin_stopping(supervisor);
    if (supervisor->has_thread)
        pthread_join(supervisor->thread, NULL);
    pool_free(supervisor->pool);
    if (supervisor->controller)
        controller_free(supervisor->controller);
    if (supervisor->watcher)
        kube_watcher_stop(supervisor->watcher);
    latch_clear(&supervisor->stopping);
    pthread_mutex_destroy(&supervisor->mutex);
    free(supervisor->derived_owner);
    free(supervisor);
}
