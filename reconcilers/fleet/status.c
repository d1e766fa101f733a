/* A Fleet's conditions, status and Events. */
#include "base/clock.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "kube/event.h"
#include "reconcilers/api/names.h"
#include "reconcilers/common/report.h"
#include "reconcilers/fleet/autoscale.h"
#include "reconcilers/fleet/missing_disks.h"
#include "reconcilers/fleet/volumes.h"
#include "reconcilers/scheduling/unmatched.h"

#define STATUS_INTERVAL_MS SECOND_MS
#define MAX_STATUS_INTERVAL_MS MINUTE_MS
#define STATUS_DELAY_PER_TASK_MS 8
#define EVENT_INTERVAL_MS (5 * SECOND_MS)

static const struct instance *first_with_reason(const struct member_list *members,
                                                const char *reason, bool is_deleting)
{
    EACH(member, members)
        if (member->is_deleting == is_deleting && !member->is_ready &&
            (!reason || text_equal(member->instance->status.conditions.reason, reason)))
            return member->instance;
    return NULL;
}

static bool report_instance(struct conditions *out, const char *reason, const char *summary,
                            const struct instance *instance)
{
    if (!instance)
        return false;
    const char *message = instance->status.conditions.message;
    if (message && instance->status.conditions.kstatus != KSTATUS_READY)
        conditions_set(out, KSTATUS_RECONCILING, reason, "%s; %s: %s", summary,
                       instance->object.name, message);
    else
        conditions_set(out, KSTATUS_RECONCILING, reason, "%s", summary);
    return true;
}

static const struct instance *first_draining(const struct member_list *members)
{
    EACH(member, members)
        if (member->is_deleting && member->instance->status.phase == PHASE_DRAINING)
            return member->instance;
    return first_with_reason(members, NULL, true);
}

/* The members do not include the Instances of another owner. */
static const struct instance *first_foreign_with_reason(const struct fleet_ctx *ctx,
                                                        const char *reason)
{
    EACH(object, &ctx->instances) {
        const struct instance *instance = as_instance(*object);
        if (*instance->owner && !instance_is_ours(instance, ctx->ctl->owner) &&
            (!reason || text_equal(instance->status.conditions.reason, reason)))
            return instance;
    }
    return NULL;
}

static void evaluate_deletion(const struct fleet_ctx *ctx, struct conditions *out)
{
    const struct member_list *members = &ctx->members;
    int left = (int)cost_tracker_totals(ctx->ctl->costs, LEVEL_FLEET, ctx->fleet->object.key).count;
    AUTO_FREE char *summary = xasprintf("%d machine%s left", left, plural(left));
    if (!report_instance(out, REASON_DELETE_FAILING, summary,
                         first_foreign_with_reason(ctx, REASON_DELETE_FAILING)) &&
        !report_instance(out, REASON_DELETE_FAILING, summary,
                         first_with_reason(members, REASON_DELETE_FAILING, true)) &&
        !report_instance(out, REASON_DRAINING, summary, first_draining(members)))
        conditions_set(out, KSTATUS_RECONCILING, REASON_DRAINING,
                       "deleting the Fleet's remaining resources");
}

static bool is_updating(const struct fleet_ctx *ctx)
{
    return ctx->fleet->rolling && MEMBERS_COUNT(&ctx->members, m->is_outdated && !m->is_protected);
}

static bool evaluate_missing(const struct fleet_ctx *ctx, const char *summary,
                             struct conditions *out)
{
    const struct fleet_state *state = ctx->state;
    const struct launch_blocker *blocker = ctx->blocker.reason ? &ctx->blocker : &state->shortage;
    const struct stock_report *stock = &state->stock;
    bool is_trying = ctx->decision.missing > 0 || MEMBERS_COUNT(&ctx->members, !m->was_ready);
    if (!is_trying)
        return false;

    if (state->failures >= LAUNCH_BACKOFF_FAILURES)
        conditions_set(out, KSTATUS_STALLED, REASON_LAUNCH_FAILING,
                       "%s; launches keep failing, so one is tried at a time with growing delays. "
                       "Last error: %s",
                       summary, state->last_failure);
    else if (stock->reason && (!blocker->reason || blocker->is_between_attempts ||
                               text_equal(blocker->reason, stock->reason)))
        conditions_set(out, KSTATUS_RECONCILING, stock->reason, "%s; %s", summary, stock->text);
    else if (blocker->reason)
        conditions_set(out, KSTATUS_RECONCILING, blocker->reason, "%s; %s", summary,
                       blocker->why.text);
    else if (state->failures)
        conditions_set(out, KSTATUS_RECONCILING,
                       is_updating(ctx) ? REASON_UPDATING : REASON_PROVISIONING,
                       "%s; trying again after: %s", summary, state->last_failure);
    else if (stock->text && !is_updating(ctx))
        conditions_set(out, KSTATUS_RECONCILING, REASON_PROVISIONING, "%s; %s", summary,
                       stock->text);
    else
        return false;
    return true;
}

