#include "reconcilers/run/decide.h"

#include <stdlib.h>

#include "base/abridge.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/run/steps.h"

/* Before anything has started, a machine that cannot be asked holds no work. */
#define UNREACHABLE_WHILE_PREPARING_MS (10 * MINUTE_MS)
#define UNREACHABLE_BESIDE_FREE_MACHINE_MS (30 * SECOND_MS)
#define PREPARING_TIMEOUT_MS (2 * HOUR_MS)
/* These two are counted after the grace period. */
#define UNREACHABLE_WHILE_STOPPING_MS (3 * MINUTE_MS)
#define STOPPING_TIMEOUT_MS (10 * MINUTE_MS)
#define UNREACHABLE_WHILE_RELEASING_MS MINUTE_MS
#define RECHECK_MS (5 * SECOND_MS)
#define MESSAGE_HEAD_BYTES 400
#define MAX_MESSAGE_BYTES 2000

static void enter_stage(struct run_status *status, enum run_stage stage, int64_t now_wall_ms)
{
    status->stage = stage;
    status->stage_wall_ms = now_wall_ms;
}

static int64_t time_in_stage_ms(const struct run_facts *f, const struct run_status *status)
{
    return min64(f->now_wall_ms - status->stage_wall_ms, f->leading_ms);
}

int64_t run_duration_left_ms(const struct run *run, const struct run_status *status,
                             int64_t now_wall_ms)
{
    if (run->invalid || run->max_duration_ms == NEVER_MS)
        return INT64_MAX;
    return run->max_duration_ms - status->used_ms - (now_wall_ms - status->began_wall_ms);
}

PRINTF_LIKE(4, 5)
static void set_outcome(struct run_status *status, enum run_sequel sequel, const char *reason,
                        const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    text_make_printable(message);
    text_abridge(message, MESSAGE_HEAD_BYTES, MAX_MESSAGE_BYTES);
    free(status->outcome.message);
    status->outcome = (struct run_outcome){ sequel, reason, message };
    status->exit_code = sequel == SEQUEL_SUCCEED ? 0 : NO_EXIT_CODE;
}

static enum run_sequel retry_or_fail(const struct run *run, const struct run_status *status)
{
    return status->retries < run->retry_limit ? SEQUEL_RETRY : SEQUEL_FAIL;
}

/* Each of the causes below sets the outcome and returns true, if it ends the attempt. */

static bool has_succeeded(const struct rank_facts *rank)
{
    return rank->report && rank_has_finished(rank->report) && rank->report->exit_code == 0;
}

static bool ends_by_success(const struct run_facts *f, struct run_status *status)
{
    if (f->run->stops_with_master ? !has_succeeded(f->ranks->items)
                                  : !RANKS_ALL(f->ranks, has_succeeded(r)))
        return false;
    set_outcome(status, SEQUEL_SUCCEED, REASON_COMPLETED, "the command has succeeded");
    return true;
}

static bool is_preempted(const struct rank_facts *rank)
{
    return rank->presence == PRESENCE_PREEMPTED || (rank->report && rank->report->is_preempted);
}

/* What happened to the rank's machine, or NULL. */
static const char *loss_of(const struct run_facts *f, const struct run_status *status,
                           const struct rank_facts *rank)
{
    const struct rank_report *report = rank->report;
    if (is_preempted(rank))
        return "was preempted";
    if (rank->presence == PRESENCE_GONE)
        return "is gone";
    if (rank->presence == PRESENCE_OFF)
        return "was powered off";
    /* That drain cannot wait, so the command must have its SIGTERM now. */
    if (rank->presence == PRESENCE_LEAVING && f->is_over_budget)
        return "is being released, because a Budget is spent";
    /* On a shared Fleet, the drain waits for the Run. */
    if (rank->presence == PRESENCE_LEAVING && f->run->owns_fleet)
        return "is being deleted";
    if (report && (report->state == RANK_LOST || report->stopped_by == RANK_STOPPED_BY_SHUTDOWN))
        return "was restarted, or the Run's unit on it was stopped";
    /* A loss of power can take the newest files with it. */
    if (status->stage == STAGE_RUNNING &&
        (rank->is_absent || (report && report->state == RANK_INSTALLED)))
        return "no longer holds the Run";
    return NULL;
}

