/* One reconcile of one Run. */
#pragma once

#include "reconcilers/run/placement.h"
#include "reconcilers/run/ranks.h"

struct run_ctx {
    struct controller *ctl;
    const struct run *run;
    struct fleet *fleet; /* that has the Run's fleet_key, whoever owns it; or NULL */
    struct rank_list ranks;
    struct run_placement placement;
    char *stray; /* why a prepared attempt may not start yet, or a deleted Run go; or NULL */
    struct err missing_input; /* that may still arrive */
    bool awaits_check;        /* of its registry and its Git server */
    struct err rejection;     /* of a write to the Fleet */
    struct run_status status; /* what is to be stored */
    struct task_result *result;
};

/* The reason while a reconcile is due that waits for a registry or a Git server. */
#define REASON_CHECKING "Checking"

/* Sets the phase and the conditions from the rest of ctx->status. */
void run_describe(struct run_ctx *ctx);
/* Checks what can be known before anything is rented. It may fail the Run, or make it wait. */
MUST_CHECK int run_precheck(struct run_ctx *ctx);
/* Counts the end of an attempt, or of a Run that had none. */
void run_count_outcome(const struct run *run, const char *reason);
