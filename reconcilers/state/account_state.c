#include "reconcilers/state/account_state.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/state/account_private.h"
#include "reconcilers/state/tasks.h"

/* Fleets wait this long for a Backend's first checks. Then they plan without that Backend. */
#define START_TIMEOUT_MS (10 * SECOND_MS)

struct account_state *account_state_find(struct account_states *states,
                                         const struct backend *backend)
{
    struct account_state *state = map_get(&states->by_backend, backend->object.key);
    return state && text_equal(state->uid, backend->object.uid) ? state : NULL;
}

bool account_state_is_trusted(const struct account_state *state, const struct backend *backend)
{
    return state && state->cloud && state->identity &&
           text_equal(state->identity, backend->account);
}

void account_state_free(void *value)
{
    struct account_state *state = value;
    if (!state)
        return;
    free(state->uid);
    cloud_unref(state->cloud);
    free(state->cloud_digest);
    json_decref(state->good_credentials);
    strlist_clear(&state->ssh_keys);
    free(state->identity);
    shared_unref(state->inventory);
    map_clear_with(&state->untracked, free);
    shared_unref(state->price_list);
    shared_unref(state->resource_listing);
    map_clear_with(&state->unwanted, free);
    cloud_resource_list_clear(&state->left_disks);
    free(state->serial_launcher);
    free(state);
}

struct account_states *account_states_new(void)
{
    struct account_states *states = xcalloc(1, sizeof(*states));
    pthread_mutex_init(&states->mutex, NULL);
    return states;
}

void account_states_free(struct account_states *states)
{
    if (!states)
        return;
    map_clear_with(&states->by_backend, account_state_free);
    pthread_mutex_destroy(&states->mutex);
    free(states);
}

static bool has_failed(const struct account_state *state, const struct backend *backend)
{
    return state->has_fault || state->poll_error.kind ||
           (state->offers_error.kind && !state->are_offers_current) ||
           (state->identity && backend->account && !text_equal(state->identity, backend->account));
}

/* Takes ownership of the reference to the Backend. */
static struct account snapshot(struct controller *ctl, struct backend *backend)
{
    struct account account = { .backend = backend, .is_starting = true };
    LOCK_ACCOUNT(state, ctl, backend);
    if (!state)
        return account;

    account.cloud = account_state_is_trusted(state, backend) ? cloud_ref(state->cloud) : NULL;
    account.inventory = shared_ref(state->inventory);
    account.price_list = shared_ref(state->price_list);
    account.resource_listing = shared_ref(state->resource_listing);
    account.ssh_key_digest = state->ssh_key_digest;
    account.epoch = state->epoch;
    account.are_offers_current = state->are_offers_current;
    account.did_offers_fail = state->offers_error.kind != ERR_NONE;
    account.is_gc_denied = state->gc_error.kind == ERR_DENIED;
    account.is_reachable = account.cloud && state->was_polled && !state->poll_error.kind;
    account.is_usable = account.is_reachable && state->are_offers_current && state->is_secured &&
                        backend->was_listed && !backend->object.deleted_wall_ms;
    account.is_starting = !account.is_usable && !backend->object.deleted_wall_ms &&
                          !has_failed(state, backend) &&
                          clock_mono_ms() < state->awaited_since_mono_ms + START_TIMEOUT_MS;
    return account;
}

struct account account_get(struct controller *ctl, const char *backend_key)
{
    struct backend *backend = cached_backend(ctl, backend_key);
    return backend ? snapshot(ctl, backend) : (struct account){ 0 };
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct account *)a)->backend->object.name,
                  ((const struct account *)b)->backend->object.name);
}

void accounts_in(struct controller *ctl, const char *namespace, struct account_list *out)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    kube_cache_find(ctl->backends.cache, BACKENDS_BY_NAMESPACE, namespace, &backends);
    EACH(backend, &backends)
        *PUSH(out) = snapshot(ctl, kube_object_ref(*backend));
    if (out->len)
        qsort(out->items, out->len, sizeof(*out->items), by_name);
}

void account_ssh_keys(struct controller *ctl, const struct backend *backend, struct strlist *out)
{
    LOCK_ACCOUNT(state, ctl, backend);
    if (state)
        EACH(key, &state->ssh_keys)
            strlist_add(out, *key);
}

void account_announce(struct controller *ctl, const struct kube_object *backend)
{
    queue_backend(ctl, backend->key, 0);
    queue_poll(ctl, backend->key, 0);
    queue_offers(ctl, backend->key);
    queue_gc(ctl, backend->key);
    queue_fleets_in(ctl, backend->namespace);
    queue_clusters_in(ctl, backend->namespace);

    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_BACKEND, backend->key, &instances);
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        if (instance->status.phase != PHASE_READY || instance->object.deleted_wall_ms)
            queue_instance(ctl, instance);
    }

    queue_volumes_by(ctl, VOLUMES_BY_BACKEND, backend->key);
    queue_reconcile_by(ctl, KIND_ID_PLACEMENT_GROUP, PLACEMENT_GROUPS_BY_BACKEND, backend->key, 0);
}

void account_expect_launched(struct controller *ctl, const struct backend *backend)
{
    LOCK_ACCOUNT(state, ctl, backend);
    if (state)
        state->schedule.launched_mono_ms = clock_mono_ms();
    queue_poll(ctl, backend->object.key, POLL_QUIET_MS);
}

