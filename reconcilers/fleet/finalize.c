/* A deleted Fleet stays until its machines, its group and its shared parts are dealt with. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/parts.h"
#include "reconcilers/backend/retained.h"
#include "reconcilers/backend/strays.h"
#include "reconcilers/fate.h"
#include "reconcilers/fleet/pass.h"
#include "reconcilers/notes.h"

/* Firewalls and groups cost nothing, and their Backend goes on trying after the Fleet has gone. */
#define PARTS_PATIENCE_MS (2 * MINUTE_MS)

static bool is_unrecorded_stray(const struct pass *pass, const struct sighting *sighting)
{
    return sighting_is_stray(pass->ctl, sighting) &&
           !retained_anywhere(pass->ctl, sighting->machine.name);
}

static bool has_strays(const struct pass *pass, const struct account *account)
{
    struct sightings machines = inventory_of_fleet(account->inventory, pass->fleet->hashes);
    EACH(sighting, &machines)
        if (is_unrecorded_stray(pass, sighting))
            return true;
    return false;
}

/* Its Instance outlives the Fleet, after --cascade=orphan, and only the record will say Retain. */
static bool is_unrecorded_survivor(const struct pass *pass, const struct member *member)
{
    return pass->fleet->retains && member->is_rented && !member->instance->object.controller_uid &&
           !retained_anywhere(pass->ctl, member->instance->machine_name);
}

/* Such an Instance still needs the Fleet: to read its policy, or to have a machine recorded. */
static bool is_unsettled_survivor(const struct pass *pass, const struct member *member)
{
    const struct instance *instance = member->instance;
    if (!pass->fleet->retains || instance->object.controller_uid)
        return false;
    if (member->is_ending)
        return instance->status.phase != PHASE_TERMINATING;
    const struct account *account = account_list_find(&pass->accounts, instance->backend_key);
    return !member->is_rented && account && account->cloud &&
           !note_get(pass->ctl, instance).is_vacant;
}

/* One write for each Backend, rather than one for each machine. */
static int record_retained(struct pass *pass, const struct account *account)
{
    const char *backend_key = account->backend->object.key;
    json_auto_t *entries = json_array();
    EACH(member, &pass->roster) {
        const struct instance *instance = member->instance;
        bool is_left =
            member->is_rented && !member->is_ending && pass_controls(pass, &instance->object);
        if (!(is_left || is_unrecorded_survivor(pass, member)) ||
            !text_equal(instance->backend_key, backend_key))
            continue;
        struct machine machine = {
            .id = (char *)instance_machine_id(instance),
            .name = instance->machine_name,
            .region = instance->offer.region,
            .zone = instance->offer.zones,
            .price = instance->offer.price,
        };
        json_array_append_new(entries, retained_machine(&machine));
    }
    struct sightings machines = inventory_of_fleet(account->inventory, pass->fleet->hashes);
    EACH(sighting, &machines)
        if (is_unrecorded_stray(pass, sighting))
            json_array_append_new(entries, retained_machine(&sighting->machine));
    return retained_record(pass->ctl, backend_key, entries, &pass->result->err);
}

static int delete_members(struct pass *pass, enum fate fate)
{
    int writes = 0;
    EACH(member, &pass->roster) {
        const struct instance *instance = member->instance;
        if (!pass_controls(pass, &instance->object))
            continue;
        if (fate == FATE_DESTROY && member->is_ending)
            note_sentence(pass->ctl, instance, SENTENCE_WITH_FLEET);
        if (member->is_ending)
            continue;
        if (writes++ == MOST_WRITES_PER_PASS) {
            task_again(pass->result, 1);
            break;
        }
        note_sentence(pass->ctl, instance,
                      fate == FATE_DESTROY ? SENTENCE_WITH_FLEET : SENTENCE_NONE);
        if (kube_edit_delete(pass->ctl->instances, &instance->object, &pass->result->err) < 0) {
            note_sentence(pass->ctl, instance, SENTENCE_NONE);
            return -1;
        }
    }
    return 0;
}

/* Machines without an Instance go the way of the others. *is_done is false while any might remain.
 */
