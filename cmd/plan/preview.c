#include "cmd/plan/preview.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cmd/plan/fleet_plan.h"
#include "cmd/plan/volumes.h"
#include "reconcilers/api/names.h"
#include "reconcilers/common/unmanaged.h"
#include "reconcilers/scheduling/adoption.h"
#include "reconcilers/scheduling/colocate.h"
#include "reconcilers/scheduling/unmatched.h"

static MUST_CHECK int check_cluster(const struct plan_preview *preview,
                                    const struct cluster *cluster, struct err *err)
{
    if (cluster->invalid)
        return err_set(err, ERR_INVALID, "%s", cluster->invalid);
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    EACH(other, preview)
        if (other->wanted.cluster == cluster)
            *PUSH(&fleets) = kube_object_ref(other->fleet);
    return cluster->network.port ? network_check_size(&cluster->network, &fleets, 0, err) : 0;
}

static void warn_about_network(const struct plan_preview *preview, struct fleet_plan *fleet_plan)
{
    const struct cluster *cluster = fleet_plan->wanted.cluster;
    struct err why;
    if (cluster && check_cluster(preview, cluster, &why) < 0)
        strlist_addf(&fleet_plan->warnings, "Cluster %s is refused: %s", cluster->object.name,
                     why.text);
    AUTO_FREE char *outdated = members_describe_outside_mesh(&fleet_plan->members, cluster);
    if (outdated)
        strlist_add(&fleet_plan->warnings, outdated);
}

/* A Cluster's location is that of its machines. If it has none, a location is chosen. */
static struct cluster_state state_of_cluster(const struct plan_preview *preview,
                                             const struct fleet_plan *fleet_plan)
{
    const struct cluster *cluster = fleet_plan->wanted.cluster;
    struct err why;
    struct cluster_state state = { .is_usable = cluster && !cluster->object.deleted_wall_ms &&
                                                check_cluster(preview, cluster, &why) == 0 };
    if (!cluster || !cluster->colocate)
        return state;

    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    EACH(other, preview) {
        EACH(member, &other->members) {
            if (!text_equal(fleet_plan_cluster_of(other, member), cluster->object.key))
                continue;
            state.has_machines = true;
            state.place = (struct location_constraint){ .backend = member->backend,
                                                        .region = member->offer.region };
            return state;
        }
        EACH(volume, &other->volumes)
            *PUSH(&volumes) = kube_object_ref(*volume);
        if (other->wanted.cluster == cluster)
            *PUSH(&fleets) = kube_object_ref(other->fleet);
    }
    struct colocation place =
        colocate_choose(cluster, &fleets, &fleet_plan->accounts, &volumes, NULL);
    state.place = (struct location_constraint){ .backend = place.backend, .region = place.region };
    state.conflict = place.conflict;
    return state;
}

/* The UID of the Run for which the Fleet rents nothing now, or NULL. An edit ends that pause. */
static const char *paused_run_of(const struct fleet *fleet)
{
    const json_t *status = fleet->reported.status;
    bool is_in_force =
        json_int_at(status, "observedGeneration", -1) == fleet->object.generation &&
        timestamp_or_zero(json_string_at(status, "runPause.until")) > clock_wall_ms();
    return is_in_force ? json_string_at(status, "runPause.uid") : NULL;
}

static void ask_planner(const struct plan_preview *preview, struct fleet_plan *fleet_plan,
                        struct plan *out)
{
    AUTO_CLEAR(snapshot) struct snapshot snapshot = fleet_plan_snapshot(preview, fleet_plan);
    snapshot.cluster = state_of_cluster(preview, fleet_plan);
    if (fleet_plan->fleet->autoscale.is_on)
        snapshot.demand.of_runs = run_demand_of(fleet_plan->fleet, &fleet_plan->waiting_runs,
                                                paused_run_of(fleet_plan->fleet),
                                                &fleet_plan->volumes, &fleet_plan->members);
    plan_make(&fleet_plan->wanted, &snapshot, out);
}

/* A new Fleet launches nothing until each Backend that it may use has been listed once. */
static void warn_unlisted_backends(const struct plan_preview *preview,
                                   struct fleet_plan *fleet_plan)
{
    if (fleet_plan->members.len || fleet_plan->fleet->nodes == 0 ||
        json_bool_at(fleet_plan->fleet->reported.status, "mayLaunch", false))
        return;
    AUTO_CLEAR(snapshot) struct snapshot snapshot = fleet_plan_snapshot(preview, fleet_plan);
    AUTO_CLEAR(strlist) struct strlist unlisted = { 0 };
    find_unlisted_backends(&fleet_plan->wanted, &snapshot, &unlisted);
    EACH(name, &unlisted) {
        if (snapshot_account(&snapshot, *name))
            strlist_addf(&fleet_plan->warnings,
                         "nothing starts until the controller has reached Backend %s once; fix it, "
                         "or exclude it with `backends` or `regions`",
                         *name);
        else
            strlist_addf(&fleet_plan->warnings, "nothing starts until Backend %s exists", *name);
    }
}