int64_t account_expect_untracked(struct controller *ctl, const struct instance *instance)
{
    AUTO(backend) struct backend *backend = cached_backend(ctl, instance->backend_key);
    struct marks marks;
    if (!backend || !marks_parse(instance->machine_name, &marks))
        return clock_mono_ms();

    /* A machine that was ever ready has been listed. A newer one may not be listed yet. */
    int64_t listed_mono_ms =
        clock_mono_ms() + (instance_was_ready(instance) ? 0 : backend->settle_ms);

    LOCK_ACCOUNT(state, ctl, backend);
    queue_poll(ctl, backend->object.key, 1);
    if (!state)
        return listed_mono_ms;
    struct map_entry *entry = map_entry(&state->untracked, marks.scope.hashes);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(int64_t));
    int64_t *after_mono_ms = entry->value;
    *after_mono_ms = max64(*after_mono_ms, listed_mono_ms);
    return listed_mono_ms;
}

bool account_expects_untracked(struct controller *ctl, const struct account *account,
                               const char *hashes)
{
    kube_cache_wait_for_handler(ctl->instances.cache);
    LOCK_ACCOUNT(state, ctl, account->backend);
    /* A snapshot from before the last listing may lack the machine that was expected. */
    return state && (map_has(&state->untracked, hashes) ||
                     (state->inventory != account->inventory &&
                      inventory_of_fleet(state->inventory, hashes).len >
                          inventory_of_fleet(account->inventory, hashes).len));
}

bool account_awaits_untracked(struct controller *ctl, const struct backend *backend)
{
    LOCK_ACCOUNT(state, ctl, backend);
    return state && state->untracked.len > 0;
}

bool account_listing_may_be_early(struct controller *ctl, const struct backend *backend,
                                  const char *hashes, int64_t began_mono_ms)
{
    LOCK_ACCOUNT(state, ctl, backend);
    return !state || map_has(&state->untracked, hashes) ||
           began_mono_ms <= state->created_mono_ms + backend->settle_ms;
}

/*
 * An Instance with stored driver state keeps the turn, even across a restart, until its driver
 * drops that state. So does a withdrawn one: it may have a machine that nothing identifies yet.
 */
static bool holds_launch_turn(const struct instance *instance, const char *last_launcher)
{
    const struct instance_status *status = &instance->status;
    if (status->failure && status->failure != FAILURE_WITHDRAWN)
        return false;
    if (instance_machine_id(instance))
        return status->launching && status->driver_state;
    return status->driver_state ||
           (!status->failure && text_equal(instance->machine_name, last_launcher));
}

bool account_take_launch_turn(struct controller *ctl, const struct backend *backend,
                              const struct instance *instance)
{
    LOCK_ACCOUNT(state, ctl, backend);
    if (!state)
        return false;
    /* Read under the lock: an older list could lack the Instance that has just taken the turn. */
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_BACKEND, backend->object.key, &instances);
    EACH(object, &instances)
        if (!text_equal((*object)->uid, instance->object.uid) &&
            holds_launch_turn(as_instance(*object), state->serial_launcher))
            return false;
    text_replace(&state->serial_launcher, instance->machine_name);
    return true;
}

bool account_has_resources_since(struct controller *ctl, const struct account *account,
                                 int64_t after_mono_ms)
{
    const struct backend *backend = account->backend;
    if (!backend->driver || !backend->driver->list_resources)
        return true;
    /* The resources of a region that was not listed are unknown, which would look like none. */
    const struct resource_listing *listing = account->resource_listing;
    if (listing && listing->began_mono_ms > after_mono_ms && listing->is_complete &&
        account->inventory && account->inventory->is_complete)
        return true;

    LOCK_ACCOUNT(state, ctl, backend);
    if (state && state->resources_wanted_mono_ms < after_mono_ms) {
        state->resources_wanted_mono_ms = after_mono_ms;
        queue_gc(ctl, backend->object.key);
    }
    return false;
}

bool resources_are_being_removed(struct controller *ctl, const struct backend *backend,
                                 const char *hashes)
{
    LOCK_ACCOUNT(state, ctl, backend);
    return state &&
           (text_equal(state->removing, hashes) || text_equal(state->removing, backend->hashes));
}

/* `disk` is NULL if it is not known. */
static void expect_disk(struct controller *ctl, const char *backend_key,
                        const struct cloud_resource *disk)
{
    AUTO(backend) struct backend *backend = cached_backend(ctl, backend_key);
    if (!backend)
        return;
    LOCK_ACCOUNT(state, ctl, backend);
    if (!state)
        return;
    if (disk)
        *PUSH(&state->left_disks) = cloud_resource_copy(disk);
    state->disk_left_mono_ms = clock_mono_ms();
    state->resources_wanted_mono_ms =
        max64(state->resources_wanted_mono_ms, state->disk_left_mono_ms);
    queue_gc(ctl, backend_key);
}

void disks_expect_unclaimed(struct controller *ctl, const char *backend_key)
{
    expect_disk(ctl, backend_key, NULL);
}

void disks_expect_left(struct controller *ctl, const struct volume_object *volume)
{
    AUTO_CLEAR(disk) struct disk disk = volume_disk(volume);
    expect_disk(ctl, volume->backend_key,
                volume->status.phase == VOLUME_LOST ? NULL : &disk.resource);
}

bool disks_are_awaited(struct controller *ctl, const struct account *account)
{
    kube_cache_wait_for_handler(ctl->volumes.cache);
    LOCK_ACCOUNT(state, ctl, account->backend);
    return state && state->disk_left_mono_ms &&
           !(account->resource_listing &&
             account->resource_listing->began_mono_ms > state->disk_left_mono_ms);
}

void disks_look_for_claims(struct controller *ctl, const struct backend *backend)
{
    LOCK_ACCOUNT(state, ctl, backend);
    if (state && (!state->resource_listing || state->resource_listing->unclaimed_disks.len))
        queue_gc(ctl, backend->object.key);
}
