/* What an object would be once a manifest is applied to it. Nothing is stored. */
#pragma once

#include "cmd/plan/manifests.h"

/*
 * As with `kubectl apply`, a field that the manifest lacks is dropped if it was applied before, and
 * stays if something else set it. The API server judges the result in a dry run; where it will not,
 * as for a user who may only read, a warning says so. *out is the struct of that kind, to unref.
 */
int rehearse(struct kube_client *client, const struct manifest *manifest, struct kube_object **out,
             struct err *err);
