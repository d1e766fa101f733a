/* A Run's status. It records each decision about the Run before any machine is told of it. */
#pragma once

#include "reconcilers/api/fields.h"

#define NO_EXIT_CODE (-1)

enum run_phase {
    RUN_PENDING,
    RUN_PROVISIONING,
    RUN_RUNNING,
    RUN_SUSPENDED,
    RUN_SUCCEEDED,
    RUN_FAILED,
    RUN_PHASE_COUNT,
};

/* How far an attempt is. Stages can be skipped, but never go back. */
enum run_stage {
    STAGE_NONE,      /* there is no attempt, and the Run holds no machine */
    STAGE_PREPARING, /* ranks are installed, but no command has started */
    STAGE_RUNNING,   /* commands may have started, so no rank is installed again */
    STAGE_STOPPING,  /* the outcome is decided; commands end, and their logs are fetched */
    STAGE_HOLDING,   /* for keepFailed */
    STAGE_RELEASING, /* the logs are kept, and the ranks are removed from their machines */
    STAGE_COUNT,
};

/* What follows an attempt. */
enum run_sequel {
    SEQUEL_NONE,
    SEQUEL_SUCCEED,
    SEQUEL_FAIL,
    SEQUEL_RETRY,   /* counts against retry.limit */
    SEQUEL_RESTART, /* does not count: the attempt was suspended, or never began */
    SEQUEL_COUNT,
};

struct run_rank {
    char *instance, *machine; /* names */
    bool is_doomed;           /* its machine must not be used again */
};

struct run_ranks {
    struct run_rank *items; /* by rank */
    size_t len;
};

struct run_outcome {
    enum run_sequel sequel;
    const char *reason; /* a literal, or interned */
    char *message;
};

struct run_status {
    enum run_phase phase;
    int attempts, retries, exit_code;
    int64_t started_wall_ms, finished_wall_ms; /* 0 until then */
    int64_t used_ms;                           /* of maxDuration, by attempts that have ended */
    int64_t cost;                              /* or MONEY_NONE */
    char *commit;
    bool is_repeat; /* a Run with its name and work was deleted just before it was created */
    bool is_idle;
    char *wake; /* with is_idle: what ANNOTATION_WAKE was when the Run became idle */
    int pauses; /* since the last attempt or edit, each for having only some of its machines */
    int64_t pause_ends_wall_ms; /* 0 unless it is in such a pause, and rents nothing */
    struct run_outcome outcome; /* of the last attempt that has ended, until the next begins */

    /* The present attempt. */
    enum run_stage stage;
    int64_t began_wall_ms, stage_wall_ms;
    struct run_ranks ranks;

    struct conditions conditions;
};

const char *run_phase_name(enum run_phase phase);
bool run_phase_is_final(enum run_phase phase);

struct run_status run_status_decode(const json_t *json);
/* Adds the conditions Complete and Failed, which follow from the phase. */
json_t *run_status_encode(const struct run_status *status, const char *fleet, int64_t generation);
struct run_status run_status_copy(const struct run_status *status);
void run_status_clear(struct run_status *status);
void run_ranks_clear(struct run_ranks *ranks);
