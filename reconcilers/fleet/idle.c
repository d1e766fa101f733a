/*
 * Which machines of a Fleet with `autoscale` have no work.
 *
 * The time since which one has had none is stored on its Instance. When that is long enough, the
 * planner may have it cordoned. It goes only after the cordon has been seen, and every source of
 * work has then been asked again.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/timestamp.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/autoscale.h"
#include "reconcilers/state/activity_state.h"
#include "reconcilers/state/workloads.h"

/* A server whose work is not watched is asked this many times within idleAfter. */
#define POLLS_PER_IDLE_PERIOD 4
#define MIN_POLL_INTERVAL_MS (2 * SECOND_MS)
#define MAX_POLL_INTERVAL_MS MINUTE_MS
/* A look that is older than this no longer shows that a cordoned machine is idle. */
#define MAX_LOOK_AGE_MS (2 * MINUTE_MS)
/* Time for the cordon, the last look for work and the deletion. */
#define REMOVAL_LEAD_MS (10 * MINUTE_MS)

/* In the order in which one source's word outweighs another's. */
enum idle_finding {
    FOUND_NO_WORK,
    FOUND_NOTHING_YET,
    FOUND_HIDDEN, /* a source that is needed cannot be asked */
    FOUND_WORK,
};

static enum idle_finding weightier(enum idle_finding a, enum idle_finding b)
{
    return a > b ? a : b;
}

static const struct node_report *node_of(const struct fleet_ctx *ctx, const struct member *member)
{
    const struct node_poll *poll = ctx->membership.nodes;
    return poll ? map_get(&poll->reports, member->machine_name) : NULL;
}

static const struct machine_use *use_of(const struct fleet_ctx *ctx, const struct member *member)
{
    return ctx->demand.asked ? map_get(&ctx->demand.asked->uses, member->machine_name) : NULL;
}

/* A Node whose kubelet cannot be reached is never Ready, but it takes pods and is not replaced. */
static bool can_take_work(const struct fleet_ctx *ctx, const struct member *member)
{
    const struct node_report *node = node_of(ctx, member);
    enum verification verification = member->instance->status.verification;
    return member->was_ready ||
           (node && node->ready &&
            (verification == VERIFICATION_PASSED || verification == VERIFICATION_UNREACHABLE));
}

static enum idle_finding ask_pod_watch(const struct fleet_ctx *ctx, const struct member *member)
{
    const struct machine_use *use = use_of(ctx, member);
    if (!use)
        return FOUND_NOTHING_YET;
    return use->pods + use->answered > 0 ? FOUND_WORK : FOUND_NO_WORK;
}

static enum idle_finding ask_server(const struct fleet_ctx *ctx, const struct member *member,
                                    int64_t since_mono_ms)
{
    const struct workload_report *report = ctx->membership.workloads;
    if (!report || report->error.kind || report->began_mono_ms <= since_mono_ms)
        return FOUND_NOTHING_YET;
    const struct workload *workload = map_get(&report->workloads, member->machine_name);
    return workload && (workload->count || workload->blocker) ? FOUND_WORK : FOUND_NO_WORK;
}

static enum idle_finding ask_machine(const struct fleet_ctx *ctx, const struct member *member,
                                     int64_t since_mono_ms)
{
    struct activity_record record = activity_get(ctx->ctl, member->instance);
    if (record.report.use == ACTIVITY_BUSY)
        return FOUND_WORK;
    if (record.began_mono_ms <= since_mono_ms)
        return FOUND_NOTHING_YET;
    return record.report.use == ACTIVITY_NONE || node_of(ctx, member) ? FOUND_NO_WORK
                                                                      : FOUND_HIDDEN;
}

/* With `since_mono_ms`, this is the last look, for which only later answers count. */
static enum idle_finding look(const struct fleet_ctx *ctx, const struct member *member,
                              int64_t since_mono_ms)
{
    if (!can_take_work(ctx, member) || member->run || member->is_awaited)
        return FOUND_WORK;
    bool has_join = membership_has_join(&ctx->membership);
    if (member->is_unobserved || (ctx->fleet->cluster && !ctx->membership.cluster) ||
        (has_join && !ctx->membership.nodes))
        return FOUND_NOTHING_YET;

    enum idle_finding found = ask_machine(ctx, member, since_mono_ms);
    if (fleet_serves_pods(ctx))
        found = weightier(found, ask_pod_watch(ctx, member));
    if (has_join && (since_mono_ms || !fleet_serves_pods(ctx)))
        found = weightier(found, ask_server(ctx, member, since_mono_ms));
    return found;
}

