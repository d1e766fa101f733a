/* The ranks of a Run's present attempt, reduced to the facts that decisions need. */
#pragma once

#include "reconcilers/run/views.h"

/* What the cloud, or a person, has said of a rank's machine. */
enum machine_presence {
    PRESENCE_ALIVE,
    PRESENCE_LEAVING, /* its Instance is being deleted, and waits for the Run */
    PRESENCE_OFF,     /* it is powered off */
    PRESENCE_GONE,
    PRESENCE_PREEMPTED,
};

struct rank_facts {
    struct instance *instance; /* NULL if it is gone */
    struct machine_view *view; /* or NULL */

    enum machine_presence presence;
    bool is_rented; /* its machine is destroyed when its Instance goes, with all that is on it */
    const struct rank_report *report; /* NULL unless the machine was seen to hold this rank */
    bool is_absent;                   /* the machine was seen not to hold it */
    bool is_occupied;                 /* and will not take it */
    bool is_log_kept;
    const char *unfit;  /* why it cannot be installed, or NULL */
    const char *error;  /* why the machine cannot be asked, or NULL */
    int64_t failing_ms; /* and for how long */
    int64_t tried_ms;   /* since it last lacked an address */
};

struct rank_list {
    struct rank_facts *items; /* by rank */
    size_t len;
};

enum later_attempt {
    LATER_ATTEMPT_NONE,
    LATER_ATTEMPT_UNKNOWN, /* a machine that may hold one has not been tried yet */
    LATER_ATTEMPT_FOUND,
};

/* Whether the Run may have been on the machine before it was adopted. */
bool run_may_predate(const struct run *run, const struct instance *instance);
/* Whether the report shows the work of the deleted Run that this one repeats. */
bool run_repeats(const struct run *run, const struct rank_report *report);
/*
 * The attempt of the Run that the view's report shows, or 0. What a deleted Run with the same
 * name and work has left there is no attempt of this one.
 */
int run_attempt_on(const struct run *run, const struct instance *instance,
                   const struct machine_view *view);

/* Whether the command is running undisturbed, or has succeeded. */
bool rank_is_sound(const struct rank_report *report);

void ranks_observe(struct controller *ctl, const struct run *run, struct rank_list *out);
void rank_list_clear(struct rank_list *ranks);

/* How many ranks meet the condition, in which `r` is the rank's facts. */
#define RANKS_COUNT(ranks, condition)                                                              \
    ({                                                                                             \
        size_t count_ = 0;                                                                         \
        EACH(r, ranks)                                                                             \
            count_ += (condition) ? 1 : 0;                                                         \
        count_;                                                                                    \
    })
#define RANKS_ALL(ranks, condition) (RANKS_COUNT(ranks, condition) == (ranks)->len)
