/* Moving pods off a Node. */
#pragma once

#include "reconcilers/join/join.h"

int kubernetes_drain(struct join *join, const char *name, char **held_by, struct err *err);