/* A cloud may not list an offer that is sold out, so the term that the Instance records comes
 * first. */
static int minimum_minutes_of(const struct member *member, const struct account *account)
{
    if (member->instance->offer.minimum_minutes)
        return member->instance->offer.minimum_minutes;
    const struct machine machine = { .region = member->offer.region,
                                     .zone = member->offer.zones,
                                     .instance_type = member->offer.instance_type,
                                     .spot = member->offer.spot };
    const struct offer *offer = offer_of_machine(account, &machine);
    return offer ? offer->minimum_minutes : 0;
}

/* When to begin a removal that ends with the minimum term; NEVER_MS if that is not known yet. */
static int64_t paid_until_wall_ms(const struct fleet_ctx *ctx, const struct member *member)
{
    const struct instance *instance = member->instance;
    const struct account *account = account_list_find(&ctx->accounts, instance->backend_key);
    if (!account || !account->price_list || account->backend->paused)
        return NEVER_MS;
    int minutes = minimum_minutes_of(member, account);
    int64_t began_wall_ms = instance->status.launched_wall_ms ?: instance->object.created_wall_ms;
    /* A machine that outlasts its term by a moment is billed for a whole increment more. */
    int64_t lead_ms = min64(instance->offer.increment_minutes * MINUTE_MS, REMOVAL_LEAD_MS);
    /* A removal takes about a minute itself. */
    return minutes > 1 ? min64(began_wall_ms, clock_wall_ms()) + minutes * MINUTE_MS - lead_ms : 0;
}

static bool is_due(struct fleet_ctx *ctx, const struct member *member)
{
    int64_t since_wall_ms = member->instance->idle_since_wall_ms;
    if (!since_wall_ms)
        return false;
    int64_t left_ms = since_wall_ms + ctx->fleet->autoscale.idle_after_ms - clock_wall_ms();
    if (left_ms <= 0) {
        int64_t paid_wall_ms = paid_until_wall_ms(ctx, member);
        left_ms = paid_wall_ms == NEVER_MS ? MINUTE_MS : paid_wall_ms - clock_wall_ms();
    }
    if (left_ms > 0)
        task_again(ctx->result, min64(left_ms, HOUR_MS));
    return left_ms <= 0;
}

/* When its cordon was first seen to hold, or 0. */
static int64_t cordon_seen_mono_ms(const struct fleet_ctx *ctx, const struct member *member)
{
    const int64_t *seen = map_get(&ctx->state->cordons, member->machine_name);
    return seen && member->instance->is_idle_cordoned
               ? max64(*seen, clock_mono_ms() - MAX_LOOK_AGE_MS)
               : 0;
}

static enum idle_finding find_work(const struct fleet_ctx *ctx, const struct member *member)
{
    return look(ctx, member, cordon_seen_mono_ms(ctx, member));
}

static bool is_in_service(const struct member *member)
{
    return member_is_active(member) && !member->has_failed;
}

void idle_observe(struct fleet_ctx *ctx)
{
    ctx->hidden_machines = 0;
    EACH(member, &ctx->members) {
        member->idleness = IDLENESS_NONE;
        if (!is_in_service(member))
            continue;
        enum idle_finding found = find_work(ctx, member);
        ctx->hidden_machines += found == FOUND_HIDDEN;
        if (found >= FOUND_HIDDEN || !is_due(ctx, member))
            continue;
        if (!member->instance->is_idle_cordoned)
            member->idleness = found == FOUND_NO_WORK ? IDLENESS_DUE : IDLENESS_NONE;
        else if (found == FOUND_NO_WORK && cordon_seen_mono_ms(ctx, member))
            member->idleness = IDLENESS_CONFIRMED;
        else
            member->idleness = IDLENESS_CORDONED;
    }
}

/* A merge patch for the Instance's annotations. It is empty if they are right. */
static json_t *annotations_to_change(const struct fleet_ctx *ctx, const struct member *member)
{
    const struct instance *instance = member->instance;
    enum idle_finding found = ctx->fleet->autoscale.is_on ? find_work(ctx, member) : FOUND_WORK;
    json_t *patch = json_object();
    /* After the clock has stepped back, a time in the future would keep the machine for too long.
     */
    if (found == FOUND_NO_WORK && (!instance->idle_since_wall_ms ||
                                   instance->idle_since_wall_ms > clock_wall_ms() + MINUTE_MS))
        json_set_text(patch, ANNOTATION_IDLE_SINCE, timestamp_format_precise(clock_wall_ms()).text);
    if (found >= FOUND_HIDDEN && instance->idle_since_wall_ms)
        json_object_set_new(patch, ANNOTATION_IDLE_SINCE, json_null());

    bool wants_cordon = member->idleness != IDLENESS_NONE;
    if (wants_cordon != instance->is_idle_cordoned)
        json_object_set_new(patch, ANNOTATION_IDLE_CORDON,
                            wants_cordon ? json_string("true") : json_null());

    /* Its pods have come. Later ones of their shape must not wait for it if it fails. */
    const struct machine_use *use = use_of(ctx, member);
    if (instance->rented_for && use && use->pods > 0 && use->claimed == 0)
        json_object_set_new(patch, ANNOTATION_RENTED_FOR, json_null());
    return patch;
}

