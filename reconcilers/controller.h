/*
 * The controller: the caches of every kind, the queue, and the reconcilers between them.
 * Its owner supplies the threads, by calling queue_work on its queue.
 */
#pragma once

#include "base/buf.h"
#include "base/strlist.h"
#include "kube/client.h"
#include "kube/watch.h"
#include "reconcilers/policy.h"
#include "runtime/queue.h"
#include "store/store.h"

/* The version of the records that the controller keeps in its store. */
#define CONTROLLER_STORE_FORMAT 1

struct controller;

/* What is pointed to must outlive the controller. */
struct controller_options {
    struct kube_client *client;
    struct kube_watcher *watcher;
    struct store *store; /* may be NULL */
    const struct policy *policy;
    unsigned workers;
    /* Whether this process may act at this instant. NULL if there is no election. */
    bool (*is_leader)(void *context);
    void *context;
};

/* Starts the watches, and does nothing else until controller_lead: this much is a standby. */
struct controller *controller_new(const struct controller_options *options);
/* Call once no thread is working on the queue, and before stopping the watcher. */
void controller_free(struct controller *controller);

struct queue *controller_queue(struct controller *controller);

/* Succeeds while every kind is listed and watched; otherwise says what is wrong. No I/O. */
int controller_check_watches(struct controller *controller, struct err *err);
/* Fails if a CRD is missing, or older than this program. Asks the API server. */
int controller_check_crds(struct controller *controller, struct err *err);

/*
 * Begins to reconcile; call it until it succeeds, after both checks have. It lists every kind
 * afresh, so that nothing the last leader wrote is missed.
 */
int controller_lead(struct controller *controller, struct err *err);

/* Appends the gauges. Thread-safe. */
void controller_write_metrics(struct controller *controller, struct buf *out);
