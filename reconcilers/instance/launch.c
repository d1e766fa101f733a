#include "reconcilers/instance/launch.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/event.h"
#include "reconcilers/api/names.h"
#include "reconcilers/instance/configure.h"
#include "reconcilers/instance/launch_request.h"
#include "reconcilers/instance/observe.h"
#include "reconcilers/instance/volumes.h"
#include "reconcilers/scheduling/unavailable_offers.h"
#include "reconcilers/state/firewall_state.h"
#include "runtime/metrics.h"

#define FIRST_STEP_MS 250
#define MAX_STEP_INTERVAL_MS (10 * SECOND_MS)
/* A launch fails after this many server errors, or once its steps have failed for this long. */
#define MAX_OUTAGES 4
#define FAILING_TIMEOUT_MS (5 * MINUTE_MS)

static const struct metric preemptions = {
    .name = "gpufleet_preemptions_total",
    .help = "Spot machines that the cloud preempted, and pods that were evicted.",
    .labels = { "namespace", "backend" },
};

static struct offer_request request_of(const struct instance_ctx *ctx)
{
    AUTO(placement_group)
    struct placement_group *placement =
        ctx->instance->group ? cached_placement_group(ctx->ctl, ctx->instance->fleet_key) : NULL;
    return (struct offer_request){
        .backend = ctx->account.backend,
        .offer = &ctx->instance->offer,
        .zone = ctx->instance->offer.zones,
        .fabric_name = placement ? placement->group.fabric_name : NULL,
        .reservation = ctx->fleet ? ctx->fleet->reservation : NULL,
        .requester = ctx->fleet ? &ctx->fleet->object : NULL,
    };
}

static void fail_with_error(struct instance_ctx *ctx, const struct err *why)
{
    enum failure failure = why->kind == ERR_NO_CAPACITY ? FAILURE_NO_CAPACITY
                           : why->kind == ERR_QUOTA     ? FAILURE_QUOTA
                                                        : FAILURE_REFUSED;
    attempt_fail(ctx->attempt, failure, "%s", why->text);
}

void launch_fail_rejected(struct instance_ctx *ctx, const struct err *why)
{
    const struct offer *offer = &ctx->instance->offer;
    struct err error = *why;
    err_prefix(&error, "%s in %s on Backend %s", offer->instance_type,
               text_or(offer->zones, offer->region), ctx->account.backend->object.name);
    fail_with_error(ctx, &error);

    struct offer_request request = request_of(ctx);
    unavailable_offers_add(ctx->ctl->unavailable, &request, &error);
    if (why->kind == ERR_DENIED)
        queue_poll(ctx->ctl, ctx->instance->backend_key, 0);
}

const char *launch_preemption_phrase(const struct instance_ctx *ctx)
{
    return ctx->account.backend->driver->traits.evicts ? "the pod was evicted or deleted"
                                                       : "the cloud preempted the spot machine";
}

void launch_record_preemption(struct instance_ctx *ctx)
{
    const struct instance *instance = ctx->instance;
    const char *backend = ctx->account.backend->object.name;
    struct offer_request request = request_of(ctx);
    unavailable_offers_add_preemption(ctx->ctl->unavailable, &request);
    metrics_count(&preemptions, 1, LABELS(instance->object.namespace, backend));

    AUTO_FREE char *message = xasprintf("%s: %s in %s on Backend %s", instance->object.name,
                                        launch_preemption_phrase(ctx),
                                        text_or(request.zone, instance->offer.region), backend);
    kube_event(ctx->ctl->options.client, ctx->fleet ? &ctx->fleet->object : &instance->object,
               EVENT_WARNING, "Preempted", message);
}

void launch_record_removal(struct instance_ctx *ctx)
{
    if (!ctx->attempt->machine.id)
        return;
    AUTO(placement_group)
    struct placement_group *placement =
        ctx->instance->group ? cached_placement_group(ctx->ctl, ctx->instance->fleet_key) : NULL;
    /* A group that did not fit frees only what it took, and must not go back for that. */
    if (placement && !placement->was_whole) {
        struct offer_request request = request_of(ctx);
        if (ctx->attempt->failure != FAILURE_NO_CAPACITY)
            unavailable_offers_add_wasted_term(ctx->ctl->unavailable, &request);
        return;
    }
    /* In a cloud, anyone may take the freed capacity. A rejected launch never held any. */
    if (ctx->account.cloud->driver->traits.uses_own_hosts &&
        ctx->attempt->failure != FAILURE_NO_CAPACITY)
        unavailable_offers_restock(ctx->ctl->unavailable, ctx->account.backend);
}