static bool is_cordon_in_force(const struct fleet_ctx *ctx, const struct member *member)
{
    const struct node_report *node = node_of(ctx, member);
    return !membership_has_join(&ctx->membership) ||
           (ctx->membership.nodes && (!node || node->is_cordoned));
}

/* Returns whether the server must be asked for its workloads. */
static bool follow_cordon(struct fleet_ctx *ctx, const struct member *member, struct map *cordons)
{
    int64_t *seen_mono_ms = map_remove(&ctx->state->cordons, member->machine_name);
    if (!seen_mono_ms && !is_cordon_in_force(ctx, member)) {
        queue_node_poll(ctx->ctl, ctx->fleet->cluster_key, SECOND_MS);
        task_again(ctx->result, 2 * SECOND_MS);
        return false;
    }
    if (!seen_mono_ms) {
        seen_mono_ms = xmalloc(sizeof(*seen_mono_ms));
        *seen_mono_ms = clock_mono_ms();
        queue_activity_probe(ctx->ctl, member->instance, 1);
    }
    map_put(cordons, member->machine_name, seen_mono_ms);
    int64_t since_mono_ms = max64(*seen_mono_ms, clock_mono_ms() - MAX_LOOK_AGE_MS);
    return membership_has_join(&ctx->membership) &&
           ask_server(ctx, member, since_mono_ms) == FOUND_NOTHING_YET;
}

static void poll_server(struct fleet_ctx *ctx, bool is_urgent)
{
    const struct workload_report *report = ctx->membership.workloads;
    int64_t interval_ms = is_urgent && !(report && report->error.kind)
                              ? 0
                              : ctx->fleet->autoscale.idle_after_ms / POLLS_PER_IDLE_PERIOD;
    interval_ms = min64(max64(interval_ms, MIN_POLL_INTERVAL_MS), MAX_POLL_INTERVAL_MS);
    int64_t wait_ms = report ? report->ended_mono_ms + interval_ms - clock_mono_ms() : 0;
    if (wait_ms <= 0)
        workloads_request(ctx->ctl, ctx->membership.cluster);
    task_again(ctx->result, wait_ms > 0 ? wait_ms : interval_ms);
}

static void ask_sources(struct fleet_ctx *ctx)
{
    struct map cordons = { 0 };
    bool is_any_ready = false, awaits_last_look = false;
    EACH(member, &ctx->members) {
        if (!ctx->fleet->autoscale.is_on || !is_in_service(member) || !can_take_work(ctx, member))
            continue;
        is_any_ready = true;
        if (!activity_get(ctx->ctl, member->instance).began_mono_ms)
            queue_activity_probe(ctx->ctl, member->instance, 0);
        if (member->idleness >= IDLENESS_CORDONED)
            awaits_last_look |= follow_cordon(ctx, member, &cordons);
    }
    map_clear_with(&ctx->state->cordons, free);
    ctx->state->cordons = cordons;
    if (awaits_last_look ||
        (is_any_ready && membership_has_join(&ctx->membership) && !fleet_serves_pods(ctx)))
        poll_server(ctx, awaits_last_look);
}

int idle_record(struct fleet_ctx *ctx)
{
    ask_sources(ctx);
    int writes = 0;
    EACH(member, &ctx->members) {
        if (!is_in_service(member) ||
            !(ctx->fleet->autoscale.is_on || member->instance->idle_since_wall_ms))
            continue;
        json_auto_t *annotations = annotations_to_change(ctx, member);
        if (json_object_size(annotations) == 0)
            continue;
        if (writes++ == MAX_WRITES_PER_RECONCILE) {
            task_again(ctx->result, 1);
            break;
        }
        json_auto_t *metadata = json_pack("{s:O}", "annotations", annotations);
        if (kube_edit_metadata(ctx->ctl->instances, &member->instance->object, metadata,
                               &ctx->result->err) < 0)
            return err_wrap(&ctx->result->err, "annotate Instance %s",
                            member->instance->object.name);
    }
    return 0;
}
