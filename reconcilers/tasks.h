/* The kinds of work, and how each is asked for. A delay of 0 means now. */
#pragma once

#include "reconcilers/state.h"

/* These talk only to the API server. */
void queue_backend(struct controller *ctl, const char *key, int64_t delay_ms);
void queue_fleet(struct controller *ctl, const char *key, int64_t delay_ms);
void queue_cluster(struct controller *ctl, const char *key, int64_t delay_ms);
void queue_fleets_in(struct controller *ctl, const char *namespace);
void queue_fleets_of_cluster(struct controller *ctl, const char *cluster_key);
void queue_clusters_in(struct controller *ctl, const char *namespace);

/* These wait on a cloud, and share the lane of its Backend. */
void queue_poll(struct controller *ctl, const char *backend_key, int64_t delay_ms);
void queue_offers(struct controller *ctl, const char *backend_key);
void queue_sweep(struct controller *ctl, const char *backend_key);
void queue_instance(struct controller *ctl, const struct instance *instance);
void queue_group(struct controller *ctl, const struct placement_group *placed);
/* Every Instance that has this value in one of the cache's indexes. */
void queue_instances_by(struct controller *ctl, int index, const char *value);

/* These wait on something else, each in a lane of its own. */
void queue_firewall(struct controller *ctl, const char *fleet_key);
void queue_health(struct controller *ctl, const struct instance *instance, int64_t delay_ms);
void queue_survey(struct controller *ctl, const char *cluster_key, int64_t delay_ms);

/* The work itself. Each is given a key, reads present state, and may be run at any time. */
typedef int reconciler(struct controller *ctl, const char *key, struct task_result *result);

reconciler backend_reconcile, backend_poll, backend_refresh_offers, backend_sweep;
reconciler fleet_reconcile, fleet_update_firewalls;
reconciler instance_reconcile, instance_check_health;
reconciler group_reconcile;
reconciler cluster_reconcile, cluster_survey;
