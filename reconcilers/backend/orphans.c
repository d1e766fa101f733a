#include "reconcilers/backend/orphans.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/backend/retained.h"
#include "reconcilers/backend/strays.h"

/* The random end of a machine's name, which is all that the status needs to know it by. */
static const char *attempt_of(const struct sighting *sighting)
{
    return strrchr(sighting->machine.name, '-') + 1;
}

static void read_first_attempts(const struct backend *backend, struct map *out)
{
    JSON_EACH(attempt, json_at(backend->reported.status, "firstListing.attempts"))
        map_entry(out, text_or(json_string_value(attempt), ""));
}

static bool is_of_namespace(const struct sighting *sighting, const char *namespace)
{
    struct scope scope = scope_of_backend("", namespace, "");
    return scope_same_namespace(&sighting->scope, &scope);
}

/* A machine of a namespace that we do not watch may well have an Instance. */
static bool is_watched(struct controller *ctl, const struct sighting *sighting)
{
    const struct strlist *namespaces = &ctl->options.policy->namespaces;
    EACH(namespace, namespaces)
        if (is_of_namespace(sighting, *namespace))
            return true;
    return namespaces->len == 0;
}

static struct fleet *fleet_of(struct controller *ctl, const struct sighting *sighting)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    kube_cache_find(ctl->fleets.cache, FLEETS_BY_HASHES, sighting->scope.hashes, &fleets);
    return fleets.len ? kube_object_ref(fleets.items[0]) : NULL;
}

static bool is_index_taken(struct controller *ctl, const struct fleet *fleet, int index)
{
    AUTO_FREE char *key = xasprintf("%s-%d", fleet->object.key, index);
    AUTO(instance) struct instance *instance = kube_cache_get(ctl->instances.cache, key);
    return instance != NULL;
}

const struct offer *offer_of_machine(const struct account *account, const struct machine *machine)
{
    const struct offer *elsewhere = NULL;
    if (!account->price_list)
        return NULL;
    EACH(offer, &account->price_list->offers) {
        if (!text_equal(offer->instance_type, machine->instance_type) ||
            offer->spot != machine->spot)
            continue;
        if (text_equal(offer->region, machine->region))
            return offer;
        elsewhere = offer;
    }
    return elsewhere;
}

static int64_t price_of(const struct account *account, const struct machine *machine)
{
    if (machine->price != MONEY_NONE)
        return machine->price;
    const struct offer *offer = offer_of_machine(account, machine);
    return offer ? offer->price : MONEY_NONE;
}

void orphans_find(struct controller *ctl, const struct account *account, struct orphan_list *out)
{
    const struct backend *backend = account->backend;
    if (!account->inventory)
        return;
    AUTO_CLEAR(map) struct map first_attempts = { 0 };
    read_first_attempts(backend, &first_attempts);
    bool knows_first = json_bool_at(backend->reported.status, "firstListing.complete", false);

    EACH(sighting, &account->inventory->sightings) {
        if (!sighting_is_stray(ctl, sighting) || !is_watched(ctl, sighting) ||
            retained_anywhere(ctl, sighting->machine.name))
            continue;
        AUTO(fleet) struct fleet *fleet = fleet_of(ctl, sighting);
        bool is_ours = is_of_namespace(sighting, backend->object.namespace);
        if (fleet && is_ours && !is_index_taken(ctl, fleet, sighting->index))
            continue; /* about to be taken back */
        *PUSH(out) = (struct orphan){
            .sighting = sighting,
            .price = price_of(account, &sighting->machine),
            .may_be_deleted = !fleet && is_ours && knows_first && !sighting->missing &&
                              !map_has(&first_attempts, attempt_of(sighting)),
        };
    }
}

void orphan_list_clear(struct orphan_list *list)
{
    free(list->items);
    *list = (struct orphan_list){ 0 };
}

void orphans_other_owners(struct controller *ctl, const struct account *account,
                          struct strlist *out)
{
    if (!account->inventory)
        return;
    EACH(sighting, &account->inventory->sightings)
        if (!text_equal(sighting->scope.owner, ctl->owner))
            strlist_add_once(out, sighting->scope.owner);
    strlist_sort(out);
}

json_t *orphans_first_listing(struct controller *ctl, const struct account *account)
{
    const struct backend *backend = account->backend;
    json_t *stored = json_at(backend->reported.status, "firstListing");
    if (json_bool_at(stored, "complete", false) || !account->is_reachable)
        return json_incref(stored);

    AUTO_CLEAR(map) struct map attempts = { 0 };
    read_first_attempts(backend, &attempts);
    EACH(sighting, &account->inventory->sightings)
        if (is_of_namespace(sighting, backend->object.namespace) &&
            sighting_is_stray(ctl, sighting))
            map_entry(&attempts, attempt_of(sighting));

    json_t *list = json_array();
    MAP_EACH(entry, &attempts)
        json_array_append_new(list, json_string(entry->key));
    struct timestamp now = timestamp_format(clock_wall_ms());
    return json_pack("{s:s, s:b, s:o}", "time", text_or(json_string_at(stored, "time"), now.text),
                     "complete", account->inventory->is_complete, "attempts", list);
}

struct offer offer_as_rented(const struct account *account, const struct machine *machine)
{
    const struct offer *known = offer_of_machine(account, machine);
    struct offer offer = known ? *known : (struct offer){ .price = MONEY_NONE };
    offer.region = text_or(machine->region, "");
    offer.zones = machine->zone;
    offer.instance_type = text_or(machine->instance_type, "");
    offer.spot = machine->spot;
    if (machine->price != MONEY_NONE)
        offer.price = machine->price;
    return offer;
}
