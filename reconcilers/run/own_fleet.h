/* The Fleet `run-NAME`, for a Run that has `machines`. */
#pragma once

#include "reconcilers/state/state.h"

/* Whether the Fleet, which may be NULL, is this Run's, or was left for it to adopt. */
bool run_owns(const struct run *run, const struct fleet *fleet);

/* Creates it if machines are wanted, and keeps its spec and owner up to date. */
MUST_CHECK int own_fleet_sync(struct controller *ctl, const struct run *run,
                              const struct fleet *fleet, int nodes, struct err *err);
/* Whether it has long had only some of the waiting Run's machines, and none may hold work. */
bool own_fleet_is_stuck_short(struct controller *ctl, const struct run *run,
                              const struct fleet *fleet);
/*
 * A Fleet keeps a machine that is no longer ready or lacks a volume, and a placement group that
 * lacks one machine, because they may hold work. While their Run waits they hold none, so this
 * deletes them.
 */
MUST_CHECK int own_fleet_prepare_attempt(struct controller *ctl, const struct run *run,
                                         const struct fleet *fleet, struct err *err);
/*
 * A Fleet holds the machines that it adopts beyond `nodes`, until a person chooses. For a Run that
 * wants no more machines, this deletes each that is found to have no work.
 */
MUST_CHECK int own_fleet_release_held(struct controller *ctl, const struct fleet *fleet,
                                      struct err *err);
/* Keeps Kubernetes from deleting the Fleet together with the Run. */
MUST_CHECK int own_fleet_disown(struct controller *ctl, const struct fleet *fleet, struct err *err);
