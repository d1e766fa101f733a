/* One step of a launch, and what each of its outcomes means. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/instance/order.h"
#include "reconcilers/instance/steps.h"
#include "reconcilers/refusals.h"

#define FIRST_STEP_MS 250
#define SLOWEST_STEP_MS (10 * SECOND_MS)

static struct request_for request_of(const struct run *run)
{
    AUTO(placement_group)
    struct placement_group *placed =
        run->instance->group ? kube_cache_get(run->ctl->groups.cache, run->instance->fleet_key)
                             : NULL;
    return (struct request_for){
        .backend = run->account.backend,
        .offer = &run->instance->offer,
        .zone = run->instance->offer.zones,
        .fabric_name = placed ? placed->group.fabric_name : NULL,
        .reservation = run->fleet ? run->fleet->reservation : NULL,
    };
}

static void fail_for(struct run *run, const struct err *why)
{
    enum failure failure = why->kind == ERR_NO_CAPACITY ? FAILURE_NO_CAPACITY
                           : why->kind == ERR_QUOTA     ? FAILURE_QUOTA
                                                        : FAILURE_REFUSED;
    attempt_fail(run->attempt, failure, "%s", why->text);
}

void launch_refused(struct run *run, const struct err *why)
{
    const struct offer *offer = &run->instance->offer;
    struct err told = *why;
    err_prefix(&told, "%s in %s on Backend %s", offer->instance_type,
               text_or(offer->zones, offer->region), run->account.backend->object.name);
    fail_for(run, &told);

    struct request_for request = request_of(run);
    if (why->kind == ERR_NO_CAPACITY || why->kind == ERR_QUOTA)
        refusals_add(run->ctl->refusals, &request, &told);
    if (why->kind == ERR_DENIED)
        queue_poll(run->ctl, run->instance->backend_key, 0);
}

void launch_made_room(struct run *run)
{
    /* A cloud's stock is everyone's, and a launch that was refused never held any. */
    if (run->instance->offer.price != 0 || !run->attempt->machine.id ||
        run->attempt->failure == FAILURE_NO_CAPACITY)
        return;
    struct request_for request = request_of(run);
    refusals_forget(run->ctl->refusals, &request, ERR_NO_CAPACITY);
}

/* Another launch has been refused the same offer since this Instance was made. */
static bool is_refused_already(struct run *run)
{
    struct request_for request = request_of(run);
    struct err why;
    if (!run->note.made_ms || run->note.has_sent ||
        refusals_check(run->ctl->refusals, &request, run->note.made_ms + 1, &why) == 0)
        return false;
    fail_for(run, &why);
    return true;
}

/*
 * One that has stored a step holds the turn across a restart, until its driver drops that state.
 * Withdrawing it does not help: it may have a machine that nothing identifies yet.
 */
static bool holds_turn(const struct instance *instance, const char *named)
{
    const struct instance_status *status = &instance->status;
    if (status->failure && status->failure != FAILURE_WITHDRAWN)
        return false;
    if (instance_machine_id(instance))
        return status->launching && status->driver_state;
    return status->driver_state || (!status->failure && text_equal(instance->machine_name, named));
}

static bool take_turn(struct run *run)
{
    const struct instance *self = run->instance;
    if (!run->account.backend->driver->traits.serial_launches || run->attempt->machine.id ||
        self->status.driver_state)
        return true;

    LOCK(&run->ctl->mutex);
    struct account_state *state = account_state_find(run->ctl, run->account.backend);
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(run->ctl->instances.cache, INSTANCES_BY_BACKEND, self->backend_key, &instances);
    if (!state)
        return false;
    EACH(object, &instances)
        if (!text_equal((*object)->uid, self->object.uid) &&
            holds_turn((const struct instance *)*object, state->serial_launcher))
            return false;
    text_replace(&state->serial_launcher, self->machine_name);
    return true;
}

