/* The Fleet reconciler: observe, take back, decide, act, report. It never waits on a cloud. */
#include <stdio.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fate.h"
#include "reconcilers/fleet/pass.h"
#include "reconcilers/notes.h"
#include "reconcilers/secrets.h"

static void forget(struct controller *ctl, const char *key)
{
    AUTO_FREE char *pool = placement_pool(key);
    ledger_cancel(ctl->ledger, pool);
    secrets_subscribe(ctl->secrets, (struct secret_reader){ key, queue_fleet }, NULL);
    fleet_memory_forget(ctl, key);
}

static void learn_from_members(struct pass *pass)
{
    struct fleet_memory *memory = pass->memory;
    if (pass->roster.len < memory->member_count)
        memory->departure_ms = clock_mono_ms();
    memory->member_count = pass->roster.len;

    bool is_proof = !memory->needs_whole_group || (pass->placed && pass->placed->was_whole);
    EACH(member, &pass->roster) {
        const struct instance *instance = member->instance;
        if (is_proof && !member->is_outdated)
            fleet_memory_notice_ready(memory, instance->status.first_ready_ms);
        strlist_add_once(&memory->backends, instance->backend_key);
    }
}

static void note_vacated_indexes(struct pass *pass)
{
    struct fleet_memory *memory = pass->memory;
    if (pass->decision.missing == 0)
        map_clear(&memory->vacated);
    EACH(member, &pass->roster) {
        bool is_vacated = !member_is_active(member) && !member->is_surplus;
        if (!is_vacated && memory->vacated.len == 0)
            continue;
        char index[16];
        snprintf(index, sizeof(index), "%d", member->index);
        if (is_vacated)
            map_entry(&memory->vacated, index);
        else
            map_remove(&memory->vacated, index);
    }
}

/* A launch that has sent nothing need not wait for a cloud that is down, if another will do. */
static void mark_stranded_launches(struct pass *pass)
{
    EACH(member, &pass->roster) {
        if (member->is_rented || member->is_ending || member->instance->group ||
            !pass->candidates.len)
            continue;
        const struct account *account =
            account_list_find(&pass->accounts, member->instance->backend_key);
        if (account && account->is_usable)
            continue;
        struct note note = note_get(pass->ctl, member->instance);
        member->is_stranded = note.made_ms && !note.has_sent;
    }
}

/* The next listing is overdue, and the last began before health.replaceAfter had run out. */
static bool is_look_stale(const struct pass *pass, const struct account *account,
                          const struct member *member)
{
    int64_t age_ms = clock_mono_ms() - account->inventory->began_ms;
    return age_ms > account->backend->poll_ms &&
           age_ms > member->unhealthy_ms - pass->fleet->replace_after_ms;
}

/* A stored phase may date from before an outage or a restart, and the machine be well again. */
static void mark_unconfirmed_failures(struct pass *pass)
{
    EACH(member, &pass->roster) {
        if (member->unhealthy_ms == NEVER_MS)
            continue;
        const struct account *account =
            account_list_find(&pass->accounts, member->instance->backend_key);
        member->is_unconfirmed =
            !account || !account->is_reachable || is_look_stale(pass, account, member) ||
            note_get(pass->ctl, member->instance).failing_at_ms < account->inventory->began_ms;
    }
}

/* Whether a new machine would fit under the ceilings in place of an outdated one. */
static bool can_afford_replacement(struct pass *pass)
{
    EACH(member, &pass->roster) {
        if (!member->is_outdated || member->is_protected || member->is_ending)
            continue;
        struct choice choice = {
            .candidates = &pass->candidates,
            .fleet = pass->fleet,
            .cluster = pass->membership.cluster,
            .count = 1,
            .ledger = pass->ctl->ledger,
            .instead_of = member->instance->machine_name,
        };
        return pass->candidates.len && schedule_choose(&choice, &pass->hindrance);
    }
    return true;
}

static bool are_members_observed(const struct pass *pass)
{
    EACH(member, &pass->roster) {
        if (member->unhealthy_ms == NEVER_MS && !member->is_outdated)
            continue;
        const struct account *account =
            account_list_find(&pass->accounts, member->instance->backend_key);
        if (!account || !account->is_reachable)
            return false;
    }
    return true;
}

static struct fleet_facts gather_facts(struct pass *pass)
{
    const struct fleet_memory *memory = pass->memory;
    struct fleet_facts facts = fleet_facts_of(pass->fleet);
    facts.can_replace = pass->candidates.len > 0 && memory->failures == 0 &&
                        !memory->shortage.reason && are_members_observed(pass);
    facts.can_afford_replacement = !facts.is_rolling || can_afford_replacement(pass);
    facts.most_starting = memory->failures >= BRAKE_FAILURES;
    /* A refusal then wastes only so many Instances; after one, a single launch finds the way. */
    facts.most_unrented = memory->failures || memory->shortage.reason ? 1 : MOST_WRITES_PER_PASS;
    return facts;
}

static void set_timers(struct pass *pass)
{
    const struct fleet *fleet = pass->fleet;
    if (fleet->expires_ms > clock_wall_ms())
        task_again(pass->result, min64(fleet->expires_ms - clock_wall_ms(), HOUR_MS));
    if (fleet->invalid || fleet->replace_after_ms == NEVER_MS)
        return;
    EACH(member, &pass->roster)
        if (member->unhealthy_ms != NEVER_MS && member->unhealthy_ms < fleet->replace_after_ms)
            task_again(pass->result, fleet->replace_after_ms - member->unhealthy_ms);
}

