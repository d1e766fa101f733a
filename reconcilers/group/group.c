/* The PlacementGroup reconciler: the cloud's object, before the first member and after the last. */
#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/account.h"
#include "reconcilers/fate.h"
#include "reconcilers/notes.h"
#include "reconcilers/refusals.h"
#include "reconcilers/report.h"
#include "reconcilers/tasks.h"

#define STEP_MS SECOND_MS

static int write_status(struct controller *ctl, const struct placement_group *placed,
                        struct readiness *readiness, const char *id, struct err *err)
{
    json_auto_t *status = json_pack("{s:s*, s:O*}", "providerID", id, "wasWhole",
                                    json_at(placed->reported.status, "wasWhole"));
    struct report report = { ctl->groups, &placed->object, &placed->reported, readiness, status };
    return report_write(&report, err);
}

static void remember_refusal(struct controller *ctl, const struct account *account,
                             const struct placement_group *placed, const struct err *why)
{
    const struct group *group = &placed->group;
    struct offer offer = { group->region, group->instance_type, .spot = placed->spot };
    AUTO(fleet) struct fleet *fleet = kube_cache_get(ctl->fleets.cache, placed->object.key);
    struct request_for request = {
        account->backend,
        &offer,
        group->zone,
        group->fabric_name,
        fleet ? fleet->reservation : NULL,
    };
    /* The quota is of groups, so it says nothing of single machines elsewhere. */
    struct err here = *why;
    here.kind = ERR_NO_CAPACITY;
    refusals_add(ctl->refusals, &request, &here);
}

static int provide(struct controller *ctl, const struct account *account,
                   const struct placement_group *placed, struct task_result *result)
{
    struct cloud *c = account->cloud;
    AUTO_CLEAR(readiness) struct readiness readiness = { 0 };
    AUTO_FREE char *id = NULL;
    struct err why = { 0 };
    if (!c->driver->group_create || c->driver->group_create(c, &placed->group, &id, &why) == 0) {
        readiness_set(&readiness, STANDING_READY, REASON_READY, "the place is ready for machines");
        return write_status(ctl, placed, &readiness, id, &result->err);
    }

    if (why.kind == ERR_NO_CAPACITY || why.kind == ERR_QUOTA) {
        remember_refusal(ctl, account, placed, &why);
        readiness_set(&readiness, STANDING_RECONCILING,
                      why.kind == ERR_QUOTA ? REASON_QUOTA_EXCEEDED : REASON_NO_CAPACITY, "%s",
                      why.text);
    } else if (why.kind == ERR_INVALID || why.kind == ERR_DENIED) {
        readiness_set(&readiness, STANDING_STALLED, REASON_LAUNCH_FAILING, "%s", why.text);
    } else {
        readiness_set(&readiness, STANDING_RECONCILING, REASON_PROVISIONING, "%s", why.text);
    }
    if (write_status(ctl, placed, &readiness, NULL, &result->err) < 0)
        return -1;
    result->err = why;
    return -1;
}

static bool has_members(struct controller *ctl, const struct placement_group *placed)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, placed->object.key, &instances);
    EACH(instance, &instances)
        if (text_equal(((const struct instance *)*instance)->group, placed->group.name))
            return true;
    return false;
}

/* Machines that were left running, with no Instance, may be in the group. */
static bool has_retained_machines(struct controller *ctl, const struct account *account,
                                  const struct placement_group *placed)
{
    struct scope scope = scope_of_fleet(ctl->owner, placed->object.namespace, placed->object.name);
    if (account_expects_stray(ctl, account, scope.hashes))
        return true;
    struct sightings machines = inventory_of_fleet(account->inventory, scope.hashes);
    EACH(sighting, &machines) {
        const struct machine *machine = &sighting->machine;
        if (kube_cache_count(ctl->instances.cache, INSTANCES_BY_MACHINE, machine->name) == 0 &&
            !gone_has(ctl, machine->name, machine->id))
            return true;
    }
    return false;
}

/* One step. Sets *is_gone once the cloud lists nothing under the group's name. */
static int remove_from_cloud(struct cloud *c, const struct group *group, bool *is_gone,
                             struct err *err)
{
    AUTO_CLEAR(part_list) struct part_list parts = { 0 };
    if (c->driver->list_parts(c, c->driver->regions ? group->region : NULL, &parts, err) < 0)
        return -1;

    *is_gone = true;
    EACH(part, &parts) {
        if (!text_equal(part->name, group->name))
            continue;
        int outcome = c->driver->destroy_part(c, part, err);
        if (outcome < 0 && err->kind != ERR_NOT_FOUND)
            return -1;
        *is_gone &= outcome < 0;
    }
    return 0;
}

static int withdraw(struct controller *ctl, const struct account *account,
                    const struct placement_group *placed, struct task_result *result)
{
    if (!may_finalize(ctl, result) || has_members(ctl, placed))
        return 0;

    /* If the cloud cannot be asked, the Backend's sweep finds the group later. It costs nothing. */
    bool is_gone = !account->is_reachable || !account->cloud->driver->group_create ||
                   has_retained_machines(ctl, account, placed);
    if (!is_gone && remove_from_cloud(account->cloud, &placed->group, &is_gone, &result->err) < 0) {
        AUTO_CLEAR(readiness) struct readiness readiness = { 0 };
        readiness_set(&readiness, STANDING_RECONCILING, REASON_DELETE_FAILING, "%s",
                      result->err.text);
        struct err ignored;
        write_status(ctl, placed, &readiness, placed->group.id, &ignored);
        return -1;
    }
    if (is_gone)
        return kube_edit_remove_finalizer(ctl->groups, &placed->object, FINALIZER, &result->err);
    task_again(result, STEP_MS);
    return 0;
}

/* One that its Fleet did not make is given nothing in the cloud. */
static bool is_ours(struct controller *ctl, const struct placement_group *placed)
{
    struct scope scope = scope_of_fleet(ctl->owner, placed->object.namespace, placed->object.name);
    struct marks marks;
    return marks_parse(placed->group.name, &marks) && marks.form == MARKS_SHARED_PART &&
           scope_equal(&marks.scope, &scope);
}

int group_reconcile(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(placement_group) struct placement_group *placed = kube_cache_get(ctl->groups.cache, key);
    if (!placed)
        return 0;
    if (!is_ours(ctl, placed))
        return kube_edit_remove_finalizer(ctl->groups, &placed->object, FINALIZER, &result->err);

    AUTO_CLEAR(account) struct account account = account_get(ctl, placed->backend_key);
    AUTO(fleet) struct fleet *fleet = kube_cache_get(ctl->fleets.cache, key);
    bool is_paused = (fleet && fleet->paused) || (account.backend && account.backend->paused);
    if (account.is_starting || (is_paused && fleet && !fleet->object.deleted_ms)) {
        task_again(result, 5 * SECOND_MS);
        return 0;
    }
    if (placed->object.deleted_ms)
        return withdraw(ctl, &account, placed, result);
    if (placed->reported.readiness.standing == STANDING_READY || !account.cloud || !fleet ||
        fleet->object.deleted_ms)
        return 0;
    return provide(ctl, &account, placed, result);
}
