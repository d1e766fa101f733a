/*
 * The HTTP server for /healthz, /readyz and /metrics.
 *
 * One thread serves every client and waits for none, so a slow one cannot hold up a probe.
 */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct health;

/* The functions are called on the server's thread, and must not block. */
struct health_options {
    const char *address; /* as listen.h takes it */
    int (*check_ready)(void *context, struct err *err);
    void (*write_metrics)(void *context, struct buf *out);
    void *context;
};

/* Logs the address that it was given. */
int health_start(const struct health_options *options, struct health **out, struct err *err);
void health_stop(struct health *health);
