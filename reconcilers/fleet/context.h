/* The context of one reconcile of a Fleet, and its stages. Each stage has its own file. */
#pragma once

#include "reconcilers/fleet/firewall.h"
#include "reconcilers/fleet/state.h"
#include "reconcilers/scheduling/plan.h"
#include "reconcilers/state/demands.h"
#include "reconcilers/state/membership.h"
#include "reconcilers/state/tasks.h"

/*
 * API writes of one kind in one reconcile. A large Fleet needs several, so other Fleets get a turn.
 */
#define MAX_WRITES_PER_RECONCILE 64

struct fleet_ctx {
    struct controller *ctl;
    const struct fleet *fleet;
    struct fleet_state *state;
    struct task_result *result;

    /* What was observed. */
    struct kube_object_list instances; /* with the Fleet's name, of any owner */
    struct map runs;                   /* from runs_by_machine */
    struct member_list members;
    struct kube_object_list volumes;
    struct account_list accounts; /* of the namespace */
    struct membership membership;
    struct placement_group *placement;
    struct demand_view demand;
    bool yields_to_peers; /* so the snapshot omits the requests: see autoscale_peers.c */
    int waiting_runs;
    int hidden_machines; /* under `autoscale`: whose work cannot be seen */

    /* The planner's inputs and output. */
    struct requirements wanted;
    struct snapshot snapshot;
    struct err env_error;
    struct plan plan;

    /* The results of making the plan and of carrying it out. */
    struct decision decision;
    bool has_launched;
    bool is_fleet_confirmed;       /* a fresh read has shown it to be unchanged */
    struct conditions fault;       /* reported even if every machine is ready */
    struct launch_blocker blocker; /* reported while machines are missing */
};

/* Reads the Instances, the Volumes and the PlacementGroup, or reads them again. */
void fleet_ctx_observe(struct fleet_ctx *ctx);
void fleet_ctx_clear(struct fleet_ctx *ctx);
bool fleet_ctx_controls(const struct fleet_ctx *ctx, const struct kube_object *object);
/* Whether the allow-lists of the Fleet and its Cluster name this Backend. */
bool fleet_ctx_may_use(const struct fleet_ctx *ctx, const struct account *account);
/* snapshot.c: takes a new snapshot and makes a new plan from it. */
void fleet_ctx_plan(struct fleet_ctx *ctx);

/* What an Instance is made from. */
struct instance_template {
    const struct backend *backend;
    struct offer offer; /* with one zone */
    const char *machine_name;
    int index;
    const char *group;
    const char *adopted_id;
    const char *rented_for;
    bool may_not_fit; /* adopted, so its hardware and location must be checked */
    bool is_held;
};

/* nodes.c: whether the spec lacks `nodes`. Nothing is planned until that is filled in. */
bool nodes_is_missing(const struct fleet_ctx *ctx);
/* nodes.c: sets `nodes` to what it was before it was removed, or to 1 in a new Fleet. */
int nodes_fill_in(struct fleet_ctx *ctx);
/*
 * nodes.c: under `autoscale`, removes a `nodes` that was filled in. Without `autoscale` the Fleet
 * would otherwise return to that size, which nobody asked for.
 */
int nodes_take_back(struct fleet_ctx *ctx, bool *has_written);

/*
 * catch_up.c: after a change of the spec, brings the caches up to date with all that was written
 * before it. Call it before they are read.
 */
MUST_CHECK int catch_up_with_spec(struct controller *ctl, const struct fleet *fleet,
                                  struct err *err);
/* catch_up.c: does so now for the Budgets, the Backends and the Cluster. */
MUST_CHECK int catch_up_with_limits(struct controller *ctl, const struct fleet *fleet,
                                    struct err *err);
/* catch_up.c: fails with ERR_CONFLICT if the Fleet has changed since it was read. */
MUST_CHECK int fleet_confirm_unchanged(struct controller *ctl, const struct fleet *fleet,
                                       struct err *err);

/* instances.c */
int members_create(struct fleet_ctx *ctx, const struct instance_template *params);
/* instances.c: deletes the Instances that the decision chose. */
int members_remove_chosen(struct fleet_ctx *ctx);

