/* What a Fleet's reconciler keeps between reconciles. Only that Fleet's task touches it. */
#pragma once

#include "reconcilers/scheduling/stock_report.h"
#include "reconcilers/state/account_state.h"

/*
 * After this many failed launches in a row the Fleet is LaunchFailing, and launches one at a time.
 */
#define LAUNCH_BACKOFF_FAILURES 3

/* A time in which nothing is rented for a Run that could get only some of its machines. */
struct run_pause {
    char *uid, *name;   /* of the Run, or both NULL */
    const char *reason; /* of the shortage; a literal, or interned */
    int64_t length_ms, ends_mono_ms, ends_wall_ms;
};

struct fleet_state {
    char *uid;
    int64_t generation;
    int64_t caught_up_generation; /* the caches hold all that was written before that spec */
    uint64_t inputs;              /* changes when a Backend, Cluster or Secret that it uses does */
    bool may_launch;              /* it has looked for its own machines in every Backend */
    bool may_be_restored;         /* it could already launch when this process first saw it */

    /* Launch backoff: launches that were rejected, or whose machines never became ready. */
    int failures;
    int setup_failures; /* how many of the latest failed in `setup` */
    unsigned failed_rounds;
    char *last_failure;
    int64_t last_failure_mono_ms, not_before_mono_ms;
    int64_t newest_ready_wall_ms;
    bool needs_whole_group; /* a partial group was deleted, so only a whole one ends the backoff */

    /*
     * A shortage: every offer was rejected. They are all tried again in rounds, with growing
     * delays.
     */
    struct launch_blocker shortage;
    unsigned shortage_rounds;
    int64_t next_round_mono_ms;
    int64_t rejected_since_mono_ms; /* earlier rejections are ignored */
    bool is_shortage_pinned; /* only indexes that volumes pin to one location found no offer */
    int64_t pinned_rejected_since_mono_ms; /* for those indexes */

    bool lacked_stock; /* a launch found no stock or quota, and machines are still missing */
    struct stock_report stock;
    bool is_stock_final; /* it covers every offer of the present Backends */

    /* Since when a partial group has waited for the Volumes of its other machines; or 0. */
    int64_t group_blocked_mono_ms;
    struct map firewalls_checked; /* UIDs of the Instances whose firewalls are accounted for */
    struct map new_launches;      /* machine names that may not be in firewalls_checked yet */

    struct map vacated;              /* indexes, as text, whose machines are being replaced */
    struct map reserved;             /* indexes, as text, whose replacements have reserved room */
    struct strlist backends;         /* keys of those on which it may have cloud resources */
    int64_t workloads_asked_mono_ms; /* when a removal began to wait for what runs where; or 0 */
    size_t member_count;
    int64_t member_left_mono_ms; /* when a member last disappeared */

    bool has_served_pods; /* so state/demands.h has an entry for it */
    struct map cordons;   /* idle machines' names, to when each was first seen to be cordoned */
    int64_t spec_nodes;   /* as last seen, or -1 */
    int64_t unknown_create_until_mono_ms; /* the watch may not show its last Instance yet */
    struct run_pause run_pause;           /* the latest */
    /* When its wait for other Fleets' machines ends, or ended; 0 if none has begun. */
    int64_t awaits_peers_until_mono_ms;

    int64_t status_written_mono_ms;
    /* Summed into Events. */
    int launched, adopted, removed;
    char *last_removal;
    int retries_due; /* the next launches repeat earlier ones, and are not counted again */
    int rejected;    /* launches that a cloud rejected */
    char *last_rejection;
    int64_t events_written_mono_ms;
};

struct fleet_state *fleet_state_for(struct controller *ctl, const struct fleet *fleet);
void fleet_state_forget(struct controller *ctl, const char *key);
void fleet_state_free(void *state);

/* A changed spec or Secret is tried at once. */
void fleet_state_record_changes(struct fleet_state *state, const struct fleet *fleet,
                                uint64_t inputs);
/* A machine became ready at this time. If that is new, it ends the backoff and the shortage. */
void fleet_state_record_ready(struct fleet_state *state, int64_t ready_wall_ms);
/*
 * `began_mono_ms` is when the launch began, or 0. Launches that fail together count as one round. A
 * rejected launch causes no delay: the next offer is tried, and a shortage begins when none is
 * left.
 */
void fleet_state_record_failure(struct fleet_state *state, enum failure failure,
                                const char *message, int64_t began_mono_ms);
void fleet_state_record_shortage(struct fleet_state *state, const struct launch_blocker *blocker);
void fleet_state_end_shortage(struct fleet_state *state);
void run_pause_clear(struct run_pause *pause);