static bool ends_by_loss(const struct run_facts *f, struct run_status *status)
{
    EACH(rank, f->ranks) {
        size_t number = (size_t)(rank - f->ranks->items);
        const char *loss = loss_of(f, status, rank);
        bool is_unreachable =
            status->stage == STAGE_PREPARING &&
            min64(rank->failing_ms, time_in_stage_ms(f, status)) > UNREACHABLE_WHILE_PREPARING_MS;
        if (!loss && !is_unreachable)
            continue;
        set_outcome(status, retry_or_fail(f->run, status),
                    is_preempted(rank) ? REASON_PREEMPTED : REASON_MACHINE_LOST,
                    "the machine of rank %zu (%s) %s%s", number,
                    text_or(status->ranks.items[number].instance, "not found again"),
                    text_or(loss, "cannot be set up: "), loss ? "" : rank->error);
        return true;
    }
    return false;
}

/* A machine was taken away, or turned out to be of no use, before anything had started. */
static bool ends_by_bad_choice(const struct run_facts *f, struct run_status *status)
{
    if (status->stage != STAGE_PREPARING)
        return false;
    if (RANKS_COUNT(f->ranks, r->is_occupied || r->presence == PRESENCE_LEAVING))
        set_outcome(status, SEQUEL_RESTART, REASON_QUEUED, "one of its machines was not free");
    else if (f->lacks_volume)
        set_outcome(status, SEQUEL_RESTART, REASON_QUEUED, "one of its machines lacks a volume");
    else
        return false;
    return true;
}

/* Only in a stage that this process has entered is it certain that no command has started. */
static bool ends_by_silence(const struct run_facts *f, struct run_status *status)
{
    int64_t stage_ms = f->now_wall_ms - status->stage_wall_ms;
    if (status->stage != STAGE_PREPARING || stage_ms > f->leading_ms || f->awaits_stray ||
        f->free_machines < RANKS_COUNT(f->ranks, r->error))
        return false;
    EACH(rank, f->ranks) {
        if (min64(rank->failing_ms, stage_ms) < UNREACHABLE_BESIDE_FREE_MACHINE_MS)
            continue;
        set_outcome(status, SEQUEL_RESTART, REASON_MACHINE_UNREACHABLE,
                    "%s cannot be reached, and another machine is free",
                    rank->instance->object.name);
        return true;
    }
    return false;
}

bool run_may_yield(const struct run_facts *f, const struct run_status *status)
{
    return status->stage == STAGE_PREPARING ||
           (status->stage == STAGE_RUNNING && RANKS_COUNT(f->ranks, loss_of(f, status, r)));
}

/* The Run goes on with that one, unless its own has started and is whole. */
static bool ends_by_later_attempt(const struct run_facts *f, struct run_status *status)
{
    if (f->later_attempt != LATER_ATTEMPT_FOUND || !run_may_yield(f, status))
        return false;
    set_outcome(status, SEQUEL_RESTART, REASON_QUEUED, "a machine holds a later attempt");
    return true;
}

static bool ends_by_failure(const struct run_facts *f, struct run_status *status)
{
    EACH(rank, f->ranks) {
        const struct rank_report *report = rank->report;
        size_t number = (size_t)(rank - f->ranks->items);
        if (rank->unfit && status->stage == STAGE_PREPARING) {
            set_outcome(status, SEQUEL_FAIL, REASON_INPUT_MISSING, "%s", rank->unfit);
        } else if (report && report->reason) {
            set_outcome(status, SEQUEL_FAIL, report->reason, "%s", text_or(report->message, ""));
        } else if (report && rank_has_finished(report) && report->exit_code != 0) {
            set_outcome(status,
                        f->run->retries_on_error ? retry_or_fail(f->run, status) : SEQUEL_FAIL,
                        REASON_COMMAND_FAILED, "the command exited with status %d on rank %zu",
                        report->exit_code, number);
            status->exit_code = report->exit_code;
        } else {
            continue;
        }
        return true;
    }
    return false;
}

