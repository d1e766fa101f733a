#include "reconcilers/instance/attempt.h"

#include <stdlib.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"

static struct attempt *attempt_new(struct controller *ctl, const struct instance *instance)
{
    const struct instance_status *stored = &instance->status;
    /* Not spec.takenBack, which anyone who may create an Instance can write: see search.c. */
    const char *id = stored->provider_id;
    struct attempt *attempt = xmalloc(sizeof(*attempt));
    *attempt = (struct attempt){
        .uid = xstrdup(instance->object.uid),
        .machine = {
            .id = xstrdup(id),
            .name = xstrdup(instance->machine_name),
            .region = instance->offer.region,
            .zone = instance->offer.zones,
            .instance_type = instance->offer.instance_type,
            .price = instance->offer.price,
            .spot = instance->offer.spot,
            .public_address = xstrdup(stored->public_address),
            .private_address = xstrdup(stored->private_address),
            .launching = !instance_machine_id(instance) || stored->launching,
            .may_have_volumes = instance->has_volumes,
            .driver_state = instance_status_driver_state(stored),
        },
        .launched_ms = stored->launched_ms,
        .resumed_ms = clock_mono_ms(),
        .was_seen = id && instance_was_ready(instance),
        .failure = stored->failure,
        .failure_message = stored->failure ? xstrdup(stored->readiness.message) : NULL,
        .is_removing = stored->phase == PHASE_TERMINATING,
    };
    /* Another process may have sent a create. A failure is only ever stored once that is settled.
     */
    if (!id && !stored->failure && !note_get(ctl, instance).made_ms) {
        attempt->is_in_doubt = true;
        attempt->doubt_since_ms = ctl->leading_since_ms;
    }
    return attempt;
}

static struct attempt *find(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->mutex);
    struct attempt *attempt = map_get(&ctl->attempts, instance->object.key);
    return attempt && text_equal(attempt->uid, instance->object.uid) ? attempt : NULL;
}

struct attempt *attempt_for(struct controller *ctl, const struct instance *instance)
{
    struct attempt *attempt = find(ctl, instance);
    if (attempt && attempt->is_shelved) {
        attempt->machine.driver_state = instance_status_driver_state(&instance->status);
        attempt->is_shelved = false;
    }
    if (attempt)
        return attempt;
    attempt = attempt_new(ctl, instance);
    LOCK(&ctl->mutex);
    attempt_free(map_put(&ctl->attempts, instance->object.key, attempt));
    return attempt;
}

void attempt_shelve(struct attempt *attempt, const struct instance *instance)
{
    /* With no id, the state may be all that identifies the machine. */
    struct machine *machine = &attempt->machine;
    attempt->is_shelved =
        attempt->is_removing && machine->id && machine->driver_state &&
        instance_status_has_driver_state(&instance->status, machine->driver_state);
    if (attempt->is_shelved)
        json_decref(TAKE(machine->driver_state));
}

void attempt_forget(struct controller *ctl, const char *key)
{
    LOCK(&ctl->mutex);
    attempt_free(map_remove(&ctl->attempts, key));
}

void attempt_free(void *value)
{
    struct attempt *attempt = value;
    if (!attempt)
        return;
    free(attempt->uid);
    machine_clear(&attempt->machine);
    free(attempt->failure_message);
    secret_free(attempt->join_script);
    free(attempt->settled_digest);
    free(attempt);
}

void attempt_fail(struct attempt *attempt, enum failure failure, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    free(attempt->failure_message);
    attempt->failure_message = xvasprintf(format, args);
    va_end(args);
    attempt->failure = failure;
}

/* A changed spec or Secret is worth a try at once, and so is a deletion. */
static uint64_t epoch_of(const struct run *run)
{
    return run->account.epoch + (run->fleet ? (uint64_t)run->fleet->object.generation : 0) +
           (run->instance->object.deleted_ms != 0);
}

bool run_is_due(struct run *run)
{
    if (run->attempt->epoch != epoch_of(run))
        run_reset_pace(run);
    int64_t wait_ms = run->attempt->next_try_ms - clock_mono_ms();
    if (wait_ms > 0)
        task_again(run->result, wait_ms);
    return wait_ms <= 0;
}

void run_pace(struct run *run, int64_t first_ms, int64_t most_ms, int64_t least_ms)
{
    int64_t delay_ms = max64(backoff_ms(++run->attempt->tries, first_ms, most_ms), least_ms);
    run->attempt->next_try_ms = clock_mono_ms() + delay_ms;
    run->attempt->epoch = epoch_of(run);
    task_again(run->result, delay_ms);
}

void run_reset_pace(struct run *run)
{
    run->attempt->tries = 0;
    run->attempt->next_try_ms = 0;
}

int64_t run_settle_left_ms(const struct run *run)
{
    return run->attempt->launched_ms + run->account.backend->settle_ms - clock_wall_ms();
}

void run_report(struct run *run, enum phase phase, const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    run->status.phase = phase;
    readiness_set(&run->status.readiness, STANDING_RECONCILING, reason, "%s", message);
}
