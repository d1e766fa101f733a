#include "reconcilers/cluster/colocate.h"

#include <stdlib.h>

#include "base/clock.h"

struct bid {
    struct place place;
    int fleets, doubtful_fleets;
    int64_t cost;
};

/* A Fleet's bid in a place is its first candidate there that has not been refused, else its first.
 */
static void add_bids(struct map *bids, const struct fleet *fleet, const struct candidate_list *list,
                     struct refusals *refusals)
{
    AUTO_CLEAR(map) struct map placed = { 0 };
    for (int takes_refused = 0; takes_refused <= 1; takes_refused++) {
        EACH(candidate, list) {
            struct request_for request = candidate_request(candidate, fleet);
            struct err ignored;
            bool is_refused = refusals && refusals_check(refusals, &request, 0, &ignored) < 0;
            struct place place = { candidate->account->backend->object.name,
                                   candidate->offer.region };
            AUTO_FREE char *key = xasprintf("%s %s", place.backend, place.region);
            if ((is_refused && !takes_refused) || map_put(&placed, key, bids))
                continue;

            struct map_entry *entry = map_entry(bids, key);
            if (!entry->value)
                entry->value = xcalloc(1, sizeof(struct bid));
            struct bid *bid = entry->value;
            bid->place = place;
            bid->fleets++;
            bid->doubtful_fleets += is_refused || candidate->offer.stock >= STOCK_NONE;
            bid->cost += candidate->offer.price * fleet->nodes;
        }
    }
}

static bool is_better(const struct bid *a, const struct bid *b)
{
    if (a->doubtful_fleets != b->doubtful_fleets)
        return a->doubtful_fleets < b->doubtful_fleets;
    return a->cost < b->cost;
}

struct place colocate_choose(const struct cluster *cluster, const struct kube_object_list *fleets,
                             const struct account_list *accounts, const char *owner,
                             struct refusals *refusals)
{
    struct map bids = { 0 };
    int bidders = 0;
    EACH(object, fleets) {
        const struct fleet *fleet = (const struct fleet *)*object;
        if (fleet->invalid || fleet->object.deleted_ms || fleet_is_expired(fleet, clock_wall_ms()))
            continue;
        struct offer_search search = { .fleet = fleet, .cluster = cluster, .accounts = accounts };
        if (fleet_keeps_volumes(fleet)) {
            search.pin = pin_of_kept_volumes(&search, owner, -1);
            search.pin.zone = NULL; /* other indexes may be in other zones */
        }
        AUTO_CLEAR(candidate_list) struct candidate_list list = { 0 };
        candidates_find(&search, &list);
        add_bids(&bids, fleet, &list, refusals);
        bidders++;
    }

    const struct bid *best = NULL;
    MAP_EACH(entry, &bids) {
        const struct bid *bid = entry->value;
        if (bid->fleets == bidders && (!best || is_better(bid, best)))
            best = bid;
    }
    struct place place = best ? best->place : (struct place){ 0 };
    map_clear_with(&bids, free);
    return place;
}
