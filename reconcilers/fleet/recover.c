/* Taking back what a Fleet of this name had before, so that nothing is rented twice. */
#include "base/clock.h"
#include "base/log.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/orphans.h"
#include "reconcilers/backend/retained.h"
#include "reconcilers/backend/strays.h"
#include "reconcilers/fleet/pass.h"
#include "reconcilers/notes.h"

static int own(struct pass *pass, struct kube_table table, const struct kube_object *object)
{
    if (pass_controls(pass, object) || object->deleted_ms)
        return 0;
    json_auto_t *metadata =
        json_pack("{s:o}", "ownerReferences", kube_owner_references(&pass->fleet->object));
    return kube_edit_metadata(table, object, metadata, &pass->result->err);
}

int recover_objects(struct pass *pass)
{
    EACH(member, &pass->roster) {
        const struct instance *instance = member->instance;
        /* An earlier Fleet may have meant to delete it, before it learned that it was disowned. */
        if (!pass_controls(pass, &instance->object))
            note_sentence(pass->ctl, instance, SENTENCE_NONE);
        if (own(pass, pass->ctl->instances, &instance->object) < 0)
            return -1;
    }
    return pass->placed ? own(pass, pass->ctl->groups, &pass->placed->object) : 0;
}

static bool can_be_taken_back(const struct pass *pass, const struct sighting *sighting)
{
    return sighting_is_stray(pass->ctl, sighting) && pass_is_index_free(pass, sighting->index);
}

/* Like its disk, a composed size is taken to be what the Fleet would ask for. */
static struct offer offer_of(const struct fleet *fleet, const struct account *account,
                             const struct machine *machine)
{
    struct offer offer = offer_as_rented(account, machine);
    const struct driver *driver = account->backend->driver;
    if (driver && driver->tailor && !fleet->invalid && offer_of_machine(account, machine))
        driver->tailor(&offer, &fleet->demand.resources);
    if (machine->price != MONEY_NONE)
        offer.price = machine->price;
    return offer;
}

static int take_back(struct pass *pass, const struct account *account,
                     const struct sighting *sighting)
{
    const struct fleet *fleet = pass->fleet;
    struct blueprint blueprint = {
        .backend = account->backend,
        .offer = offer_of(fleet, account, &sighting->machine),
        .machine_name = sighting->machine.name,
        .index = sighting->index,
        .taken_back_id = sighting->machine.id,
    };
    struct hardware *hardware = &blueprint.offer.hardware;
    if (!fleet->invalid && hardware->disk_min_gib != hardware->disk_max_gib)
        hardware->disk_min_gib = demand_disk_gib(&fleet->demand, &blueprint.offer);

    if (fleet->clustered && !fleet->object.deleted_ms) {
        if (!pass->placed && placement_take_back(pass, account, &blueprint.offer) < 0)
            return -1;
        blueprint.group = pass->placed ? pass->placed->group.name : NULL;
    }
    if (members_create(pass, &blueprint) < 0)
        return -1;
    log_info("machine taken back", "fleet", fleet->object.key, "name", sighting->machine.name);
    pass->memory->taken_back++;
    if (retained_anywhere(pass->ctl, sighting->machine.name))
        firewalls_doubt(pass);
    return 0;
}

/* Prices come with the offers, and a group's name with the parts: both are worth a short wait. */
static bool is_ready_to_give_back(struct pass *pass, const struct account *account)
{
    return account->is_reachable && !account->is_starting &&
           (!pass->fleet->clustered || pass->placed ||
            account_has_parts_since(pass->ctl, account, 0));
}

static int take_back_from(struct pass *pass, const struct account *account, int *taken)
{
    struct sightings machines = inventory_of_fleet(account->inventory, pass->fleet->hashes);
    EACH(sighting, &machines) {
        if (*taken == MOST_WRITES_PER_PASS || sighting->missing ||
            !can_be_taken_back(pass, sighting) || !is_ready_to_give_back(pass, account))
            continue;
        if (take_back(pass, account, sighting) < 0)
            return -1;
        ++*taken;
    }
    return 0;
}

int recover_machines(struct pass *pass, int *taken)
{
    *taken = 0;
    /* Two Backends may share an account; then one that the Fleet names gets the machine. */
    for (int allowed = 1; allowed >= 0; allowed--)
        EACH(account, &pass->accounts)
            if (pass_may_use(pass, account) == allowed && take_back_from(pass, account, taken) < 0)
                return -1;
    return 0;
}

/* A region that has never answered may hold every machine that the Fleet had. */
static bool was_searched(const struct fleet *fleet, const struct account *account)
{
    const struct backend *backend = account->backend;
    if (json_bool_at(backend->reported.status, "firstListing.complete", false))
        return true;
    EACH(region, &fleet->demand.regions)
        if (!inventory_covers(account->inventory, *region, 0) &&
            strlist_allows(&backend->regions, *region))
            return false;
    return backend->was_listed && fleet->demand.regions.len > 0;
}

