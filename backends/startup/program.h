/* The bash program that prepares one machine: its settings, then the steps that it needs. */
#pragma once

#include "backends/startup/render.h"

#define STARTUP_PROGRAM_PATH "/etc/gpufleet/startup.sh"

/* Refuses what the program could not carry out, or could not treat as mere data. */
int startup_check(const struct startup_plan *plan, const struct startup_options *options,
                  struct err *err);
/* Appends the program for a plan that has passed startup_check. */
void startup_write_program(const struct startup_plan *plan, const struct startup_options *options,
                           struct buf *out);
