/* PlacementGroup: the place that a Cluster placement has settled on. It is named after its Fleet.
 */
#pragma once

#include "backends/driver.h"
#include "reconcilers/api/fields.h"

struct placement_group {
    struct kube_object object;
    json_t *spec;
    char *backend_key;
    struct group group; /* borrowed from spec and status */
    bool spot;
    /* It once had all its machines, or was taken back: it is never given up to find one more. */
    bool was_whole;
    struct reported reported;
};

extern const struct kube_kind placement_group_kind;
DEFINE_AUTO(placement_group, kube_object_unref)

enum {
    GROUPS_BY_BACKEND
};
