/* The one Backend and region that a colocated Cluster's Fleets share. Without I/O. */
#pragma once

#include "reconcilers/fleet/schedule.h"

struct place {
    const char *backend; /* borrowed from an account; NULL if there is no place */
    const char *region;
};

/*
 * The place where every Fleet that wants machines has a matching offer, and all of them together
 * cost least. A Fleet with kept volumes has offers only where they are. Places where one has lately
 * been refused go last. `refusals` may be NULL.
 */
struct place colocate_choose(const struct cluster *cluster, const struct kube_object_list *fleets,
                             const struct account_list *accounts, const char *owner,
                             struct refusals *refusals);
