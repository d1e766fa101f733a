/* The Run reconciler: observe, decide, store, and only then act. It never waits for a machine. */
#include <stdlib.h>

#include "base/backoff.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/text.h"
#include "kube/event.h"
#include "reconcilers/api/names.h"
#include "reconcilers/common/billing.h"
#include "reconcilers/common/crds.h"
#include "reconcilers/common/deletion.h"
#include "reconcilers/common/finalizer.h"
#include "reconcilers/run/context.h"
#include "reconcilers/run/decide.h"
#include "reconcilers/run/own_fleet.h"
#include "reconcilers/run/steps.h"
#include "reconcilers/run/strays.h"
#include "reconcilers/run/wiring.h"
#include "reconcilers/state/tombstones.h"

static void run_ctx_clear(struct run_ctx *ctx)
{
    kube_object_unref(ctx->fleet);
    rank_list_clear(&ctx->ranks);
    run_placement_clear(&ctx->placement);
    free(ctx->stray);
    run_status_clear(&ctx->status);
}

/* Its command may have run on unrecorded. The task of a machine that has it stops it. */
static void look_for_lost_attempt(const struct run_ctx *ctx)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctx->ctl->instances.cache, INSTANCES_BY_FLEET, ctx->run->fleet_key, &instances);
    EACH(object, &instances)
        if (instance_may_hold_unknown_rank(ctx->ctl, as_instance(*object)))
            queue_run_machine(ctx->ctl, as_instance(*object), 0);
}

/* Silent machines stop the command at maxDuration by themselves, and then bill for nothing. */
static void await_answers(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    task_again(ctx->result, MINUTE_MS);
    if (!run->owns_fleet || run->max_duration_ms == NEVER_MS ||
        ctx->placement.silent_ms < max64(run->max_duration_ms + run->grace_ms, ANSWER_TIMEOUT_MS))
        return;
    AUTO_FREE char *message =
        xasprintf("its adopted machines did not answer within its maxDuration of %s",
                  duration_format(run->max_duration_ms).text);
    run_fail(&ctx->status, REASON_DEADLINE_EXCEEDED, message, clock_wall_ms());
}

static MUST_CHECK int try_to_begin(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    struct run_status *status = &ctx->status;
    if (run->invalid && !status->conditions.kstatus)
        run_fail(status, REASON_INVALID_SPEC, run->invalid, clock_wall_ms());
    if (!status->conditions.kstatus)
        status->is_repeat = tombstone_has(ctx->ctl, run->object.key, run->identity);
    if (run->suspend && status->attempts == 0)
        look_for_lost_attempt(ctx);
    if (!run_is_waiting(run))
        return 0;

    if (!run->owns_fleet || run_owns(run, ctx->fleet))
        run_place(ctx->ctl, run, ctx->fleet, &ctx->placement);
    /* The placement went by the stored status. */
    if (ctx->placement.is_adopted && status->is_repeat != run->status.is_repeat)
        ctx->placement.attempt = 0;
    if (ctx->placement.may_adopt)
        await_answers(ctx);
    if (ctx->placement.awaits_stray)
        task_again(ctx->result, STRAY_RECHECK_MS);
    if (run_precheck(ctx) < 0)
        return -1;
    status->is_idle = false;
    text_replace(&status->wake, NULL);
    if (ctx->placement.attempt && !ctx->missing_input.kind && !run_phase_is_final(status->phase))
        run_begin_attempt(status, ctx->placement.attempt, &ctx->placement.ranks, clock_wall_ms());
    return 0;
}

