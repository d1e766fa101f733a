/*
 * What the files behind watch.h share.
 *
 * Each watch goes round the phases below. Whatever can block, which is listing and fetching
 * credentials, is done by a few listers; one more thread serves all the sockets, and alone frees
 * watches.
 */
#pragma once

#include <pthread.h>

#include "kube/watch.h"
#include "kube/watch_socket.h"

#define WATCH_LISTERS 4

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
    pthread_t socket_thread, listers[WATCH_LISTERS];
    atomic_bool stopping;
    _Atomic uint64_t restarts;

    pthread_mutex_t lock;
    pthread_cond_t work_due, attempt_settled;
    struct watch_list watches;
};

/* These are called with no lock held. */

/* Records and announces that the watch has connected or, with a `failure`, has not. */
void watch_settle(struct kube_watch *watch, const struct err *failure);
/* Settles it as failed, with advice added to the error. */
void watch_fail(struct kube_watch *watch, struct err err);
/* Gives the watch up, to wait for its next attempt. The caller must not touch it again. */
void watch_try_again(struct kube_watch *watch, bool was_steady, int64_t least_delay_ms);
/* Where it resumes; 0 once it is removed. */
uint64_t watch_version(struct kube_watch *watch);

void watch_free(struct kube_watch *watch);

/* The waiting watch that is most overdue, or NULL. The watcher's lock must be held. */
struct kube_watch *watcher_longest_due(const struct kube_watcher *watcher);
/* The threads. `context` is the watcher. */
void *watcher_run_lister(void *context);
void *watcher_run_sockets(void *context);
