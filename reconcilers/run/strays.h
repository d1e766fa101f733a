/* Strays: ranks that a machine still holds although their Run has gone on without them. */
#pragma once

#include "reconcilers/run/ranks.h"

/* How long after its grace period a command that has not ended is still waited for. */
#define STOP_SLACK_MS MINUTE_MS
/* How long an adopted machine that has never answered may hold up other work. */
#define FIRST_ANSWER_TIMEOUT_MS MINUTE_MS
/* No event says that the wait for a stray has run out. */
#define STRAY_RECHECK_MS SECOND_MS

/* Whether the view, which has a report, shows a rank of the Run's work that it will never adopt. */
bool rank_is_stray(struct controller *ctl, const struct run *run, const struct instance *instance,
                   const struct machine_view *view);
/* Whether a machine holds a later attempt than the Run has a record of. It may queue logins. */
enum later_attempt run_look_for_later_attempt(struct controller *ctl, const struct run *run);

/*
 * Why no command of the Run may start yet, to free; or NULL. A machine delays it for a limited
 * time only, whether it answers or not. It reads only memory, and may queue logins.
 */
char *run_await_strays(struct controller *ctl, const struct run *run);
/*
 * Likewise, why a deleted Run may not go yet: a new Run with its name and work could adopt what it
 * leaves on a machine.
 */
char *run_await_remains(struct controller *ctl, const struct run *run);
