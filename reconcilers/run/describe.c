/* What a Run says about itself. */
#include "base/duration.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/names.h"
#include "reconcilers/common/report.h"
#include "reconcilers/run/context.h"
#include "reconcilers/run/own_fleet.h"
#include "reconcilers/run/strays.h"

#define say(ctx, ...) conditions_set(&(ctx)->status.conditions, __VA_ARGS__)

/* A note on the first machine that cannot be asked, or "". To free. */
static char *note_on_unreachable(const struct run_ctx *ctx)
{
    /* The error itself changes from try to try, and would be a write each time. */
    EACH(rank, &ctx->ranks)
        if (rank->error && rank->failing_ms > 10 * SECOND_MS)
            return ctx->status.stage == STAGE_RUNNING
                       ? xasprintf("; %s cannot be reached", rank->instance->object.name)
                       : xasprintf("; %s: %s", rank->instance->object.name, rank->error);
    return xstrdup("");
}

static void describe_final(struct run_ctx *ctx)
{
    const struct run_status *status = &ctx->status;
    const struct run_outcome *outcome = &status->outcome;
    bool could_be_retried =
        text_equal(outcome->reason, REASON_MACHINE_LOST) ||
        text_equal(outcome->reason, REASON_PREEMPTED) ||
        (text_equal(outcome->reason, REASON_COMMAND_FAILED) && ctx->run->retries_on_error);
    AUTO_FREE char *note = status->stage == STAGE_RELEASING ? note_on_unreachable(ctx)
                           : !status->stage && ctx->stray   ? xasprintf("; %s", ctx->stray)
                                                            : NULL;
    say(ctx, status->phase == RUN_SUCCEEDED ? KSTATUS_READY : KSTATUS_STALLED,
        text_or(outcome->reason, run_phase_name(status->phase)), "%s%s%s",
        text_or(outcome->message, ""), could_be_retried ? "; retry.limit is used up" : "",
        text_or(note, ""));
}

static void describe_attempt(struct run_ctx *ctx)
{
    struct run_status *status = &ctx->status;
    const struct run *run = ctx->run;
    AUTO_FREE char *note = note_on_unreachable(ctx);
    if (status->stage == STAGE_PREPARING) {
        status->phase = RUN_PROVISIONING;
        say(ctx, KSTATUS_RECONCILING, REASON_PREPARING,
            "attempt %d is being set up on %d machine%s%s%s%s", status->attempts, run->nodes,
            plural(run->nodes), note, ctx->stray ? "; " : "", text_or(ctx->stray, ""));
    } else if (status->stage == STAGE_RUNNING) {
        status->phase = RUN_RUNNING;
        say(ctx, run->command || *note ? KSTATUS_RECONCILING : KSTATUS_READY, REASON_RUNNING,
            "attempt %d is running%s", status->attempts, note);
    } else {
        say(ctx, KSTATUS_RECONCILING, REASON_STOPPING, "attempt %d is ending: %s%s",
            status->attempts, text_or(status->outcome.message, ""), note);
    }
}

static void describe_suspended(struct run_ctx *ctx)
{
    ctx->status.phase = RUN_SUSPENDED;
    if (ctx->run->suspend)
        say(ctx, KSTATUS_RECONCILING, REASON_SUSPENDED, "set suspend to false to resume it");
    else
        say(ctx, KSTATUS_RECONCILING, REASON_SUSPENDED,
            "it was idle; `gpufleet ssh grun/%s` resumes it", ctx->run->object.name);
}

/* The Fleet is ready once it is empty, so the Run keeps the reason that it had before. */
static void describe_pause(struct run_ctx *ctx, const char *before)
{
    bool is_new = !ctx->run->status.pause_ends_wall_ms;
    const struct conditions *cause =
        is_new ? &ctx->fleet->reported.conditions : &ctx->run->status.conditions;
    ctx->status.phase = RUN_PROVISIONING;
    say(ctx, KSTATUS_RECONCILING, cause->reason,
        "%sit could get only some of its machines, so none is kept or rented for it until %s",
        before, timestamp_format(ctx->status.pause_ends_wall_ms).text);
}

