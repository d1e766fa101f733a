/*
 * One Instance's progress in this process, and one run of its reconciler.
 * Only the Instance's own task touches its attempt.
 */
#pragma once

#include "reconcilers/backend/account.h"
#include "reconcilers/cluster/membership.h"
#include "reconcilers/notes.h"
#include "reconcilers/tasks.h"

struct attempt {
    char *uid;
    /* The best that we know of the machine. Its id and driver_state outlast a failed status write.
     */
    struct machine machine;
    int64_t launched_ms; /* wall time at which we got its id */
    int64_t resumed_ms;  /* since when this process has been free to work on it */
    int64_t observed_ms; /* when the look that gave its state began; 0 if there has been none */
    bool was_seen;       /* a list, a get or a delete has shown that the id exists */

    bool is_in_doubt;   /* a create may have taken effect without telling us the id */
    bool is_mid_launch; /* the last step changed something and gave no id */
    bool must_settle;   /* a repeat was refused, so only a listing can end the doubt */
    int64_t doubt_since_ms;

    enum failure failure;
    char *failure_message;

    /* Calls that are repeated keep their own pace, however often the Instance is queued. */
    unsigned tries;
    int64_t next_try_ms;
    uint64_t epoch; /* of the account and the Fleet when that pace was set */

    char *join_script;
    char *settled_digest; /* of the labels and taints that were last applied */
    bool is_removing, is_destroyed;
    bool is_shelved; /* between two runs, its driver_state is only in the Instance */
};

struct run {
    struct controller *ctl;
    const struct instance *instance;
    struct attempt *attempt;
    struct fleet *fleet; /* NULL unless it exists and controls this Instance */
    struct account account;
    struct membership membership;
    struct note note;
    struct instance_status status; /* what is to be stored */
    struct task_result *result;
};

/* Finds the attempt, or starts one from what the Instance has stored. */
struct attempt *attempt_for(struct controller *ctl, const struct instance *instance);
/* Frees what a removal can read again from the Instance: thousands may be under way at once. */
void attempt_shelve(struct attempt *attempt, const struct instance *instance);
void attempt_forget(struct controller *ctl, const char *key);
void attempt_free(void *attempt);

/* Ends the attempt for good. */
void attempt_fail(struct attempt *attempt, enum failure failure, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Whether the next repeated call is due. If not, the run asks to come back when it is. */
bool run_is_due(struct run *run);
/* Sets when that call is next due: first_ms from now, doubling each time, and at least least_ms. */
void run_pace(struct run *run, int64_t first_ms, int64_t most_ms, int64_t least_ms);
void run_reset_pace(struct run *run);

/* The time left in which a new machine may be missing from the cloud's answers. */
int64_t run_settle_left_ms(const struct run *run);

/* Sets the phase and a Ready condition that is not true. */
void run_report(struct run *run, enum phase phase, const char *reason, const char *format, ...)
    PRINTF_LIKE(4, 5);
