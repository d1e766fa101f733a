/* What Runs want of a Fleet, as their stored status says. Thread-safe. */
#pragma once

#include "base/clock.h"
#include "reconcilers/state/state.h"

/* How long after a machine is adopted the manifest of a Run that is on it may still arrive. */
#define RUN_RECOVERY_MS (10 * MINUTE_MS)
/* A Run that could get only some of its machines rents none for a time, which doubles. */
#define FIRST_RUN_PAUSE_MS (30 * MINUTE_MS)
#define MAX_RUN_PAUSE_MS (2 * HOUR_MS)

/* Whether the machine was adopted less than that long ago. */
bool instance_awaits_runs(const struct instance *instance);

/* Whether the machine may hold a rank whose record was lost with a cluster, or in a restore. */
bool instance_may_hold_unknown_rank(const struct controller *ctl, const struct instance *instance);

/* volume_missing_from, with the Volumes in the cache. `fleet` and `instance` may be NULL. */
const struct volume *instance_missing_volume(struct controller *ctl, const struct fleet *fleet,
                                             const struct instance *instance);

/* Appends the Runs that are in line for the Fleet's machines, by priority and then by age. */
void runs_waiting(struct controller *ctl, const char *fleet_key, struct kube_object_list *out);

/* Maps the name of each machine of the Fleet that a Run holds to a reference to that Run. */
void runs_by_machine(struct controller *ctl, const char *fleet_key, struct map *out);
/* Clears such a map. */
void run_map_clear(struct map *map);
/* A reference to a Run that holds the Instance's machine, or NULL. */
struct run *run_on_machine(struct controller *ctl, const struct instance *instance);
/* A reference to a Run that has had no attempt, and so may be about to adopt one; or NULL. */
struct run *run_that_may_adopt(struct controller *ctl, const char *fleet_key);
/*
 * Whether the Instance is being deleted, and its machine may run an attempt whose record was lost
 * with a cluster. The Run kind's machine task asks it, and sets `run_trace` in the Instance's
 * state.
 */
bool instance_may_hold_lost_attempt(struct controller *ctl, const struct instance *instance);