/* Fails the attempt if the cloud has rejected the same offer since the Instance was created. */
static bool fail_if_offer_unavailable(struct instance_ctx *ctx)
{
    struct offer_request request = request_of(ctx);
    struct err why;
    if (ctx->attempt->launch != LAUNCH_NOT_SENT ||
        unavailable_offers_check(ctx->ctl->unavailable, &request, ctx->state.made_mono_ms + 1,
                                 &why) == 0)
        return false;
    fail_with_error(ctx, &why);
    return true;
}

static bool take_turn(struct instance_ctx *ctx)
{
    const struct instance *self = ctx->instance;
    if (!ctx->account.backend->driver->traits.serial_launches || ctx->attempt->machine.id ||
        self->status.driver_state)
        return true;
    return account_take_launch_turn(ctx->ctl, ctx->account.backend, self);
}

static void retry_later(struct instance_ctx *ctx, const struct err *why)
{
    log_warn("launch will be retried", "instance", ctx->instance->object.key, "error", why->text);
    instance_set_not_ready(ctx, ctx->attempt->machine.id ? PHASE_PROVISIONING : PHASE_PENDING,
                           REASON_PROVISIONING, "%s", why->text);
    instance_retry_later(ctx, SECOND_MS, MINUTE_MS, why->retry_after_ms);
}

/* Decides whether to stop retrying. The attempt fails only once it is proved to have no machine. */
static void count_failed_create(struct instance_ctx *ctx, const struct err *why, bool is_outage)
{
    struct attempt *attempt = ctx->attempt;
    /* If each try costs a whole settleTime, make half as many tries. */
    bool costs_settle_time = launch_is_unconfirmed(attempt->launch) &&
                             !ctx->account.cloud->driver->traits.repeatable_create;
    if (is_outage || why->kind == ERR_UNKNOWN)
        attempt->outages += costs_settle_time ? 2 : 1;
    if (!attempt->failing_since_mono_ms || why->kind == ERR_THROTTLED)
        attempt->failing_since_mono_ms = clock_mono_ms();
    bool is_overdue = attempt->tries >= MAX_OUTAGES &&
                      clock_mono_ms() > attempt->failing_since_mono_ms + FAILING_TIMEOUT_MS;
    if (attempt->outages < MAX_OUTAGES && !is_overdue)
        return;

    text_replace(&attempt->final_error, why->text);
    attempt_on(attempt, ON_RETRIES_ENDED);
    task_again(ctx->result, 1);
}

static void fail_after_retries(struct instance_ctx *ctx)
{
    struct attempt *attempt = ctx->attempt;
    struct err why;
    err_format(&why, ERR_RETRY, "creates keep failing: %s", attempt->final_error);
    launch_fail_rejected(ctx, &why);
    /* It must keep its turn until the teardown has looked for a machine that has no name yet. */
    if (ctx->account.backend->driver->traits.serial_launches && attempt->machine.driver_state)
        attempt->failure = FAILURE_WITHDRAWN;
}

static void handle_failure(struct instance_ctx *ctx, const struct err *why, bool had_effect,
                           bool is_outage)
{
    struct attempt *attempt = ctx->attempt;
    bool is_rejection = why->kind == ERR_NO_CAPACITY || why->kind == ERR_QUOTA ||
                        why->kind == ERR_INVALID ||
                        (why->kind == ERR_DENIED && !attempt->machine.id);

    if (is_rejection) {
        attempt_on(attempt, ON_REJECTED);
        if (attempt->launch == LAUNCH_AWAITING_LISTING)
            retry_later(ctx, why);
        else
            launch_fail_rejected(ctx, why);
    } else {
        if (why->kind == ERR_UNKNOWN && had_effect && !attempt->machine.id) {
            attempt_on(attempt, ON_REPLY_LOST);
            attempt->unconfirmed_mono_ms = clock_mono_ms();
        }
        retry_later(ctx, why);
        if (!attempt->machine.id)
            count_failed_create(ctx, why, is_outage);
        queue_poll(ctx->ctl, ctx->instance->backend_key, 1);
    }
}

static void handle_progress(struct instance_ctx *ctx, bool had_effect, int64_t began_mono_ms)
{
    struct attempt *attempt = ctx->attempt;
    attempt->failing_since_mono_ms = 0;
    if (!attempt->machine.id && had_effect) {
        attempt_on(attempt, ON_STEP_ACCEPTED);
        attempt->unconfirmed_mono_ms = clock_mono_ms();
    }
    if (had_effect)
        instance_retry_reset(ctx);
    if (attempt->launch != LAUNCH_DONE) {
        instance_set_not_ready(ctx, PHASE_PROVISIONING, REASON_PROVISIONING,
                               "the cloud is making the machine");
        instance_retry_later(ctx, FIRST_STEP_MS, MAX_STEP_INTERVAL_MS, 0);
        return;
    }

    instance_retry_reset(ctx);
    secret_free(TAKE(attempt->join_script));
    /* If the machine was found by name, the listing says more about its state than this reply. */
    if (!attempt->was_seen)
        attempt->observed_mono_ms = began_mono_ms;
    account_expect_launched(ctx->ctl, ctx->account.backend);
    queue_node_poll(ctx->ctl, ctx->instance->cluster_key, SECOND_MS);
    observe_step(ctx, false);
}

