/* One listing of an account for each poll. Only the Instances that it has news for are queued. */
#include <stdlib.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/backend/records.h"
#include "reconcilers/backend/strays.h"
#include "reconcilers/backend/successor.h"
#include "reconcilers/notes.h"
#include "reconcilers/tasks.h"

struct poll {
    struct controller *ctl;
    const struct backend *backend;
    struct cloud *cloud;
    struct inventory *previous;
    bool needs_identity, is_trusted;
    struct pace pace;
};

static void poll_clear(struct poll *poll)
{
    cloud_unref(poll->cloud);
    shared_unref(poll->previous);
}

static void poll_begin(struct poll *poll)
{
    LOCK(&poll->ctl->mutex);
    const struct account_state *state = account_state_find(poll->ctl, poll->backend);
    if (!state || !state->cloud)
        return;
    poll->cloud = cloud_ref(state->cloud);
    poll->previous = shared_ref(state->inventory);
    poll->needs_identity = !state->identity;
    poll->is_trusted = account_state_is_trusted(state, poll->backend);
    poll->pace = state->pace;
}

/* Needs the mutex. NULL if the cloud was replaced while we waited for it. */
static struct account_state *state_of(const struct poll *poll)
{
    struct account_state *state = account_state_find(poll->ctl, poll->backend);
    return state && state->cloud == poll->cloud ? state : NULL;
}

/* Returns whether that is news. */
static bool record_failure(const struct poll *poll, struct task_result *result)
{
    LOCK(&poll->ctl->mutex);
    struct account_state *state = state_of(poll);
    if (!state)
        return false;

    /* A request id in the text would otherwise rewrite the status at every try. */
    bool is_news = state->poll_error.kind != result->err.kind;
    if (is_news)
        state->poll_error = result->err;
    int64_t longest_ms = min64(max64(4 * poll->backend->poll_ms, 4 * SECOND_MS), MINUTE_MS);
    int64_t delay_ms = backoff_ms(++state->poll_failures, SECOND_MS, longest_ms);
    delay_ms = max64(delay_ms, result->err.retry_after_ms);
    pace_after_failure(&state->pace, clock_mono_ms() + delay_ms);
    task_again(result, delay_ms);
    return is_news;
}

static int fail(const struct poll *poll, struct task_result *result)
{
    if (record_failure(poll, result)) {
        queue_backend(poll->ctl, poll->backend->object.key, 0);
        queue_fleets_in(poll->ctl, poll->backend->object.namespace);
    }
    return -1;
}

static void record_identity(const struct poll *poll, const char *identity, bool is_successor)
{
    LOCK(&poll->ctl->mutex);
    struct account_state *state = state_of(poll);
    if (!state)
        return;
    text_replace(&state->identity, identity);
    state->is_successor = is_successor;
    state->poll_error.kind = ERR_NONE;
}

static int identify(const struct poll *poll, struct task_result *result)
{
    AUTO_FREE char *identity = NULL;
    if (poll->cloud->driver->identify(poll->cloud, &identity, &result->err) < 0)
        return fail(poll, result);
    text_make_printable(identity);
    bool is_successor;
    if (successor_check(poll->ctl, poll->backend, poll->cloud, identity, &is_successor,
                        &result->err) < 0)
        return fail(poll, result);
    record_identity(poll, identity, is_successor);
    account_announce(poll->ctl, &poll->backend->object);
    return 0;
}

static bool is_at_rest(const struct instance *instance)
{
    return !instance->object.deleted_ms &&
           (instance->status.phase == PHASE_READY || instance->status.phase == PHASE_NOT_READY);
}

static bool has_news_for(const struct inventory *inventory, const struct instance *instance)
{
    if (instance->status.phase != PHASE_READY)
        return true;
    struct sightings named = inventory_named(inventory, instance->machine_name);
    if (named.len != 1)
        return true;
    const struct machine *machine = &named.items->machine;
    return named.items->missing || machine->state != MACHINE_RUNNING ||
           !text_equal(machine->id, instance->status.provider_id) ||
           !text_equal(machine->public_address, instance->status.public_address) ||
           !text_equal(machine->private_address, instance->status.private_address);
}

/* Returns whether any machine is starting or ending. */
static bool queue_instances_with_news(const struct poll *poll, const struct inventory *inventory)
{
    bool is_busy = false;
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(poll->ctl->instances.cache, INSTANCES_BY_BACKEND, poll->backend->object.key,
                    &instances);
    EACH(object, &instances) {
        const struct instance *instance = (const struct instance *)*object;
        is_busy |= !is_at_rest(instance);
        /* A removal keeps its own pace, unless it waits for this listing. */
        bool is_being_destroyed = instance->object.deleted_ms && instance_machine_id(instance);
        if (!is_being_destroyed && has_news_for(inventory, instance))
            queue_instance(poll->ctl, instance);
    }
    return is_busy;
}

