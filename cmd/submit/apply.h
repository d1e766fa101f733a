/* Stores the manifests of a Run and of what it needs, by server-side apply. */
#pragma once

#include "cmd/client/manifests.h"

/*
 * All are checked before any is stored, and the Run is stored last. *had_finished says whether the
 * Run existed already, and had its result.
 */
MUST_CHECK int apply_manifests(struct kube_client *client, const struct manifest_list *manifests,
                               const struct manifest *run, bool *had_finished, struct err *err);
