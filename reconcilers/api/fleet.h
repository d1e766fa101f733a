/* Fleet: a number of like machines. */
#pragma once

#include "backends/marks.h"
#include "backends/offers/match.h"
#include "backends/startup/plan.h"
#include "reconcilers/api/fields.h"

/* The CRD's bound on `nodes`. */
#define FLEET_MOST_NODES 5000

/* A duration that is not set. */
#define NEVER_MS INT64_C(-1)

enum interconnect {
    INTERCONNECT_PREFERRED,
    INTERCONNECT_REQUIRED,
    INTERCONNECT_NONE,
};

struct fleet {
    struct kube_object object;
    json_t *spec;
    char *
        invalid; /* what is wrong with the spec, or NULL; what precedes `demand` holds either way */
    char hashes[17];

    int nodes;
    int batch_size; /* 0: no bound */
    int max_unavailable, max_surge;
    bool rolling, manual_scale_down, paused, retains;
    bool clustered; /* placement: Cluster */
    enum interconnect interconnect;
    int64_t max_hourly_cost;
    int64_t expires_ms; /* wall time; 0: never */
    unsigned checks;    /* of enum health_check */
    struct strlist backends;
    char *cluster_key;
    /* Borrowed from spec, or NULL. */
    const char *cluster, *image, *setup, *reservation;

    struct demand demand;
    int64_t boot_timeout_ms, replace_after_ms, drain_timeout_ms;
    struct strlist ssh_keys;
    struct volume_list volumes; /* without cloud names */
    struct ingress ingress;

    /* Digests of the fields that shape a machine, that select its offer, and of its ingress. */
    char *shape, *selection, *ingress_digest;

    struct reported reported;
};

enum {
    FLEETS_BY_NAMESPACE,
    FLEETS_BY_HASHES,
    FLEETS_BY_CLUSTER
};

extern const struct kube_kind fleet_kind;
DEFINE_AUTO(fleet, kube_object_unref)

struct scope fleet_scope(const struct fleet *fleet, const char *owner);
/* To free. */
char *fleet_stem(const struct fleet *fleet, const char *owner);
bool fleet_is_expired(const struct fleet *fleet, int64_t wall_ms);
bool fleet_keeps_volumes(const struct fleet *fleet);
/* Appends the names of the Secrets that `env` refers to. */
void fleet_secret_names(const struct fleet *fleet, struct strlist *out);
