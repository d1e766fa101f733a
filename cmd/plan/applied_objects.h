/* The objects of some namespaces, as they would be once the manifests are applied. */
#pragma once

#include "base/map.h"
#include "cmd/client/manifests.h"

struct applied_objects {
    struct kube_object_list backends, clusters, fleets, instances, volumes,
        groups; /* each by key */
    struct kube_object_list budgets;
    struct kube_object_list secrets;  /* of the manifests only */
    struct kube_object_list runs;     /* of the manifests only */
    struct kube_object_list all_runs; /* the stored ones too */
    struct map named_fleets;          /* the keys of those that have a manifest */
    json_t *envs;                     /* by Fleet key, where the Secrets can be read */
    struct map spends;      /* by namespace: struct spend, or NULL if its record cannot be read */
    json_t *retain_records; /* the ConfigMaps of retain_record.h; NULL if they cannot be read */
    int64_t read_wall_ms;
};

/* Reads the namespaces that the manifests are in. Names each invalid one on standard error. */
MUST_CHECK int applied_objects_read(struct kube_client *client,
                                    const struct manifest_list *manifests,
                                    struct applied_objects *out, struct err *err);
void applied_objects_clear(struct applied_objects *applied);
