/* Keeps a Backend's cloud in step with its spec and its Secrets. */
#pragma once

#include "reconcilers/backend/account.h"

/* The Secrets that the Backend needs. */
void credentials_secret_names(const struct backend *backend, struct strlist *out);

/*
 * Makes the SSH key if that is ours to make, and gives the account's state a new cloud if anything
 * that goes into one has changed. Sets `fault` if the spec or a Secret is wrong; a Secret that has
 * gone leaves the last good credentials in use. *is_known is false while a Secret is yet to be
 * read.
 */
int credentials_apply(struct controller *ctl, const struct backend *backend,
                      struct readiness *fault, bool *is_known, struct err *err);
