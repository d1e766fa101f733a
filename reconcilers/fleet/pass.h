/* One run of a Fleet's reconciler, and its stages, a file to each. */
#pragma once

#include "reconcilers/cluster/membership.h"
#include "reconcilers/fleet/decide.h"
#include "reconcilers/fleet/memory.h"
#include "reconcilers/tasks.h"

/* API writes of one kind in one run. A large Fleet takes several, and others get a turn between. */
#define MOST_WRITES_PER_PASS 64

struct pass {
    struct controller *ctl;
    const struct fleet *fleet;
    struct fleet_memory *memory;
    struct task_result *result;

    /* What was observed. */
    struct kube_object_list instances; /* with the Fleet's name, whoever made them */
    struct roster roster;
    struct account_list accounts; /* of the namespace */
    struct membership membership;
    struct placement_group *placed;
    struct candidate_list candidates;

    /* What was concluded. */
    struct decision decision;
    struct readiness fault;     /* holds even if every machine is ready */
    struct hindrance hindrance; /* holds while machines are missing */
};

/* Reads the Instances and the PlacementGroup, or reads them again. */
void pass_observe(struct pass *pass);
void pass_clear(struct pass *pass);
bool pass_controls(const struct pass *pass, const struct kube_object *object);
/* Whether the allow-lists of the Fleet and its Cluster name this Backend. */
bool pass_may_use(const struct pass *pass, const struct account *account);
bool pass_is_index_free(const struct pass *pass, int index);

/* What an Instance is made from. */
struct blueprint {
    const struct backend *backend;
    struct offer offer; /* with one zone */
    const char *machine_name;
    int index;
    const char *group;
    const char *taken_back_id;
};

/* members.c */
int members_create(struct pass *pass, const struct blueprint *blueprint);
/* members.c: deletes the Instances that the decision chose. */
int members_remove_chosen(struct pass *pass);

/* recover.c: gives this Fleet the objects that an earlier one of its name left without an owner. */
int recover_objects(struct pass *pass);
/* recover.c: makes an Instance for each machine that has its marks and a free index. */
int recover_machines(struct pass *pass, int *taken);
/* recover.c: whether every machine that the Fleet might already have is accounted for. */
bool recovery_is_complete(struct pass *pass);

/* supply.c: finds the candidates, or the fault that there is none. */
void supply_survey(struct pass *pass);
/* supply.c: as schedule_choose, with the Fleet's own patience for refusals. */
const struct candidate *supply_choose(struct pass *pass, struct pin pin, int count);

/* launch.c: starts as many machines as were decided on. */
int launch_machines(struct pass *pass);
/* launch.c: where the volumes that are kept for this index are. */
struct pin launch_pin_of_volumes(const struct pass *pass, int index);

/* placement.c: gives up, forgets or completes the group, and marks members that must go with it. */
int placement_review(struct pass *pass);
/* placement.c: chooses a place if there is none. *is_ready says whether machines may start in it.
 */
int placement_prepare(struct pass *pass, bool *is_ready);
int placement_take_back(struct pass *pass, const struct account *account,
                        const struct offer *offer);
struct pin placement_pin(const struct placement_group *placed);
/* placement.c: the ledger id of the room that is held for a group's remaining machines. To free. */
char *placement_pool(const char *fleet_key);

/* finalize.c */
int fleet_finalize(struct pass *pass);

/* status.c: the status, the host list and the Events. */
int fleet_report(struct pass *pass);

/* How a Fleet's firewalls stand. */
struct firewalls {
    char digest[32];  /* of the ingress that they were last given */
    struct err error; /* of the last update */
    bool are_behind;
};

/* firewall.c: has them updated if they are behind. */
struct firewalls firewalls_review(struct pass *pass);
/* firewall.c: they were made for an earlier Fleet of this name, whose ingress may have differed. */
void firewalls_doubt(struct pass *pass);

/* hosts.c */
bool hosts_are_current(const struct pass *pass, json_t **files);
int hosts_write(struct pass *pass, json_t *files);
