/* A member is one of a Fleet's Instances, reduced to the facts that the planner needs. No I/O. */
#pragma once

#include "reconcilers/api/cluster.h"
#include "reconcilers/api/fleet.h"
#include "reconcilers/api/instance.h"
#include "reconcilers/api/placement_group.h"
#include "reconcilers/api/workload.h"

/* A substitute that is younger than this may be deleted when its original is found. */
#define SUBSTITUTE_MAX_AGE_MS (10 * MINUTE_MS)

/* Why a member is to be removed. */
enum removal_reason {
    REMOVAL_NONE,
    REMOVAL_FAILED,
    REMOVAL_EXPIRED,
    REMOVAL_OVER_BUDGET,
    REMOVAL_SURPLUS,
    REMOVAL_OUTDATED,
    REMOVAL_UNHEALTHY,
    REMOVAL_RELOCATE,
    REMOVAL_SUBSTITUTE,
    REMOVAL_IDLE,
    REMOVAL_PREEMPTED,
};

/* How far a machine of a Fleet with `autoscale` is on its way to being released. */
enum idleness {
    IDLENESS_NONE,      /* it has work, or may have, or has not been without it for long enough */
    IDLENESS_DUE,       /* it may be cordoned */
    IDLENESS_CORDONED,  /* it is, or is being */
    IDLENESS_CONFIRMED, /* a look that began after the cordon found no work */
};

struct member {
    const struct instance *instance; /* NULL for one that is only planned */
    int index;
    const char *machine_name; /* its id in the cost tracker */
    const char *backend;      /* the name */
    struct offer offer;       /* as bought */
    bool is_grouped;          /* in the placement group that there is now */

    int64_t created_wall_ms;
    bool is_recent;     /* only minutes old, and so unlikely to hold work */
    bool is_adopted;    /* its machine was running before it had this Instance */
    bool is_unverified; /* adopted while its hardware was not known */
    bool is_held;       /* adopted as surplus, when `nodes` was `held_at_nodes` */
    int held_at_nodes;
    bool was_displaced; /* its Instance records that its original was found while it was recent */
    bool is_displaced;  /* the plan has its original, so it goes as soon as it may */

    bool is_deleting, has_failed;
    bool is_ready, was_ready;
    bool is_rented;     /* its machine has an id */
    bool is_unsent;     /* its launch, outside any group, is known to have sent nothing */
    bool is_unobserved; /* adopted, and not observed yet */
    bool is_outdated, is_protected, delete_first;
    struct workload workload; /* borrowed; zeroed if none is known */
    const char *run;          /* the name of the Run that holds its machine, or NULL */
    bool is_run_presumed;     /* that Run is only waiting, and may find its attempt there */
    int64_t unhealthy_ms;     /* how long it has been NotReady, or NEVER_MS */
    bool is_unconfirmed;      /* NotReady, but the latest listing has not confirmed that */
    /* Its launch cannot continue where it is: its cloud is down, or its group is being deleted. */
    bool must_relocate;
    bool has_preemption_notice;
    bool is_doomed;         /* its Run is about to delete it */
    bool is_silent;         /* no Run can log in to it */
    bool lacks_volume;      /* of its Fleet, so no Run starts on it */
    bool is_awaited;        /* by a Run that waits for machines */
    enum idleness idleness; /* the planner resets it if the machine must stay */

    /* It gets no replacement. Set with `removal`, or known already if it is being deleted. */
    bool is_surplus;
    enum removal_reason removal;
};

struct member_list {
    struct member *items; /* by index */
    size_t len;
};

/* What the members are compared with. `cluster` and `placement` may be NULL. */
struct member_source {
    const struct fleet *fleet;
    const struct cluster *cluster;
    const struct placement_group *placement;
    const char *owner;
};

/* Borrows the Instances, and leaves out any that are not this owner's. */
void members_build(const struct member_source *source, const struct kube_object_list *instances,
                   struct member_list *out);
/* Keeps the order of indexes. */
void members_insert(struct member_list *members, struct member member);
/* NULL if there is none. */
struct member *members_find(const struct member_list *members, int index);
struct member_list members_copy(const struct member_list *members);
void member_list_clear(struct member_list *members);

/* Names those that the Cluster's `network` outdates, to free; NULL if there are none. */
char *members_describe_outside_mesh(const struct member_list *members,
                                    const struct cluster *cluster);

/* Whether a running machine fits the hardware and allow-lists, as far as its details are known. */
bool offer_still_fits(const struct offer_filter *filter, struct offer offer);

/* Whether it is exempt from voluntary removal: protected, or with a Run or a do-not-disrupt pod. */
bool member_must_stay(const struct member *member);
/* Neither being deleted nor chosen for removal. */
bool member_is_active(const struct member *member);

/* How many members meet the condition, in which `m` is the member. */
#define MEMBERS_COUNT(members, condition)                                                          \
    ({                                                                                             \
        int count_ = 0;                                                                            \
        EACH(m, members)                                                                           \
            count_ += (condition) ? 1 : 0;                                                         \
        count_;                                                                                    \
    })
