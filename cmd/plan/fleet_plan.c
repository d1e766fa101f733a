#include "cmd/plan/fleet_plan.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/client/lookup.h"
#include "cmd/plan/volumes.h"
#include "reconcilers/api/run.h"
#include "reconcilers/scheduling/budgets.h"

const char *fleet_plan_cluster_of(const struct fleet_plan *fleet_plan, const struct member *member)
{
    return member->instance ? member->instance->cluster_key : fleet_plan->fleet->cluster_key;
}

/* To free. A machine that is yet to be rented has no name. */
static char *cost_id(const struct fleet_plan *fleet_plan, const struct member *member)
{
    return member->machine_name ? xstrdup(member->machine_name)
                                : xasprintf("%s %d", fleet_plan->fleet->object.key, member->index);
}

static int64_t cost_of(const struct member *member)
{
    return member->offer.price == MONEY_NONE ? 0 : member->offer.price;
}

static void add_cost(struct plan_preview *preview, struct fleet_plan *fleet_plan,
                     const struct member *member)
{
    fleet_plan->nodes_after++;
    fleet_plan->cost_after += cost_of(member);

    /* The planner has checked the limits already, and they do not apply to a running machine. */
    static const struct cost_limits none = { { MONEY_NONE, MONEY_NONE, MONEY_NONE },
                                             .backend_instances = -1 };
    AUTO_FREE char *id = cost_id(fleet_plan, member);
    AUTO_FREE char *backend_key = neighbour_key(&fleet_plan->fleet->object, member->backend);
    struct cost_item item = {
        .keys = { fleet_plan->fleet->object.key, backend_key,
                  fleet_plan_cluster_of(fleet_plan, member) },
        .region = member->offer.region,
        .price = member->offer.price,
        .count = 1,
    };
    struct err impossible;
    IGNORE_FAILURE(cost_tracker_reserve(preview->costs, id, &item, &none, &impossible));
}

static void record(struct fleet_plan *fleet_plan, enum action action, const struct member *member,
                   const char *why)
{
    struct planned_machine machine = { member->index, member->machine_name, member->backend,
                                       member->offer };
    *PUSH(&fleet_plan->changes) = (struct change){ action, machine, why };
}

static void add_member(struct plan_preview *preview, struct fleet_plan *fleet_plan,
                       enum action action, struct member member)
{
    member.was_ready = member.is_rented = true;
    member.unhealthy_ms = NEVER_MS;
    add_cost(preview, fleet_plan, &member);
    record(fleet_plan, action, &member, NULL);
    members_insert(&fleet_plan->members, member);
}

void fleet_plan_start(struct plan_preview *preview, struct fleet_plan *fleet_plan,
                      const struct assignment *launch)
{
    struct member member = {
        .index = launch->index,
        .backend = launch->candidate->account->backend->object.name,
        .offer = launch->candidate->offer,
        .is_grouped = fleet_plan->wanted.is_grouped,
        .is_ready = true,
    };
    member.offer.zones = launch->candidate->zone;
    add_member(preview, fleet_plan, ACTION_START, member);
}

void fleet_plan_adopt(struct plan_preview *preview, struct fleet_plan *fleet_plan,
                      const struct adoption *adoption)
{
    const struct machine *machine = &adoption->listed->machine;
    struct member member = {
        .index = adoption->listed->index,
        .machine_name = machine->name,
        .backend = adoption->account->backend->object.name,
        .offer = adoption->offer,
        .is_grouped = adoption->is_grouped,
        .is_adopted = true,
        .is_outdated = adoption->is_outdated,
        .is_held = adoption->is_held,
        .held_at_nodes = fleet_max_nodes(fleet_plan->fleet),
        .is_ready = machine->state == MACHINE_RUNNING,
    };
    member.offer.stock = STOCK_UNKNOWN;
    member.offer.minimum_minutes = 0;
    if (member.is_grouped && !fleet_plan->group.place.backend)
        fleet_plan->group = (struct group_state){
            .place = { member.backend, member.offer.region, member.offer.zones,
                       member.offer.instance_type, NULL },
            .was_whole = true,
            .is_ready = true,
        };
    add_member(preview, fleet_plan, ACTION_ADOPT, member);
    map_entry(&fleet_plan->machines, machine->name);

    /* It is being paid for already. */
    fleet_plan->nodes_before++;
    fleet_plan->cost_before += cost_of(&member);
}

void fleet_plan_end(struct plan_preview *preview, struct fleet_plan *fleet_plan,
                    const struct member *member, const char *why)
{
    record(fleet_plan, ACTION_END, member, why);
    fleet_plan_volumes_release(fleet_plan, member);
    AUTO_FREE char *id = cost_id(fleet_plan, member);
    cost_tracker_remove(preview->costs, id);
    fleet_plan->nodes_after--;
    fleet_plan->cost_after -= cost_of(member);
}

