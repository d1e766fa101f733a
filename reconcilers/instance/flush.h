/*
 * Deleting a machine can cut its power. So a machine whose volumes stay is first asked, over SSH
 * and in a task of its own, to write out what it still holds in memory.
 */
#pragma once

#include "reconcilers/instance/context.h"

/* Returns whether the machine may be destroyed now. It waits for a bounded time. */
bool flush_step(struct instance_ctx *ctx);