/* The plan is still shown, because it happens as soon as the joined cluster answers. */
static void warn_unreachable_server(struct fleet_plan *fleet_plan)
{
    const struct cluster *cluster = fleet_plan->wanted.cluster;
    if (!cluster || !cluster->join || fleet_plan->changes.len == 0)
        return;
    const struct conditions *its = &cluster->reported.conditions;
    if (text_equal(its->reason, REASON_CLOUD_UNREACHABLE) ||
        text_equal(its->reason, REASON_CREDENTIALS_MISSING) ||
        text_equal(its->reason, REASON_CREDENTIALS_REJECTED) ||
        text_equal(its->reason, REASON_ENDPOINT_NOT_ALLOWED))
        strlist_addf(&fleet_plan->warnings,
                     "nothing starts or is replaced while Cluster %s is %s: %s",
                     cluster->object.name, its->reason, text_or(its->message, ""));
}

static bool is_backend_paused(const struct fleet_plan *fleet_plan, const struct member *member)
{
    EACH(account, &fleet_plan->accounts)
        if (text_equal(account->backend->object.name, member->backend))
            return account->backend->paused;
    return false;
}

static const char *reason_to_end(const struct fleet_plan *fleet_plan, const struct member *member)
{
    static const char *const reasons[] = {
        [REMOVAL_OVER_BUDGET] = "over budget",
        [REMOVAL_FAILED] = "failed",
        [REMOVAL_EXPIRED] = "expired",
        [REMOVAL_SURPLUS] = "surplus",
        [REMOVAL_OUTDATED] = "outdated",
        [REMOVAL_UNHEALTHY] = "unhealthy",
        [REMOVAL_RELOCATE] = "stranded",
        [REMOVAL_SUBSTITUTE] = "stand-in",
        [REMOVAL_IDLE] = "idle",
        [REMOVAL_PREEMPTED] = "preempted",
    };
    if (fleet_plan->fleet->object.deleted_wall_ms)
        return fleet_plan->fleet->retains ? NULL : "already ending";
    if ((fleet_plan->fleet->paused && member->removal != REMOVAL_OVER_BUDGET) ||
        is_backend_paused(fleet_plan, member))
        return NULL;
    return member->is_deleting ? "already ending" : reasons[member->removal];
}

/* Simulates time: the members that were chosen are deleted, and starting ones become ready. */
static bool advance(struct plan_preview *preview, struct fleet_plan *fleet_plan)
{
    bool has_changed = false;
    int grouped = 0;
    size_t kept = 0;
    EACH(member, &fleet_plan->members) {
        const char *why = reason_to_end(fleet_plan, member);
        if (why) {
            char index[16];
            snprintf(index, sizeof(index), "%d", member->index);
            if (!member->is_surplus)
                map_entry(&fleet_plan->vacated, index);
            fleet_plan_end(preview, fleet_plan, member, why);
            continue;
        }
        if ((!member->was_ready || member->is_unobserved) && !member->has_failed) {
            member->is_ready = member->was_ready = member->is_rented = true;
            member->is_unobserved = false;
            has_changed = true;
        }
        member->removal = REMOVAL_NONE;
        member->is_surplus = false;
        grouped += member->is_grouped;
        fleet_plan->members.items[kept++] = *member;
    }
    fleet_plan->members.len = kept;
    fleet_plan->group.was_whole |= grouped > 0 && (int)kept >= fleet_plan->wanted.scaling.nodes;
    if (grouped == 0) {
        has_changed |= fleet_plan->group.was_whole || fleet_plan->group.is_deleting;
        fleet_plan->group = (struct group_state){ 0 };
    }
    return has_changed;
}

static void record_blocker(struct fleet_plan *fleet_plan, const struct plan *plan)
{
    fleet_plan->missing = plan->decision.missing;
    fleet_plan->blocker = plan->blocker;
    fleet_plan->surplus = plan->surplus;
    if (plan->fault.kstatus)
        launch_block(&fleet_plan->blocker, plan->fault.reason, "%s", plan->fault.message);
    if (fleet_plan->fleet->paused && !fleet_plan->fleet->invalid)
        launch_block(&fleet_plan->blocker, REASON_PAUSED,
                     "no machine is launched or deleted while the Fleet is paused");
}

/* Returns whether there was anything to adopt. */
static bool adopt(struct plan_preview *preview, struct fleet_plan *fleet_plan,
                  const struct plan *plan)
{
    EACH(adoption, &plan->adoptions)
        fleet_plan_adopt(preview, fleet_plan, adoption);
    return plan->adoptions.len > 0;
}

/* Returns whether the plan has made a group, in which machines can now be planned. */
static bool form_group(struct fleet_plan *fleet_plan, const struct plan *plan)
{
    const struct candidate *place = plan->group_offer;
    if (!place || fleet_plan->group.place.backend)
        return false;
    fleet_plan->group = (struct group_state){
        .place = { place->account->backend->object.name, place->offer.region, place->zone,
                   place->offer.instance_type, place->fabric_name },
        .is_ready = true,
    };
    return true;
}

