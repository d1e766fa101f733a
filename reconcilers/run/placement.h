/* Which of a Fleet's machines a waiting Run gets. It reads only memory, and may queue logins. */
#pragma once

#include "reconcilers/state/runs.h"

/* How long a Run waits for a machine's answer before it decides what it can without one. */
#define ANSWER_TIMEOUT_MS (10 * MINUTE_MS)

struct run_placement {
    int attempt;            /* 0 if the Run must wait */
    struct run_ranks ranks; /* of that attempt */
    bool is_adopted;        /* the machines already hold that attempt */
    bool may_adopt;         /* they may, and not all of them have answered yet */
    int64_t silent_ms;      /* with may_adopt: how long each of those has failed to answer */
    bool awaits_stray;      /* the command of an earlier attempt may still run */
    char *obstacle;         /* what the user should know about the wait, or NULL */
};

/* `fleet` may be NULL. */
void run_place(struct controller *ctl, const struct run *run, const struct fleet *fleet,
               struct run_placement *out);
void run_placement_clear(struct run_placement *placement);
/* How many machines the Run could take beside those that it holds. `fleet` may be NULL. */
size_t run_count_free_machines(struct controller *ctl, const struct run *run,
                               const struct fleet *fleet);

/*
 * The only Run that may take machines of the Fleet now, or NULL. Smaller Runs do not overtake it,
 * or it could wait for ever. One that the Fleet is too small for holds nobody back.
 */
struct run *next_in_line(struct controller *ctl, const char *fleet_key);