static void describe_renting(struct run_ctx *ctx, const char *before)
{
    const struct fleet *fleet = ctx->fleet;
    const struct conditions *its = run_owns(ctx->run, fleet) ? &fleet->reported.conditions : NULL;
    const char *name = kube_key_name(ctx->run->fleet_key);
    ctx->status.phase = RUN_PROVISIONING;
    if (ctx->rejection.kind)
        say(ctx, KSTATUS_STALLED, REASON_INVALID_SPEC, "%s", ctx->rejection.text);
    else if (fleet && ctx->placement.obstacle)
        say(ctx, KSTATUS_RECONCILING, REASON_PROVISIONING, "%swaiting for Fleet %s: %s", before,
            name, ctx->placement.obstacle);
    else if (its && its->kstatus > KSTATUS_READY && !text_equal(its->reason, REASON_PROVISIONING) &&
             !text_equal(its->reason, REASON_DRAINING))
        say(ctx, its->kstatus, its->reason, "%sFleet %s: %s", before, name, its->message);
    else
        say(ctx, KSTATUS_RECONCILING, REASON_PROVISIONING, "%swaiting for %d machine%s to start",
            before, ctx->run->nodes, plural(ctx->run->nodes));
}

/* A restart begins the silence anew, and must not put the Run back in line. */
static bool is_held_up_by_silence(const struct run_ctx *ctx)
{
    return ctx->placement.may_adopt &&
           (ctx->placement.silent_ms >= FIRST_ANSWER_TIMEOUT_MS ||
            text_equal(ctx->run->status.conditions.reason, REASON_MACHINE_UNREACHABLE));
}

static void describe_waiting(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    struct run_status *status = &ctx->status;
    const char *obstacle = ctx->placement.obstacle;
    AUTO_FREE char *before =
        status->outcome.sequel == SEQUEL_RETRY
            ? xasprintf("in attempt %d, %s; ", status->attempts, status->outcome.message)
            : xstrdup("");
    status->phase = RUN_PENDING;
    if (ctx->missing_input.kind)
        say(ctx, KSTATUS_RECONCILING, REASON_INPUT_MISSING, "%s", ctx->missing_input.text);
    else if (ctx->awaits_check)
        say(ctx, KSTATUS_RECONCILING, REASON_CHECKING, "asking for its image and its repository");
    else if (is_held_up_by_silence(ctx))
        say(ctx, KSTATUS_RECONCILING, REASON_MACHINE_UNREACHABLE, "%s",
            text_or(obstacle, "asking the adopted machines whether they already run it"));
    else if (status->pause_ends_wall_ms)
        describe_pause(ctx, before);
    else if (run->owns_fleet)
        describe_renting(ctx, before);
    else
        say(ctx, KSTATUS_RECONCILING, REASON_QUEUED, "%swaiting for %d machine%s of Fleet %s%s%s",
            before, run->nodes, plural(run->nodes), kube_key_name(run->fleet_key),
            obstacle ? ": " : "", text_or(obstacle, ""));
}

void run_describe(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    if (run_phase_is_final(ctx->status.phase)) {
        describe_final(ctx);
        return;
    }
    if (ctx->status.stage)
        describe_attempt(ctx);
    else if (run->object.deleted_wall_ms && ctx->stray)
        say(ctx, KSTATUS_RECONCILING, REASON_DELETED, "%s", ctx->stray);
    else if (run->object.deleted_wall_ms)
        say(ctx, KSTATUS_RECONCILING, REASON_DELETED, "waiting for Fleet %s to go",
            kube_key_name(run->fleet_key));
    else if (run->suspend || ctx->status.is_idle)
        describe_suspended(ctx);
    else
        describe_waiting(ctx);
    if (run->invalid && !run->object.deleted_wall_ms)
        say(ctx, KSTATUS_STALLED, REASON_INVALID_SPEC, "%s", run->invalid);
}