/* adoption.c: makes this Fleet the owner of what an earlier Fleet of the same name left. */
int adopt_objects(struct fleet_ctx *ctx);
/* adoption.c: creates an Instance for each machine that the plan adopts. */
int adopt_machines(struct fleet_ctx *ctx);
/* adoption.c: returns new annotations for an Instance that is adopted beyond `nodes`. */
json_t *hold_annotations(const struct fleet *fleet);
/* adoption.c: removes those annotations once the hold has ended, so that it cannot start again. */
int adoption_end_hold(struct fleet_ctx *ctx);
/* adoption.c: records which substitutes must go later, when they will no longer be recent. */
int adoption_record_displaced(struct fleet_ctx *ctx);

/* shortage.c: keeps rejected offers from being retried while the Fleet is trying the others. */
void shortage_record_search(struct fleet_ctx *ctx);
/* shortage.c: allows the rejected offers again, if the delay after the last round has passed. */
void shortage_begin_round(struct fleet_ctx *ctx);
/* shortage.c: has the Fleet queued when room becomes free under any spending limit. */
void shortage_await_room(struct fleet_ctx *ctx);
/* shortage.c: keeps the plan's stock report for the status. */
void shortage_record_stock(struct fleet_ctx *ctx);
/* shortage.c: records that the plan found no offer, and schedules the next round. */
void shortage_record(struct fleet_ctx *ctx);

/* workloads.c: what is known to run on the machines. */
struct workloads_state workloads_of(const struct fleet_ctx *ctx);
/* workloads.c: asks the joined cluster what runs there, if the plan depends on that. */
void workloads_await(struct fleet_ctx *ctx);

/* replacements.c: cancels the reservations that no replacement needs any more. */
void replacements_release(struct fleet_ctx *ctx);
/* replacements.c: reserves room for replacements. A member that gets none is not removed. */
void replacements_reserve(struct fleet_ctx *ctx);

/* preemption.c: marks the members that have had notice, and has the others watched for it. */
void preemption_observe(struct fleet_ctx *ctx);

/* launch.c: starts the machines that the plan assigns. */
int launch_machines(struct fleet_ctx *ctx);

/* placement.c: marks the group as whole, or deletes it and marks its members for removal. */
int placement_sync(struct fleet_ctx *ctx);
/* placement.c: deletes the group, or reserves room for it and creates it, as the plan says. */
int placement_prepare(struct fleet_ctx *ctx, bool *has_room);
int placement_adopt(struct fleet_ctx *ctx, const struct account *account,
                    const struct offer *offer);

/* finalize.c */
int fleet_finalize(struct fleet_ctx *ctx);

/* status.c: the status, the host list and the Events. */
int fleet_report(struct fleet_ctx *ctx);

/* setup.c: whether `setup` has failed so often in a row that another launch would be wasted. */
bool setup_stops_launches(const struct fleet_ctx *ctx);
/*
 * setup.c: sets the Fleet to Stalled if failures of `setup` block it, and returns whether it did.
 */
bool setup_evaluate(const struct fleet_ctx *ctx, const char *summary, struct conditions *out);

/* ssh_tasks.c: queues the ready Instances whose checks or configuration are due. */
void ssh_tasks_queue_due(const struct fleet_ctx *ctx);

/* access.c: keeps the Fleet from being Ready until a change has reached all its machines. */
void access_evaluate(const struct fleet_ctx *ctx, const struct firewalls *firewalls,
                     struct conditions *out);

/* hosts.c */
bool hosts_are_current(const struct fleet_ctx *ctx, json_t **files);
int hosts_write(struct fleet_ctx *ctx, json_t *files);

/* mesh.c: whether the status has another port than the Cluster. Nothing is planned until it agrees.
 */
bool mesh_port_is_stale(const struct fleet_ctx *ctx);
int mesh_port_store(struct fleet_ctx *ctx);

/* service.c: adds to the status, and keeps the Fleet from being Ready until its Service is right.
 */
void service_report(const struct fleet_ctx *ctx, json_t *status, struct conditions *out);
