/*
 * The generation of each Fleet, as the cache on disk last recorded it. A generation never goes
 * down, and a Fleet goes only when a controller lets it. So the record shows a restore of etcd that
 * the Lease does not: there may be no Lease, or the backup may be very recent.
 */
#pragma once

#include "reconcilers/state/state.h"

/* Sets ctl->may_be_restored unless the record fits the Fleets that are about to be reconciled. */
void generations_check(struct controller *ctl);
/* Has the record that holds the Fleet written soon. */
void generations_queue_write(struct controller *ctl, const struct kube_object *fleet);
reconciler generations_write;
