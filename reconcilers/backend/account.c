#include "reconcilers/backend/account.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/tasks.h"

/* Fleets wait this long for a Backend that is being checked, before they judge without it. */
#define START_PATIENCE_MS (10 * SECOND_MS)

struct account_state *account_state_find(struct controller *ctl, const struct backend *backend)
{
    struct account_state *state = map_get(&ctl->accounts, backend->object.key);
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
    free(state->identity);
    shared_unref(state->inventory);
    map_clear_with(&state->strays, free);
    shared_unref(state->price_list);
    shared_unref(state->part_listing);
    map_clear_with(&state->unwanted, free);
    free(state->serial_launcher);
    free(state);
}

static bool has_failed(const struct account_state *state, const struct backend *backend)
{
    return state->has_fault || state->poll_error.kind || state->offers_error.kind ||
           (state->identity && backend->account && !text_equal(state->identity, backend->account));
}

/* Takes over the reference to the Backend. */
static struct account snapshot(struct controller *ctl, struct backend *backend)
{
    struct account account = { .backend = backend, .is_starting = true };
    LOCK(&ctl->mutex);
    const struct account_state *state = account_state_find(ctl, backend);
    if (!state)
        return account;

    account.cloud = account_state_is_trusted(state, backend) ? cloud_ref(state->cloud) : NULL;
    account.inventory = shared_ref(state->inventory);
    account.price_list = shared_ref(state->price_list);
    account.part_listing = shared_ref(state->part_listing);
    account.epoch = state->epoch;
    account.is_sweep_denied = state->sweep_error.kind == ERR_DENIED;
    account.is_reachable = account.cloud && state->was_polled && !state->poll_error.kind;
    account.is_usable = account.is_reachable && state->are_offers_current && state->is_secured &&
                        backend->was_listed && !backend->object.deleted_ms;
    account.is_starting = !account.is_usable && !backend->object.deleted_ms &&
                          !has_failed(state, backend) &&
                          clock_mono_ms() < state->awaited_since_ms + START_PATIENCE_MS;
    return account;
}

struct account account_get(struct controller *ctl, const char *backend_key)
{
    struct backend *backend = kube_cache_get(ctl->backends.cache, backend_key);
    return backend ? snapshot(ctl, backend) : (struct account){ 0 };
}

void account_clear(struct account *account)
{
    kube_object_unref(account->backend);
    cloud_unref(account->cloud);
    shared_unref(account->inventory);
    shared_unref(account->price_list);
    shared_unref(account->part_listing);
    *account = (struct account){ 0 };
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

const struct account *account_list_find(const struct account_list *list, const char *backend_key)
{
    EACH(account, list)
        if (text_equal(account->backend->object.key, backend_key))
            return account;
    return NULL;
}

void account_list_clear(struct account_list *list)
{
    EACH(account, list)
        account_clear(account);
    free(list->items);
    *list = (struct account_list){ 0 };
}

void account_announce(struct controller *ctl, const struct kube_object *backend)
{
    queue_backend(ctl, backend->key, 0);
    queue_poll(ctl, backend->key, 0);
    queue_offers(ctl, backend->key);
    queue_sweep(ctl, backend->key);
    queue_fleets_in(ctl, backend->namespace);
    queue_clusters_in(ctl, backend->namespace);

    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_BACKEND, backend->key, &instances);
    EACH(object, &instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (instance->status.phase != PHASE_READY || instance->object.deleted_ms)
            queue_instance(ctl, instance);
    }

    AUTO_CLEAR(kube_object_list) struct kube_object_list groups = { 0 };
    kube_cache_find(ctl->groups.cache, GROUPS_BY_BACKEND, backend->key, &groups);
    EACH(object, &groups)
        queue_group(ctl, (const struct placement_group *)*object);
}

void account_expect_launched(struct controller *ctl, const struct backend *backend)
{
    LOCK(&ctl->mutex);
    struct account_state *state = account_state_find(ctl, backend);
    if (state)
        state->pace.launched_ms = clock_mono_ms();
    queue_poll(ctl, backend->object.key, PACE_LULL_MS);
}

void account_expect_stray(struct controller *ctl, const struct instance *instance)
{
    AUTO(backend)
    struct backend *backend = kube_cache_get(ctl->backends.cache, instance->backend_key);
    struct marks marks;
    if (!backend || !marks_parse(instance->machine_name, &marks))
        return;

    /* A machine that has been ready has been listed. A younger one may not show yet. */
    int64_t *after_ms = xmalloc(sizeof(*after_ms));
    *after_ms = clock_mono_ms() + (instance_was_ready(instance) ? 0 : backend->settle_ms);
    queue_poll(ctl, backend->object.key, 1);

    LOCK(&ctl->mutex);
    struct account_state *state = account_state_find(ctl, backend);
    int64_t *earlier_ms = state ? map_put(&state->strays, marks.scope.hashes, after_ms) : after_ms;
    if (earlier_ms)
        *after_ms = max64(*after_ms, *earlier_ms);
    free(earlier_ms);
}

bool account_expects_stray(struct controller *ctl, const struct account *account,
                           const char *hashes)
{
    LOCK(&ctl->mutex);
    const struct account_state *state = account_state_find(ctl, account->backend);
    /* A snapshot from before the last listing may lack the very machine that was waited for. */
    return state && (map_has(&state->strays, hashes) ||
                     (state->inventory != account->inventory &&
                      inventory_of_fleet(state->inventory, hashes).len >
                          inventory_of_fleet(account->inventory, hashes).len));
}

bool account_has_parts_since(struct controller *ctl, const struct account *account,
                             int64_t after_ms)
{
    const struct backend *backend = account->backend;
    if (!backend->driver || !backend->driver->list_parts)
        return true;
    /* While a region is unread its parts are unknown or not yet due, which looks like none left. */
    const struct part_listing *listing = account->part_listing;
    if (listing && listing->began_ms > after_ms && listing->is_complete && account->inventory &&
        account->inventory->is_complete)
        return true;

    LOCK(&ctl->mutex);
    struct account_state *state = account_state_find(ctl, backend);
    if (state && state->parts_wanted_ms < after_ms) {
        state->parts_wanted_ms = after_ms;
        queue_sweep(ctl, backend->object.key);
    }
    return false;
}