static bool are_backends_listed(struct pass *pass)
{
    const struct fleet *fleet = pass->fleet;
    const struct cluster *cluster = pass->membership.cluster;
    const struct strlist *named =
        fleet->backends.len || !cluster ? &fleet->backends : &cluster->backends;
    EACH(name, named) {
        AUTO_FREE char *key = neighbour_key(&fleet->object, *name);
        if (backend_is_allowed(fleet, cluster, *name) && !account_list_find(&pass->accounts, key)) {
            hinder(&pass->hindrance, REASON_BACKEND_NOT_READY,
                   "Backend %s does not exist; nothing is launched until it has been searched "
                   "for this Fleet's machines",
                   *name);
            return false;
        }
    }

    bool any = false;
    EACH(account, &pass->accounts) {
        const struct backend *backend = account->backend;
        if (!backend_is_allowed(fleet, cluster, backend->object.name))
            continue;
        any |= backend->was_listed;
        if (was_searched(fleet, account) || backend->object.deleted_ms)
            continue;
        if (account->is_starting)
            hinder(&pass->hindrance, REASON_BACKEND_NOT_READY,
                   "Backend %s is being searched for this Fleet's machines", backend->object.name);
        else
            hinder(
                &pass->hindrance, REASON_BACKEND_NOT_READY,
                "Backend %s has not been searched for this Fleet's machines yet (%s); fix it, or "
                "leave it out with `backends` or `regions`",
                backend->object.name, text_or(backend->reported.readiness.message, "starting"));
        return false;
    }
    return any;
}

static bool has_no_rival(struct pass *pass, const struct sighting *sighting)
{
    const struct policy *policy = pass->ctl->options.policy;
    if (!policy->owner_is_derived || text_equal(sighting->scope.owner, policy->owner) ||
        sighting->machine.state == MACHINE_ENDING)
        return true;
    readiness_set(
        &pass->fault, STANDING_STALLED, REASON_OWNER_CONFLICT,
        "machines of a Fleet of this name run under the owner %s. Run the controller with "
        "--owner %s to take them back, or with another --owner to rent new ones",
        sighting->scope.owner, sighting->scope.owner);
    return false;
}

static bool is_account_settled(struct pass *pass, const struct account *account)
{
    bool is_settled = !account_expects_stray(pass->ctl, account, pass->fleet->hashes);
    struct sightings machines = inventory_of_fleet(account->inventory, pass->fleet->hashes);
    EACH(sighting, &machines) {
        if (!has_no_rival(pass, sighting))
            return false;
        is_settled &= !can_be_taken_back(pass, sighting);
    }
    if (!is_settled) {
        hinder(&pass->hindrance,
               account->is_reachable ? REASON_PROVISIONING : REASON_BACKEND_NOT_READY,
               "Backend %s may hold a machine of this Fleet, which must be taken back first",
               account->backend->object.name);
        task_again(pass->result, SECOND_MS);
    }
    return is_settled;
}

static bool has_no_foreign_members(struct pass *pass)
{
    EACH(object, &pass->instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (!*instance->owner || instance_is_ours(instance, pass->ctl->owner))
            continue;
        readiness_set(&pass->fault, STANDING_STALLED, REASON_OWNER_CONFLICT,
                      "Instance %s belongs to the owner %s; run the controller with --owner %s",
                      instance->object.name, instance->owner, instance->owner);
        return false;
    }
    return true;
}

/*
 * The cache hides a deleted Instance just before its handler tells the account to expect a stray.
 * The handler takes it off the ledger after that, and then queues the Fleet.
 */
static bool is_departure_untold(const struct pass *pass)
{
    struct totals totals = ledger_totals(pass->ctl->ledger, LEVEL_FLEET, pass->fleet->object.key);
    return totals.count > (int64_t)pass->roster.len;
}

bool recovery_is_complete(struct pass *pass)
{
    struct fleet_memory *memory = pass->memory;
    /* By what is stored, not remembered: a restore of etcd can make a Fleet new again. */
    memory->may_launch = json_bool_at(pass->fleet->reported.status, "mayLaunch", false) ||
                         ROSTER_COUNT(&pass->roster, !m->instance->taken_back_id) > 0;
    if (!has_no_foreign_members(pass) || is_departure_untold(pass) ||
        (!memory->may_launch && !are_backends_listed(pass)))
        return false;
    EACH(account, &pass->accounts)
        if (!is_account_settled(pass, account))
            return false;
    memory->may_launch = true;
    return true;
}