struct poll_outcome {
    bool is_recovery, settled_a_stray, expects_strays;
    int64_t next_due_ms;
};

static struct poll_outcome record_listing(const struct poll *poll, struct inventory *inventory,
                                          struct listing_cost cost)
{
    struct poll_outcome outcome = { 0 };
    LOCK(&poll->ctl->mutex);
    struct account_state *state = state_of(poll);
    if (!state)
        return outcome;

    outcome.is_recovery = !state->was_polled || state->poll_error.kind;
    shared_unref(state->inventory);
    state->inventory = shared_ref(inventory);
    state->was_polled = true;
    state->poll_error.kind = ERR_NONE;
    state->poll_failures = 0;
    pace_after_listing(&state->pace, poll->backend, cost);
    outcome.next_due_ms = pace_due_ms(&state->pace, false);
    /* A copy, since a cloud wipes its own when it is replaced. */
    if (!json_equal(state->good_credentials, poll->cloud->credentials)) {
        json_decref(state->good_credentials);
        state->good_credentials = json_deep_copy(poll->cloud->credentials);
    }

    MAP_EACH(entry, &state->strays) {
        if (*(int64_t *)entry->value >= inventory->began_ms)
            continue;
        free(map_remove(&state->strays, entry->key));
        outcome.settled_a_stray = true;
    }
    outcome.expects_strays = state->strays.len > 0;
    return outcome;
}

/* Once we forgot that it is gone, such a machine would pass for a stray and be taken back. */
static bool shows_the_gone(struct controller *ctl, const struct inventory *inventory)
{
    EACH(sighting, &inventory->sightings)
        if (gone_has(ctl, sighting->machine.name, sighting->machine.id))
            return true;
    return false;
}

static bool same_regions(const struct inventory *a, const struct inventory *b)
{
    return a && b && text_equal(a->region_note, b->region_note);
}

static int list(struct poll *poll, struct task_result *result)
{
    struct controller *ctl = poll->ctl;
    const struct kube_object *object = &poll->backend->object;
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    regions_in_use(ctl, poll->backend, poll->previous, &regions);

    struct cloud_tally before = cloud_tally();
    AUTO(inventory) struct inventory *inventory = NULL;
    if (inventory_take(poll->cloud, &regions, &inventory, &result->err) < 0)
        return fail(poll, result);
    struct listing_cost cost = { inventory->began_ms, clock_mono_ms(),
                                 (int64_t)(cloud_tally().calls - before.calls) };
    bool has_doubts = strays_carry_over(ctl, poll->backend, poll->cloud, poll->previous, inventory);

    struct poll_outcome outcome = record_listing(poll, inventory, cost);
    records_put_inventory(ctl->options.store, poll->backend, inventory);
    bool is_busy = queue_instances_with_news(poll, inventory);
    bool has_strays = strays_announce(ctl, poll->previous, inventory);

    if (outcome.is_recovery || !same_regions(poll->previous, inventory))
        account_announce(ctl, object);
    else if (outcome.settled_a_stray)
        queue_fleets_in(ctl, object->namespace);
    if (has_strays || json_at(poll->backend->reported.status, "retained") ||
        !json_bool_at(poll->backend->reported.status, "firstListing.complete", false)) {
        queue_backend(ctl, object->key, 0);
        queue_sweep(ctl, object->key);
    }
    bool is_hurried =
        is_busy || has_doubts || outcome.expects_strays || shows_the_gone(ctl, inventory);
    task_again(result, is_hurried ? outcome.next_due_ms - clock_mono_ms() : poll->backend->poll_ms);
    return 0;
}

static bool has_launches_waiting(const struct poll *poll)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(poll->ctl->instances.cache, INSTANCES_BY_BACKEND, poll->backend->object.key,
                    &instances);
    EACH(object, &instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (instance->status.phase != PHASE_PENDING || instance->object.deleted_ms)
            continue;
        /* One that has sent its create is about to finish, or else waits for a listing. */
        struct note note = note_get(poll->ctl, instance);
        if (note.made_ms && !note.has_sent)
            return true;
    }
    return false;
}

int backend_poll(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(backend) struct backend *backend = kube_cache_get(ctl->backends.cache, key);
    if (!backend)
        return 0;
    AUTO_CLEAR(poll) struct poll poll = { .ctl = ctl, .backend = backend };
    poll_begin(&poll);
    if (!poll.cloud)
        return 0;

    int64_t wait_ms = pace_due_ms(&poll.pace, false) - clock_mono_ms();
    if (wait_ms <= 0 && has_launches_waiting(&poll))
        wait_ms = pace_due_ms(&poll.pace, true) - clock_mono_ms();
    if (wait_ms > 0) {
        task_again(result, wait_ms);
        return 0;
    }
    if (poll.needs_identity)
        return identify(&poll, result);
    /* What another account says is no news of our machines. */
    return poll.is_trusted ? list(&poll, result) : 0;
}
