/* The machine task: brings one machine to what the stored status of its Run asks for. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/common/login.h"
#include "reconcilers/run/decide.h"
#include "reconcilers/run/keep_logs.h"
#include "reconcilers/run/payload.h"
#include "reconcilers/run/placement.h"
#include "reconcilers/run/steps.h"
#include "reconcilers/run/strays.h"
#include "reconcilers/run/wiring.h"
#include "reconcilers/state/instance_state.h"
#include "reconcilers/state/runs.h"

/* A change ends the wait at once. This finds a connection that has died in silence. */
#define HEARTBEAT_MS (30 * SECOND_MS)
/* The link to a machine that has become free is kept this long, for the next Run. */
#define LINGER_MS (5 * SECOND_MS)
#define FIRST_RETRY_MS 250
#define MAX_RETRY_MS (15 * SECOND_MS)
/* How long a machine that does not answer delays its own deletion. */
#define DRAIN_ANSWER_TIMEOUT_MS (30 * SECOND_MS)
#define MAX_STEPS 4
#define MAX_NEEDLESS_WAKES 5

struct machine_ctx {
    struct controller *ctl;
    const struct instance *instance;
    struct account account;
    struct machine_link *link;
    struct machine_view view; /* a draft, which owns its members */
    bool has_changed;

    /* The Run that holds the machine, if any. */
    struct run *run;
    struct rank_list ranks;
    int rank;
};

static void machine_ctx_clear(struct machine_ctx *ctx)
{
    account_clear(&ctx->account);
    machine_view_clear(&ctx->view);
    kube_object_unref(ctx->run);
    rank_list_clear(&ctx->ranks);
}

/* The Run that a rank's claim names, if it exists. It may be another one of that name. */
static struct run *run_named_in(const struct machine_ctx *ctx, const struct rank_report *report)
{
    AUTO_FREE char *name = xstrndup(report->claim, strcspn(report->claim, "/"));
    AUTO_FREE char *key = neighbour_key(&ctx->instance->object, name);
    return key ? cached_run(ctx->ctl, key) : NULL;
}

/* A command that runs is none: it is stopped first, so that it can save its work. */
static bool is_leftover(const struct machine_ctx *ctx)
{
    const struct rank_report *report = ctx->view.report;
    const struct instance *instance = ctx->instance;
    if (!report || report->state == RANK_ABSENT || report->state == RANK_RUNNING)
        return false;
    AUTO(run) struct run *run = run_named_in(ctx, report);
    if (run && rank_is_stray(ctx->ctl, run, instance, &ctx->view))
        return true;
    if (run && run_attempt_on(run, instance, &ctx->view))
        return false;
    /* Its Run may yet be applied again, and its work must not be lost. */
    return !instance_awaits_runs(instance);
}

static void observe_run(struct machine_ctx *ctx)
{
    kube_object_unref(ctx->run);
    rank_list_clear(&ctx->ranks);
    /* Should two Runs have taken the machine at once, it serves the one that is installed. */
    ctx->run = ctx->view.report ? run_named_in(ctx, ctx->view.report) : NULL;
    if (!ctx->run || run_rank_of(ctx->run, ctx->instance) < 0) {
        kube_object_unref(ctx->run);
        ctx->run = run_on_machine(ctx->ctl, ctx->instance);
    }
    if (ctx->run) {
        ctx->rank = run_rank_of(ctx->run, ctx->instance);
        ranks_observe(ctx->ctl, ctx->run, &ctx->ranks);
    }
}

static void publish(struct machine_ctx *ctx)
{
    struct controller *ctl = ctx->ctl;
    const struct rank_report *report = ctx->view.report;
    ctx->view.is_leftover = is_leftover(ctx);
    if (!machine_view_put(ctl, ctx->instance, &ctx->view))
        return;
    ctx->has_changed = true;
    if (ctx->instance->is_held)
        queue_reconcile_by(ctl, KIND_ID_RUN, RUNS_BY_OWNED_FLEET, ctx->instance->fleet_key, 0);
    AUTO(run) struct run *holder = run_on_machine(ctl, ctx->instance);
    AUTO(run) struct run *named = report ? run_named_in(ctx, report) : NULL;
    /* Any waiting Run may be looking for an attempt of its own. */
    if (holder && (!named || text_equal(holder->object.key, named->object.key)))
        queue_run_named(ctl, holder->object.key, 0);
    else
        queue_reconcile_by(ctl, KIND_ID_RUN, RUNS_BY_FLEET, ctx->instance->fleet_key, 0);
}

