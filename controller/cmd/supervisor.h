/*
 * Brings the controller up, and knows whether it is ready. Thread-safe.
 *
 * Its thread learns the owner, waits for the CRDs and the watches, enters the election and, once
 * that is won, lets the controller lead. Whatever fails is logged, and tried again for ever.
 */
#pragma once

#include "cmd/election.h"
#include "reconcilers/controller.h"

struct supervisor;

/* What is pointed to must outlive the supervisor. */
struct supervisor_options {
    struct kube_client *client;
    struct store *store;
    struct election *election; /* NULL if there is none */
    struct policy policy;      /* with no owner, it is derived */
    unsigned workers;
};

int supervisor_new(const struct supervisor_options *options, struct supervisor **out,
                   struct err *err);
/* Nothing is sent before this. Call it once, on the thread that will call supervisor_free. */
int supervisor_start(struct supervisor *supervisor, struct err *err);

/* These two fit struct health_options. */
int supervisor_check_ready(void *supervisor, struct err *err);
void supervisor_write_metrics(void *supervisor, struct buf *out);

/* Fails if the controller could not be started at all, in which case shutdown was requested. */
int supervisor_check_started(struct supervisor *supervisor, struct err *err);
/* Starts no more tasks, and returns whether those under way ended in time. */
bool supervisor_drain(struct supervisor *supervisor, int64_t timeout_ms);
/* Waits for every thread. */
void supervisor_free(struct supervisor *supervisor);