static bool is_view_starting(const struct pass *pass)
{
    EACH(account, &pass->accounts) {
        const struct backend *backend = account->backend;
        if (account->is_starting && backend->was_listed && pass_may_use(pass, account))
            return true;
    }
    return pass->membership.is_starting;
}

static int launch_if_allowed(struct pass *pass, bool is_recovered)
{
    struct fleet_memory *memory = pass->memory;
    if (pass->decision.missing == 0 &&
        !ROSTER_COUNT(&pass->roster, !m->is_rented || !member_is_active(m)))
        fleet_memory_end_shortage(memory);
    if (pass->decision.launches == 0 || !is_recovered || pass->candidates.len == 0)
        return 0;
    if (memory->not_before_ms > clock_mono_ms()) {
        task_again(pass->result, memory->not_before_ms - clock_mono_ms());
        return 0;
    }
    return launch_machines(pass);
}

static int act(struct pass *pass)
{
    const struct fleet *fleet = pass->fleet;
    bool is_recovered = recovery_is_complete(pass);
    if (fleet->invalid) {
        /* Running machines stay. Only the time of expiry can be trusted in a spec that is wrong. */
        readiness_set(&pass->fault, STANDING_STALLED, REASON_INVALID_SPEC, "%s", fleet->invalid);
        if (!fleet_is_expired(fleet, clock_wall_ms()))
            return 0;
    } else {
        if (placement_review(pass) < 0)
            return -1;
        /* Whatever keeps it from launching is more to the point than what it would find. */
        if (is_recovered || !pass->hindrance.reason)
            supply_survey(pass);
        if (!is_recovered)
            candidate_list_clear(&pass->candidates);
        mark_stranded_launches(pass);
        mark_unconfirmed_failures(pass);
    }

    struct fleet_facts facts = gather_facts(pass);
    pass->decision = fleet_decide(&facts, &pass->roster);
    note_vacated_indexes(pass);
    if (fleet->paused)
        return 0;
    if (members_remove_chosen(pass) < 0)
        return -1;
    return launch_if_allowed(pass, is_recovered);
}

/* Each term only grows, so the sum changes when any of them does. */
static uint64_t sum_of_inputs(const struct pass *pass)
{
    const struct cluster *cluster = pass->membership.cluster;
    uint64_t sum = cluster ? (uint64_t)cluster->object.generation : 0;
    EACH(account, &pass->accounts)
        sum += account->epoch;

    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    fleet_secret_names(pass->fleet, &names);
    EACH(name, &names) {
        AUTO(secret) struct secret *secret = NULL;
        struct err ignored;
        if (secrets_get(pass->ctl->secrets, pass->fleet->object.namespace, *name, &secret,
                        &ignored) == 0)
            sum += secret->object.version;
    }
    return sum;
}

/* A write that a quota or an admission policy refuses is for the user to see. Returns -1. */
static int report_if_refused(struct pass *pass)
{
    struct err why = pass->result->err;
    if (why.kind == ERR_DENIED || why.kind == ERR_INVALID) {
        readiness_set(&pass->fault, STANDING_RECONCILING, REASON_PROVISIONING,
                      "the API server refuses: %s", why.text);
        fleet_report(pass);
        pass->result->err = why;
    }
    return -1;
}

static int converge(struct pass *pass)
{
    struct err ignored;
    if (controller_may_act(pass->ctl, &ignored) < 0 || is_view_starting(pass)) {
        task_again(pass->result, SECOND_MS);
        return 0;
    }

    int taken;
    if (recover_objects(pass) < 0 || recover_machines(pass, &taken) < 0)
        return report_if_refused(pass);
    if (taken) {
        task_again(pass->result, 1);
        return 0;
    }

    fleet_memory_notice_changes(pass->memory, pass->fleet, sum_of_inputs(pass));
    int launched = pass->memory->launched;
    if (act(pass) < 0)
        return report_if_refused(pass);
    set_timers(pass);
    /* The cloud's call goes first; the new Instances bring the Fleet back at once, to report. */
    return pass->memory->launched != launched &&
                   pass->decision.launches == pass->decision.missing && !pass->hindrance.reason
               ? 0
               : fleet_report(pass);
}

int fleet_reconcile(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(fleet) struct fleet *fleet = kube_cache_get(ctl->fleets.cache, key);
    if (!fleet) {
        forget(ctl, key);
        return 0;
    }
    if (!strlist_has(&fleet->object.finalizers, FINALIZER))
        return fleet->object.deleted_ms
                   ? 0
                   : kube_edit_add_finalizer(ctl->fleets, &fleet->object, FINALIZER, &result->err);

    if (fleet->object.deleted_ms && !may_finalize(ctl, result))
        return 0;

    AUTO_CLEAR(strlist) struct strlist secret_names = { 0 };
    fleet_secret_names(fleet, &secret_names);
    secrets_subscribe(ctl->secrets, (struct secret_reader){ key, queue_fleet }, &secret_names);

    AUTO_CLEAR(pass)
    struct pass pass = {
        .ctl = ctl,
        .fleet = fleet,
        .memory = fleet_memory_for(ctl, fleet),
        .result = result,
        .membership = membership_get(ctl, fleet->cluster_key),
    };
    pass_observe(&pass);
    accounts_in(ctl, fleet->object.namespace, &pass.accounts);
    learn_from_members(&pass);
    return fleet->object.deleted_ms ? fleet_finalize(&pass) : converge(&pass);
}