/* A machine that a working Backend omits could be released, so that wait is limited. */
static bool awaits_listing(const struct machine_ctx *ctx)
{
    const struct instance *instance = ctx->instance;
    int64_t failing_ms = ctx->view.error ? clock_mono_ms() - ctx->view.failing_since_mono_ms : 0;
    return !ctx->account.is_reachable ||
           (failing_ms < ANSWER_TIMEOUT_MS &&
            !inventory_find(ctx->account.inventory, instance->machine_name,
                            instance_machine_id(instance)));
}

static MUST_CHECK int connect_link(struct machine_ctx *ctx, struct err *err)
{
    const struct instance *instance = ctx->instance;
    const struct machine *machine = machine_to_log_in_to(&ctx->account, instance);
    if (ctx->view.lacks_address)
        ctx->view.address_since_mono_ms = clock_mono_ms();
    ctx->view.lacks_address = !machine && awaits_listing(ctx);
    if (!machine)
        return err_set(err, ERR_RETRY, "Backend %s does not list the machine as running",
                       kube_key_name(instance->backend_key));

    const struct driver *driver = ctx->account.cloud->driver;
    AUTO_FREE char *host_key = host_key_of(ctx->ctl, instance);
    AUTO_FREE char *directory =
        driver->machine_directory ? driver->machine_directory(machine->name, machine->id) : NULL;
    struct rank_target target = { instance->machine_name, directory,
                                  ssh_login_to_machine(ctx->account.cloud, machine, host_key) };
    struct rank_link *link;
    if (rank_link_open(&target, &link, err) < 0)
        return -1;
    ctx->link = machine_link_put(ctx->ctl, instance, link);
    return 0;
}

static MUST_CHECK int call(struct machine_ctx *ctx, struct rank_call what, struct err *err)
{
    AUTO(rank_report) struct rank_report *before = shared_ref(ctx->view.report);
    what.claim = what.claim ?: before ? before->claim : NULL;
    struct rank_report *report;
    if (rank_call(ctx->link->link, &what, &report, err) < 0)
        return -1;
    ctx->view.is_log_kept &= before && text_equal(before->claim, report->claim);
    shared_unref(ctx->view.report);
    ctx->view.report = report;
    if (report->state != RANK_RUNNING)
        ctx->view.stop_sent_mono_ms = 0;
    if (report->state != RANK_RUNNING || !report->stopped_by)
        ctx->view.stopping_since_mono_ms = 0;
    else if (!ctx->view.stopping_since_mono_ms)
        ctx->view.stopping_since_mono_ms = clock_mono_ms();
    return 0;
}

static MUST_CHECK int request(struct machine_ctx *ctx, char *words, struct err *err)
{
    AUTO_FREE char *owned = words;
    return call(ctx, (struct rank_call){ RANK_REQUEST, .request = owned }, err);
}

/* The Run whose command still runs here, although it has gone on or is suspended; or NULL. */
static struct run *run_of_stray_command(const struct machine_ctx *ctx)
{
    const struct rank_report *report = ctx->view.report;
    if (!report || report->state != RANK_RUNNING || report->stopped_by)
        return NULL;
    AUTO(run) struct run *run = run_named_in(ctx, report);
    if (!run)
        return NULL;
    bool is_unwanted = run->suspend || (run_is_suspended(run) && report->is_idle);
    if (is_unwanted && run_attempt_on(run, ctx->instance, &ctx->view) > run->status.attempts)
        return TAKE(run);
    return rank_is_stray(ctx->ctl, run, ctx->instance, &ctx->view) ? TAKE(run) : NULL;
}

static MUST_CHECK int stop(struct machine_ctx *ctx, struct err *err)
{
    AUTO(run) struct run *of_stray = run_of_stray_command(ctx);
    const struct run *run = of_stray ?: ctx->run;
    if (!run)
        return call(ctx, (struct rank_call){ .verb = RANK_INSPECT }, err);
    if (request(ctx, xasprintf("stop %" PRId64, run->grace_ms), err) < 0)
        return -1;
    if (ctx->view.report->state == RANK_RUNNING && !ctx->view.stop_sent_mono_ms)
        ctx->view.stop_sent_mono_ms = clock_mono_ms();
    return 0;
}

