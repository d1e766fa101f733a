/* Everything that a driver is handed for one launch, put together from the Fleet. */
#pragma once

#include "reconcilers/instance/attempt.h"

struct order {
    struct launch launch; /* points into the rest */
    struct startup_plan startup;
    struct placement_group *placed;
    char *stem;
    json_t *tags, *env;
    struct strlist ssh_keys, volume_names;
    struct volume_list volumes;
};

/* May read Secrets and ask the Cluster's server for a token. The order must not be moved after. */
int order_compose(struct run *run, const struct offer *offer, struct order *order, struct err *err);
void order_clear(struct order *order);

/* The values of a Fleet's env, by name. ERR_NOT_FOUND names a Secret or key that is missing. */
int order_resolve_env(struct controller *ctl, const struct fleet *fleet, json_t **out,
                      struct err *err);
