/* The Instance reconciler: one machine, from create to confirmed gone. */
#include "base/clock.h"
#include "base/log.h"
#include "base/money.h"
#include "base/text.h"
#include "kube/event.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/retained.h"
#include "reconcilers/instance/steps.h"

static void run_clear(struct run *run)
{
    kube_object_unref(run->fleet);
    account_clear(&run->account);
    membership_clear(&run->membership);
    instance_status_clear(&run->status);
}

static int write_status(struct controller *ctl, const struct instance *instance,
                        struct instance_status *status, struct err *err)
{
    if (instance_status_equal(status, &instance->status))
        return 0;
    if (!status->readiness.standing)
        readiness_set(&status->readiness, STANDING_RECONCILING, REASON_PROVISIONING, "starting");
    readiness_date(&status->readiness, &instance->status.readiness, clock_wall_ms());
    json_auto_t *json = instance_status_encode(status, instance->object.generation);
    if (kube_edit_status(ctl->instances, &instance->object, json, err) < 0 &&
        err->kind != ERR_NOT_FOUND)
        return err_wrap(err, "write status");
    return 0;
}

static int refuse_foreign(struct controller *ctl, const struct instance *instance, struct err *err)
{
    if (instance->object.deleted_ms)
        return kube_edit_remove_finalizer(ctl->instances, &instance->object, FINALIZER, err);

    AUTO_CLEAR(instance_status)
    struct instance_status status = instance_status_copy(&instance->status);
    if (*instance->owner)
        readiness_set(&status.readiness, STANDING_STALLED, REASON_OWNER_CONFLICT,
                      "its machine has the owner mark %s, and this controller's is %s; run it with "
                      "--owner %s. Deleting this Instance leaves the machine running",
                      instance->owner, ctl->owner, instance->owner);
    else
        readiness_set(&status.readiness, STANDING_STALLED, REASON_INVALID_SPEC,
                      "no Fleet made this Instance, so nothing is rented for it; delete it");
    return write_status(ctl, instance, &status, err);
}

static struct fleet *controlling_fleet(struct controller *ctl, const struct instance *instance)
{
    AUTO(fleet) struct fleet *fleet = kube_cache_get(ctl->fleets.cache, instance->fleet_key);
    return fleet && text_equal(fleet->object.uid, instance->object.controller_uid) ? TAKE(fleet)
                                                                                   : NULL;
}

static const char *reason_for(enum failure failure)
{
    switch (failure) {
    case FAILURE_NO_CAPACITY:
        return REASON_NO_CAPACITY;
    case FAILURE_QUOTA:
        return REASON_QUOTA_EXCEEDED;
    case FAILURE_REFUSED:
    case FAILURE_BOOT_TIMEOUT:
        return REASON_LAUNCH_FAILING;
    default:
        return REASON_MACHINES_NOT_READY;
    }
}

/* Copies into the status what must survive this process. */
static void record_attempt(struct run *run)
{
    const struct attempt *attempt = run->attempt;
    const struct machine *machine = &attempt->machine;
    struct instance_status *status = &run->status;
    text_replace(&status->provider_id, machine->id);
    status->launched_ms = attempt->launched_ms;
    status->launching = machine->id && machine->launching;
    instance_status_set_driver_state(status, machine->driver_state);
    if (machine->id && status->phase == PHASE_PENDING && !run->instance->taken_back_id)
        run_report(run, PHASE_PROVISIONING, REASON_PROVISIONING, "the machine is starting");

    if (attempt->failure && !status->failure && !run->instance->object.deleted_ms) {
        status->failure = attempt->failure;
        run_report(run, PHASE_FAILED, reason_for(attempt->failure), "%s", attempt->failure_message);
        if (text_equal(status->readiness.reason, REASON_LAUNCH_FAILING))
            status->readiness.standing = STANDING_STALLED;
    }
}

/* The driver's next step may rely on what its last one left. */
static bool has_unsaved_step(const struct run *run)
{
    const struct instance_status *stored = &run->instance->status;
    const struct machine *machine = &run->attempt->machine;
    return (machine->driver_state &&
            !instance_status_has_driver_state(stored, machine->driver_state)) ||
           !text_equal(machine->id, instance_machine_id(run->instance));
}

/* What this process decided itself needs no second look, unless the Fleet has been deleted since.
 */