static MUST_CHECK int install(struct machine_ctx *ctx, struct err *err)
{
    const struct run *run = ctx->run;
    AUTO_FREE char *claim = rank_claim(run->identity, run->status.attempts);
    json_auto_t *spec = NULL;
    if (rank_payload(ctx->ctl, run, &ctx->ranks, ctx->rank, &spec, err) < 0) {
        if (err->kind != ERR_NOT_FOUND)
            return -1;
        text_replace(&ctx->view.unfit_claim, claim);
        text_replace(&ctx->view.unfit, err->text);
        return 0;
    }
    /* From here on, the machine must not count as empty. */
    if (!ctx->ranks.items[ctx->rank].report) {
        shared_unref(TAKE(ctx->view.report));
        machine_view_put(ctx->ctl, ctx->instance, &ctx->view);
    }
    text_replace(&ctx->view.install_claim, claim);
    return call(ctx,
                (struct rank_call){ RANK_INSTALL, claim, .spec = spec, .run_uid = run->object.uid },
                err);
}

static char *introduction(const struct machine_ctx *ctx)
{
    struct buf words = { 0 };
    buf_printf(&words, "introduce %s", text_or(ctx->run->status.commit, "-"));
    EACH(rank, &ctx->ranks)
        buf_printf(&words, " %s", rank->report->key);
    return buf_take(&words);
}

static MUST_CHECK int take_step(struct machine_ctx *ctx, enum rank_step step, struct err *err)
{
    const struct run *run = ctx->run;
    switch (step) {
    case RANK_STEP_INSTALL:
        return install(ctx, err);
    case RANK_STEP_INTRODUCE:
        return request(ctx, introduction(ctx), err);
    case RANK_STEP_START:
        return request(ctx, xstrdup("start"), err);
    case RANK_STEP_SET_IDLE_TIMEOUT:
        return request(ctx, xasprintf("idle-after %" PRId64, run_idle_after_ms(run)), err);
    case RANK_STEP_SET_DEADLINE:
        return request(
            ctx,
            xasprintf("stop-after %" PRId64 " %" PRId64 " %" PRId64, run_max_duration_ms(run),
                      run_duration_left_ms(run, &run->status, clock_wall_ms()), run->grace_ms),
            err);
    case RANK_STEP_STOP:
        return stop(ctx, err);
    case RANK_STEP_KEEP_LOG:
        ctx->view.is_log_kept = run_keep_log(ctx->ctl, run, ctx->rank, ctx->link->link, err) == 0;
        return ctx->view.is_log_kept ? 0 : -1;
    case RANK_STEP_REMOVE:
        return call(ctx, (struct rank_call){ .verb = RANK_REMOVE }, err);
    case RANK_STEP_INSPECT:
    case RANK_STEP_NONE:
        break;
    }
    return call(ctx, (struct rank_call){ .verb = RANK_INSPECT }, err);
}

/* A Run gives up on a machine that does not answer. If that answers later, it is stopped first. */
static enum rank_step step_to_remove(const struct machine_ctx *ctx)
{
    const struct rank_report *report = ctx->view.report;
    if (!report || report->state != RANK_RUNNING)
        return RANK_STEP_REMOVE;
    if (!report->stopped_by)
        return RANK_STEP_STOP;
    int64_t stopping_ms = clock_mono_ms() - ctx->view.stopping_since_mono_ms;
    return stopping_ms > ctx->run->grace_ms + STOP_SLACK_MS ? RANK_STEP_REMOVE : RANK_STEP_NONE;
}

static enum rank_step next_step(struct machine_ctx *ctx)
{
    observe_run(ctx);
    if (is_leftover(ctx))
        return RANK_STEP_REMOVE;
    AUTO(run) struct run *of_stray = run_of_stray_command(ctx);
    if (of_stray)
        return RANK_STEP_STOP;
    if (!ctx->run)
        return RANK_STEP_NONE;
    enum rank_step step = rank_next_step(ctx->run, &ctx->ranks, ctx->rank);
    return step == RANK_STEP_REMOVE ? step_to_remove(ctx) : step;
}

