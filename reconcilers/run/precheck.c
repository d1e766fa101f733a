/* What can be known about a Run before anything is rented for it. */
#include "backends/common/container/progress.h"
#include "base/duration.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/run/context.h"
#include "reconcilers/run/decide.h"
#include "reconcilers/run/inputs.h"
#include "reconcilers/run/keep_logs.h"
#include "reconcilers/run/own_fleet.h"
#include "reconcilers/run/remotes.h"
#include "reconcilers/state/account_state.h"
#include "reconcilers/state/instance_state.h"

/* Objects that are applied together arrive in any order. */
#define APPLIED_TOGETHER_MS (5 * SECOND_MS)
#define MIN_STARTUP_TIMEOUT_MS (2 * HOUR_MS)

enum lost_attempt {
    LOST_ATTEMPT_NONE,
    LOST_ATTEMPT_UNKNOWN,
    LOST_ATTEMPT_LIKELY,
};

/* In a new cluster, the Run may be running already, and then needs none of its inputs. */
static enum lost_attempt look_for_lost_attempt(const struct run_ctx *ctx)
{
    const struct run *run = ctx->run;
    if (ctx->placement.is_adopted)
        return LOST_ATTEMPT_LIKELY;
    if (!run->owns_fleet || ctx->fleet)
        return ctx->placement.may_adopt ? LOST_ATTEMPT_UNKNOWN : LOST_ATTEMPT_NONE;

    struct scope scope =
        scope_of_fleet(ctx->ctl->owner, run->object.namespace, kube_key_name(run->fleet_key));
    AUTO_CLEAR(account_list) struct account_list accounts = { 0 };
    accounts_in(ctx->ctl, run->object.namespace, &accounts);
    enum lost_attempt found = LOST_ATTEMPT_NONE;
    EACH(account, &accounts) {
        struct listed_machines machines = inventory_of_fleet(account->inventory, scope.hashes);
        EACH(listed, &machines)
            if (!listed->missing && listed->machine.state == MACHINE_RUNNING)
                return LOST_ATTEMPT_LIKELY;
        if (!account->backend->was_listed)
            found = LOST_ATTEMPT_UNKNOWN;
    }
    return found;
}

/* Each attempt reads them again when it is installed. */
static bool are_inputs_due(const struct run *run)
{
    const struct conditions *stored = &run->status.conditions;
    return !stored->kstatus || text_equal(stored->reason, REASON_INPUT_MISSING) ||
           text_equal(stored->reason, REASON_CHECKING) || run->status.phase == RUN_SUSPENDED;
}

/* Whether its machines will have no image and no login that the Run does not bring. */
static bool gets_blank_machines(const struct run_ctx *ctx)
{
    const json_t *machines = json_at(ctx->run->spec, "machines");
    if (!ctx->run->owns_fleet || ctx->fleet || json_at(machines, "setup") ||
        json_at(machines, "image"))
        return false;
    AUTO_CLEAR(strlist) struct strlist allowed = { 0 };
    json_strings_at(machines, "backends", &allowed);
    AUTO_CLEAR(account_list) struct account_list accounts = { 0 };
    accounts_in(ctx->ctl, ctx->run->object.namespace, &accounts);
    EACH(account, &accounts) {
        const struct backend *backend = account->backend;
        if (strlist_allows(&allowed, backend->object.name) && backend->driver &&
            backend->driver->traits.uses_own_hosts)
            return false;
    }
    return true;
}

/* The reason is stored first, which moves the next reconcile to a lane where it may wait. */
static void check_remotes(struct run_ctx *ctx, const json_t *inputs)
{
    const struct run *run = ctx->run;
    const struct policy *policy = ctx->ctl->options.policy;
    if (!remotes_can_be_asked(run, policy) || !gets_blank_machines(ctx))
        return;
    ctx->awaits_check = !text_equal(run->status.conditions.reason, REASON_CHECKING);
    const char *reason;
    struct err why;
    if (ctx->awaits_check || remotes_check(run, inputs, policy, &reason, &why) == 0)
        return;
    enum lost_attempt lost = look_for_lost_attempt(ctx);
    if (lost == LOST_ATTEMPT_NONE)
        run_fail(&ctx->status, reason, why.text, clock_wall_ms());
    ctx->awaits_check = lost == LOST_ATTEMPT_UNKNOWN;
    if (ctx->awaits_check)
        task_again(ctx->result, APPLIED_TOGETHER_MS);
}

static bool is_just_applied(const struct run *run)
{
    int64_t age_ms = clock_wall_ms() - run->object.created_wall_ms;
    return age_ms > -APPLIED_TOGETHER_MS && age_ms < APPLIED_TOGETHER_MS;
}

