/* Which work follows from a change in each cache. The context of each is the controller. */
#pragma once

#include "kube/cache.h"

kube_cache_handler backend_changed, fleet_changed, instance_changed, group_changed, cluster_changed,
    host_list_changed;