static void find_untracked(const struct fleet_plan *fleet_plan, struct snapshot *snapshot)
{
    EACH(account, &fleet_plan->accounts) {
        struct listed_machines machines =
            inventory_of_fleet(account->inventory, fleet_plan->fleet->hashes);
        EACH(listed, &machines)
            if (text_equal(listed->scope.owner, snapshot->owner) &&
                listed->machine.state != MACHINE_ENDING &&
                !map_has(&fleet_plan->machines, listed->machine.name))
                *PUSH(&snapshot->untracked) =
                    (struct untracked_machine){ account, listed, true, clock_wall_ms() };
    }
}

struct snapshot fleet_plan_snapshot(const struct plan_preview *preview,
                                    const struct fleet_plan *fleet_plan)
{
    struct snapshot snapshot = {
        .owner = preview->owner,
        .is_owner_derived = preview->is_owner_guessed,
        .members = &fleet_plan->members,
        .accounts = &fleet_plan->accounts,
        .volumes = fleet_plan->volumes,
        .group = fleet_plan->group,
        /* The controller may reach a Backend that this command cannot. A warning says so. */
        .were_backends_listed = true,
        .workloads.by_machine = preview->workloads,
        .env = json_incref(json_object_get(preview->applied->envs, fleet_plan->fleet->object.key)),
        .history.vacated = &fleet_plan->vacated,
        .costs = preview->costs,
    };
    snapshot_add_foreign(&snapshot, &fleet_plan->instances);
    find_untracked(fleet_plan, &snapshot);
    return snapshot;
}

static struct budget_limits budget_limits_in(const struct applied_objects *applied,
                                             const char *namespace)
{
    const struct spend nothing = { .at_wall_ms = applied->read_wall_ms };
    const struct spend *spend = map_get(&applied->spends, namespace);
    struct budget_limits limits =
        budget_limits_of(&applied->budgets, namespace, spend ? spend : &nothing);
    /* A Budget in the manifests may release at once, though no status says so yet. */
    EACH(budget, &applied->budgets)
        if (spend && text_equal((*budget)->namespace, namespace) &&
            budget_outlook(as_budget(*budget), spend).release_wall_ms == spend->at_wall_ms)
            budget_limits_release(&limits, as_budget(*budget));
    return limits;
}

/* The Runs that borrow the Fleet's machines, or wait to. */
static void find_runs(const struct applied_objects *applied, struct fleet_plan *fleet_plan)
{
    EACH(object, &applied->all_runs) {
        const struct run *run = as_run(*object);
        if (run->owns_fleet || !text_equal(run->fleet_key, fleet_plan->fleet->object.key))
            continue;
        if (run_is_in_line(run))
            *PUSH(&fleet_plan->waiting_runs) = kube_object_ref(run);
        EACH(member, &fleet_plan->members)
            if (run->status.stage && run_rank_of(run, member->instance) >= 0)
                member->run = run->object.name;
    }
    runs_sort_by_turn(&fleet_plan->waiting_runs);
}

void fleet_plan_begin(struct plan_preview *preview, struct fleet_plan *fleet_plan,
                      const struct account_list *accounts)
{
    const struct applied_objects *applied = preview->applied;
    const struct fleet *fleet = fleet_plan->fleet;
    const struct cluster *cluster = objects_find(&applied->clusters, fleet->cluster_key);
    fleet_plan->wanted = requirements_of_fleet(fleet, cluster, clock_wall_ms());
    fleet_plan->wanted.budget = budget_limits_in(applied, fleet->object.namespace);
    fleet_plan->wanted.scaling.batch_size = 0; /* it changes the speed, not the outcome */
    EACH(account, accounts)
        if (text_equal(account->backend->object.namespace, fleet->object.namespace))
            *PUSH(&fleet_plan->accounts) = *account;

    EACH(object, &applied->instances) {
        const struct instance *instance = as_instance(*object);
        if (!text_equal(instance->fleet_key, fleet->object.key))
            continue;
        *PUSH(&fleet_plan->instances) = kube_object_ref(instance);
        map_entry(&fleet_plan->machines, instance->machine_name);
    }
    const struct placement_group *placement = objects_find(&applied->groups, fleet->object.key);
    fleet_plan->group = group_state_of(placement);
    fleet_plan->group.is_ready = placement != NULL;
    members_build(&(struct member_source){ fleet, cluster, placement, preview->owner },
                  &fleet_plan->instances, &fleet_plan->members);
    find_runs(applied, fleet_plan);
    EACH(member, &fleet_plan->members)
        add_cost(preview, fleet_plan, member);
    fleet_plan_volumes_begin(preview, fleet_plan);
    fleet_plan->nodes_before = fleet_plan->nodes_after;
}

void fleet_plan_clear(struct fleet_plan *fleet_plan)
{
    free(fleet_plan->changes.items);
    strlist_clear(&fleet_plan->warnings);
    free(fleet_plan->accounts.items);
    kube_object_list_clear(&fleet_plan->instances);
    kube_object_list_clear(&fleet_plan->volumes);
    kube_object_list_clear(&fleet_plan->waiting_runs);
    EACH(destroyed, &fleet_plan->destroyed_volumes)
        kube_object_unref(destroyed->volume);
    free(fleet_plan->destroyed_volumes.items);
    member_list_clear(&fleet_plan->members);
    map_clear(&fleet_plan->machines);
    map_clear(&fleet_plan->vacated);
}
