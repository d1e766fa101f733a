/*
 * The last look before anything is rented. An Instance that this process did not make is held to
 * everything that its Fleet would check, so one that was forged or restored rents nothing new.
 */
#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/parts.h"
#include "reconcilers/backend/strays.h"
#include "reconcilers/fleet/schedule.h"
#include "reconcilers/instance/steps.h"

static enum permit wait_for(struct run *run, const char *reason, const char *what)
{
    if (!run->attempt->machine.id)
        run_report(run, PHASE_PENDING, reason, "waiting for %s", what);
    return PERMIT_WAIT;
}

/* The offer as the cloud describes it today, with the driver's own detail. */
static bool find_offer(const struct run *run, struct offer *out)
{
    const struct offer *bought = &run->instance->offer;
    struct account_list one = { (struct account *)&run->account, 1 };
    struct offer_search search = { run->fleet, run->membership.cluster, &one,
                                   .any_standing = true };
    AUTO_CLEAR(candidate_list) struct candidate_list candidates = { 0 };
    candidates_find(&search, &candidates);
    EACH(candidate, &candidates) {
        const struct offer *offer = &candidate->offer;
        if (offer->region == bought->region && offer->instance_type == bought->instance_type &&
            offer->spot == bought->spot && candidate->zone == bought->zones &&
            offer->price <= bought->price) {
            *out = *offer;
            return true;
        }
    }
    return false;
}

static bool holds_another_attempt(const struct run *run, const struct account *account)
{
    struct sightings machines = inventory_of_fleet(account->inventory, run->fleet->hashes);
    EACH(sighting, &machines)
        if (sighting->index == run->instance->index && sighting_is_stray(run->ctl, sighting))
            return true;
    return false;
}

/* The attempt that took the place of a restored Instance may have gone to any Backend. */
static enum permit check_index(struct run *run)
{
    AUTO_CLEAR(account_list) struct account_list accounts = { 0 };
    accounts_in(run->ctl, run->instance->object.namespace, &accounts);
    bool is_searched = true;
    EACH(account, &accounts) {
        if (holds_another_attempt(run, account))
            return PERMIT_NEVER;
        is_searched &=
            !account->is_starting && !account_expects_stray(run->ctl, account, run->fleet->hashes);
    }
    if (is_searched)
        return PERMIT_GO;
    task_again(run->result, SECOND_MS);
    return wait_for(run, REASON_PROVISIONING, "the Backends to be searched for lost machines");
}

static bool is_fleet_overfull(const struct run *run)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(run->ctl->instances.cache, INSTANCES_BY_FLEET, run->instance->fleet_key,
                    &instances);
    int count = 0;
    EACH(instance, &instances)
        count += !(*instance)->deleted_ms &&
                 instance_is_ours((const struct instance *)*instance, run->ctl->owner);
    return count > run->fleet->nodes + (run->fleet->rolling ? run->fleet->max_surge : 0);
}

static bool is_within_ceilings(const struct run *run)
{
    const struct instance *instance = run->instance;
    struct charge charge = charge_of_instance(instance);
    struct ceilings ceilings =
        ceilings_of(run->fleet, run->account.backend, run->membership.cluster);
    struct err ignored;
    return ledger_check(run->ctl->ledger, &charge, &ceilings, instance->machine_name, &ignored) ==
           0;
}

static enum permit check_group(struct run *run)
{
    if (!run->instance->group)
        return PERMIT_GO;
    AUTO(placement_group)
    struct placement_group *placed =
        kube_cache_get(run->ctl->groups.cache, run->instance->fleet_key);
    if (!placed || !text_equal(placed->group.name, run->instance->group) ||
        (placed->object.deleted_ms && !placed->was_whole))
        return PERMIT_NEVER;
    if (placed->reported.readiness.standing == STANDING_READY)
        return PERMIT_GO;
    task_again(run->result, SECOND_MS);
    return wait_for(run, REASON_PROVISIONING, "its PlacementGroup");
}

/* Whether the spec is still the one that the Instance was made from, as far as it matters. */
static bool is_wanted(const struct run *run)
{
    const struct fleet *fleet = run->fleet;
    const struct instance *instance = run->instance;
    return text_equal(instance->shape, fleet->shape) &&
           text_equal(instance->selection, fleet->selection) &&
           !fleet_is_expired(fleet, clock_wall_ms()) && !instance->taken_back_id;
}

enum permit permit_launch(struct run *run, enum presence presence, struct offer *offer)
{
    const struct fleet *fleet = run->fleet;
    if (!fleet || fleet->object.deleted_ms || fleet->invalid)
        return wait_for(run, REASON_PROVISIONING, "a valid Fleet that controls this Instance");
    if (!run->account.backend)
        return presence == PRESENCE_ABSENT ? PERMIT_NEVER : PERMIT_WAIT;

    *offer = run->instance->offer;
    bool is_fresh = note_get_offer(run->ctl, run->instance, offer);
    /* The machine is rented already; what is left is to finish it. */
    if (presence == PRESENCE_KNOWN) {
        if (!is_fresh && !find_offer(run, offer) && run->account.is_starting)
            return PERMIT_WAIT;
        return PERMIT_GO;
    }

    if (!is_wanted(run) || run->account.backend->object.deleted_ms || !is_within_ceilings(run))
        return PERMIT_NEVER;
    if (run->account.is_starting || run->membership.is_starting)
        return PERMIT_WAIT;
    if (!run->account.is_usable)
        return wait_for(run, REASON_BACKEND_NOT_READY, "its Backend to be ready");
    if (fleet->cluster && !run->membership.is_usable) {
        task_again(run->result, 2 * SECOND_MS);
        return wait_for(run, REASON_CLUSTER_NOT_READY, "its Cluster to be ready");
    }
    if (is_fresh ? !demand_accepts(&fleet->demand, offer) : !find_offer(run, offer))
        return PERMIT_NEVER;
    /* Its Fleet has just looked, unless the launch has gone on: a listing may have shown more. */
    enum permit by_index = is_fresh && !run->note.has_sent ? PERMIT_GO : check_index(run);
    if (by_index != PERMIT_GO)
        return by_index;
    if ((!is_fresh && is_fleet_overfull(run)) ||
        parts_are_being_removed(run->ctl, run->account.backend, fleet->hashes)) {
        task_again(run->result, SECOND_MS);
        return PERMIT_WAIT;
    }
    return check_group(run);
}
