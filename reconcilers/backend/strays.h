/* Machines with marks that no Instance stands for. */
#pragma once

#include "reconcilers/backend/account.h"

/* Whether it still exists, as far as we know, and is not on its way out. */
bool sighting_is_live(struct controller *ctl, const struct sighting *sighting);
/* Live, with our owner mark, and no Instance has its name. */
bool sighting_is_stray(struct controller *ctl, const struct sighting *sighting);

/* The regions that hold an Instance or a machine, even if the spec has dropped them. */
void regions_in_use(struct controller *ctl, const struct backend *backend,
                    const struct inventory *previous, struct strlist *out);

/*
 * Adds to a new inventory the machines of ours that it lacks, but that the last one or the
 * Backend's status.retained had. A stray is asked for by id, and dropped only if the cloud says
 * that it is gone. Returns whether any stray is still in doubt.
 */
bool strays_carry_over(struct controller *ctl, const struct backend *backend, struct cloud *c,
                       const struct inventory *previous, struct inventory *inventory);

/* Queues the Fleets that either inventory has a stray for. Returns whether there is any stray. */
bool strays_announce(struct controller *ctl, const struct inventory *previous,
                     const struct inventory *inventory);
