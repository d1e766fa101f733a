/* The thread that competes for the Lease and keeps it. Thread-safe. */
#pragma once

#include "base/strlist.h"
#include "kube/client.h"

struct election;

struct election_options {
    struct kube_client *client;
    const char *namespace;
    const struct strlist *watched; /* controllers of different namespaces do not contend */
    int64_t duration_ms;
    void (*on_lost)(void); /* called on the election's thread */
};

/* Sends nothing until election_enter, so that a process that cannot work never holds the Lease. */
int election_start(const struct election_options *options, struct election **out, struct err *err);
/* Begins to compete, if it has not yet. Fails while the Lease cannot be read or written. */
int election_enter(struct election *election, struct err *err);

bool election_is_won(struct election *election);
/* Another process has taken over from this one. */
bool election_is_lost(struct election *election);

/* Stops leading at once, and waits this long for the Lease to be handed back. */
void election_resign(struct election *election, int64_t timeout_ms);
/* Waits for a request that is under way. */
void election_free(struct election *election);