static MUST_CHECK int check_inputs(struct run_ctx *ctx)
{
    json_auto_t *inputs = NULL;
    struct err why;
    if (run_inputs_read(ctx->ctl->options.client, ctx->run, &inputs, &why) == 0) {
        check_remotes(ctx, inputs);
        return 0;
    }
    if (why.kind != ERR_NOT_FOUND) {
        ctx->result->err = why;
        return -1;
    }
    enum lost_attempt lost = look_for_lost_attempt(ctx);
    if (lost == LOST_ATTEMPT_LIKELY)
        return 0;
    if (lost == LOST_ATTEMPT_UNKNOWN || is_just_applied(ctx->run)) {
        ctx->missing_input = why;
        task_again(ctx->result, SECOND_MS);
    } else {
        run_fail(&ctx->status, REASON_INPUT_MISSING, why.text, clock_wall_ms());
    }
    return 0;
}

/* Why the Run fails if its Fleet has tried every offer, and its image or `setup` was at fault. */
static const char *launch_failure(const struct conditions *fleet)
{
    if (!fleet_cannot_launch(fleet))
        return NULL;
    if (strstr(fleet->message, MACHINE_SETUP_EXITED))
        return REASON_SETUP_FAILED;
    if (strstr(fleet->message, CONTAINER_PULL_FAILED))
        return "ImagePullFailed";
    return strstr(fleet->message, CONTAINER_IMAGE_UNFIT) ? "StartFailed" : NULL;
}

/* The default checks let a Fleet wait for a machine's start-up for ever, and pay meanwhile. */
static void check_startup_time(struct run_ctx *ctx)
{
    struct controller *ctl = ctx->ctl;
    const struct fleet *fleet = ctx->fleet;
    int64_t timeout_ms = max64(fleet->boot_timeout_ms, MIN_STARTUP_TIMEOUT_MS);
    if (fleet->paused || fleet->invalid ||
        clock_mono_ms() - ctl->leading_since_mono_ms < timeout_ms)
        return;
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key, &instances);
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        const struct instance_status *status = &instance->status;
        if (instance_was_ready(instance) || instance->object.deleted_wall_ms ||
            instance_state_get(ctl, instance).health != HEALTH_FAILING ||
            !status->launched_wall_ms || clock_wall_ms() - status->launched_wall_ms < timeout_ms)
            continue;
        AUTO_FREE char *message = xasprintf(
            "%s was not ready after %s; raise machines.health.bootTimeout if it needs longer: %s",
            instance->object.name, duration_format(timeout_ms).text, status->conditions.message);
        run_fail(&ctx->status, REASON_SETUP_FAILED, message, clock_wall_ms());
        return;
    }
}

static void check_own_fleet(struct run_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    const struct conditions *its = &fleet->reported.conditions;
    if (!text_equal(fleet->run, ctx->run->object.name)) {
        AUTO_FREE char *message =
            xasprintf("Fleet %s exists, and is not this Run's; give the Run another name",
                      fleet->object.name);
        run_fail(&ctx->status, REASON_FLEET_CONFLICT, message, clock_wall_ms());
        return;
    }
    if (!text_equal(fleet->object.controller_uid, ctx->run->object.uid) || ctx->placement.attempt ||
        ctx->placement.may_adopt)
        return;
    if (text_equal(its->reason, REASON_SETUP_FAILED)) {
        /* A Fleet would keep such a machine, and its bill, until somebody looked. */
        run_fail(&ctx->status, REASON_SETUP_FAILED, its->message, clock_wall_ms());
    } else if (launch_failure(its)) {
        /* A Fleet would go on renting machines that end at once. */
        run_fail(&ctx->status, launch_failure(its), its->message, clock_wall_ms());
    } else {
        check_startup_time(ctx);
    }
}

static void check_shared_fleet(struct run_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    if (!run_needs_other_image(ctx->run, fleet) || look_for_lost_attempt(ctx) != LOST_ATTEMPT_NONE)
        return;
    ctx->placement.attempt = 0;
    if (is_just_applied(ctx->run)) {
        task_again(ctx->result, SECOND_MS);
        return;
    }
    AUTO_FREE char *message =
        xasprintf("image: Fleet %s has the container.image %s, and can run no other image; name "
                  "that one, or give the Run `machines` of its own",
                  fleet->object.name, fleet->container_image);
    run_fail(&ctx->status, REASON_INVALID_SPEC, message, clock_wall_ms());
}

int run_precheck(struct run_ctx *ctx)
{
    if (ctx->run->owns_fleet && ctx->fleet)
        check_own_fleet(ctx);
    else if (ctx->fleet)
        check_shared_fleet(ctx);
    struct err why;
    if (!ctx->run->status.conditions.kstatus &&
        run_check_logs_name(ctx->ctl->options.client, ctx->run, &why) < 0)
        run_fail(&ctx->status, REASON_INVALID_SPEC, why.text, clock_wall_ms());
    return !run_phase_is_final(ctx->status.phase) && are_inputs_due(ctx->run) ? check_inputs(ctx)
                                                                              : 0;
}