/* Some of a Run's machines are of no use to it, so it does not pay for them for long. */
static void pause_if_short(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    struct run_status *status = &ctx->status;
    int64_t now_wall_ms = clock_wall_ms(), left_ms = status->pause_ends_wall_ms - now_wall_ms;
    if (status->stage || run_phase_is_final(status->phase) || !run_is_waiting(run) ||
        run->object.generation != run->observed_generation) {
        status->pauses = 0;
        left_ms = 0;
    } else if (!status->pause_ends_wall_ms && !ctx->placement.may_adopt &&
               run_owns(run, ctx->fleet) && own_fleet_is_stuck_short(ctx->ctl, run, ctx->fleet)) {
        left_ms = backoff_ms((unsigned)++status->pauses, FIRST_RUN_PAUSE_MS, MAX_RUN_PAUSE_MS);
    }
    left_ms = min64(left_ms, MAX_RUN_PAUSE_MS); /* the clock may have stepped back */
    status->pause_ends_wall_ms = left_ms > 0 ? now_wall_ms + left_ms : 0;
    if (left_ms > 0)
        task_again(ctx->result, min64(left_ms, MINUTE_MS));
}

static void advance_attempt(struct run_ctx *ctx)
{
    ranks_observe(ctx->ctl, ctx->run, &ctx->ranks);
    /* A stray may also turn up after the attempt has got its machines. */
    if (ctx->status.stage == STAGE_PREPARING)
        ctx->stray = run_await_strays(ctx->ctl, ctx->run);
    struct run_facts facts = {
        .run = ctx->run,
        .ranks = &ctx->ranks,
        .now_wall_ms = clock_wall_ms(),
        .leading_ms = clock_mono_ms() - ctx->ctl->leading_since_mono_ms,
        .is_over_budget = budgets_released_wall_ms(ctx->ctl, ctx->run->object.namespace) != 0,
        .awaits_stray = ctx->stray != NULL,
        .lacks_volume = RANKS_COUNT(&ctx->ranks,
                                    (r->report || r->is_absent) &&
                                        instance_missing_volume(ctx->ctl, ctx->fleet, r->instance)),
    };
    /* The look also has each machine asked that may hold a stray, as a new process must. */
    if (run_may_yield(&facts, &ctx->status) || ctx->ctl->may_be_restored ||
        !RANKS_ALL(&ctx->ranks, r->view))
        facts.later_attempt = run_look_for_later_attempt(ctx->ctl, ctx->run);
    if (ctx->stray || facts.later_attempt == LATER_ATTEMPT_UNKNOWN)
        task_again(ctx->result, STRAY_RECHECK_MS);
    if (ctx->status.stage == STAGE_PREPARING && !ctx->run->owns_fleet &&
        RANKS_COUNT(&ctx->ranks, r->error))
        facts.free_machines = run_count_free_machines(ctx->ctl, ctx->run, ctx->fleet);
    int64_t again_ms = run_advance_attempt(&facts, &ctx->status);
    if (again_ms != NEVER_MS)
        task_again(ctx->result, again_ms);
}

static MUST_CHECK int decide(struct run_ctx *ctx)
{
    if (ctx->status.stage) {
        advance_attempt(ctx);
        return 0;
    }
    if (try_to_begin(ctx) < 0)
        return -1;
    pause_if_short(ctx);
    return 0;
}

/* The Fleet keeps a machine that an attempt holds, so 0 only stops it from renting more. */
static int nodes_wanted(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    const struct run_status *status = &run->status;
    int present = ctx->fleet ? ctx->fleet->nodes : 0;
    if (run_phase_is_final(status->phase) && !status->stage &&
        text_equal(status->outcome.reason, REASON_SETUP_FAILED)) {
        int64_t left_ms = run_hold_left_ms(run, status, clock_wall_ms());
        if (left_ms && present)
            task_again(ctx->result, min64(left_ms, HOUR_MS));
        return left_ms ? present : 0;
    }
    bool is_ending =
        status->outcome.sequel == SEQUEL_SUCCEED ||
        (status->outcome.sequel == SEQUEL_FAIL && !run_outcome_is_provisional(run, status));
    if (is_ending || run_phase_is_final(status->phase) || run->object.deleted_wall_ms ||
        run_is_suspended(run) || status->pause_ends_wall_ms)
        return 0;
    return run->invalid || ctx->missing_input.kind || ctx->awaits_check ||
                   run_phase_is_final(ctx->status.phase)
               ? present
               : run->nodes;
}

