#include "reconcilers/run/ranks.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/state/account_state.h"
#include "reconcilers/state/runs.h"

bool run_may_predate(const struct run *run, const struct instance *instance)
{
    return instance->adopted_id &&
           run->object.created_wall_ms < instance->object.created_wall_ms + RUN_RECOVERY_MS;
}

bool run_repeats(const struct run *run, const struct rank_report *report)
{
    return run->status.is_repeat && rank_attempt(report->claim, run->identity) &&
           !text_equal(report->run_uid, run->object.uid);
}

int run_attempt_on(const struct run *run, const struct instance *instance,
                   const struct machine_view *view)
{
    const struct run_status *status = &run->status;
    const struct rank_report *report = view->report;
    int attempt =
        report && !run_repeats(run, report) ? rank_attempt(report->claim, run->identity) : 0;
    if (!attempt || text_equal(report->run_uid, run->object.uid))
        return attempt;
    /* A Run also has a new UID when it is applied again after its record was lost. */
    bool was_adopted = attempt == status->attempts && status->stage != STAGE_PREPARING &&
                       status->started_wall_ms && run_rank_is_on(run, report->rank, instance);
    bool is_still_running = report->state == RANK_RUNNING && !view->error;
    return was_adopted || is_still_running || run_may_predate(run, instance) ? attempt : 0;
}

bool rank_is_sound(const struct rank_report *report)
{
    return rank_has_finished(report) ? report->exit_code == 0
                                     : report->state == RANK_RUNNING && !report->stopped_by;
}

static enum machine_presence presence_of(const struct instance *instance,
                                         const struct account *account)
{
    if (instance->status.failure)
        return instance->status.failure == FAILURE_PREEMPTED ? PRESENCE_PREEMPTED : PRESENCE_GONE;
    if (instance->status.phase == PHASE_TERMINATING)
        return PRESENCE_GONE;
    const struct listed_machine *listed =
        inventory_find(account->inventory, instance->machine_name, instance_machine_id(instance));
    /* A listing from before a restart may be older than the attempt. */
    if (instance->status.phase == PHASE_NOT_READY && listed && listed->seen_mono_ms &&
        !listed->missing && listed->machine.state == MACHINE_STOPPED)
        return PRESENCE_OFF;
    return instance->object.deleted_wall_ms ? PRESENCE_LEAVING : PRESENCE_ALIVE;
}

static void read_view(struct rank_facts *facts, const struct run *run, const char *claim, int rank)
{
    const struct machine_view *view = facts->view;
    const struct rank_report *report = view->report;
    if (report && run_attempt_on(run, facts->instance, view) == run->status.attempts &&
        report->rank == rank) {
        facts->report = report;
        facts->is_log_kept = view->is_log_kept;
    } else if (report) {
        facts->is_absent = true;
        facts->is_occupied = (report->was_refused && text_equal(view->install_claim, claim)) ||
                             (report->state != RANK_ABSENT && !view->is_leftover);
    }
    facts->unfit = text_equal(view->unfit_claim, claim) ? view->unfit : NULL;
    facts->error = view->error;
    if (view->address_since_mono_ms || view->lacks_address)
        facts->tried_ms = view->lacks_address ? 0 : clock_mono_ms() - view->address_since_mono_ms;
    facts->failing_ms = view->error ? clock_mono_ms() - view->failing_since_mono_ms : 0;
}

void ranks_observe(struct controller *ctl, const struct run *run, struct rank_list *out)
{
    AUTO_FREE char *claim = rank_claim(run->identity, run->status.attempts);
    for (int rank = 0; (size_t)rank < run->status.ranks.len; rank++) {
        AUTO_FREE char *key = neighbour_key(&run->object, run->status.ranks.items[rank].instance);
        AUTO(instance) struct instance *instance = key ? cached_instance(ctl, key) : NULL;
        struct rank_facts *facts = PUSH(out);
        facts->presence = PRESENCE_GONE;
        facts->tried_ms = INT64_MAX;
        if (!instance || !run_rank_is_on(run, rank, instance))
            continue;

        AUTO_CLEAR(account) struct account account = account_get(ctl, instance->backend_key);
        const struct driver *driver = account.backend ? account.backend->driver : NULL;
        facts->presence = presence_of(instance, &account);
        facts->is_rented = driver && !driver->traits.uses_own_hosts;
        facts->view = machine_view_get(ctl, instance);
        facts->instance = TAKE(instance);
        if (facts->view)
            read_view(facts, run, claim, rank);
    }
}

void rank_list_clear(struct rank_list *ranks)
{
    EACH(rank, ranks) {
        kube_object_unref(rank->instance);
        shared_unref(rank->view);
    }
    free(ranks->items);
    *ranks = (struct rank_list){ 0 };
}
