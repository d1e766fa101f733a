/* A machine's Volumes: created or claimed before the launch, and released after the teardown. */
#pragma once

#include "reconcilers/api/volume.h"
#include "reconcilers/instance/context.h"

/*
 * Gives the machine a Volume for each of its Fleet's. Fails with ERR_NOT_FOUND if this Instance
 * can never get one of them. ERR_DENIED and ERR_INVALID come from the cloud.
 */
MUST_CHECK int instance_volumes_claim(struct instance_ctx *ctx, struct err *err);
/* Whether the launch must not go on without a Volume for this one of its Fleet's volumes. */
bool instance_needs_volume(const struct instance_ctx *ctx, const struct volume *wanted);
/* The Volume of that name that the machine has, or NULL. */
struct volume_object *instance_volume(const struct instance_ctx *ctx, const char *name);

/* Whether the machine has a disk that is to outlive it. */
bool instance_has_lasting_volume(const struct instance_ctx *ctx);

/*
 * Before the machine is destroyed: makes sure that the disks named after it stay, unless their
 * policy is to delete them, and appends their names.
 */
MUST_CHECK int instance_volumes_spare(struct instance_ctx *ctx, struct strlist *spared,
                                      struct err *err);
/* Once there is no machine: records in each Volume whether it is blank, or awaits a replacement. */
MUST_CHECK int instance_volumes_release(struct instance_ctx *ctx, bool has_sent, struct err *err);
