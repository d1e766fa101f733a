#include "reconcilers/backend/strays.h"

#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/notes.h"
#include "reconcilers/tasks.h"

#define MOST_QUESTIONS_PER_POLL 20

static bool has_instance(struct controller *ctl, const char *machine_name)
{
    return kube_cache_count(ctl->instances.cache, INSTANCES_BY_MACHINE, machine_name) > 0;
}

bool sighting_is_live(struct controller *ctl, const struct sighting *sighting)
{
    return sighting->machine.state != MACHINE_ENDING &&
           !gone_has(ctl, sighting->machine.name, sighting->machine.id);
}

bool sighting_is_stray(struct controller *ctl, const struct sighting *sighting)
{
    /* In this order: a machine is noted as gone before its Instance goes. */
    return text_equal(sighting->scope.owner, ctl->owner) &&
           !has_instance(ctl, sighting->machine.name) && sighting_is_live(ctl, sighting);
}

void regions_in_use(struct controller *ctl, const struct backend *backend,
                    const struct inventory *previous, struct strlist *out)
{
    if (!backend->driver->regions)
        return;
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_BACKEND, backend->object.key, &instances);
    EACH(object, &instances)
        strlist_add_once(out, ((const struct instance *)*object)->offer.region);
    if (!previous)
        return;
    EACH(sighting, &previous->sightings)
        if (sighting->machine.region && text_equal(sighting->scope.owner, ctl->owner))
            strlist_add_once(out, sighting->machine.region);
}

struct carrier {
    struct controller *ctl;
    const struct backend *backend;
    struct cloud *cloud;
    const struct inventory *listed;
    struct inventory *carried;
    int questions;
    bool has_doubts;
};

/* A machine that was retained as it was launched may be too new for the cloud to own up to. */
static bool may_be_too_new(const struct carrier *carrier, const char *name, int64_t seen_ms)
{
    const struct backend *backend = carrier->backend;
    struct marks marks;
    if (seen_ms || !map_has(&backend->retained, name) || !marks_parse(name, &marks))
        return false;
    LOCK(&carrier->ctl->mutex);
    const struct account_state *state = account_state_find(carrier->ctl, backend);
    return !state || map_has(&state->strays, marks.scope.hashes) ||
           carrier->listed->began_ms <= state->born_ms + backend->settle_ms;
}

static void carry(struct carrier *carrier, const struct machine *known, int64_t seen_ms)
{
    struct controller *ctl = carrier->ctl;
    if (inventory_find(carrier->listed, known->name, known->id) ||
        gone_has(ctl, known->name, known->id))
        return;

    AUTO_CLEAR(machine) struct machine machine = machine_copy(known);
    bool is_stray = !has_instance(ctl, known->name);
    bool is_twin = !is_stray && inventory_named(carrier->listed, known->name).len > 0;
    bool is_missing = true;
    if ((is_stray || is_twin) && inventory_covers(carrier->listed, known->region, 0)) {
        int64_t asked_ms = clock_mono_ms();
        struct err why = { 0 };
        if (carrier->questions++ < MOST_QUESTIONS_PER_POLL &&
            carrier->cloud->driver->get(carrier->cloud, &machine, &why) == 0) {
            is_missing = false;
            seen_ms = asked_ms;
        }
        if (why.kind == ERR_NOT_FOUND && !may_be_too_new(carrier, known->name, seen_ms)) {
            gone_add(ctl, known->name, known->id);
            return;
        }
        carrier->has_doubts |= is_missing;
    }
    struct sighting *sighting = inventory_add(carrier->carried, &machine, seen_ms);
    if (sighting)
        sighting->missing = is_missing;
}

static void carry_retained(struct carrier *carrier, const json_t *entry)
{
    AUTO_CLEAR(machine)
    struct machine machine = {
        .id = xstrdup(json_string_at(entry, "id")),
        .name = xstrdup(json_string_at(entry, "name")),
        .region = text_intern(json_string_at(entry, "region")),
        .zone = text_intern(json_string_at(entry, "zone")),
        .price = money_from_json(json_at(entry, "hourlyCost")),
    };
    if (machine.id && text_equal(json_string_at(entry, "kind"), "Machine"))
        carry(carrier, &machine, 0);
}

bool strays_carry_over(struct controller *ctl, const struct backend *backend, struct cloud *c,
                       const struct inventory *previous, struct inventory *inventory)
{
    AUTO(inventory) struct inventory *carried = inventory_new();
    struct carrier carrier = {
        .ctl = ctl, .backend = backend, .cloud = c, .listed = inventory, .carried = carried
    };
    struct sightings known = previous ? previous->sightings : (struct sightings){ 0 };
    EACH(sighting, &known)
        if (text_equal(sighting->scope.owner, ctl->owner) &&
            scope_same_namespace(&sighting->scope, &c->scope))
            carry(&carrier, &sighting->machine, sighting->seen_ms);
    MAP_EACH(entry, &backend->retained)
        if (!inventory_find(previous, entry->key, json_string_at(entry->value, "id")))
            carry_retained(&carrier, entry->value);

    EACH(sighting, &carried->sightings)
        inventory_add(inventory, &sighting->machine, sighting->seen_ms)->missing =
            sighting->missing;
    if (carried->sightings.len)
        inventory_sort(inventory);
    return carrier.has_doubts;
}

static void queue_fleets_with_hashes(struct controller *ctl, const char *hashes)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    kube_cache_find(ctl->fleets.cache, FLEETS_BY_HASHES, hashes, &fleets);
    EACH(fleet, &fleets)
        queue_fleet(ctl, (*fleet)->key, 0);
}

static bool announce_each(struct controller *ctl, const struct inventory *inventory,
                          const struct inventory *unless_in)
{
    const char *announced = NULL;
    EACH(sighting, &inventory->sightings) {
        const struct machine *machine = &sighting->machine;
        if (text_equal(announced, sighting->scope.hashes) || has_instance(ctl, machine->name) ||
            inventory_find(unless_in, machine->name, machine->id))
            continue;
        announced = sighting->scope.hashes;
        queue_fleets_with_hashes(ctl, announced);
    }
    return announced != NULL;
}

bool strays_announce(struct controller *ctl, const struct inventory *previous,
                     const struct inventory *inventory)
{
    bool had_any = previous && announce_each(ctl, previous, inventory);
    return announce_each(ctl, inventory, NULL) || had_any;
}
