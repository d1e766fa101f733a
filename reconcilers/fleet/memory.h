/* What a Fleet's reconciler carries from one run to the next. Only its own task touches it. */
#pragma once

#include "reconcilers/backend/account.h"
#include "reconcilers/fleet/schedule.h"

/* The run of failed launches that puts the brake on: LaunchFailing, and single launches. */
#define BRAKE_FAILURES 3

struct fleet_memory {
    char *uid;
    int64_t generation;
    uint64_t inputs; /* changes with the Backends, Cluster and Secrets that launches draw on */
    bool may_launch; /* it has looked for its own machines in every Backend */

    /* The brake: launches that were refused, or never became ready. */
    int failures;
    unsigned failed_rounds;
    char *last_failure;
    int64_t last_failure_ms, not_before_ms;
    int64_t newest_ready_ms; /* wall time */
    bool needs_whole_group; /* a part of one was given up, so only a whole one releases the brake */

    /* A shortage: every offer was refused, and they are all tried again now and then. */
    struct hindrance shortage;
    unsigned shortage_rounds;
    int64_t next_round_ms, forgiven_ms;

    struct map vacated;      /* indexes, as text, whose machines are being replaced */
    struct strlist backends; /* keys of those on which it may have made shared parts */
    size_t member_count;
    int64_t departure_ms; /* when a member last went */

    int64_t status_written_ms;
    /* Summed into Events. */
    int launched, taken_back, removed;
    char *last_removal;
    int64_t events_written_ms;
};

struct fleet_memory *fleet_memory_for(struct controller *ctl, const struct fleet *fleet);
void fleet_memory_forget(struct controller *ctl, const char *key);
void fleet_memory_free(void *memory);

/* A changed spec or Secret is tried at once. */
void fleet_memory_notice_changes(struct fleet_memory *memory, const struct fleet *fleet,
                                 uint64_t inputs);
/* A machine that became ready at this wall time may be news that launches work again. */
void fleet_memory_notice_ready(struct fleet_memory *memory, int64_t ready_ms);
/* `began_ms` is when the launch began, or 0: several that fail together count as one round. */
void fleet_memory_notice_failure(struct fleet_memory *memory, enum failure failure,
                                 const char *message, int64_t began_ms);
void fleet_memory_notice_shortage(struct fleet_memory *memory, const struct hindrance *hindrance);
void fleet_memory_end_shortage(struct fleet_memory *memory);