static void evaluate_update(const struct fleet_ctx *ctx, const char *summary,
                            struct conditions *out)
{
    bool lacks_checks = !ctx->fleet->checks && !ctx->fleet->has_default_checks &&
                        !membership_has_join(&ctx->membership);
    const char *blocked_by = ctx->blocker.reason ? ctx->blocker.why.text : NULL;
    const struct instance *draining = first_draining(&ctx->members);
    if (draining && draining->status.phase == PHASE_DRAINING)
        blocked_by = draining->status.conditions.message;
    conditions_set(out, KSTATUS_RECONCILING, REASON_UPDATING, "%s, %d outdated%s%s%s", summary,
                   MEMBERS_COUNT(&ctx->members, m->is_outdated), blocked_by ? "; " : "",
                   text_or(blocked_by, ""),
                   lacks_checks
                       ? ". Warning: with health.checks: [] and no join, a replacement counts as "
                         "ready as soon as it is powered on"
                       : "");
}

static void evaluate_ready(const struct fleet_ctx *ctx, const char *summary, int wanted,
                           struct conditions *out)
{
    int surplus = (int)ctx->members.len - wanted;
    int unverified =
        MEMBERS_COUNT(&ctx->members, m->instance->status.verification == VERIFICATION_UNREACHABLE);
    if (fleet_is_expired(ctx->fleet, clock_wall_ms()))
        conditions_set(out, KSTATUS_READY, REASON_READY, "expired, and has no machines");
    else if (surplus > 0)
        conditions_set(out, KSTATUS_READY, REASON_READY, "%s; %d surplus, %s", summary, surplus,
                       ctx->fleet->manual_scale_down
                           ? "which you must delete because scaleDown is Manual"
                           : "but protected");
    else if (unverified > 0)
        conditions_set(out, KSTATUS_READY, REASON_READY,
                       "%s; %d unverified, since the health checks cannot log in%s", summary,
                       unverified, ctx->fleet->paused ? "; paused" : "");
    else
        conditions_set(out, KSTATUS_READY, REASON_READY, "%s%s", summary,
                       ctx->fleet->paused ? "; paused" : "");
}

static bool is_blocked_by_paused_backend(const struct fleet_ctx *ctx)
{
    EACH(member, &ctx->members) {
        const struct account *account =
            account_list_find(&ctx->accounts, member->instance->backend_key);
        if (!member_is_active(member) && account && account->backend->paused)
            return true;
    }
    return false;
}

static void evaluate(const struct fleet_ctx *ctx, struct conditions *out)
{
    const struct fleet *fleet = ctx->fleet;
    const struct member_list *members = &ctx->members;
    int wanted = fleet_is_expired(fleet, clock_wall_ms()) ? 0 : ctx->wanted.scaling.nodes;
    int ready = MEMBERS_COUNT(members, m->is_ready);
    bool has_work = ready < wanted || is_updating(ctx) ||
                    MEMBERS_COUNT(members, !member_is_active(m) || !m->is_ready);
    AUTO_FREE char *summary = xasprintf("%d of %d machine%s ready", ready, wanted, plural(wanted));

    if (ctx->fault.kstatus &&
        (text_equal(ctx->fault.reason, REASON_INVALID_SPEC) || fleet->invalid || wanted > 0 ||
         (fleet->autoscale.is_on && !ctx->wanted.scaling.is_expired) ||
         first_foreign_with_reason(ctx, NULL)))
        conditions_set(out, ctx->fault.kstatus, ctx->fault.reason, "%s", ctx->fault.message);
    else if (!has_work)
        evaluate_ready(ctx, summary, wanted, out);
    else if (fleet->paused || is_blocked_by_paused_backend(ctx))
        conditions_set(out, KSTATUS_RECONCILING, REASON_PAUSED,
                       "%s; no machine is launched or deleted while the %s is paused", summary,
                       fleet->paused ? "Fleet" : "Backend");
    else if (report_instance(out, REASON_DELETE_FAILING, summary,
                             first_with_reason(members, REASON_DELETE_FAILING, true)) ||
             setup_evaluate(ctx, summary, out) || evaluate_missing(ctx, summary, out))
        return;
    else if (is_updating(ctx))
        evaluate_update(ctx, summary, out);
    else if (!report_instance(out, REASON_PROVISIONING, summary,
                              first_with_reason(members, REASON_PROVISIONING, false)) &&
             !report_instance(out, REASON_DRAINING, summary,
                              ready >= wanted ? first_draining(members) : NULL) &&
             !report_instance(out, REASON_MACHINES_NOT_READY, summary,
                              first_with_reason(members, REASON_MACHINES_NOT_READY, false)) &&
             !report_instance(out, REASON_PROVISIONING, summary, first_draining(members)))
        conditions_set(out, KSTATUS_RECONCILING,
                       MEMBERS_COUNT(members, m->is_surplus) ? REASON_DRAINING
                                                             : REASON_PROVISIONING,
                       "%s", summary);
}