/* Returns whether anything happened. */
static bool simulate_round(struct plan_preview *preview, struct fleet_plan *fleet_plan)
{
    size_t changes = fleet_plan->changes.len;
    AUTO_CLEAR(plan) struct plan plan = { 0 };
    ask_planner(preview, fleet_plan, &plan);
    if (adopt(preview, fleet_plan, &plan) || form_group(fleet_plan, &plan))
        return true;

    record_blocker(fleet_plan, &plan);
    fleet_plan->wanted.scaling.nodes = plan.nodes;
    member_list_clear(&fleet_plan->members);
    fleet_plan->members = members_copy(&plan.members);
    if (plan.decision.missing == 0)
        map_clear(&fleet_plan->vacated);
    EACH(launch, &plan.launches)
        fleet_plan_start(preview, fleet_plan, launch);
    bool has_changed = advance(preview, fleet_plan);
    return has_changed || fleet_plan->changes.len != changes ||
           (plan.deletes_group && !fleet_plan->group.place.backend);
}

/* Running machines count against the limits before any Fleet launches. */
static void adopt_all(struct plan_preview *preview, struct fleet_plan *fleet_plan)
{
    for (bool has_more = true; has_more;) {
        AUTO_CLEAR(plan) struct plan plan = { 0 };
        ask_planner(preview, fleet_plan, &plan);
        has_more = adopt(preview, fleet_plan, &plan);
    }
}

/* Machines that are in no Fleet of this owner still count against the limits. */
static void count_other_machines(struct plan_preview *preview, const struct account_list *accounts)
{
    EACH(object, &preview->applied->instances) {
        const struct instance *instance = as_instance(*object);
        if (*instance->owner && !cost_tracker_holds(preview->costs, instance->machine_name))
            cost_tracker_add_instance(preview->costs, instance);
    }
    EACH(account, accounts)
        unmanaged_count(preview->costs, account, preview->owner, NULL);
}

static void finish(struct fleet_plan *fleet_plan)
{
    const struct fleet *fleet = fleet_plan->fleet;
    fleet_plan_volumes_finish(fleet_plan);
    warn_unreachable_server(fleet_plan);
    fleet_plan->outdated = MEMBERS_COUNT(&fleet_plan->members, m->is_outdated);
    int replaceable = MEMBERS_COUNT(&fleet_plan->members, m->is_outdated && !m->is_protected);
    int surplus = (int)fleet_plan->members.len - fleet_max_nodes(fleet);
    if (!fleet_plan->missing && !(fleet->rolling && replaceable) && !fleet->paused &&
        !fleet->invalid)
        fleet_plan->blocker.reason = NULL;
    if (fleet_plan->surplus.reason && !fleet_plan->blocker.reason)
        fleet_plan->blocker = fleet_plan->surplus;
    if (fleet->paused || fleet->object.deleted_wall_ms)
        return;

    if (!fleet->invalid)
        requirements_warn_unmatched(&fleet_plan->wanted, &fleet_plan->accounts,
                                    &fleet_plan->warnings);
    if (paused_run_of(fleet))
        strlist_addf(&fleet_plan->warnings,
                     "a Run could get only some of its machines, so none is rented for it, or for "
                     "the Runs behind it, until %s",
                     json_string_at(fleet->reported.status, "runPause.until"));
    if (fleet_plan->outdated)
        strlist_addf(&fleet_plan->warnings, "%d would stay outdated: %s", fleet_plan->outdated,
                     !fleet->rolling ? "update.strategy is OnDelete"
                     : replaceable   ? "the update goes on as soon as they can be replaced"
                                     : "they are protected");
    if (surplus > 0 && !fleet_plan->surplus.reason)
        strlist_addf(&fleet_plan->warnings, "%d more than `nodes` would stay: %s", surplus,
                     fleet->manual_scale_down ? "scaleDown is Manual"
                     : MEMBERS_COUNT(&fleet_plan->members, m->run != NULL)
                         ? "Runs hold them"
                         : "they are protected, or their Backend is paused");
}

void plan_preview_run(struct plan_preview *preview, const struct account_list *accounts)
{
    preview->costs = cost_tracker_new();
    EACH(fleet, &preview->applied->fleets)
        PUSH(preview)->fleet = as_fleet(*fleet);
    EACH(fleet_plan, preview)
        fleet_plan_begin(preview, fleet_plan, accounts);
    EACH(fleet_plan, preview) {
        warn_unlisted_backends(preview, fleet_plan);
        warn_about_network(preview, fleet_plan);
        adopt_all(preview, fleet_plan);
    }
    count_other_machines(preview, accounts);

    /* A machine that one Fleet deletes may leave room under a limit for another Fleet. */
    for (bool is_moving = true; is_moving;) {
        is_moving = false;
        EACH(fleet_plan, preview)
            while (simulate_round(preview, fleet_plan))
                is_moving = true;
    }
    EACH(fleet_plan, preview)
        finish(fleet_plan);
}

void plan_preview_clear(struct plan_preview *preview)
{
    EACH(fleet_plan, preview)
        fleet_plan_clear(fleet_plan);
    free(preview->items);
    cost_tracker_free(preview->costs);
}
