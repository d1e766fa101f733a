#include "reconcilers/backend/parts.h"

#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/backend/retained.h"
#include "reconcilers/notes.h"

/* Even one that is ending still holds its disks and its firewall. */
static bool any_exists(struct controller *ctl, struct sightings sightings,
                       const struct scope *within)
{
    EACH(sighting, &sightings)
        if (text_equal(sighting->scope.owner, ctl->owner) &&
            scope_same_namespace(&sighting->scope, within) &&
            !gone_has(ctl, sighting->machine.name, sighting->machine.id))
            return true;
    return false;
}

static bool is_account_in_use(struct controller *ctl, const struct account *account)
{
    const char *key = account->backend->object.key;
    return kube_cache_count(ctl->instances.cache, INSTANCES_BY_BACKEND, key) > 0 ||
           kube_cache_count(ctl->groups.cache, GROUPS_BY_BACKEND, key) > 0;
}

static bool has_machines(struct controller *ctl, const struct account *account)
{
    return any_exists(ctl, account->inventory->sightings, &account->cloud->scope);
}

static int64_t machine_part_grace_ms(struct controller *ctl, const struct account *account,
                                     const struct part *part, const struct marks *marks)
{
    const char *name = marks->machine_name;
    if (kube_cache_count(ctl->instances.cache, INSTANCES_BY_MACHINE, name) > 0 ||
        any_exists(ctl, inventory_named(account->inventory, name), &marks->scope) ||
        retained_anywhere(ctl, name))
        return PART_STAYS;

    const struct backend *backend = account->backend;
    bool has_fleet = kube_cache_count(ctl->fleets.cache, FLEETS_BY_HASHES, marks->scope.hashes) > 0;
    if (part->kind == PART_DISK && !has_fleet)
        return max64(backend->orphan_grace_ms, backend->settle_ms + 1);
    return backend->settle_ms + 1;
}

static int64_t backend_part_grace_ms(struct controller *ctl, const struct account *account,
                                     const struct part *part)
{
    const struct backend *backend = account->backend;
    if (!backend->object.deleted_ms || is_account_in_use(ctl, account))
        return PART_STAYS;
    bool is_harmless = part->kind == PART_KEY && !backend->driver->traits.needs_keys_kept;
    return is_harmless || !has_machines(ctl, account) ? 0 : PART_STAYS;
}

static int64_t fleet_part_grace_ms(struct controller *ctl, const struct account *account,
                                   const struct part *part, const struct fleet *fleet)
{
    AUTO(placement_group)
    struct placement_group *placed = kube_cache_get(ctl->groups.cache, fleet->object.key);
    if (placed && text_equal(placed->backend_key, account->backend->object.key))
        return PART_STAYS;
    if (account->backend->object.deleted_ms && !is_account_in_use(ctl, account) &&
        !has_machines(ctl, account))
        return 0;
    if (kube_cache_count(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key) > 0 || placed)
        return PART_STAYS;
    if (fleet->object.deleted_ms)
        return 0;
    return part->kind == PART_GROUP ? account->backend->settle_ms + 1 : PART_STAYS;
}

static int64_t shared_part_grace_ms(struct controller *ctl, const struct account *account,
                                    const struct part *part, const struct marks *marks)
{
    const struct backend *backend = account->backend;
    const char *hashes = marks->scope.hashes;
    if (text_equal(hashes, backend->hashes))
        return backend_part_grace_ms(ctl, account, part);
    if (kube_cache_count(ctl->backends.cache, BACKENDS_BY_HASHES, hashes) > 0 ||
        any_exists(ctl, inventory_of_fleet(account->inventory, hashes), &marks->scope))
        return PART_STAYS;

    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    kube_cache_find(ctl->fleets.cache, FLEETS_BY_HASHES, hashes, &fleets);
    if (fleets.len)
        return fleet_part_grace_ms(ctl, account, part, (const struct fleet *)fleets.items[0]);

    /* Its owner is gone or yet to come. If that is a Backend, any machine might be using it. */
    if (is_account_in_use(ctl, account) || has_machines(ctl, account))
        return PART_STAYS;
    return backend->object.deleted_ms ? 0 : backend->settle_ms + 1;
}

int64_t part_grace_ms(struct controller *ctl, const struct account *account,
                      const struct part *part)
{
    struct marks marks;
    if (!account->is_reachable || !marks_parse(part->name, &marks) ||
        !text_equal(marks.scope.owner, ctl->owner) ||
        !scope_same_namespace(&marks.scope, &account->cloud->scope))
        return PART_STAYS;
    bool has_seen_its_machines = part->region
                                     ? inventory_covers(account->inventory, part->region, 0)
                                     : account->inventory->is_complete;
    if (!has_seen_its_machines)
        return PART_STAYS;

    switch (marks.form) {
    case MARKS_MACHINE:
    case MARKS_MACHINE_PART:
        return machine_part_grace_ms(ctl, account, part, &marks);
    case MARKS_SHARED_PART:
        return shared_part_grace_ms(ctl, account, part, &marks);
    case MARKS_KEPT_VOLUME:
        break;
    }
    return PART_STAYS;
}

static bool is_of(struct controller *ctl, const struct part *part, const char *hashes)
{
    struct marks marks;
    /* Each Fleet asks this of every part, and the search is many times quicker than the parse. */
    return strstr(part->name, hashes) && marks_parse(part->name, &marks) &&
           text_equal(marks.scope.owner, ctl->owner) && text_equal(marks.scope.hashes, hashes);
}

bool parts_are_due(struct controller *ctl, const struct account *account, const char *hashes)
{
    if (!account->part_listing)
        return false;
    EACH(part, &account->part_listing->parts)
        if ((!hashes || is_of(ctl, part, hashes)) && part_grace_ms(ctl, account, part) == 0)
            return true;
    return false;
}

bool parts_exist(struct controller *ctl, const struct account *account, const char *hashes)
{
    if (!account->part_listing)
        return false;
    EACH(part, &account->part_listing->parts)
        if (is_of(ctl, part, hashes))
            return true;
    return false;
}

bool parts_are_being_removed(struct controller *ctl, const struct backend *backend,
                             const char *hashes)
{
    LOCK(&ctl->mutex);
    const struct account_state *state = account_state_find(ctl, backend);
    return state &&
           (text_equal(state->removing, hashes) || text_equal(state->removing, backend->hashes));
}
