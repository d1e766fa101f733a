/* Gives each missing machine an index, an offer, room under the ceilings and an Instance. */
#include <stdio.h>

#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/pass.h"
#include "reconcilers/notes.h"

struct pin launch_pin_of_volumes(const struct pass *pass, int index)
{
    struct offer_search search = { .fleet = pass->fleet,
                                   .cluster = pass->membership.cluster,
                                   .accounts = &pass->accounts };
    return pin_of_kept_volumes(&search, pass->ctl->owner, index);
}

/* The last machine to go may have left a volume that no listing has shown yet. */
static bool are_volumes_known(struct pass *pass)
{
    bool are_known = true;
    EACH(account, &pass->accounts)
        if (account->is_usable && account->backend->driver->traits.volumes &&
            pass_may_use(pass, account))
            are_known &= account_has_parts_since(pass->ctl, account, pass->memory->departure_ms);
    if (!are_known)
        hinder(&pass->hindrance, REASON_PROVISIONING, "looking for the volumes that were kept");
    return are_known;
}

/* One machine elsewhere would fix the Cluster's place away from the volumes, for good. */
static bool is_cluster_at_volumes(struct pass *pass)
{
    const struct cluster *cluster = pass->membership.cluster;
    struct pin kept = launch_pin_of_volumes(pass, -1);
    if (!cluster || !cluster->colocate || !kept.backend || pass->roster.len ||
        (text_equal(kept.backend, cluster->backend) &&
         (!kept.region || text_equal(kept.region, cluster->region))))
        return true;
    hinder(&pass->hindrance, REASON_CLUSTER_NOT_READY,
           "its kept volumes are in %s on Backend %s, and Cluster %s is not",
           text_or(kept.region, "a region"), kept.backend, cluster->object.name);
    return false;
}

static int launch_one(struct pass *pass, const struct candidate *candidate, int index)
{
    struct controller *ctl = pass->ctl;
    const struct fleet *fleet = pass->fleet;
    AUTO_FREE char *stem = fleet_stem(fleet, ctl->owner);
    AUTO_FREE char *name = marks_new_machine_name(stem, index);
    AUTO_FREE char *pool = placement_pool(fleet->object.key);
    struct charge charge = candidate_charge(candidate, fleet, 1);
    struct ceilings ceilings =
        ceilings_of(fleet, candidate->account->backend, pass->membership.cluster);
    if (ledger_draw(ctl->ledger, name, pool, &charge, &ceilings, &pass->result->err) < 0) {
        pass->result->err.kind = ERR_CONFLICT; /* another Fleet was quicker */
        return -1;
    }

    struct blueprint blueprint = {
        .backend = candidate->account->backend,
        .offer = candidate->offer,
        .machine_name = name,
        .index = index,
        .group = fleet->clustered ? pass->placed->group.name : NULL,
    };
    blueprint.offer.zones = candidate->zone;
    blueprint.offer.hardware.disk_min_gib = demand_disk_gib(&fleet->demand, &candidate->offer);
    note_made(ctl, name, &candidate->offer);
    if (members_create(pass, &blueprint) < 0) {
        /* Should it turn up all the same, it is held to the ceilings before it rents anything. */
        note_forget(ctl, name);
        ledger_cancel(ctl->ledger, name);
        return -1;
    }
    pass->memory->launched++;
    return 0;
}

struct indexes {
    int *items;
    size_t len;
};

/* A replacement takes its predecessor's index. Any other machine takes the lowest that is free. */
static void find_indexes(const struct pass *pass, struct indexes *out)
{
    size_t wanted = (size_t)pass->decision.missing;
    MAP_EACH(entry, &pass->memory->vacated) {
        int64_t index;
        if (out->len < wanted && text_to_int(entry->key, &index) &&
            pass_is_index_free(pass, (int)index))
            *PUSH(out) = (int)index;
    }

    int blocked = (int)(pass->instances.len - pass->roster.len);
    int end = pass->fleet->nodes + pass->decision.spare + blocked;
    const struct member *member = pass->roster.items, *last = member + pass->roster.len;
    for (int index = 0; index < end && out->len < wanted; index++) {
        if (member != last && member->index == index) {
            member++;
            continue;
        }
        char text[16];
        snprintf(text, sizeof(text), "%d", index);
        if (!map_has(&pass->memory->vacated, text) && (!blocked || pass_is_index_free(pass, index)))
            *PUSH(out) = index;
    }
}

int launch_machines(struct pass *pass)
{
    const struct fleet *fleet = pass->fleet;
    bool keeps_volumes = fleet_keeps_volumes(fleet);
    bool has_place = true;
    if (keeps_volumes && !(are_volumes_known(pass) && is_cluster_at_volumes(pass)))
        return 0;
    if (fleet->clustered && placement_prepare(pass, &has_place) < 0)
        return -1;
    if (!has_place)
        return 0;

    struct indexes indexes = { 0 };
    find_indexes(pass, &indexes);
    AUTO_FREE int *owned = indexes.items;
    int left = pass->decision.launches;
    for (size_t i = 0; i < indexes.len && left > 0; i++) {
        struct pin pin = keeps_volumes ? launch_pin_of_volumes(pass, owned[i]) : (struct pin){ 0 };
        bool is_bound = pin.backend != NULL;
        const struct candidate *candidate =
            supply_choose(pass, fleet->clustered ? placement_pin(pass->placed) : pin, 1);
        if (!candidate && is_bound && !fleet->clustered)
            continue; /* another index may have better luck */
        if (!candidate)
            break;
        if (launch_one(pass, candidate, owned[i]) < 0)
            return -1;
        left--;
    }
    return 0;
}
