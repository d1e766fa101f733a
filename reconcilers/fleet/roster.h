/* A Fleet's Instances, as the facts that its decisions turn on. Without I/O. */
#pragma once

#include "reconcilers/api/cluster.h"
#include "reconcilers/api/fleet.h"
#include "reconcilers/api/instance.h"

/* Why a member is to go. */
enum removal {
    REMOVAL_NONE,
    REMOVAL_FAILED,
    REMOVAL_EXPIRED,
    REMOVAL_SURPLUS,
    REMOVAL_OUTDATED,
    REMOVAL_UNHEALTHY,
    REMOVAL_STRANDED,
};

struct member {
    const struct instance *instance;
    int index;
    bool is_ending, has_failed;
    bool is_ready, was_ready;
    bool is_rented;     /* its machine has an id */
    bool is_unobserved; /* taken back, and not yet looked at */
    bool is_outdated, is_protected, goes_first;
    int64_t unhealthy_ms; /* how long it has been NotReady, or NEVER_MS */
    bool is_unconfirmed;  /* NotReady, but not by the last look at its cloud */
    /* Its launch cannot go on where it is: its cloud is down, or its placement is given up. */
    bool is_stranded;

    /* It is not to be replaced. Known beforehand of one that is ending, or set with `removal`. */
    bool is_surplus;
    enum removal removal;
};

struct roster {
    struct member *items; /* by index */
    size_t len;
};

/* Borrows the Instances, and leaves out any that are not this owner's. */
void roster_build(const struct fleet *fleet, const struct cluster *cluster, const char *owner,
                  const struct kube_object_list *instances, struct roster *out);
void roster_clear(struct roster *roster);

/* Neither ending nor chosen to. */
bool member_is_active(const struct member *member);

/* How many members the condition, which names each `m`, holds for. */
#define ROSTER_COUNT(roster, condition)                                                            \
    ({                                                                                             \
        int count_ = 0;                                                                            \
        EACH(m, roster)                                                                            \
            count_ += (condition) ? 1 : 0;                                                         \
        count_;                                                                                    \
    })
