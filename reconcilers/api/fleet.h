/* Fleet: a group of machines made from one spec. */
#pragma once

#include "backends/common/model/naming.h"
#include "backends/common/model/startup_plan.h"
#include "backends/common/offers/filter.h"
#include "reconcilers/api/fields.h"
#include "reconcilers/api/fleet_volumes.h"
#include "reconcilers/api/preferences.h"

/* The CRD's bound on `nodes`. */
#define FLEET_MAX_NODES 5000
/* And on `volumes`. */
#define FLEET_MAX_VOLUMES 8

/* A duration that is not set. */
#define NEVER_MS INT64_C(-1)

enum interconnect {
    INTERCONNECT_PREFERRED,
    INTERCONNECT_REQUIRED,
    INTERCONNECT_NONE,
};

/* Zeroed in a Fleet whose `nodes` sets the number of machines. */
struct autoscale {
    bool is_on;
    int min, max;
    int64_t idle_after_ms;
};

struct fleet {
    struct kube_object object;
    json_t *spec;
    /* What is wrong with the spec, or NULL. The members before `filter` are valid either way. */
    char *invalid;
    char hashes[17];
    char *labels; /* as labels_text gives them */

    int nodes; /* with `autoscale`: the number that its status last showed as wanted */
    struct autoscale autoscale;
    int batch_size; /* 0: no bound */
    int max_unavailable, max_surge;
    bool rolling, manual_scale_down, paused, retains;
    bool clustered; /* placement: Cluster */
    enum interconnect interconnect;
    int64_t max_hourly_cost;
    int64_t expires_wall_ms; /* the earlier of expiresAt and the end of ttl; 0: never */
    unsigned checks;         /* of enum health_check: those that the spec names */
    bool has_default_checks;
    struct strlist backends;
    struct strlist blank_volumes; /* of ANNOTATION_START_BLANK */
    char *cluster_key;
    char *run;             /* LABEL_RUN: the name of the Run that owns it, or NULL */
    char *machines_digest; /* ANNOTATION_MACHINES, or NULL */
    /* Borrowed from spec, or NULL. */
    const char *cluster, *image, *container_image, *setup, *reservation;

    struct offer_filter filter;
    struct flex_start flex_start; /* zeroed without flexStart */
    struct preference_list preferences;
    int64_t boot_timeout_ms, login_timeout_ms, replace_after_ms, drain_timeout_ms;
    struct strlist ssh_keys;
    struct volume_list volumes; /* without cloud names */
    struct ingress ingress;
    int mesh_port; /* from its status, or 0. It is a part of `ingress`: see fleet/mesh.c */

    /* See spec_digest.h for the first three. */
    char *spec_digest, *container_digest, *selection_digest, *ingress_digest;
    char *ssh_keys_digest;
    struct strlist former_spec_digests; /* that stored Instances may have for the same spec */

    struct reported reported;
};

enum {
    FLEETS_BY_NAMESPACE,
    FLEETS_BY_HASHES,
    FLEETS_BY_CLUSTER
};

extern const struct kube_kind fleet_kind;
DEFINE_AUTO(fleet, kube_object_unref)
DEFINE_KUBE_CAST(as_fleet, fleet, fleet_kind)

struct scope fleet_scope(const struct fleet *fleet, const char *owner);
/* To free. */
char *fleet_name_prefix(const struct fleet *fleet, const char *owner);
/* The most machines that its spec allows, without a surge. */
int fleet_max_nodes(const struct fleet *fleet);
bool fleet_is_expired(const struct fleet *fleet, int64_t wall_ms);
/* Whether a machine with this digest was made from the present spec. */
bool fleet_has_spec_digest(const struct fleet *fleet, const char *digest);
/* Whether any volume outlives its machine. */
bool fleet_keeps_volumes(const struct fleet *fleet);
/* That of the volume with this name, even in an invalid spec; else `otherwise`. */
enum reclaim_policy fleet_volume_policy(const struct fleet *fleet, const char *name,
                                        enum reclaim_policy otherwise);
/* Appends the names of the Secrets that `env` and `container` refer to. */
void fleet_secret_names(const struct fleet *fleet, struct strlist *out);

/* Whether a Fleet with these conditions has no offer left to try. */
bool fleet_cannot_launch(const struct conditions *reported);
