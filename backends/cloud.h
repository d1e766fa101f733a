/*
 * One account in one cloud, as a driver sees it. Its settings never change: new credentials make a
 * new cloud. Threads share it by reference count.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "backends/marks.h"
#include "base/err.h"
#include "base/strlist.h"

struct driver;
struct cloud_protocol;
struct cloud_private;

struct cloud_options {
    const struct driver *driver;
    const char *owner, *namespace, *backend;
    const json_t *settings;        /* the block under spec.<type>, or NULL */
    const json_t *credentials;     /* Secret keys to trimmed strings; NULL: the pod's identity */
    const char *endpoint;          /* replaces the origin of every URL; or NULL */
    const struct strlist *regions; /* empty allows all */
    int requests_per_minute;       /* -1: the driver's limits; 0: none */
    const char *ssh_private_key;   /* OpenSSH or PEM; NULL where nothing will be launched */
    const char *ssh_public_key;
    /* Carries on this cloud's count of recent calls, so that a new token gets no second burst. */
    struct cloud *predecessor;
    /* Asked just before each call that changes anything. NULL forbids every such call. */
    int (*may_change)(void *context, struct err *err);
    void *context;
};

struct cloud {
    const struct driver *driver;
    char *namespace, *backend;
    struct scope scope; /* the Backend's */
    char *stem;         /* for parts that all of the Backend's machines share */
    json_t *settings, *credentials;
    char *endpoint;
    struct strlist regions;
    char *ssh_private_key, *ssh_public_key;
    struct cloud_private *private;
};

/* Copies what it needs, and does no I/O. */
struct cloud *cloud_new(const struct cloud_options *options);
struct cloud *cloud_ref(struct cloud *c);
void cloud_unref(struct cloud *c);
DEFINE_AUTO(cloud, cloud_unref)

/*
 * To be called just before anything is changed; cloud_call does so itself. Fails with ERR_RETRY
 * when the controller may not act. Otherwise it counts a possible effect in the tally.
 */
int cloud_begin_change(struct cloud *c, struct err *err);

/* What this thread has done so far, in any cloud. The difference of two tallies describes a step.
 */
struct cloud_tally {
    uint64_t calls;
    uint64_t effects; /* changes, less those that were refused or provably not sent */
};

struct cloud_tally cloud_tally(void);

/* Drops all that the driver has remembered about the account, because parts were removed. */
void cloud_forget(struct cloud *c);
/* For shutdown: no thread goes on waiting for its turn under a rate limit. */
void cloud_abort_waits(void);

/* The value of a key of the Secret, or NULL. Borrowed. */
const char *cloud_secret(const struct cloud *c, const char *key);
