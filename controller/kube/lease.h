/* Leader election on a Lease. kube_lease_is_held may be called from any thread; the rest from one.
 */
#pragma once

#include "kube/client.h"

struct kube_lease;

struct kube_lease_options {
    const char *namespace, *name;
    const char *identity; /* unique to this process */
    int64_t duration_ms;
};

struct kube_lease *kube_lease_new(struct kube_client *client,
                                  const struct kube_lease_options *options);
void kube_lease_free(struct kube_lease *lease);

/*
 * Tries once to take or renew the Lease; call it several times in each duration. Another's Lease is
 * taken only once we have seen it unchanged for its whole duration, so clocks need not agree.
 * Finding it held by another is no error.
 */
int kube_lease_renew(struct kube_lease *lease, struct err *err);
/* By the monotonic clock, counted from before the last renewal was sent, less a safety margin. */
bool kube_lease_is_held(struct kube_lease *lease);
/* Whether another process has held the Lease since this one first did. */
bool kube_lease_is_lost(struct kube_lease *lease);
/* Gives it up, so that a standby need not wait. */
void kube_lease_release(struct kube_lease *lease);