static int collect_strays(struct pass *pass, bool *is_done)
{
    int taken;
    if (recover_machines(pass, &taken) < 0) {
        /* A terminating namespace takes no new Instance. */
        if (pass->result->err.kind != ERR_DENIED)
            return -1;
        log_warn("a machine is left as an orphan", "fleet", pass->fleet->object.key, "error",
                 pass->result->err.text);
        return 0;
    }
    EACH(account, &pass->accounts)
        if (account->is_reachable && account_expects_stray(pass->ctl, account, pass->fleet->hashes))
            *is_done = false;
    *is_done &= taken == 0;
    return 0;
}

static int settle_machines(struct pass *pass, bool *is_done)
{
    const struct fleet *fleet = pass->fleet;
    int controlled = ROSTER_COUNT(&pass->roster, pass_controls(pass, &m->instance->object));
    bool has_work =
        ROSTER_COUNT(&pass->roster, (pass_controls(pass, &m->instance->object) && !m->is_ending) ||
                                        is_unrecorded_survivor(pass, m));
    EACH(account, &pass->accounts)
        has_work |= has_strays(pass, account) ||
                    (!controlled && account_expects_stray(pass->ctl, account, fleet->hashes));
    *is_done = controlled == 0 && ROSTER_COUNT(&pass->roster, is_unsettled_survivor(pass, m)) == 0;
    if (!has_work)
        return 0;

    struct verdict verdict;
    if (fate_read(pass->ctl, fleet->object.key, fleet->object.uid, &verdict, &pass->result->err) <
        0)
        return -1;
    if (verdict.fate == FATE_ABANDON)
        return 0;
    EACH(account, &pass->accounts)
        if (verdict.fate == FATE_RETAIN && record_retained(pass, account) < 0)
            return -1;
    if (delete_members(pass, verdict.fate) < 0)
        return -1;
    /* Instances without an owner show that the Fleet was deleted with --cascade=orphan. */
    bool is_orphaning = controlled < (int)pass->roster.len;
    return verdict.fate == FATE_DESTROY && !is_orphaning ? collect_strays(pass, is_done) : 0;
}

static bool are_parts_settled(struct pass *pass)
{
    const struct fleet_memory *memory = pass->memory;
    if (clock_mono_ms() > memory->departure_ms + PARTS_PATIENCE_MS)
        return true;

    bool are_settled = true;
    EACH(account, &pass->accounts) {
        const char *key = account->backend->object.key;
        bool was_used = strlist_has(&memory->backends, key) ||
                        parts_exist(pass->ctl, account, pass->fleet->hashes);
        if (!was_used || !account->is_reachable || account->is_sweep_denied)
            continue;
        if (!account_has_parts_since(pass->ctl, account, memory->departure_ms)) {
            are_settled = false;
        } else if (parts_are_due(pass->ctl, account, pass->fleet->hashes)) {
            queue_sweep(pass->ctl, key);
            are_settled = false;
        }
    }
    return are_settled;
}

static bool is_any_account_starting(const struct pass *pass)
{
    EACH(account, &pass->accounts)
        if (account->is_starting && account->backend->was_listed)
            return true;
    return false;
}

int fleet_finalize(struct pass *pass)
{
    struct controller *ctl = pass->ctl;
    const struct kube_object *fleet = &pass->fleet->object;
    AUTO_FREE char *pool = placement_pool(fleet->key);
    ledger_cancel(ctl->ledger, pool);
    /* The garbage collector is still taking our name off the Instances. */
    if (strlist_has(&fleet->finalizers, "orphan"))
        return 0;

    bool is_done;
    if (settle_machines(pass, &is_done) < 0)
        return -1;
    struct placement_group *placed = pass->placed;
    if (is_done && placed && pass_controls(pass, &placed->object)) {
        is_done = false;
        pass->memory->departure_ms = clock_mono_ms();
        if (!placed->object.deleted_ms &&
            kube_edit_delete(ctl->groups, &placed->object, &pass->result->err) < 0)
            return -1;
    }
    if (is_done && !is_any_account_starting(pass) && are_parts_settled(pass)) {
        log_info("fleet removed", "fleet", fleet->key);
        return kube_edit_remove_finalizer(ctl->fleets, fleet, FINALIZER, &pass->result->err);
    }
    task_again(pass->result, pass->roster.len ? 30 * SECOND_MS : 2 * SECOND_MS);
    return fleet_report(pass);
}
