/* Moving model instances off a worker. */
#pragma once

#include "reconcilers/join/join.h"

int gpustack_drain(struct join *join, const char *name, char **held_by, struct err *err);