static bool ends_by_time(const struct run_facts *f, struct run_status *status)
{
    int64_t reached_ms =
        run_duration_left_ms(f->run, status, f->now_wall_ms) <= 0 ? f->run->max_duration_ms : 0;
    EACH(rank, f->ranks)
        if (rank->report && rank->report->stopped_by == RANK_STOPPED_BY_DEADLINE)
            reached_ms = rank->report->max_duration_ms;
    if (reached_ms > 0)
        set_outcome(status, SEQUEL_FAIL, REASON_DEADLINE_EXCEEDED,
                    "it reached its maxDuration of %s", duration_format(reached_ms).text);
    else if (status->stage == STAGE_PREPARING && time_in_stage_ms(f, status) > PREPARING_TIMEOUT_MS)
        set_outcome(status, SEQUEL_FAIL, REASON_DEADLINE_EXCEEDED,
                    "the image and the repository were not ready after %s",
                    duration_format(PREPARING_TIMEOUT_MS).text);
    else
        return false;
    return true;
}

static bool is_idle(const struct run *run, const struct rank_facts *rank)
{
    return rank->report && !rank->error && rank->report->is_idle && !run->invalid &&
           rank->report->idle_after_ms == run_idle_after_ms(run);
}

static bool ends_by_request(const struct run_facts *f, struct run_status *status)
{
    const struct run *run = f->run;
    if (run->object.deleted_wall_ms) {
        set_outcome(status, SEQUEL_RESTART, REASON_DELETED, "the Run is being deleted");
    } else if (run->suspend) {
        set_outcome(status, SEQUEL_RESTART, REASON_SUSPENDED, "it was suspended");
    } else if (RANKS_ALL(f->ranks, is_idle(run, r))) {
        set_outcome(status, SEQUEL_RESTART, REASON_SUSPENDED, "it was idle for %s",
                    duration_format(run->idle_timeout_ms).text);
        status->is_idle = true;
        text_replace(&status->wake, run->wake);
    } else if (RANKS_COUNT(f->ranks, r->report && r->report->stopped_by)) {
        /* The record of the decision was lost with the cluster. */
        set_outcome(status, SEQUEL_RESTART, REASON_STOPPING, "it had been stopped");
    } else {
        return false;
    }
    return true;
}

/* A loss comes before a failure, because a command fails when it loses its peer. */
static bool ends(const struct run_facts *f, struct run_status *status)
{
    /* After a restore, the loss may be long past, and the Run have gone on elsewhere. */
    if (f->later_attempt == LATER_ATTEMPT_UNKNOWN &&
        RANKS_COUNT(f->ranks, r->is_absent || !r->instance))
        return false;
    return ends_by_success(f, status) || ends_by_later_attempt(f, status) ||
           ends_by_bad_choice(f, status) || ends_by_loss(f, status) || ends_by_failure(f, status) ||
           ends_by_time(f, status) || ends_by_request(f, status) || ends_by_silence(f, status);
}

static void advance_live(const struct run_facts *f, struct run_status *status)
{
    const struct rank_report *master = f->ranks->items[0].report;
    if (!status->commit && master)
        status->commit = xstrdup(master->commit);
    if (!status->started_wall_ms && RANKS_COUNT(f->ranks, r->report && r->report->was_started))
        status->started_wall_ms = status->stage_wall_ms;

    /* A rank has started in the first stage only if the record of the second was lost. */
    if (status->stage == STAGE_PREPARING &&
        RANKS_COUNT(f->ranks, r->report && r->report->was_started))
        enter_stage(status, STAGE_RUNNING, f->now_wall_ms);
    if (ends(f, status)) {
        enter_stage(status, STAGE_STOPPING, f->now_wall_ms);
    } else if (status->stage == STAGE_PREPARING && !f->awaits_stray &&
               RANKS_ALL(f->ranks, r->report && r->report->state == RANK_READY)) {
        enter_stage(status, STAGE_RUNNING, f->now_wall_ms);
        status->started_wall_ms = status->started_wall_ms ?: f->now_wall_ms;
    }
}

bool run_outcome_is_provisional(const struct run *run, const struct run_status *status)
{
    return status->stage == STAGE_STOPPING && run->nodes > 1 &&
           text_equal(status->outcome.reason, REASON_COMMAND_FAILED);
}

