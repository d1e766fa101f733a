#include "reconcilers/run/strays.h"

#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/run/wiring.h"
#include "reconcilers/state/runs.h"

/* Whether the Run has begun the attempt, and that rank on that machine is no longer its own. */
static bool is_superseded(const struct run *run, const struct instance *instance, int attempt,
                          int rank)
{
    return attempt && attempt <= run->status.attempts &&
           (attempt < run->status.attempts || run_rank_of(run, instance) != rank);
}

static bool has_no_use_for_later_attempt(struct controller *ctl, const struct run *run,
                                         const struct rank_report *report)
{
    const struct run_status *status = &run->status;
    /* One that failed before any attempt of its own may be mended, and applied again. */
    if (run_phase_is_final(status->phase))
        return status->attempts > 0 || report->state != RANK_RUNNING;
    /* Unlike the deletion time, this reason is not set when the CRD is deleted. */
    if (text_equal(status->conditions.reason, REASON_DELETED))
        return true;
    if (status->stage != STAGE_RUNNING)
        return false;

    /* A restore may have brought back an attempt that is long over. Only its machines can tell. */
    AUTO_CLEAR(rank_list) struct rank_list ranks = { 0 };
    ranks_observe(ctl, run, &ranks);
    return RANKS_ALL(&ranks, r->presence == PRESENCE_ALIVE && r->report && !r->error &&
                                 rank_is_sound(r->report));
}

bool rank_is_stray(struct controller *ctl, const struct run *run, const struct instance *instance,
                   const struct machine_view *view)
{
    const struct rank_report *report = view->report;
    int attempt = run_attempt_on(run, instance, view);
    if (attempt > run->status.attempts)
        return has_no_use_for_later_attempt(ctl, run, report);
    return run_repeats(run, report) || is_superseded(run, instance, attempt, report->rank);
}

static void find_usable_instances(struct controller *ctl, const struct run *run,
                                  struct kube_object_list *out)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list all = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, run->fleet_key, &all);
    EACH(object, &all) {
        const struct instance *instance = as_instance(*object);
        if (instance_is_ours(instance, ctl->owner) && !instance->status.failure &&
            instance->status.phase != PHASE_TERMINATING)
            *PUSH(out) = kube_object_ref(*object);
    }
}

enum later_attempt run_look_for_later_attempt(struct controller *ctl, const struct run *run)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    find_usable_instances(ctl, run, &instances);
    enum later_attempt later = LATER_ATTEMPT_NONE;
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        AUTO(machine_view) struct machine_view *view = machine_view_get(ctl, instance);
        if (view && run_attempt_on(run, instance, view) > run->status.attempts)
            return LATER_ATTEMPT_FOUND;
        if (!view && instance_may_hold_unknown_rank(ctl, instance)) {
            queue_run_machine(ctl, instance, 0);
            later = LATER_ATTEMPT_UNKNOWN;
        }
    }
    return later;
}

static bool awaits_first_answer(struct controller *ctl, const struct run *run,
                                const struct instance *instance, const struct machine_view *view)
{
    if (!view)
        return instance_may_hold_unknown_rank(ctl, instance);
    return !view->report && view->error && run_may_predate(run, instance) &&
           clock_mono_ms() - view->failing_since_mono_ms < FIRST_ANSWER_TIMEOUT_MS;
}

static bool awaits_end(struct controller *ctl, const struct run *run,
                       const struct instance *instance, const struct machine_view *view)
{
    const struct rank_report *report = view ? view->report : NULL;
    if (!report || report->state != RANK_RUNNING)
        return false;
    /* By its claim too, which still counts when the machine has fallen silent. */
    if (!is_superseded(run, instance, rank_attempt(report->claim, run->identity), report->rank) &&
        !rank_is_stray(ctl, run, instance, view))
        return false;
    int64_t since_mono_ms = view->stopping_since_mono_ms ?: view->stop_sent_mono_ms;
    if (!since_mono_ms && view->error)
        since_mono_ms = view->failing_since_mono_ms;
    /* Otherwise the machine's task is about to send the stop, or to fail. */
    return !since_mono_ms || clock_mono_ms() - since_mono_ms < run->grace_ms + STOP_SLACK_MS;
}

/* `view` may be NULL. */
typedef bool machine_test(struct controller *ctl, const struct run *run,
                          const struct instance *instance, const struct machine_view *view);

static bool delays_start(struct controller *ctl, const struct run *run,
                         const struct instance *instance, const struct machine_view *view)
{
    return awaits_first_answer(ctl, run, instance, view) || awaits_end(ctl, run, instance, view);
}

static bool delays_deletion(struct controller *ctl, const struct run *run,
                            const struct instance *instance, const struct machine_view *view)
{
    if (!instance_awaits_runs(instance))
        return awaits_end(ctl, run, instance, view);
    if (!view || !view->report)
        return true;
    bool is_spared = run_phase_is_final(run->status.phase) && run->status.attempts == 0 &&
                     view->report->state == RANK_RUNNING;
    return rank_attempt(view->report->claim, run->identity) && !is_spared;
}

/* Has each machine that meets the test asked. Returns the first of their names, to free; or NULL.
 */
static char *await_machines(struct controller *ctl, const struct run *run, machine_test *test)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    find_usable_instances(ctl, run, &instances);
    const char *first = NULL;
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        AUTO(machine_view) struct machine_view *view = machine_view_get(ctl, instance);
        if (!test(ctl, run, instance, view))
            continue;
        /* One that is failing has a timer of its own, and one that is stopping is watched. */
        if (!view || !(view->error || view->stopping_since_mono_ms || view->stop_sent_mono_ms))
            queue_run_machine(ctl, instance, 0);
        if (!first || strcmp(instance->object.name, first) < 0)
            first = instance->object.name;
    }
    return xstrdup(first);
}

char *run_await_strays(struct controller *ctl, const struct run *run)
{
    AUTO_FREE char *name = await_machines(ctl, run, delays_start);
    return name ? xasprintf("%s may still run the command of an earlier attempt", name) : NULL;
}

char *run_await_remains(struct controller *ctl, const struct run *run)
{
    AUTO_FREE char *name = await_machines(ctl, run, delays_deletion);
    return name ? xasprintf("it goes once the adopted machine %s holds nothing of it", name) : NULL;
}