/*
 * Surplus machines are billed, so no other message may hide them. They may also cause the other
 * problem, because they hold disks and count against limits.
 */
static void evaluate_surplus(const struct fleet_ctx *ctx, struct conditions *out)
{
    const struct launch_blocker *surplus = &ctx->plan.surplus;
    if (!surplus->reason)
        return;
    if (out->kstatus == KSTATUS_READY)
        conditions_set(out, KSTATUS_RECONCILING, surplus->reason, "%s", surplus->why.text);
    else if (out->kstatus == KSTATUS_STALLED || text_equal(out->reason, REASON_DELETE_FAILING))
        conditions_set(out, out->kstatus, out->reason, "%s; %s", out->message, surplus->why.text);
    else
        conditions_set(out, KSTATUS_RECONCILING, surplus->reason, "%s; %s", surplus->why.text,
                       out->message);
}

static void mention_unmatched(const struct fleet_ctx *ctx, struct conditions *out)
{
    const struct fleet *fleet = ctx->fleet;
    if (fleet->invalid || fleet->object.deleted_wall_ms)
        return;
    AUTO_CLEAR(strlist) struct strlist warnings = { 0 };
    requirements_warn_unmatched(&ctx->wanted, &ctx->accounts, &warnings);
    EACH(warning, &warnings)
        conditions_set(out, out->kstatus, out->reason, "%s; %s", out->message, *warning);
}

/* `spotPolicy` chooses only new machines, and whoever asks for OnDemand expects no preemption. */
static void mention_spot(const struct fleet_ctx *ctx, struct conditions *out)
{
    if (ctx->fleet->invalid || ctx->fleet->filter.spot != SPOT_NEVER)
        return;
    int spot = MEMBERS_COUNT(&ctx->members, member_is_active(m) && m->offer.spot);
    if (spot > 0)
        conditions_set(out, out->kstatus, out->reason,
                       "%s; %d still spot, which the cloud may preempt", out->message, spot);
}

static json_t *describe_launch_backoff(const struct fleet_state *state)
{
    if (!state->failures)
        return NULL;
    return json_pack("{s:i, s:o*, s:i, s:s*, s:s}", "count", state->failures, "setup",
                     state->setup_failures ? json_integer(state->setup_failures) : NULL, "rounds",
                     (int)state->failed_rounds, "message", state->last_failure, "after",
                     timestamp_format_precise(state->newest_ready_wall_ms).text);
}

static json_t *describe(const struct fleet_ctx *ctx, const struct firewalls *firewalls)
{
    const struct fleet *fleet = ctx->fleet;
    const struct member_list *members = &ctx->members;
    AUTO_FREE char *selector = xasprintf(LABEL_FLEET "=%s", fleet->object.name);
    struct cost_totals totals =
        cost_tracker_totals(ctx->ctl->costs, LEVEL_FLEET, fleet->object.key);
    return json_pack("{s:i, s:i, s:i, s:i, s:o, s:s, s:o*, s:b, s:o*, s:o*, s:s*}", "desiredNodes",
                     ctx->wanted.scaling.nodes, "nodes", (int)members->len, "readyNodes",
                     MEMBERS_COUNT(members, m->is_ready), "outdatedNodes",
                     MEMBERS_COUNT(members, m->is_outdated), "hourlyCost",
                     money_to_json(totals.cost), "selector", selector, "resources",
                     fleet->invalid ? NULL : resources_to_json(&fleet->filter.resources),
                     "mayLaunch", ctx->state->may_launch, "launchFailures",
                     describe_launch_backoff(ctx->state), "avoidedOffers",
                     unavailable_offers_encode_pauses(ctx->ctl->unavailable, &fleet->object),
                     "ingressDigest", firewalls->digest);
}

static void write_count_event(const struct fleet_ctx *ctx, int *count, const char *reason,
                              const char *what, const char *last)
{
    if (*count == 0)
        return;
    AUTO_FREE char *message = xasprintf("%s %d machine%s%s%s", what, *count, plural(*count),
                                        !last         ? ""
                                        : *count == 1 ? ": "
                                                      : "; the last was ",
                                        text_or(last, ""));
    kube_event(ctx->ctl->options.client, &ctx->fleet->object, EVENT_NORMAL, reason, message);
    *count = 0;
}

