/*
 * The two shells that hold a local machine's session open.
 *
 * The leader runs `setup` and then idles; the machine exists for as long as it does. The other only
 * idles. Should the leader be killed, it proves that the session is still the machine's, and not a
 * later one under a reused pid.
 */
#pragma once

#include "backends/startup/plan.h"
#include "base/buf.h"

/* Returns once both can be seen in /proc. */
int keeper_start(const char *home, const struct startup_plan *plan, struct err *err);
/* Given a /proc/PID/cmdline: when that keeper began, by clock_mono_ms; or 0 if it is none. */
int64_t keeper_started_ms(const struct buf *command_line);
/* Given a keeper's /proc/PID/environ: adds the values of the Fleet's `env`, as redact.h does. */
void keeper_add_secrets(const struct buf *environment, struct strlist *secrets);
