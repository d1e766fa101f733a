/* Follows a machine whose id is known, from the account's listings and, in doubt, by its id. */
#include "base/clock.h"
#include "base/duration.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/instance/steps.h"

#define SLOWEST_QUESTION_MS (10 * MINUTE_MS)
/* A machine that is slow to start is asked about, since a list may not show that it has failed. */
#define FIRST_QUESTION_POLLS 3
#define SOONEST_QUESTION_MS (5 * SECOND_MS)
/* After a restart, a pause or an adoption, a launch gets time for its steps, checks and surveys. */
#define RESUMED_GRACE_MS MINUTE_MS

static const struct sighting *sighting_of(const struct run *run)
{
    return inventory_find(run->account.inventory, run->instance->machine_name,
                          run->attempt->machine.id);
}

static void take_sighting(struct run *run)
{
    struct attempt *attempt = run->attempt;
    const struct sighting *sighting = sighting_of(run);
    if (!sighting || sighting->missing || sighting->seen_ms <= attempt->observed_ms)
        return;
    if (sighting->machine.state != attempt->machine.state)
        run_reset_pace(run);
    struct machine seen = machine_copy(&sighting->machine);
    machine_update(&attempt->machine, &seen);
    attempt->observed_ms = sighting->seen_ms;
    attempt->was_seen = true;
}

static bool is_unlisted(const struct run *run)
{
    const struct sighting *sighting = sighting_of(run);
    return (!sighting || sighting->missing) &&
           inventory_covers(run->account.inventory, run->instance->offer.region, 0);
}

/* The time until the machine is worth a question of its own; NEVER_MS if it is not. */
static int64_t time_to_question_ms(const struct run *run)
{
    const struct attempt *attempt = run->attempt;
    if (is_unlisted(run) || attempt->machine.state == MACHINE_ENDING)
        return max64(run_settle_left_ms(run), 0);
    if (attempt->machine.state != MACHINE_STARTING || !attempt->observed_ms)
        return NEVER_MS;
    int64_t patience_ms = FIRST_QUESTION_POLLS * run->account.backend->poll_ms;
    return max64(attempt->launched_ms + max64(patience_ms, SOONEST_QUESTION_MS) - clock_wall_ms(),
                 0);
}

/* Returns whether the cloud answered. */
static bool ask_by_id(struct run *run)
{
    struct attempt *attempt = run->attempt;
    struct cloud *c = run->account.cloud;
    int64_t asked_ms = clock_mono_ms();
    bool is_settled = run_settle_left_ms(run) <= 0;
    struct err why = { 0 };
    bool exists = c->driver->get(c, &attempt->machine, &why) == 0;
    /* The user may have renamed it, but its parts are still named as we named it. */
    text_replace(&attempt->machine.name, run->instance->machine_name);

    if (exists) {
        attempt->observed_ms = asked_ms;
        attempt->was_seen = true;
    } else if (why.kind == ERR_NOT_FOUND && is_settled) {
        attempt_fail(attempt, run->instance->offer.spot ? FAILURE_PREEMPTED : FAILURE_GONE,
                     "the cloud says that machine %s no longer exists", attempt->machine.id);
        return true;
    }
    int64_t first_ms = min64(max64(run->account.backend->poll_ms, SECOND_MS), MINUTE_MS);
    run_pace(run, first_ms, SLOWEST_QUESTION_MS, why.retry_after_ms);
    return exists;
}

static void take_bad_news(struct run *run)
{
    const struct machine *machine = &run->attempt->machine;
    bool was_ready = instance_was_ready(run->instance);
    struct err why;
    if (machine->state == MACHINE_PREEMPTED && was_ready) {
        attempt_fail(run->attempt, FAILURE_PREEMPTED, "the cloud took the spot machine back");
    } else if (machine->state == MACHINE_PREEMPTED) {
        err_format(&why, ERR_NO_CAPACITY, "the cloud took the spot machine back as it started");
        launch_refused(run, &why);
    } else if (machine->state == MACHINE_FAILED && !run->status.first_ready_ms) {
        /* One that was taken back only counts as having been ready, and this says otherwise. */
        err_format(&why, machine->failure ? machine->failure : ERR_INVALID, "%s",
                   text_or(machine->message, "the cloud could not start the machine"));
        launch_refused(run, &why);
    }
}

bool is_past_boot_deadline(struct run *run)
{
    const struct fleet *fleet = run->fleet;
    if (!fleet || run->attempt->resumed_ms == NEVER_MS || instance_was_ready(run->instance) ||
        run->status.first_ready_ms)
        return false;
    int64_t left_ms = max64(run->attempt->launched_ms + fleet->boot_timeout_ms - clock_wall_ms(),
                            run->attempt->resumed_ms - clock_mono_ms() +
                                min64(fleet->boot_timeout_ms, RESUMED_GRACE_MS));
    if (left_ms > 0)
        task_again(run->result, left_ms);
    return left_ms <= 0;
}

/* Only on a fresh look: a machine is not given up while the cloud or its server cannot be asked. */
static void enforce_boot_timeout(struct run *run)
{
    if (!run->account.is_reachable || !can_judge_machine(run))
        return;
    struct attempt *attempt = run->attempt;
    int64_t deadline_ms =
        clock_mono_ms() + attempt->launched_ms + run->fleet->boot_timeout_ms - clock_wall_ms();
    int64_t fresh_ms = max64(deadline_ms, run->account.inventory->began_ms);
    if (run->membership.survey && run->membership.survey->began_ms < deadline_ms)
        return;
    if (attempt->observed_ms < fresh_ms) {
        if (!is_unlisted(run) || !run_is_due(run) || !ask_by_id(run) || attempt->failure)
            return;
        judge_machine(run);
    }
    if (run->status.phase != PHASE_READY)
        attempt_fail(attempt, FAILURE_BOOT_TIMEOUT, "not ready within health.bootTimeout, %s: %s",
                     duration_format(run->fleet->boot_timeout_ms).text,
                     text_or(run->status.readiness.message, "no news"));
}

void watch_step(struct run *run, bool is_paused)
{
    struct attempt *attempt = run->attempt;
    take_sighting(run);

    int64_t wait_ms = time_to_question_ms(run);
    if (wait_ms > 0)
        task_again(run->result, wait_ms);
    if (wait_ms == 0 && run->account.is_reachable && run_is_due(run))
        ask_by_id(run);
    if (attempt->failure || !attempt->observed_ms)
        return;

    take_bad_news(run);
    if (attempt->failure)
        return;
    judge_machine(run);
    if (is_paused)
        return;
    if (!run->instance->protected && is_past_boot_deadline(run))
        enforce_boot_timeout(run);
    /* Only once the recorded machine is known to be there, and to be recorded. */
    if (!attempt->failure && !is_unlisted(run) && attempt->machine.state != MACHINE_ENDING &&
        instance_machine_id(run->instance))
        remove_twins(run);
}
