/* The way to log in to an Instance's machine. */
#pragma once

#include "backends/remote/session.h"
#include "reconcilers/api/backend.h"
#include "reconcilers/api/instance.h"

/*
 * The user, address, port and pinned key from the Instance's status, and the Backend's jump host.
 * `backend` may be NULL. The strings are interned or borrowed, and no private key is set.
 */
int route_to_machine(const struct instance *instance, const struct backend *backend,
                     struct ssh_login *out, struct err *err);