static int read_verdict(struct run *run, struct verdict *verdict)
{
    const struct instance *instance = run->instance;
    bool is_fleet_going = run->fleet && run->fleet->object.deleted_ms;
    bool is_sentenced = run->fleet && run->note.sentence != SENTENCE_NONE &&
                        is_fleet_going == (run->note.sentence == SENTENCE_WITH_FLEET);
    if (!is_sentenced && !(run->attempt->is_removing && run->fleet) &&
        fate_read(run->ctl, instance->fleet_key, instance->object.controller_uid, verdict,
                  &run->result->err) < 0)
        return -1;

    /* With its namespace goes an Instance whose Fleet went first, and had asked to retain it. */
    if (verdict->overrides_pause && !instance->object.controller_uid &&
        retained_anywhere(run->ctl, instance->machine_name))
        verdict->fate = FATE_RETAIN;
    /* A machine that is half deleted is not worth keeping. */
    if (is_sentenced || run->attempt->is_removing)
        verdict->fate = FATE_DESTROY;
    verdict->overrides_pause |= is_fleet_going;
    return 0;
}

/* Whether a launch could take no step now, through no fault of its machine. */
static bool is_held_up(const struct run *run, const struct facts *facts)
{
    struct err ignored;
    return facts->is_paused || !facts->has_cloud || !run->fleet || run->fleet->invalid ||
           (run->attempt->machine.launching && !run->account.is_reachable) ||
           controller_may_act(run->ctl, &ignored) < 0;
}

static int gather_facts(struct run *run, struct facts *facts, struct offer *offer)
{
    const struct attempt *attempt = run->attempt;
    const struct backend *backend = run->account.backend;
    AUTO(fleet)
    struct fleet *namesake = kube_cache_get(run->ctl->fleets.cache, run->instance->fleet_key);
    *facts = (struct facts){
        .presence = search_listing(run),
        .has_sent = !run->note.made_ms || run->note.has_sent || attempt->join_script,
        .is_deleting = run->instance->object.deleted_ms != 0,
        .has_failed = attempt->failure != FAILURE_NONE,
        .is_paused = (namesake && namesake->paused) || (backend && backend->paused),
        .has_cloud = run->account.cloud != NULL,
        .is_repeatable = run->account.cloud &&
                         run->account.cloud->driver->traits.repeatable_create &&
                         !attempt->must_settle,
    };
    if (facts->is_deleting)
        return facts->has_sent || facts->presence != PRESENCE_ABSENT
                   ? read_verdict(run, &facts->verdict)
                   : 0;

    if (is_held_up(run, facts))
        run->attempt->resumed_ms = NEVER_MS;
    else if (attempt->resumed_ms == NEVER_MS)
        run->attempt->resumed_ms = clock_mono_ms();
    if (facts->presence == PRESENCE_KNOWN)
        facts->is_launching =
            attempt->machine.launching && (run->instance->protected || !is_past_boot_deadline(run));
    if (!facts->has_failed && (facts->presence != PRESENCE_KNOWN || facts->is_launching))
        facts->permit = permit_launch(run, facts->presence, offer);
    return 0;
}

static void explain_wait(struct run *run, const struct facts *facts)
{
    const struct instance *instance = run->instance;
    const char *backend = strchr(instance->backend_key, '/') + 1;
    if (run->account.is_starting || (facts->has_failed && !facts->is_deleting))
        return;

    if (facts->is_deleting && !facts->has_cloud)
        run_report(run, run->status.phase == PHASE_TERMINATING ? PHASE_TERMINATING : PHASE_DRAINING,
                   REASON_DELETE_FAILING,
                   "machine %s may still be billing %s an hour: Backend %s is not ready",
                   instance->machine_name, money_format(instance->offer.price).text, backend);
    else if (facts->presence == PRESENCE_UNKNOWN)
        run_report(run, PHASE_PENDING, REASON_PROVISIONING,
                   "a create may have been sent; looking for the machine by name until settleTime "
                   "has passed");
    else if (facts->is_paused && (facts->is_deleting || facts->presence == PRESENCE_ABSENT))
        run_report(run, run->status.phase, REASON_PAUSED, "its Fleet or Backend is paused");
}

static int release(struct run *run)
{
    return kube_edit_remove_finalizer(run->ctl->instances, &run->instance->object, FINALIZER,
                                      &run->result->err);
}

/* Where launches are serial, such a machine has no mark, and no listing would ever report it. */
static void warn_of_unidentified(const struct run *run)
{
    const struct backend *backend = run->account.backend;
    const struct machine *machine = &run->attempt->machine;
    if (machine->id || !machine->driver_state || !backend || !backend->driver ||
        !backend->driver->traits.serial_launches)
        return;
    AUTO_FREE char *message =
        xasprintf("Instance %s was let go before its launch was settled; look in the cloud's "
                  "console for a machine with no mark, which would be billing",
                  run->instance->object.name);
    log_warn("a machine with no mark may be left", "instance", run->instance->object.key);
    kube_event(run->ctl->options.client, &backend->object, EVENT_WARNING, "MachineUnidentified",
               message);
}