static void record_id(struct instance_ctx *ctx)
{
    struct attempt *attempt = ctx->attempt;
    attempt->launched_wall_ms = clock_wall_ms();
    log_info("machine launched", "instance", ctx->instance->object.key, "name",
             ctx->instance->machine_name, "id", attempt->machine.id);
}

/*
 * A step may have created rules from an outdated ingress, after the firewall task had checked them.
 * Some clouds add the rules late, so the firewall is checked again when such a launch ends.
 */
static void invalidate_firewall_if_stale(struct instance_ctx *ctx, bool was_found, bool had_effect)
{
    struct attempt *attempt = ctx->attempt;
    AUTO(fleet) struct fleet *now = cached_fleet(ctx->ctl, ctx->instance->fleet_key);
    if (!attempt->ingress_digest)
        attempt->ingress_digest = xstrdup(ctx->fleet->ingress_digest);
    attempt->may_have_old_rules |=
        !ctx->state.made_mono_ms ||
        !text_equal(attempt->ingress_digest, ctx->fleet->ingress_digest) || !now ||
        !text_equal(attempt->ingress_digest, now->ingress_digest);
    if (was_found || (attempt->may_have_old_rules && (had_effect || !attempt->machine.launching)))
        firewalls_invalidate(ctx->ctl, ctx->fleet, ctx->instance->backend_key,
                             ctx->instance->offer.region);
}

/* Returns whether the machine has all its Volumes. */
static bool claim_volumes(struct instance_ctx *ctx)
{
    const struct attempt *attempt = ctx->attempt;
    struct err why;
    if (instance_volumes_claim(ctx, &why) == 0)
        return true;
    /* The attempt must not fail while a machine that has no id may exist. */
    bool may_fail = !launch_needs_search(attempt->launch, true);
    if (may_fail && why.kind == ERR_NOT_FOUND)
        attempt_fail(ctx->attempt, FAILURE_WITHDRAWN, "%s", why.text);
    else if (may_fail && !attempt->machine.id &&
             (why.kind == ERR_DENIED || why.kind == ERR_INVALID))
        launch_fail_rejected(ctx, &why);
    else
        retry_later(ctx, &why);
    return false;
}

void launch_step(struct instance_ctx *ctx, const struct offer *offer)
{
    struct attempt *attempt = ctx->attempt;
    /* If a create was unconfirmed, a listing has since proved that there is no machine. */
    if (attempt->final_error && !attempt->machine.id) {
        fail_after_retries(ctx);
        return;
    }
    if (!instance_retry_is_due(ctx) || fail_if_offer_unavailable(ctx) || !join_prepare(ctx) ||
        !record_launch_configuration(ctx))
        return;
    if (!take_turn(ctx)) {
        instance_set_not_ready(
            ctx, PHASE_PENDING, REASON_PROVISIONING,
            "waiting for another launch on this Backend, which takes one at a time");
        task_again(ctx->result, SECOND_MS);
        return;
    }

    if (!claim_volumes(ctx))
        return;
    AUTO_CLEAR(launch_request) struct launch_request request = { 0 };
    struct err why;
    if (launch_request_build(ctx, offer, &request, &why) < 0) {
        retry_later(ctx, &why);
        return;
    }

    struct cloud *c = ctx->account.cloud;
    bool had_id = attempt->machine.id != NULL;
    bool found_firewall = false;
    request.launch.found_firewall = &found_firewall;
    struct cloud_call_stats before = cloud_call_stats();
    /* During the call, the Fleet must not assume that nothing has been sent. */
    instance_state_set_unsent(ctx->ctl, ctx->instance, false);
    int outcome = c->driver->create(c, &request.launch, &attempt->machine, &why);
    bool had_effect = cloud_call_stats().effects != before.effects;
    if (had_effect)
        attempt_on(attempt, ON_CLOUD_CHANGED);
    attempt_on_machine(attempt);
    instance_state_set_unsent(ctx->ctl, ctx->instance, attempt->launch == LAUNCH_NOT_SENT);
    invalidate_firewall_if_stale(ctx, found_firewall, had_effect);

    if (attempt->machine.id && !had_id)
        record_id(ctx);
    if (outcome < 0)
        handle_failure(ctx, &why, had_effect, cloud_call_stats().outages != before.outages);
    else
        handle_progress(ctx, had_effect, clock_mono_ms());
}
