/* Which disks, keys, groups and firewalls are no longer wanted. */
#pragma once

#include "reconcilers/backend/account.h"

/* In place of a waiting time: the part is in use, or is not ours to remove. */
#define PART_STAYS INT64_C(-1)

/*
 * How long a part must have been unwanted before it is removed. It is 0 only where its owner is
 * being deleted and says so; elsewhere the wait allows for lists that lag and manifests that are
 * late.
 */
int64_t part_grace_ms(struct controller *ctl, const struct account *account,
                      const struct part *part);

/* Whether the last listing shows a part that is to be removed at once; with hashes, only theirs. */
bool parts_are_due(struct controller *ctl, const struct account *account, const char *hashes);
/* Whether the last listing shows any part with these hashes and our owner mark. */
bool parts_exist(struct controller *ctl, const struct account *account, const char *hashes);
/* Whether a shared part of this Fleet or its Backend is being removed just now. */
bool parts_are_being_removed(struct controller *ctl, const struct backend *backend,
                             const char *hashes);
