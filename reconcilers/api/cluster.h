/* Cluster: Fleets that work together. */
#pragma once

#include "reconcilers/api/fields.h"

struct cluster {
    struct kube_object object;
    json_t *spec;
    struct strlist backends, regions;
    bool colocate;
    int64_t max_hourly_cost;
    const json_t *join; /* borrowed from spec, or NULL */

    struct reported reported;
    /* The place that a colocated Cluster has settled on; borrowed from status, or NULL. */
    const char *backend, *region;
};

extern const struct kube_kind cluster_kind;
DEFINE_AUTO(cluster, kube_object_unref)

enum {
    CLUSTERS_BY_NAMESPACE
};
