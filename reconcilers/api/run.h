/* Run: a command on one or more machines, to its end. */
#pragma once

#include "backends/common/rank/commands.h"
#include "reconcilers/api/backend.h"
#include "reconcilers/api/fleet.h"
#include "reconcilers/api/instance.h"
#include "reconcilers/api/run_status.h"

enum start_order {
    START_ANY,
    START_MASTER_FIRST,
    START_WORKERS_FIRST,
};

struct run {
    struct kube_object object;
    json_t *spec;
    char *invalid; /* what is wrong with the spec, or NULL */
    /* The name and a digest of the work. Unlike the UID, it is the same in a new cluster. */
    char *identity;
    char *fleet_key; /* of the Fleet that it owns, or of the one that it borrows from */
    bool owns_fleet;
    char *labels; /* as labels_text gives them */

    int nodes, priority, retry_limit;
    const char *image, *command; /* borrowed from spec, or NULL */
    enum start_order start_order;
    bool stops_with_master, retries_on_error, suspend;
    int64_t max_duration_ms, idle_timeout_ms; /* or NEVER_MS */
    int64_t keep_failed_ms, grace_ms;
    char *wake; /* ANNOTATION_WAKE, or "" */

    struct run_status status;
    int64_t observed_generation;
};

enum {
    RUNS_BY_FLEET,       /* those that hold machines or may yet want some */
    RUNS_BY_OWNED_FLEET, /* finished ones too */
    RUNS_BY_NAMED_FLEET  /* all, whether they own the Fleet or share it */
};

extern const struct kube_kind run_kind;
DEFINE_AUTO(run, kube_object_unref)
DEFINE_KUBE_CAST(as_run, run, run_kind)

/* By `suspend`, or for idleness and not woken since. */
bool run_is_suspended(const struct run *run);
/* Whether it holds no machines, and would begin an attempt if it had some. */
bool run_is_waiting(const struct run *run);
/* Whether it is waiting, and would take free machines: no silent one may hold its attempt. */
bool run_is_in_line(const struct run *run);
/* Whether it has yet to start, and would borrow containers that have another image than its own. */
bool run_needs_other_image(const struct run *run, const struct fleet *fleet);

/* Whether the Instance, which may be NULL, has the machine of that rank in the present attempt. */
bool run_rank_is_on(const struct run *run, int rank, const struct instance *instance);
/* The rank that the Instance has in the present attempt, or -1. */
int run_rank_of(const struct run *run, const struct instance *instance);
/* Where the present attempt is on that machine. `backend` is the Instance's, or NULL. */
struct rank_address run_rank_address(const struct run *run, const struct instance *instance,
                                     const struct backend *backend);

/* A new manifest of the Fleet that the Run owns, without the API server's defaults. */
json_t *run_fleet_manifest(const struct run *run, int nodes);
