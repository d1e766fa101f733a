/* A bound on how long the steps of a launch wait for something that may never come. No I/O. */
#pragma once

#include "backends/machine.h"

/* Whether less than `limit_ms` has passed since the first call for this note of driver_state. */
bool step_has_patience(struct machine *machine, const char *key, int64_t limit_ms);
