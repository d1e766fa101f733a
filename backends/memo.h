/*
 * What a driver has found out or set up in an account, such as an image's id or a registered key.
 *
 * Thread-safe. When several threads want a missing value, one fetches it and the rest share the
 * outcome, so that many first launches make one firewall. Failures are not remembered.
 */
#pragma once

#include "backends/cloud.h"

struct fact {
    const char *key;
    /* Runs with no lock held. It may recall other facts, but not this one. */
    int (*fetch)(struct cloud *c, const void *context, json_t **value, struct err *err);
    const void *context;
    int64_t lifetime_ms;                         /* 0 means ten minutes */
    int64_t (*lifetime_of)(const json_t *value); /* optional: for a value that says so itself */
};

/* Gives the caller a copy of its own, so keep values small. `value` may be NULL. */
int cloud_recall(struct cloud *c, const struct fact *fact, json_t **value, struct err *err);
/* The same, but a value that has something other than `wanted` at `path` is fetched anew, once. */
int cloud_recall_matching(struct cloud *c, const struct fact *fact, const char *path,
                          const json_t *wanted, json_t **value, struct err *err);
/*
 * Drops a value that has proved wrong. Given the `stale` value, it leaves alone another one that
 * some thread has fetched since; given NULL, it drops whatever is there.
 */
void cloud_doubt(struct cloud *c, const char *key, const json_t *stale);

/* The store behind those two, for the shared layer. */
struct memo;

struct memo *memo_new(void);
void memo_free(struct memo *memo);
int memo_get(struct memo *memo, struct cloud *c, const struct fact *fact, json_t **value,
             struct err *err);
void memo_drop(struct memo *memo, const char *key, const json_t *stale);
void memo_drop_all(struct memo *memo);
