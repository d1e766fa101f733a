#include "reconcilers/common/orphans.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/common/retained.h"
#include "reconcilers/common/untracked.h"

const char *orphans_attempt_of(const struct listed_machine *listed)
{
    return strrchr(listed->machine.name, '-') + 1;
}

static void read_first_attempts(const struct backend *backend, struct map *out)
{
    JSON_EACH(attempt, json_at(backend->reported.status, "firstListing.attempts"))
        map_entry(out, text_or(json_string_value(attempt), ""));
}

static bool is_of_namespace(const struct scope *marked, const char *namespace)
{
    struct scope scope = scope_of_backend("", namespace, "");
    return scope_same_namespace(marked, &scope);
}

bool orphans_can_be_detected(struct controller *ctl, const struct scope *marked)
{
    EACH(view, &ctl->views)
        if (!view->namespace || is_of_namespace(marked, view->namespace))
            return view->is_led;
    return false;
}

static struct fleet *fleet_of(struct controller *ctl, const struct listed_machine *listed)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    kube_cache_find(ctl->fleets.cache, FLEETS_BY_HASHES, listed->scope.hashes, &fleets);
    return fleets.len ? kube_object_ref(fleets.items[0]) : NULL;
}

static bool is_index_taken(struct controller *ctl, const struct fleet *fleet, int index)
{
    AUTO_FREE char *key = xasprintf("%s-%d", fleet->object.key, index);
    AUTO(instance) struct instance *instance = cached_instance(ctl, key);
    return instance != NULL;
}

void orphans_find(struct controller *ctl, const struct account *account, struct orphan_list *out)
{
    const struct backend *backend = account->backend;
    if (!account->inventory)
        return;
    AUTO_CLEAR(map) struct map first_attempts = { 0 };
    read_first_attempts(backend, &first_attempts);
    bool knows_first = json_bool_at(backend->reported.status, "firstListing.complete", false) &&
                       !backend->may_be_restored;

    EACH(listed, &account->inventory->machines) {
        if (!listed_machine_is_untracked(ctl, listed) ||
            !orphans_can_be_detected(ctl, &listed->scope) ||
            retained_anywhere(ctl, listed->machine.name))
            continue;
        AUTO(fleet) struct fleet *fleet = fleet_of(ctl, listed);
        bool is_ours = is_of_namespace(&listed->scope, backend->object.namespace);
        if (fleet && is_ours && !is_index_taken(ctl, fleet, listed->index))
            continue; /* it will be adopted */
        *PUSH(out) = (struct orphan){
            .listed = listed,
            .price = offer_as_rented(account, &listed->machine).price,
            .may_be_deleted = !fleet && is_ours && knows_first && !listed->missing &&
                              !map_has(&first_attempts, orphans_attempt_of(listed)),
            .must_be_withdrawn =
                is_ours && !listed->missing && listed->machine.state == MACHINE_QUEUED,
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
    EACH(listed, &account->inventory->machines)
        if (!text_equal(listed->scope.owner, ctl->owner))
            strlist_add_once(out, listed->scope.owner);
    strlist_sort(out);
}

struct unmanaged_totals orphans_other_owner_totals(struct controller *ctl,
                                                   const struct account *account)
{
    struct unmanaged_totals totals = { 0 };
    if (!account->inventory)
        return totals;
    EACH(listed, &account->inventory->machines) {
        if (text_equal(listed->scope.owner, ctl->owner) || !listed_machine_is_live(ctl, listed))
            continue;
        int64_t price = offer_as_rented(account, &listed->machine).price;
        totals.count++;
        if (price == MONEY_NONE)
            totals.unpriced++;
        else
            totals.cost += price;
    }
    return totals;
}

json_t *orphans_first_listing(struct controller *ctl, const struct account *account)
{
    const struct backend *backend = account->backend;
    json_t *stored = json_at(backend->reported.status, "firstListing");
    if (json_bool_at(stored, "complete", false) || !account->is_reachable)
        return json_incref(stored);

    AUTO_CLEAR(map) struct map attempts = { 0 };
    read_first_attempts(backend, &attempts);
    EACH(listed, &account->inventory->machines)
        if (is_of_namespace(&listed->scope, backend->object.namespace) &&
            listed_machine_is_untracked(ctl, listed))
            map_entry(&attempts, orphans_attempt_of(listed));

    json_t *list = json_array();
    MAP_EACH(entry, &attempts)
        json_array_append_new(list, json_string(entry->key));
    struct timestamp now = timestamp_format(clock_wall_ms());
    return json_pack("{s:s, s:b, s:o}", "time", text_or(json_string_at(stored, "time"), now.text),
                     "complete", account->inventory->is_complete, "attempts", list);
}
