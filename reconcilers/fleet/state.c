#include "reconcilers/fleet/state.h"

#include <stdlib.h>

#include "backends/common/container/progress.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/names.h"
#include "reconcilers/scheduling/unavailable_offers.h"
#include "reconcilers/state/firewall_state.h"
#include "reconcilers/state/limit_waiters.h"

/* Jitter takes up to a quarter off, which leaves at least 10 s. */
#define FIRST_BOOT_DELAY_MS 13334
#define MAX_SHORTAGE_DELAY_MS (5 * MINUTE_MS)

static struct fleet_state *state_new(const struct fleet *fleet)
{
    const json_t *status = fleet->reported.status;
    struct fleet_state *state = xcalloc(1, sizeof(*state));
    state->uid = xstrdup(fleet->object.uid);
    state->generation = json_int_at(status, "observedGeneration", -1);
    state->caught_up_generation = state->generation;
    state->may_launch = json_bool_at(status, "mayLaunch", false);
    state->may_be_restored = state->may_launch;
    state->spec_nodes = -1;
    state->member_left_mono_ms = clock_mono_ms();

    /* The launch backoff survives a restart, except that the next try comes at once. */
    state->failures = (int)json_int_at(status, "launchFailures.count", 0);
    state->setup_failures = (int)json_int_at(status, "launchFailures.setup", 0);
    state->failed_rounds = (unsigned)json_int_at(status, "launchFailures.rounds", 0);
    state->last_failure = xstrdup(json_string_at(status, "launchFailures.message"));
    state->newest_ready_wall_ms = timestamp_or_zero(json_string_at(status, "launchFailures.after"));
    return state;
}

struct fleet_state *fleet_state_for(struct controller *ctl, const struct fleet *fleet)
{
    struct fleet_state *state = locked_map_get(ctl->fleet_states, fleet->object.key);
    if (!state || !text_equal(state->uid, fleet->object.uid)) {
        state = state_new(fleet);
        locked_map_put(ctl->fleet_states, fleet->object.key, state, fleet_state_free);
        unavailable_offers_restore_pauses(ctl->unavailable, fleet->object.key, state->generation,
                                          json_at(fleet->reported.status, "avoidedOffers"));
    }
    return state;
}

void fleet_state_forget(struct controller *ctl, const char *key)
{
    firewalls_forget(ctl, key);
    limit_waiters_remove(ctl, key);
    locked_map_remove(ctl->fleet_states, key);
}

void run_pause_clear(struct run_pause *pause)
{
    free(pause->uid);
    free(pause->name);
    *pause = (struct run_pause){ 0 };
}

void fleet_state_free(void *value)
{
    struct fleet_state *state = value;
    if (!state)
        return;
    free(state->uid);
    free(state->last_failure);
    map_clear(&state->firewalls_checked);
    map_clear(&state->new_launches);
    map_clear(&state->vacated);
    map_clear(&state->reserved);
    map_clear_with(&state->cordons, free);
    strlist_clear(&state->backends);
    free(state->last_removal);
    free(state->last_rejection);
    stock_report_clear(&state->stock);
    run_pause_clear(&state->run_pause);
    free(state);
}

static void reset_launch_backoff(struct fleet_state *state)
{
    state->failures = state->setup_failures = 0;
    state->failed_rounds = 0;
    state->needs_whole_group = false;
    state->not_before_mono_ms = 0;
    text_replace(&state->last_failure, NULL);
}

void fleet_state_end_shortage(struct fleet_state *state)
{
    state->shortage.reason = NULL;
    state->shortage_rounds = 0;
    state->lacked_stock = state->is_stock_final = false;
    stock_report_clear(&state->stock);
    state->next_round_mono_ms = 0;
}

void fleet_state_record_changes(struct fleet_state *state, const struct fleet *fleet,
                                uint64_t inputs)
{
    bool is_new_spec = state->generation != fleet->object.generation;
    if (!is_new_spec && state->inputs == inputs)
        return;

    if (state->shortage.reason)
        state->rejected_since_mono_ms = state->pinned_rejected_since_mono_ms = clock_mono_ms();
    state->not_before_mono_ms = state->next_round_mono_ms = 0;
    state->is_stock_final = false;
    if (is_new_spec) {
        run_pause_clear(&state->run_pause);
        reset_launch_backoff(state);
        fleet_state_end_shortage(state);
    }
    state->generation = fleet->object.generation;
    state->inputs = inputs;
}

void fleet_state_record_ready(struct fleet_state *state, int64_t ready_wall_ms)
{
    /* After the clock has stepped back, a time in the future would hide every later success. */
    state->newest_ready_wall_ms = min64(state->newest_ready_wall_ms, clock_wall_ms());
    if (ready_wall_ms <= state->newest_ready_wall_ms || ready_wall_ms > clock_wall_ms())
        return;
    state->newest_ready_wall_ms = ready_wall_ms;
    reset_launch_backoff(state);
    fleet_state_end_shortage(state);
}

void fleet_state_record_failure(struct fleet_state *state, enum failure failure,
                                const char *message, int64_t began_mono_ms)
{
    if (failure == FAILURE_REFUSED) {
        /* During the backoff the stored message covers every Backend, so it is the better one. */
        if (state->failures < LAUNCH_BACKOFF_FAILURES)
            text_replace(&state->last_failure, message);
        state->failures += state->failures == 0;
        return;
    }

    bool is_new_round = state->failures == 0 || began_mono_ms > state->last_failure_mono_ms;
    text_replace(&state->last_failure, message);
    state->last_failure_mono_ms = clock_mono_ms();
    if (++state->failures < LAUNCH_BACKOFF_FAILURES)
        return;
    state->failed_rounds += is_new_round || state->failed_rounds == 0;
    state->not_before_mono_ms =
        clock_mono_ms() + backoff_ms(state->failed_rounds, FIRST_BOOT_DELAY_MS, HOUR_MS);
}

void fleet_state_record_shortage(struct fleet_state *state, const struct launch_blocker *blocker)
{
    bool is_rejection = text_equal(blocker->reason, REASON_LAUNCH_FAILING);
    if (!state->next_round_mono_ms) {
        unsigned rounds = ++state->shortage_rounds;
        if (is_rejection) {
            rounds = ++state->failed_rounds;
            /* Each further round would pay for a pull, only to fail in the same way. */
            if (container_blames_image(blocker->why.text))
                rounds = state->failed_rounds = (unsigned)max64(rounds, LAUNCH_BACKOFF_FAILURES);
            state->failures = (int)max64(state->failures, rounds);
            text_replace(&state->last_failure, blocker->why.text);
        }
        state->next_round_mono_ms =
            clock_mono_ms() + backoff_ms(rounds, SECOND_MS, MAX_SHORTAGE_DELAY_MS);
    }

    /* LaunchFailing needs a person to act, so it is reported only after a few rounds. */
    if (is_rejection)
        launch_block(&state->shortage, REASON_PROVISIONING, "trying again after: %s",
                     text_or(state->last_failure, blocker->why.text));
    /* The first text stays, so that a request id in it does not rewrite the status each round. */
    else if (!text_equal(state->shortage.reason, blocker->reason))
        state->shortage = *blocker;
}
