/* From a Backend and its Secrets to a cloud. Without I/O; the commands use it too. */
#pragma once

#include "reconcilers/api/backend.h"
#include "reconcilers/policy.h"

/* Each returns false, and sets `fault` to the Backend's condition, if something is wrong. */

/* The spec against what the operator allows. */
bool connection_is_allowed(const struct backend *backend, const struct policy *policy,
                           struct readiness *fault);
/* Whether the trimmed values of its Secret hold every key that its driver needs. */
bool connection_has_keys(const struct backend *backend, const json_t *credentials,
                         struct readiness *fault);
/* The driver's own checks, and the hosts that its settings name. */
bool connection_is_sound(const struct cloud *c, const struct policy *policy,
                         struct readiness *fault);

/* All but credentials, keys and hooks. It borrows from its arguments. */
struct cloud_options connection_options(const struct backend *backend, const struct policy *policy);