/* Makes at least one call. A request is not repeated before the machine has had time to act. */
static MUST_CHECK int take_steps(struct machine_ctx *ctx, enum rank_step step, struct err *err)
{
    if (!ctx->link && connect_link(ctx, err) < 0)
        return -1;
    for (int taken = 0; taken < MAX_STEPS; taken++) {
        if (controller_may_act(ctx->ctl, ctx->instance->object.namespace, err) < 0 ||
            take_step(ctx, step, err) < 0)
            return -1;
        text_replace(&ctx->view.error, NULL);
        publish(ctx);
        enum rank_step last = step;
        step = next_step(ctx);
        if (step == RANK_STEP_NONE || step == last)
            break;
    }
    return 0;
}

static MUST_CHECK int watch(struct machine_ctx *ctx, int fd, struct task_result *result)
{
    ctx->link->is_awaiting = fd >= 0;
    task_again(result, fd < 0 ? 1 : HEARTBEAT_MS);
    return fd < 0 ? 0 : machine_link_watch(ctx->ctl, ctx->instance, ctx->link, fd, &result->err);
}

static MUST_CHECK int await_change(struct machine_ctx *ctx, struct task_result *result)
{
    struct machine_link *link = ctx->link;
    const struct rank_report *report = ctx->view.report;
    bool is_needless = !ctx->has_changed && clock_mono_ms() - link->used_mono_ms < SECOND_MS;
    link->needless_wakes = is_needless ? link->needless_wakes + 1 : 0;
    link->used_mono_ms = clock_mono_ms();
    link->is_awaiting = false;
    if (!report || report->state == RANK_ABSENT) {
        task_again(result, LINGER_MS);
        return 0;
    }
    /* A wait that keeps failing at once must not become a busy loop. */
    if (link->needless_wakes > MAX_NEEDLESS_WAKES) {
        task_again(result, SECOND_MS);
        return 0;
    }

    int fd;
    return rank_await(link->link, report, &fd, &result->err) < 0 ? -1 : watch(ctx, fd, result);
}

static MUST_CHECK int follow(struct machine_ctx *ctx, enum rank_step step,
                             struct task_result *result)
{
    struct machine_link *link = ctx->link;
    bool is_heartbeat = step == RANK_STEP_NONE && link && link->is_awaiting &&
                        clock_mono_ms() - link->used_mono_ms >= HEARTBEAT_MS;
    int fd = -1;
    if (is_heartbeat && rank_confirm(link->link, &fd, &result->err) < 0)
        return -1;
    if (fd < 0)
        return take_steps(ctx, step, &result->err) < 0 ? -1 : await_change(ctx, result);
    link->used_mono_ms = clock_mono_ms();
    publish(ctx);
    return watch(ctx, fd, result);
}

static void record_failure(struct machine_ctx *ctx, struct task_result *result)
{
    const struct instance *instance = ctx->instance;
    machine_link_close(ctx->ctl, instance->object.key);
    if (!ctx->view.error) {
        log_info("cannot reach a rank", "instance", instance->object.key, "error",
                 result->err.text);
        ctx->view.failing_since_mono_ms = clock_mono_ms();
        /* The machine may have been preempted, which only the cloud can say. */
        queue_poll(ctx->ctl, instance->backend_key, SECOND_MS);
    }
    text_replace(&ctx->view.error, result->err.text);
    publish(ctx);
    /* Not task_again: the task has moved to another lane. */
    int64_t failing_ms = clock_mono_ms() - ctx->view.failing_since_mono_ms;
    queue_run_machine(ctx->ctl, instance, min64(FIRST_RETRY_MS + failing_ms / 2, MAX_RETRY_MS));
}

/* Whether there is any reason to log in. */
static bool is_of_interest(const struct machine_ctx *ctx, enum rank_step step)
{
    const struct rank_report *report = ctx->view.report;
    if (step != RANK_STEP_NONE || (report && report->state != RANK_ABSENT))
        return true;
    /* Even a finished Run must know whether an adopted machine has work. */
    const char *fleet_key = ctx->instance->fleet_key;
    return (!report || ctx->view.error) &&
           (kube_cache_count(ctx->ctl->runs.cache, RUNS_BY_FLEET, fleet_key) ||
            ((ctx->instance->is_held || ctx->instance->adopted_id) &&
             kube_cache_count(ctx->ctl->runs.cache, RUNS_BY_NAMED_FLEET, fleet_key)) ||
            instance_may_hold_lost_attempt(ctx->ctl, ctx->instance));
}

