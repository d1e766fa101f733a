#include "cmd/plan/course.h"

#include <stdlib.h>

#include "base/money.h"
#include "base/text.h"
#include "cmd/lookup.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/orphans.h"
#include "reconcilers/fleet/pass.h"

char *course_ledger_id(const struct course *course, int index)
{
    return xasprintf("%s %d", course->fleet->object.key, index);
}

bool course_has_index(const struct course *course, int index)
{
    return (size_t)index < course->holding_count && course->holdings[index].backend;
}

const struct account *course_account_of(const struct course *course, const struct member *member)
{
    EACH(account, &course->accounts)
        if (text_equal(account->backend->object.name, course->holdings[member->index].backend))
            return account;
    return NULL;
}

static int64_t cost_of(const struct holding *machine)
{
    return machine->offer.price == MONEY_NONE ? 0 : machine->offer.price;
}

static void hold(struct forecast *forecast, struct course *course, struct holding machine)
{
    while (course->holding_count <= (size_t)machine.index)
        course->holdings =
            array_grow(course->holdings, course->holding_count++, sizeof(*course->holdings));
    course->holdings[machine.index] = machine;
    course->nodes_after++;
    course->cost_after += cost_of(&machine);

    /* The ceilings have been asked already, or have no say over a machine that runs. */
    static const struct ceilings none = { { MONEY_NONE, MONEY_NONE, MONEY_NONE }, -1, false };
    AUTO_FREE char *id = course_ledger_id(course, machine.index);
    AUTO_FREE char *backend_key = neighbour_key(&course->fleet->object, machine.backend);
    struct charge charge = {
        .keys = { course->fleet->object.key, backend_key, machine.cluster_key },
        .region = machine.offer.region,
        .price = machine.offer.price,
        .count = 1,
    };
    struct err impossible;
    ledger_reserve(forecast->ledger, id, &charge, &none, &impossible);
}

static void admit(struct forecast *forecast, struct course *course, enum action action,
                  struct holding machine, bool is_ready)
{
    machine.cluster_key = course->fleet->cluster_key;
    machine.is_grouped = course->fleet->clustered;
    hold(forecast, course, machine);
    *PUSH(&course->changes) = (struct change){ .action = action, .machine = machine };
    *PUSH(&course->roster) = (struct member){
        .index = machine.index,
        .is_ready = is_ready,
        .was_ready = true,
        .is_rented = true,
        .unhealthy_ms = NEVER_MS,
    };
}

void course_start(struct forecast *forecast, struct course *course, struct holding machine)
{
    admit(forecast, course, ACTION_START, machine, true);
}

void course_end(struct forecast *forecast, struct course *course, const struct member *member,
                const char *why)
{
    struct holding *machine = &course->holdings[member->index];
    *PUSH(&course->changes) = (struct change){ ACTION_END, *machine, why };
    AUTO_FREE char *id = course_ledger_id(course, member->index);
    ledger_remove(forecast->ledger, id);
    course->nodes_after--;
    course->cost_after -= cost_of(machine);
    *machine = (struct holding){ 0 };
}

static void hold_instances(struct forecast *forecast, struct course *course)
{
    const struct fleet *fleet = course->fleet;
    const struct placement_group *placed =
        objects_find(&forecast->estate->groups, fleet->object.key);
    if (placed) {
        course->place = placement_pin(placed);
        course->is_whole = placed->was_whole;
    }

    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    EACH(object, &forecast->estate->instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (!*instance->owner || !text_equal(instance->fleet_key, fleet->object.key))
            continue;
        *PUSH(&instances) = kube_object_ref(instance);
        if (!instance_is_ours(instance, forecast->owner)) {
            course->is_blocked = true;
            hinder(&course->hindrance, REASON_OWNER_CONFLICT, "Instance %s belongs to the owner %s",
                   instance->object.name, instance->owner);
        }
    }

    roster_build(fleet, course->cluster, forecast->owner, &instances, &course->roster);
    EACH(member, &course->roster) {
        const struct instance *instance = member->instance;
        hold(forecast, course,
             (struct holding){
                 .index = member->index,
                 .machine_name = instance->machine_name,
                 .backend = strchr(instance->backend_key, '/') + 1,
                 .offer = instance->offer,
                 .cluster_key = instance->cluster_key,
                 .is_grouped = placed && text_equal(instance->group, placed->group.name),
             });
    }
}

