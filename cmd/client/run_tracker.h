/* Reads one Run again and again, and tells the user on standard error how it is getting on. */
#pragma once

#include "cmd/client/lookup.h"
#include "reconcilers/api/run.h"

struct run_tracker {
    struct kube_client *client; /* borrowed */
    struct run *run;            /* as last read; replaced by each refresh */
    bool shows_offers;          /* of the machines that it gets */

    char *last_said;
    struct strlist shown_machines;
    int64_t changed_mono_ms;
    bool is_unreachable;
};

MUST_CHECK int run_tracker_open(struct kube_client *client, const char *namespace, const char *name,
                                struct run_tracker *out, struct err *err);
void run_tracker_clear(struct run_tracker *tracker);

/* Fails if the Run is gone or may not be read. An API server that is down only gets a warning. */
MUST_CHECK int run_tracker_refresh(struct run_tracker *tracker, struct err *err);
/* Prints what has changed since the last report. The end of the Run is left to the caller. */
void run_tracker_report(struct run_tracker *tracker);
/* Reports, pauses for up to a second, and refreshes. */
MUST_CHECK int run_tracker_wait(struct run_tracker *tracker, struct err *err);

/* Whether deleting the Run deletes disks that have outlived its machines. */
bool run_takes_volumes_along(const struct run *run);
#define HOW_TO_KEEP_VOLUMES                                                                        \
    "Its volumes are billed until the Run is deleted, and go with it. Delete it with "             \
    "--cascade=orphan to leave them to the next Run of that name"

/* Fails if the Run has no such rank. */
MUST_CHECK int run_check_rank(const struct run *run, int rank, struct err *err);