static enum run_trace find_run_trace(const struct machine_ctx *ctx)
{
    const struct machine_view *view = &ctx->view;
    const struct rank_report *report = view->report;
    bool is_silent =
        view->error && clock_mono_ms() - view->failing_since_mono_ms > DRAIN_ANSWER_TIMEOUT_MS;
    if (!report)
        return is_silent ? RUN_TRACE_NONE : RUN_TRACE_UNASKED;
    if (report->state == RANK_ABSENT || is_leftover(ctx) ||
        (is_silent && !machine_to_log_in_to(&ctx->account, ctx->instance)))
        return RUN_TRACE_NONE;
    if (report->state == RANK_RUNNING && !is_silent)
        return RUN_TRACE_FOUND;
    /* Such a Run would never adopt it. */
    AUTO(run) struct run *run = run_named_in(ctx, report);
    if (run && rank_is_stray(ctx->ctl, run, ctx->instance, view))
        return RUN_TRACE_NONE;
    return run && (run->object.deleted_wall_ms || run->suspend ||
                   run_phase_is_final(run->status.phase))
               ? RUN_TRACE_NONE
               : RUN_TRACE_FOUND;
}

static void answer_drain(const struct machine_ctx *ctx)
{
    struct controller *ctl = ctx->ctl;
    const struct instance *instance = ctx->instance;
    if (!instance_may_hold_lost_attempt(ctl, instance))
        return;
    enum run_trace trace = find_run_trace(ctx);
    if (trace == instance_state_get(ctl, instance).run_trace)
        return;
    instance_state_set_run_trace(ctl, instance, trace);
    queue_instance(ctl, instance);
    queue_reconcile_by(ctl, KIND_ID_RUN, RUNS_BY_FLEET, instance->fleet_key, 0);
}

/* A Fleet with `autoscale` must not count such a machine as one that a waiting Run could take. */
static void report_silence(const struct machine_ctx *ctx, bool is_asked)
{
    const struct instance *instance = ctx->instance;
    /* If a new machine has never let the controller in, another would do no better. */
    bool has_worked = instance->adopted_id ||
                      instance->status.verification == VERIFICATION_PASSED || ctx->view.report ||
                      ctx->view.install_claim;
    bool is_silent = is_asked && has_worked && ctx->view.error &&
                     clock_mono_ms() - ctx->view.failing_since_mono_ms > ANSWER_TIMEOUT_MS;
    if (is_silent == instance_state_get(ctx->ctl, instance).is_silent)
        return;
    instance_state_set_silent(ctx->ctl, instance, is_silent);
    queue_fleet(ctx->ctl, instance->fleet_key, 0);
}

int run_sync_machine(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(instance) struct instance *instance = cached_instance(ctl, key);
    if (!instance || !instance_is_ours(instance, ctl->owner)) {
        machine_forget(ctl, key);
        return 0;
    }
    AUTO_CLEAR(machine_ctx)
    struct machine_ctx ctx = {
        .ctl = ctl,
        .instance = instance,
        .account = account_get(ctl, instance->backend_key),
        .link = machine_link_get(ctl, instance),
        .view = machine_view_draft(ctl, instance),
    };
    if (instance->status.failure || instance->status.phase == PHASE_TERMINATING) {
        machine_link_close(ctl, key);
        return 0;
    }
    if (ctx.account.is_starting ||
        controller_may_act(ctl, instance->object.namespace, &result->err) < 0) {
        task_again(result, FIRST_RETRY_MS);
        return 0;
    }

    enum rank_step step = next_step(&ctx);
    bool is_asked = is_of_interest(&ctx, step);
    if (!is_asked) {
        if (!ctx.view.report || ctx.view.error)
            machine_forget(ctl, key);
        else if (ctx.link && clock_mono_ms() < ctx.link->used_mono_ms + LINGER_MS)
            task_again(result, LINGER_MS);
        else
            machine_link_close(ctl, key);
    } else if (follow(&ctx, step, result) < 0) {
        record_failure(&ctx, result);
    }
    answer_drain(&ctx);
    report_silence(&ctx, is_asked);
    return 0;
}
