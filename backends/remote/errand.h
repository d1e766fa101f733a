/* One command on one host, for drivers that do part of their work over SSH. */
#pragma once

#include "backends/remote/session.h"

/*
 * Both log in, run the command and log out, and fail unless it exits with 0. *output, to free, is
 * what it printed; `output` may be NULL. A failure to log in has the kinds of ssh_open.
 */

/* For a command that changes nothing. Once logged in, it fails with ERR_RETRY. */
int errand_read(const struct ssh_login *login, const struct ssh_command *command, char **output,
                struct err *err);
/* Asks first whether the controller may act. A command that was begun fails with ERR_UNKNOWN. */
int errand_change(struct cloud *c, const struct ssh_login *login, const struct ssh_command *command,
                  char **output, struct err *err);