/* A rejection by a quota or an admission policy is shown, and tried again. */
static MUST_CHECK int sync_fleet(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    struct err *err = &ctx->result->err;
    if (!run->owns_fleet)
        return 0;
    int nodes = nodes_wanted(ctx);
    if (own_fleet_sync(ctx->ctl, run, ctx->fleet, nodes, err) < 0) {
        if (err->kind != ERR_INVALID && err->kind != ERR_DENIED)
            return -1;
        ctx->rejection = *err;
        task_again(ctx->result, 15 * SECOND_MS);
    }
    if (nodes == 0 && run->status.outcome.reason && !run->status.stage && run_owns(run, ctx->fleet))
        return own_fleet_release_held(ctx->ctl, ctx->fleet, err);
    if (!run_is_waiting(run) || ctx->status.stage || run_phase_is_final(ctx->status.phase) ||
        ctx->placement.may_adopt || !run_owns(run, ctx->fleet))
        return 0;
    task_again(ctx->result, MINUTE_MS);
    return own_fleet_prepare_attempt(ctx->ctl, run, ctx->fleet, err);
}

static void announce(const struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    const struct run_status *before = &run->status, *now = &ctx->status;
    const struct conditions *conditions = &now->conditions;
    bool has_ended = before->stage == STAGE_STOPPING && now->stage != STAGE_STOPPING;
    if (has_ended || (!before->stage && !before->finished_wall_ms && now->finished_wall_ms))
        run_count_outcome(run, text_or(now->outcome.reason, ""));
    if (has_ended && now->outcome.sequel == SEQUEL_RETRY)
        kube_event(ctx->ctl->options.client, &run->object, EVENT_WARNING, now->outcome.reason,
                   now->outcome.message);
    if (!before->stage && ctx->placement.is_adopted && now->stage)
        kube_event(ctx->ctl->options.client, &run->object, EVENT_NORMAL, "Adopted",
                   "its machines already held this attempt, which goes on");

    /* The steps in between pass in a moment, and each Event would delay the next. */
    if (text_equal(before->conditions.reason, conditions->reason) ||
        (now->stage && now->stage != STAGE_RUNNING && !run_phase_is_final(now->phase)))
        return;
    bool is_bad = conditions->kstatus == KSTATUS_STALLED;
    log_write(is_bad ? LEVEL_WARN : LEVEL_INFO, "state changed", "kind", "Run", "object",
              run->object.key, "reason", conditions->reason, "message", conditions->message, NULL);
    kube_event(ctx->ctl->options.client, &run->object, is_bad ? EVENT_WARNING : EVENT_NORMAL,
               conditions->reason, conditions->message);
}

/* Has the machines take the steps that the stored status asks for. */
static void queue_steps(struct controller *ctl, const char *key)
{
    AUTO(run) struct run *run = cached_run(ctl, key);
    AUTO_CLEAR(rank_list) struct rank_list ranks = { 0 };
    if (run)
        ranks_observe(ctl, run, &ranks);
    /* One that is failing has a timer of its own. */
    for (int rank = 0; (size_t)rank < ranks.len; rank++)
        if (!ranks.items[rank].error && rank_next_step(run, &ranks, rank) != RANK_STEP_NONE)
            queue_run_machine(ctl, ranks.items[rank].instance, 0);
}

static MUST_CHECK int store(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    const char *fleet = kube_key_name(run->fleet_key);
    if (!billing_updates_run(ctx->ctl, run, &ctx->status, ctx->result))
        return 0;
    run_describe(ctx);
    conditions_set_times(&ctx->status.conditions, &run->status.conditions, clock_wall_ms());
    json_auto_t *before = run_status_encode(&run->status, fleet, run->observed_generation);
    json_auto_t *now = run_status_encode(&ctx->status, fleet, run->object.generation);
    bool has_changed = !json_equal(before, now);
    if (has_changed && kube_edit_status(ctx->ctl->runs, &run->object, now, &ctx->result->err) < 0)
        return err_wrap(&ctx->result->err, "write status");
    queue_steps(ctx->ctl, run->object.key);
    if (has_changed)
        announce(ctx);
    return 0;
}

