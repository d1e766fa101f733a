/* Which flags a command has: its own, then those that all share. `command` may be NULL. */
#pragma once

#include "cmd/command.h"

/* The flag at this position, or NULL past the last. */
const struct flag *flag_at(const struct command *command, size_t position);
const struct flag *flag_named(const struct command *command, const char *name);
const struct flag *flag_lettered(const struct command *command, char letter);
bool flag_is_global(const struct flag *flag);