static bool has_stopped(const struct run *run, const struct rank_facts *rank)
{
    const struct rank_report *report = rank->report;
    if (rank->presence > PRESENCE_LEAVING || rank->is_absent)
        return true;
    /* Nothing had started, so there is no command to wait for, and no log. */
    if (rank->error && text_equal(run->status.outcome.reason, REASON_MACHINE_UNREACHABLE))
        return true;
    return report && (rank_is_over(report) || report->state == RANK_INSTALLED) &&
           !rank_has_unkept_log(run, rank);
}

/* For how long any of its machines has had an address. Until then, none could be released. */
static int64_t longest_tried_ms(const struct rank_list *ranks)
{
    int64_t longest_ms = 0;
    EACH(rank, ranks)
        if (rank->presence == PRESENCE_ALIVE)
            longest_ms = max64(longest_ms, rank->tried_ms);
    return longest_ms;
}

static bool is_wait_over(const struct run_facts *f, const struct run_status *status,
                         const struct rank_facts *rank)
{
    const struct run *run = f->run;
    int64_t waited_ms = time_in_stage_ms(f, status);
    /* The machine is destroyed next, so its command must first have been asked to stop. */
    if (run->owns_fleet && (run->suspend || run->object.deleted_wall_ms) &&
        rank->presence == PRESENCE_ALIVE)
        waited_ms = min64(waited_ms, rank->tried_ms);
    /* The result is final, and only the machines know whether the command had ended in time. */
    if ((status->outcome.sequel == SEQUEL_FAIL || status->outcome.sequel == SEQUEL_SUCCEED) &&
        rank->presence == PRESENCE_ALIVE)
        waited_ms = min64(waited_ms, longest_tried_ms(f->ranks));
    /* No log is wanted of a Run that is deleted. */
    int64_t timeout_ms = run->object.deleted_wall_ms ? 0 : UNREACHABLE_WHILE_STOPPING_MS;
    return min64(rank->failing_ms, waited_ms) > run->grace_ms + timeout_ms ||
           waited_ms > run->grace_ms + STOPPING_TIMEOUT_MS;
}

/* Only a machine that the Run has rented is replaced on suspicion. */
static void doom_machines(const struct run_facts *f, struct run_status *status)
{
    for (size_t i = 0; i < f->ranks->len; i++) {
        const struct rank_facts *rank = &f->ranks->items[i];
        bool is_broken =
            rank->presence == PRESENCE_OFF || rank->failing_ms > UNREACHABLE_WHILE_RELEASING_MS;
        status->ranks.items[i].is_doomed |= is_preempted(rank) || (f->run->owns_fleet && is_broken);
    }
}

static void finish(struct run_status *status, int64_t now_wall_ms)
{
    status->phase = status->outcome.sequel == SEQUEL_SUCCEED ? RUN_SUCCEEDED : RUN_FAILED;
    status->finished_wall_ms = now_wall_ms;
    status->is_idle = false;
}

static void advance_stopping(const struct run_facts *f, struct run_status *status)
{
    /* The command may have finished just before it was to be stopped. */
    if (status->outcome.sequel != SEQUEL_SUCCEED && !ends_by_success(f, status) &&
        run_outcome_is_provisional(f->run, status))
        ends_by_loss(f, status);
    if (!RANKS_ALL(f->ranks, has_stopped(f->run, r) || is_wait_over(f, status, r)))
        return;

    struct run_outcome *outcome = &status->outcome;
    EACH(rank, f->ranks) {
        if (has_stopped(f->run, rank))
            continue;
        AUTO_FREE char *before = outcome->message;
        outcome->message =
            xasprintf("%s; the output of rank %td is lost: %s", text_or(before, ""),
                      rank - f->ranks->items, text_or(rank->error, "it did not end"));
        break;
    }
    status->used_ms += status->stage_wall_ms - status->began_wall_ms;
    status->retries += outcome->sequel == SEQUEL_RETRY;
    if (outcome->sequel == SEQUEL_SUCCEED || outcome->sequel == SEQUEL_FAIL)
        finish(status, f->now_wall_ms);
    doom_machines(f, status);
    enter_stage(status, STAGE_HOLDING, f->now_wall_ms);
}