static MUST_CHECK int delete_doomed(struct run_ctx *ctx)
{
    const struct run_status *stored = &ctx->run->status;
    for (size_t rank = 0; stored->stage == STAGE_RELEASING && rank < ctx->ranks.len; rank++) {
        const struct instance *instance = ctx->ranks.items[rank].instance;
        if (!stored->ranks.items[rank].is_doomed || !instance || instance->object.deleted_wall_ms ||
            instance->status.failure)
            continue;
        log_info("removing an instance", "instance", instance->object.key, "why",
                 "its Run found it preempted or unusable");
        if (kube_edit_delete(ctx->ctl->instances, &instance->object, &ctx->result->err) < 0)
            return err_wrap(&ctx->result->err, "delete Instance %s", instance->object.name);
    }
    return 0;
}

static MUST_CHECK int converge(struct run_ctx *ctx)
{
    return decide(ctx) < 0 || sync_fleet(ctx) < 0 || delete_doomed(ctx) < 0 ? -1 : store(ctx);
}

static MUST_CHECK int remove_finalizer(struct run_ctx *ctx)
{
    return kube_edit_remove_finalizer(ctx->ctl->runs, &ctx->run->object, FINALIZER,
                                      &ctx->result->err);
}

static MUST_CHECK int let_go(struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    ctx->stray = run_await_remains(ctx->ctl, run);
    if (ctx->stray) {
        task_again(ctx->result, STRAY_RECHECK_MS);
        return store(ctx);
    }
    /* One that failed before any attempt is created again to be mended, and not to be repeated. */
    if (run->status.attempts > 0 || !run_phase_is_final(run->status.phase))
        tombstone_add(ctx->ctl, run->object.key, run->identity);
    return remove_finalizer(ctx);
}

/* The command is stopped first, and the Run stays until its own Fleet has gone. */
static MUST_CHECK int finalize(struct run_ctx *ctx)
{
    struct controller *ctl = ctx->ctl;
    const struct run *run = ctx->run;
    const struct fleet *fleet = run_owns(run, ctx->fleet) ? ctx->fleet : NULL;
    struct err *err = &ctx->result->err;
    bool crds_deleted;
    if (crds_are_deleted(ctl, &crds_deleted, err) < 0 ||
        deletion_confirm(ctl, &run->object, err) < 0)
        return -1;
    if (crds_deleted)
        return fleet && own_fleet_disown(ctl, fleet, err) < 0 ? -1 : remove_finalizer(ctx);
    if (run->status.stage)
        return converge(ctx);

    /* Under --cascade=orphan the Fleet stays, with no machines, and so do its volumes. */
    if (!fleet || !fleet->object.controller_uid ||
        kube_object_has_finalizer(&run->object, "orphan"))
        return sync_fleet(ctx) < 0 ? -1 : let_go(ctx);
    if (!fleet->object.deleted_wall_ms && kube_edit_delete(ctl->fleets, &fleet->object, err) < 0)
        return err_wrap(err, "delete Fleet %s", fleet->object.name);
    return store(ctx);
}

int run_reconcile(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(run) struct run *run = cached_run(ctl, key);
    if (!run)
        return 0;
    if (!finalizer_is_present(&run->object))
        return finalizer_add(ctl->runs, &run->object, &result->err);
    bool is_deleted = run->object.deleted_wall_ms != 0;
    if (is_deleted ? !may_finalize(ctl, run->object.namespace, result)
                   : controller_may_act(ctl, run->object.namespace, &result->err) < 0) {
        task_again(result, SECOND_MS);
        return 0;
    }

    AUTO_CLEAR(run_ctx)
    struct run_ctx ctx = {
        .ctl = ctl,
        .run = run,
        .fleet = cached_fleet(ctl, run->fleet_key),
        .status = run_status_copy(&run->status),
        .result = result,
    };
    return is_deleted ? finalize(&ctx) : converge(&ctx);
}
