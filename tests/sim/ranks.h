/*
 * The ranks on the fake cloud's machines, linked in place of the calls that reach them. They keep
 * the contract of backends/common/rank/machine, and check each start and each kill.
 */
#pragma once

#include "backends/common/rank/report.h"
#include "tests/sim/fake_cloud.h"

struct fake_rank {
    char *claim, *run, *uid; /* all NULL if the machine holds none */
    int number, nodes, attempt;
    enum rank_state state;
    bool was_started;
    enum rank_stop stopped_by;
    int exit_code;
    int64_t run_ms, ends_mono_ms;
    int64_t save_ms; /* how long it takes to stop, or 0 for a few seconds */
    int64_t max_duration_ms, deadline_mono_ms;
    int64_t idle_after_ms, used_mono_ms;
};

struct fake_host {
    struct vm *vm;
    struct fake_rank rank;
    struct strlist removed; /* "CLAIM UID" */
    int64_t booted_mono_ms;
    bool has_notice;
    int64_t unreachable_until_mono_ms;
    bool was_unreachable; /* for long enough that the controller may have gone on without it */
};

/* With its rank brought up to the present. */
struct fake_host *fake_host_of(struct vm *vm);
void fake_host_give_notice(struct fake_host *host);
void fake_host_reboot(struct fake_host *host);

/* Whether that rank of that attempt has ever run to its own end with status 0. */
bool fake_rank_has_succeeded(const char *run, int attempt, int number);
/* How many commands have started. */
int fake_ranks_started(void);
/* Checks that the machine, which is about to be destroyed, runs no command that was not stopped. */
void fake_ranks_evaluate_deletion(const struct vm *vm);
void fake_ranks_reset(void);