int64_t run_hold_left_ms(const struct run *run, const struct run_status *status,
                         int64_t now_wall_ms)
{
    if (status->phase != RUN_FAILED || !run->keep_failed_ms || run->suspend ||
        run->object.deleted_wall_ms)
        return 0;
    /* A clock that has stepped back further than that must not keep the machines for long. */
    return max64(run->keep_failed_ms - llabs(now_wall_ms - status->finished_wall_ms), 0);
}

static bool is_released(const struct run_facts *f, const struct run_status *status, size_t number)
{
    const struct run *run = f->run;
    const struct rank_facts *rank = &f->ranks->items[number];
    if (status->ranks.items[number].is_doomed && !run->object.deleted_wall_ms &&
        (rank->presence == PRESENCE_ALIVE || rank->presence == PRESENCE_OFF))
        return rank->instance->object.deleted_wall_ms; /* or the next attempt could take it */
    if (rank->presence > PRESENCE_LEAVING || rank->is_absent)
        return true;

    bool has_last_use = run_phase_is_final(status->phase) || run->object.deleted_wall_ms;
    if (rank->is_rented &&
        (rank->presence == PRESENCE_LEAVING || (run->owns_fleet && has_last_use)))
        return true;
    /* Once the Run is gone, nothing would show that its command may be killed. */
    bool must_confirm =
        run->object.deleted_wall_ms && !run->owns_fleet && rank->presence == PRESENCE_ALIVE;
    return rank->failing_ms > UNREACHABLE_WHILE_RELEASING_MS && !must_confirm;
}

static void release(const struct run_facts *f, struct run_status *status)
{
    doom_machines(f, status);
    for (size_t number = 0; number < f->ranks->len; number++)
        if (!is_released(f, status, number))
            return;
    run_ranks_clear(&status->ranks);
    status->stage = STAGE_NONE;
}

static int64_t time_to_next_look_ms(const struct run_facts *f, const struct run_status *status)
{
    int64_t left_ms = run_duration_left_ms(f->run, status, f->now_wall_ms);
    switch (status->stage) {
    case STAGE_PREPARING:
        return min64(left_ms, MINUTE_MS);
    case STAGE_RUNNING:
        /* No event says that a machine which was not ready has been powered off. */
        return min64(left_ms, RANKS_COUNT(f->ranks, r->error) ? MINUTE_MS : HOUR_MS);
    case STAGE_HOLDING:
        return min64(run_hold_left_ms(f->run, status, f->now_wall_ms), HOUR_MS);
    case STAGE_STOPPING:
    case STAGE_RELEASING:
        return RECHECK_MS;
    case STAGE_NONE:
    case STAGE_COUNT:
        break;
    }
    return NEVER_MS;
}

int64_t run_advance_attempt(const struct run_facts *f, struct run_status *status)
{
    /* The clock has stepped back. */
    status->stage_wall_ms = min64(status->stage_wall_ms, f->now_wall_ms);
    status->began_wall_ms = min64(status->began_wall_ms, status->stage_wall_ms);

    /* The size of a kept log follows from the outcome, so that is stored first. */
    if (status->stage == STAGE_PREPARING || status->stage == STAGE_RUNNING)
        advance_live(f, status);
    else if (status->stage == STAGE_STOPPING)
        advance_stopping(f, status);
    if (status->stage == STAGE_HOLDING && (run_hold_left_ms(f->run, status, f->now_wall_ms) == 0 ||
                                           RANKS_ALL(f->ranks, r->presence != PRESENCE_ALIVE)))
        enter_stage(status, STAGE_RELEASING, f->now_wall_ms);
    if (status->stage == STAGE_RELEASING)
        release(f, status);
    return time_to_next_look_ms(f, status);
}

void run_begin_attempt(struct run_status *status, int attempt, struct run_ranks *ranks,
                       int64_t now_wall_ms)
{
    free(status->outcome.message);
    status->outcome = (struct run_outcome){ 0 };
    status->exit_code = NO_EXIT_CODE;
    status->attempts = attempt;
    status->ranks = *ranks;
    *ranks = (struct run_ranks){ 0 };
    status->began_wall_ms = now_wall_ms;
    enter_stage(status, STAGE_PREPARING, now_wall_ms);
}

void run_fail(struct run_status *status, const char *reason, const char *message,
              int64_t now_wall_ms)
{
    set_outcome(status, SEQUEL_FAIL, reason, "%s", message);
    finish(status, now_wall_ms);
}
