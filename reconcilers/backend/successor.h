/*
 * Some clouds cannot name their account, and their drivers name the credential instead. A new one
 * then looks like another account, until it has shown that it sees the Backend's machines.
 */
#pragma once

#include "reconcilers/backend/account.h"

/* Whether `identity` is only a new name for the Backend's stored account. May list the account. */
int successor_check(struct controller *ctl, const struct backend *backend, struct cloud *c,
                    const char *identity, bool *is_successor, struct err *err);