static void take_back(struct forecast *forecast, struct course *course,
                      const struct account *account, const struct sighting *sighting)
{
    struct holding machine = {
        .index = sighting->index,
        .machine_name = sighting->machine.name,
        .backend = account->backend->object.name,
        .offer = offer_as_rented(account, &sighting->machine),
    };
    machine.offer.stock = STOCK_UNKNOWN;
    machine.offer.minimum_minutes = 0;
    if (course->fleet->clustered && !course->place.backend) {
        course->place = (struct pin){ machine.backend, machine.offer.region, machine.offer.zones,
                                      machine.offer.instance_type, NULL };
        course->is_whole = true;
    }
    admit(forecast, course, ACTION_TAKE_BACK, machine, sighting->machine.state == MACHINE_RUNNING);
}

static void search_account(struct forecast *forecast, struct course *course,
                           const struct account *account)
{
    struct sightings machines = inventory_of_fleet(account->inventory, course->fleet->hashes);
    EACH(sighting, &machines) {
        const char *owner = sighting->scope.owner;
        if (sighting->machine.state == MACHINE_ENDING || course_has_index(course, sighting->index))
            continue;
        if (text_equal(owner, forecast->owner)) {
            take_back(forecast, course, account, sighting);
        } else if (forecast->is_owner_guessed) {
            course->is_blocked = true;
            hinder(&course->hindrance, REASON_OWNER_CONFLICT,
                   "machines of a Fleet of this name run under the owner %s. Give plan the "
                   "controller's --owner: %s takes them back, and another rents new ones",
                   owner, owner);
        }
    }
}

/* A new Fleet launches nothing until each Backend that it may use has been searched once. */
static void note_unsearched_backends(struct course *course)
{
    const struct fleet *fleet = course->fleet;
    const struct cluster *cluster = course->cluster;
    EACH(name, fleet->backends.len || !cluster ? &fleet->backends : &cluster->backends) {
        AUTO_FREE char *key = neighbour_key(&fleet->object, *name);
        if (backend_is_allowed(fleet, cluster, *name) && !account_list_find(&course->accounts, key))
            strlist_addf(&course->notes, "nothing starts until Backend %s exists", *name);
    }
    EACH(account, &course->accounts) {
        const struct backend *backend = account->backend;
        if (backend_is_allowed(fleet, cluster, backend->object.name) && !backend->was_listed &&
            !account->inventory && !backend->object.deleted_ms)
            strlist_addf(&course->notes,
                         "nothing starts until the controller has reached Backend %s once; fix it, "
                         "or leave it out with `backends`",
                         backend->object.name);
    }
}

void course_begin(struct forecast *forecast, struct course *course,
                  const struct account_list *accounts)
{
    const struct fleet *fleet = course->fleet;
    course->cluster = objects_find(&forecast->estate->clusters, fleet->cluster_key);
    EACH(account, accounts)
        if (text_equal(account->backend->object.namespace, fleet->object.namespace))
            *PUSH(&course->accounts) = *account;

    hold_instances(forecast, course);
    if (course->roster.len == 0 && fleet->nodes > 0)
        note_unsearched_backends(course);
    /* Two Backends may share an account; then one that the Fleet names gets the machine. */
    for (int allowed = 1; allowed >= 0; allowed--)
        EACH(account, &course->accounts)
            if (backend_is_allowed(fleet, course->cluster, account->backend->object.name) ==
                allowed)
                search_account(forecast, course, account);

    /* A machine that is taken back is being paid for already. */
    course->nodes_before = course->nodes_after;
    course->cost_before = course->cost_after;
}

void course_clear(struct course *course)
{
    free(course->changes.items);
    strlist_clear(&course->notes);
    free(course->accounts.items);
    roster_clear(&course->roster);
    free(course->holdings);
    map_clear(&course->vacated);
    candidate_list_clear(&course->candidates);
}
