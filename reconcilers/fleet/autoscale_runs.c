/*
 * The demand of waiting Runs. The machines of a Run that cannot get its others become idle, and go.
 * The Run would rent them again at once, so its demand then pauses, for longer each time.
 */
#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/fleet/autoscale.h"
#include "reconcilers/state/instance_state.h"
#include "reconcilers/state/runs.h"

static bool is_in_force(const struct run_pause *pause)
{
    return pause->uid && clock_mono_ms() < pause->ends_mono_ms;
}

static void begin_pause(struct run_pause *pause, const struct run *run, const char *reason)
{
    bool is_repeated = text_equal(pause->uid, run->object.uid);
    text_replace(&pause->uid, run->object.uid);
    text_replace(&pause->name, run->object.name);
    pause->reason = reason;
    pause->length_ms =
        is_repeated ? min64(2 * pause->length_ms, MAX_RUN_PAUSE_MS) : FIRST_RUN_PAUSE_MS;
    pause->ends_mono_ms = clock_mono_ms() + pause->length_ms;
    pause->ends_wall_ms = clock_wall_ms() + pause->length_ms;
}

static bool is_among(const struct kube_object_list *runs, const char *uid)
{
    EACH(object, runs)
        if (text_equal((*object)->uid, uid))
            return true;
    return false;
}

void autoscale_observe_runs(struct fleet_ctx *ctx)
{
    struct run_pause *pause = &ctx->state->run_pause;
    struct run_demand *demand = &ctx->snapshot.demand.of_runs;
    AUTO_CLEAR(kube_object_list) struct kube_object_list waiting = { 0 };
    runs_waiting(ctx->ctl, ctx->fleet->object.key, &waiting);
    if (!is_among(&waiting, pause->uid))
        run_pause_clear(pause);
    EACH(member, &ctx->members)
        member->is_silent = instance_state_get(ctx->ctl, member->instance).is_silent;
    const char *paused_uid = is_in_force(pause) ? pause->uid : NULL;
    *demand = run_demand_of(ctx->fleet, &waiting, paused_uid, &ctx->volumes, &ctx->members);
    ctx->waiting_runs = demand->runs;

    const struct run *lacking = TAKE(demand->lacking);
    if (demand->is_short && !text_equal(lacking->object.uid, paused_uid) &&
        MEMBERS_COUNT(&ctx->members, member_is_active(m) && m->instance->is_idle_cordoned)) {
        begin_pause(pause, lacking, ctx->fleet->reported.conditions.reason);
        task_again(ctx->result, 1);
    }
    if (is_in_force(pause))
        task_again(ctx->result, pause->ends_mono_ms - clock_mono_ms());
}

void autoscale_describe_runs(const struct fleet_ctx *ctx, json_t *status)
{
    const struct run_pause *pause = &ctx->state->run_pause;
    if (is_in_force(pause))
        json_object_set_new(status, "runPause",
                            json_pack("{s:s, s:s}", "uid", pause->uid, "until",
                                      timestamp_format(pause->ends_wall_ms).text));
}

void autoscale_evaluate_runs(const struct fleet_ctx *ctx, struct conditions *out)
{
    const struct run_pause *pause = &ctx->state->run_pause;
    if (!ctx->fleet->autoscale.is_on || !is_in_force(pause))
        return;
    bool is_ready = out->kstatus == KSTATUS_READY;
    conditions_set(out, is_ready ? KSTATUS_RECONCILING : out->kstatus,
                   is_ready ? pause->reason : out->reason,
                   "%s; Run %s could get only some of its machines, so none is kept or rented for "
                   "it until %s",
                   out->message, pause->name, timestamp_format(pause->ends_wall_ms).text);
}