static int leave(struct run *run, enum fate fate)
{
    const struct instance *instance = run->instance;
    const char *id = run->attempt->machine.id;
    if (id && fate == FATE_RETAIN) {
        json_auto_t *entries = json_pack("[o]", retained_machine(&run->attempt->machine));
        if (retained_record(run->ctl, instance->backend_key, entries, &run->result->err) < 0)
            return -1;
    }
    warn_of_unidentified(run);
    log_info("machine left running", "instance", instance->object.key, "id", id);
    return release(run);
}

static bool may_act_now(struct run *run)
{
    struct err ignored;
    if (controller_may_act(run->ctl, &ignored) == 0)
        return true;
    task_again(run->result, SECOND_MS);
    return false;
}

/* A Fleet that has disowned it may be waiting to learn whether there is a machine to retain. */
static void tell_vacancy(const struct run *run, enum presence presence)
{
    bool is_vacant = presence == PRESENCE_ABSENT && !run->instance->object.controller_uid;
    if (is_vacant == run->note.is_vacant)
        return;
    note_vacant(run->ctl, run->instance, is_vacant);
    queue_fleet(run->ctl, run->instance->fleet_key, 0);
}

static int advance(struct run *run)
{
    struct facts facts;
    struct offer offer;
    if (gather_facts(run, &facts, &offer) < 0)
        return -1;
    tell_vacancy(run, facts.presence);

    switch (instance_next_step(&facts)) {
    case STEP_WAIT:
        explain_wait(run, &facts);
        break;
    case STEP_CREATE:
        if (!has_unsaved_step(run) && may_act_now(run))
            launch_step(run, &offer);
        break;
    case STEP_WITHDRAW:
        attempt_fail(run->attempt, FAILURE_WITHDRAWN,
                     "the Fleet, its ceilings or the offers changed before the machine was rented");
        break;
    case STEP_WATCH:
        watch_step(run, facts.is_paused);
        break;
    case STEP_DESTROY:
        if (!may_act_now(run) || !destroy_step(run, &facts.verdict))
            break;
        launch_made_room(run);
        note_left_nothing(run->ctl, run->instance);
        return release(run);
    case STEP_RELEASE:
        note_left_nothing(run->ctl, run->instance);
        return release(run);
    case STEP_LEAVE:
        return leave(run, facts.verdict.fate);
    }

    record_attempt(run);
    return write_status(run->ctl, run->instance, &run->status, &run->result->err);
}

/* The Instance and the listing then say all that the attempt and the note do. */
static bool is_at_rest(const struct run *run)
{
    const struct instance *instance = run->instance;
    const struct attempt *attempt = run->attempt;
    const struct sighting *sighting =
        inventory_find(run->account.inventory, instance->machine_name, attempt->machine.id);
    return instance->status.phase == PHASE_READY && !instance->object.deleted_ms &&
           !instance->cluster_key && instance_status_equal(&run->status, &instance->status) &&
           !attempt->failure && !attempt->tries && sighting && !sighting->missing &&
           sighting->seen_ms >= attempt->observed_ms;
}

int instance_reconcile(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(instance) struct instance *instance = kube_cache_get(ctl->instances.cache, key);
    if (!instance) {
        attempt_forget(ctl, key);
        return 0;
    }
    if (!instance_is_ours(instance, ctl->owner))
        return refuse_foreign(ctl, instance, &result->err);
    if (!strlist_has(&instance->object.finalizers, FINALIZER))
        return instance->object.deleted_ms
                   ? 0
                   : kube_edit_add_finalizer(ctl->instances, &instance->object, FINALIZER,
                                             &result->err);

    AUTO_CLEAR(run)
    struct run run = {
        .ctl = ctl,
        .instance = instance,
        .attempt = attempt_for(ctl, instance),
        .fleet = controlling_fleet(ctl, instance),
        .account = account_get(ctl, instance->backend_key),
        .membership = membership_get(ctl, instance->cluster_key),
        .note = note_get(ctl, instance),
        .status = instance_status_copy(&instance->status),
        .result = result,
    };
    if (advance(&run) < 0)
        return -1;
    attempt_shelve(run.attempt, instance);
    if (is_at_rest(&run)) {
        attempt_forget(ctl, key);
        note_forget_launch(ctl, instance);
    }
    return 0;
}
