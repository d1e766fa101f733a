/* What this process knows of each Cluster's server: how to reach it, and who has joined. */
#pragma once

#include "reconcilers/join/join.h"
#include "reconcilers/state.h"

/* Shared, and never changed. */
struct survey {
    struct map reports; /* machine names to struct member_report */
    int64_t began_ms;
};

DEFINE_AUTO(survey, shared_unref)

/* Written by the Cluster's two tasks, under the controller's mutex. */
struct membership_state {
    char *uid;
    struct join *join;
    char *join_digest;
    json_t *good_secrets; /* the last that opened a join */
    bool is_secured, has_fault;
    struct survey *survey; /* NULL unless the last one succeeded */
    struct err survey_error;
};

/* A snapshot that needs no lock. */
struct membership {
    struct cluster *cluster; /* NULL if there is none */
    struct join *join;       /* NULL if it has no join, or that cannot be opened */
    struct survey *survey;
    bool is_usable;   /* machines may be launched into it */
    bool is_starting; /* this process has no verdict on it yet */
};

/* `cluster_key` may be NULL. */
struct membership membership_get(struct controller *ctl, const char *cluster_key);
void membership_clear(struct membership *membership);
/* Whether machines of this Cluster join a server. */
bool membership_has_join(const struct membership *membership);

/* Needs the mutex. NULL if the state is not, or no longer, this Cluster's. */
struct membership_state *membership_state_find(struct controller *ctl,
                                               const struct cluster *cluster);
void membership_state_free(void *state);
