/* How an attempt moves through its stages, and what follows it. No I/O. */
#pragma once

#include "reconcilers/run/ranks.h"

struct run_facts {
    const struct run *run;
    const struct rank_list *ranks;
    int64_t now_wall_ms;
    int64_t leading_ms;  /* how long this process has been able to ask the machines */
    bool is_over_budget; /* a Budget is releasing the namespace's machines */
    bool awaits_stray;   /* the command of an earlier attempt may still run */
    bool lacks_volume;   /* a machine that has answered lacks one of its Fleet's volumes */
    enum later_attempt later_attempt;
    size_t free_machines; /* of a shared Fleet; counted only if one of the Run's does not answer */
};

/*
 * These change `status`, which starts as a copy of the Run's own.
 */

/* Begins the attempt with this number on those machines, which it takes over. */
void run_begin_attempt(struct run_status *status, int attempt, struct run_ranks *ranks,
                       int64_t now_wall_ms);
/* Takes the present attempt as far as the facts allow. Returns when to look again, or NEVER_MS. */
int64_t run_advance_attempt(const struct run_facts *facts, struct run_status *status);
/* For a Run with no attempt. */
void run_fail(struct run_status *status, const char *reason, const char *message,
              int64_t now_wall_ms);

/* Whether a later attempt, if a machine held one, could change the course of the present one. */
bool run_may_yield(const struct run_facts *facts, const struct run_status *status);
/* Whether the outcome is a failed command, and the loss of another rank could still explain it. */
bool run_outcome_is_provisional(const struct run *run, const struct run_status *status);
/* How much of maxDuration is left during an attempt; INT64_MAX if there is no limit. */
int64_t run_duration_left_ms(const struct run *run, const struct run_status *status,
                             int64_t now_wall_ms);
/* How much of keepFailed is left. */
int64_t run_hold_left_ms(const struct run *run, const struct run_status *status,
                         int64_t now_wall_ms);