static void retry_later(struct run *run, const struct err *why)
{
    log_warn("launch will be retried", "instance", run->instance->object.key, "error", why->text);
    run_report(run, run->attempt->machine.id ? PHASE_PROVISIONING : PHASE_PENDING,
               REASON_PROVISIONING, "%s", why->text);
    run_pace(run, SECOND_MS, MINUTE_MS, why->retry_after_ms);
}

static void handle_failure(struct run *run, const struct err *why, bool had_effect)
{
    struct attempt *attempt = run->attempt;
    bool is_refusal = why->kind == ERR_NO_CAPACITY || why->kind == ERR_QUOTA ||
                      why->kind == ERR_INVALID || (why->kind == ERR_DENIED && !attempt->machine.id);

    /* The refusal of a repeat says nothing of the create before it. */
    if (is_refusal && attempt->is_in_doubt) {
        attempt->must_settle = true;
        retry_later(run, why);
    } else if (is_refusal) {
        attempt->is_mid_launch = false;
        launch_refused(run, why);
    } else {
        if (why->kind == ERR_UNKNOWN && had_effect && !attempt->machine.id) {
            attempt->is_in_doubt = true;
            attempt->doubt_since_ms = clock_mono_ms();
        }
        retry_later(run, why);
        queue_poll(run->ctl, run->instance->backend_key, 1);
    }
}

static void handle_progress(struct run *run, bool had_effect, int64_t began_ms)
{
    struct attempt *attempt = run->attempt;
    if (!attempt->machine.id && had_effect) {
        attempt->is_mid_launch = true;
        attempt->doubt_since_ms = clock_mono_ms();
    }
    if (had_effect)
        run_reset_pace(run);
    if (attempt->machine.launching || !attempt->machine.id) {
        run_report(run, PHASE_PROVISIONING, REASON_PROVISIONING, "the cloud is making the machine");
        run_pace(run, FIRST_STEP_MS, SLOWEST_STEP_MS, 0);
        return;
    }

    run_reset_pace(run);
    secret_free(TAKE(attempt->join_script));
    /* A reply that has no news of a machine found by name must not hide what the list showed. */
    if (!attempt->was_seen)
        attempt->observed_ms = began_ms;
    account_expect_launched(run->ctl, run->account.backend);
    queue_survey(run->ctl, run->instance->cluster_key, SECOND_MS);
    watch_step(run, false);
}

static void record_id(struct run *run)
{
    struct attempt *attempt = run->attempt;
    attempt->launched_ms = clock_wall_ms();
    attempt->is_in_doubt = attempt->is_mid_launch = attempt->must_settle = false;
    log_info("machine launched", "instance", run->instance->object.key, "name",
             run->instance->machine_name, "id", attempt->machine.id);
}

void launch_step(struct run *run, const struct offer *offer)
{
    struct attempt *attempt = run->attempt;
    if (!run_is_due(run) || is_refused_already(run))
        return;
    if (!take_turn(run)) {
        run_report(run, PHASE_PENDING, REASON_PROVISIONING,
                   "waiting for another launch on this Backend, which takes one at a time");
        task_again(run->result, SECOND_MS);
        return;
    }

    AUTO_CLEAR(order) struct order order = { 0 };
    struct err why;
    if (order_compose(run, offer, &order, &why) < 0) {
        retry_later(run, &why);
        return;
    }

    struct cloud *c = run->account.cloud;
    bool had_id = attempt->machine.id != NULL;
    uint64_t effects = cloud_tally().effects;
    /* Set for the length of the call, so that the Fleet does not take this launch for idle. */
    note_sent(run->ctl, run->instance, true);
    int outcome = c->driver->create(c, &order.launch, &attempt->machine, &why);
    bool had_effect = cloud_tally().effects != effects;
    note_sent(run->ctl, run->instance, run->note.has_sent || had_effect || attempt->machine.id);

    if (attempt->machine.id && !had_id)
        record_id(run);
    if (outcome < 0)
        handle_failure(run, &why, had_effect);
    else
        handle_progress(run, had_effect, clock_mono_ms());
}