static void write_rejection_event(const struct fleet_ctx *ctx)
{
    struct fleet_state *state = ctx->state;
    if (state->rejected == 0)
        return;
    AUTO_FREE char *message =
        xasprintf("%d launch attempt%s rejected; the last was %s", state->rejected,
                  state->rejected == 1 ? " was" : "s were", state->last_rejection);
    kube_event(ctx->ctl->options.client, &ctx->fleet->object, EVENT_NORMAL, "Launching", message);
    state->rejected = 0;
}

static void write_events(struct fleet_ctx *ctx)
{
    struct fleet_state *state = ctx->state;
    if (!state->launched && !state->adopted && !state->removed && !state->rejected)
        return;
    int64_t wait_ms = state->events_written_mono_ms + EVENT_INTERVAL_MS - clock_mono_ms();
    if (wait_ms > 0) {
        task_again(ctx->result, wait_ms);
        return;
    }
    state->events_written_mono_ms = clock_mono_ms();
    write_count_event(ctx, &state->adopted, "TakenBack", "adopted", NULL);
    write_count_event(ctx, &state->removed, "Removing", "removing", state->last_removal);
    write_count_event(ctx, &state->launched, "Launching", "launching", NULL);
    write_rejection_event(ctx);
}

static bool is_as_stored(const struct fleet *fleet, const json_t *status, const char *key)
{
    const json_t *is = json_at(status, key), *was = json_at(fleet->reported.status, key);
    return is == was || json_equal(is, was);
}

/*
 * Whether the write can wait. It cannot if a host list names a lost machine, or a restart needs it.
 */
static bool can_write_wait(const struct fleet_ctx *ctx, const json_t *status)
{
    const struct fleet *fleet = ctx->fleet;
    return fleet->object.deleted_wall_ms ||
           (ctx->state->member_left_mono_ms <= ctx->state->status_written_mono_ms &&
            !MEMBERS_COUNT(&ctx->members, m->was_ready && !m->is_ready) &&
            is_as_stored(fleet, status, "launchFailures") &&
            is_as_stored(fleet, status, "avoidedOffers") &&
            is_as_stored(fleet, status, "ingressDigest"));
}

/*
 * When the queue is long, each reconcile sees one more machine change. A longer interval avoids a
 * status write for every one of them.
 */
static int64_t status_interval_ms(const struct fleet_ctx *ctx, const json_t *status)
{
    if (!can_write_wait(ctx, status))
        return STATUS_INTERVAL_MS;
    int64_t backlog_ms = (int64_t)queue_depth(ctx->ctl->queue) * STATUS_DELAY_PER_TASK_MS;
    return min64(max64(STATUS_INTERVAL_MS, backlog_ms), MAX_STATUS_INTERVAL_MS);
}

int fleet_report(struct fleet_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    struct fleet_state *state = ctx->state;
    AUTO_CLEAR(conditions) struct conditions conditions = { 0 };
    if (fleet->object.deleted_wall_ms)
        evaluate_deletion(ctx, &conditions);
    else
        evaluate(ctx, &conditions);
    fleet_volumes_evaluate(ctx, &conditions);
    struct firewalls firewalls = firewalls_sync(ctx);
    evaluate_surplus(ctx, &conditions);
    missing_disks_evaluate(ctx, &conditions);
    access_evaluate(ctx, &firewalls, &conditions);
    autoscale_evaluate(ctx, &conditions);
    mention_unmatched(ctx, &conditions);
    mention_spot(ctx, &conditions);
    fleet_volumes_mention_deleted(ctx, &conditions);
    fleet_volumes_mention_unused(ctx, &conditions);
    fleet_volumes_mention_unpriced(ctx, &conditions);

    json_auto_t *status = describe(ctx, &firewalls);
    fleet_volumes_describe(ctx, status);
    autoscale_describe(ctx, status);
    if (fleet->mesh_port)
        json_object_set_new(status, "meshPort", json_integer(fleet->mesh_port));
    service_report(ctx, status, &conditions);
    struct report report = { ctx->ctl->fleets, &fleet->object, &fleet->reported, &conditions,
                             status };
    report_allow_startup(&report, ctx->result);
    int64_t wait_ms =
        state->status_written_mono_ms + status_interval_ms(ctx, status) - clock_mono_ms();
    if (wait_ms > 0 && !report_has_changed(&report)) {
        task_again(ctx->result, min64(wait_ms, EVENT_INTERVAL_MS)); /* the queue may shorten */
        return 0;
    }

    /* The host list first: whoever waits for Ready reads it next. */
    json_auto_t *files = NULL;
    bool are_hosts_current = hosts_are_current(ctx, &files);
    if (!are_hosts_current || report_complete(&report))
        state->status_written_mono_ms = clock_mono_ms();
    if ((!are_hosts_current && hosts_write(ctx, files) < 0) ||
        report_write(&report, &ctx->result->err) < 0)
        return -1;
    write_events(ctx);
    return 0;
}
