/* The objects of some namespaces, as they would be once the manifests are applied. */
#pragma once

#include "base/map.h"
#include "cmd/plan/manifests.h"

struct estate {
    struct kube_object_list backends, clusters, fleets, instances, groups; /* each by key */
    struct kube_object_list secrets; /* of the manifests only */
    struct map named_fleets;         /* the keys of those that have a manifest */
};

/* Reads the namespaces that the manifests are in. Names each invalid one on standard error. */
int estate_read(struct kube_client *client, const struct manifest_list *manifests,
                struct estate *out, struct err *err);
void estate_clear(struct estate *estate);
