/*
 * The controller from the inside: what the reconcilers share.
 *
 * Everything in memory can be lost at any moment. It may make a step quicker, as when we know that
 * an Instance has never been launched, but a step that lacks it is still safe.
 */
#pragma once

#include <stdatomic.h>

#include "base/lock.h"
#include "base/map.h"
#include "kube/edit.h"
#include "reconcilers/api/backend.h"
#include "reconcilers/api/cluster.h"
#include "reconcilers/api/fleet.h"
#include "reconcilers/api/group.h"
#include "reconcilers/api/instance.h"
#include "reconcilers/controller.h"

struct watch_list {
    struct kube_watch **items;
    size_t len;
};

struct controller {
    struct controller_options options;
    const char *owner;
    struct queue *queue;
    struct kube_table backends, fleets, instances, groups, clusters, host_lists;
    struct watch_list watches;
    struct ledger *ledger;
    struct refusals *refusals;
    struct secrets *secrets;
    _Atomic int64_t leading_since_ms; /* monotonic; 0 on a standby */

    /* Guards the maps below. It is never held across I/O, or while writing to a cache. */
    pthread_mutex_t mutex;
    struct map accounts;       /* by Backend: backend/account.h */
    struct map attempts;       /* by Instance: instance/attempt.h */
    struct map fleet_memories; /* by Fleet: fleet/memory.h */
    struct map memberships;    /* by Cluster: cluster/membership.h */
    struct map notes;          /* by machine name: notes.h */
    struct map gone;           /* by machine name and id: notes.h */
    struct map over_budget;    /* the Fleets that wait for room under a ceiling */
    struct map firewalls;      /* by Fleet: fleet/pass.h */
};

/* Whether this process leads at this instant. */
bool controller_is_leading(struct controller *ctl);
/*
 * Whether anything may be started or ended at this instant: this process leads, and its view of the
 * API server is live. `context` is the controller. Fails with ERR_RETRY.
 */
int controller_may_act(void *context, struct err *err);
