#include "reconcilers/api/run_status.h"

#include <stdlib.h>

#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"

static const char *const phases[RUN_PHASE_COUNT] = {
    [RUN_PENDING] = "Pending",     [RUN_PROVISIONING] = "Provisioning", [RUN_RUNNING] = "Running",
    [RUN_SUSPENDED] = "Suspended", [RUN_SUCCEEDED] = "Succeeded",       [RUN_FAILED] = "Failed",
};

static const char *const stages[STAGE_COUNT] = {
    [STAGE_PREPARING] = "Preparing", [STAGE_RUNNING] = "Running",     [STAGE_STOPPING] = "Stopping",
    [STAGE_HOLDING] = "Holding",     [STAGE_RELEASING] = "Releasing",
};

static const char *const sequels[SEQUEL_COUNT] = {
    [SEQUEL_SUCCEED] = "Succeed",
    [SEQUEL_FAIL] = "Fail",
    [SEQUEL_RETRY] = "Retry",
    [SEQUEL_RESTART] = "Restart",
};

const char *run_phase_name(enum run_phase phase)
{
    return phases[phase];
}

bool run_phase_is_final(enum run_phase phase)
{
    return phase == RUN_SUCCEEDED || phase == RUN_FAILED;
}

/* The position of the name, or 0. */
static int position_of(const char *name, const char *const *names, int count)
{
    while (--count > 0 && !text_equal(name, names[count]))
        ;
    return count;
}

static int64_t time_at(const json_t *json, const char *path)
{
    return timestamp_or_zero(json_string_at(json, path));
}

struct run_status run_status_decode(const json_t *json)
{
    struct run_status status = {
        .phase = position_of(json_string_at(json, "phase"), phases, RUN_PHASE_COUNT),
        .attempts = (int)json_int_at(json, "attempts", 0),
        .retries = (int)json_int_at(json, "retries", 0),
        .exit_code = (int)json_int_at(json, "exitCode", NO_EXIT_CODE),
        .started_wall_ms = time_at(json, "startedAt"),
        .finished_wall_ms = time_at(json, "finishedAt"),
        .used_ms = json_int_at(json, "usedMilliseconds", 0),
        .cost = money_from_json(json_at(json, "cost")),
        .commit = xstrdup(json_string_at(json, "commit")),
        .is_repeat = json_bool_at(json, "repeat", false),
        .is_idle = json_bool_at(json, "idle", false),
        .wake = xstrdup(json_string_at(json, "wake")),
        .pauses = (int)json_int_at(json, "pauses", 0),
        .pause_ends_wall_ms = time_at(json, "pausedUntil"),
        .outcome = {
            .sequel = position_of(json_string_at(json, "outcome.next"), sequels, SEQUEL_COUNT),
            .reason = text_intern(json_string_at(json, "outcome.reason")),
            .message = xstrdup(json_string_at(json, "outcome.message")),
        },
        .stage = position_of(json_string_at(json, "attempt.stage"), stages, STAGE_COUNT),
        .began_wall_ms = time_at(json, "attempt.beganAt"),
        .stage_wall_ms = time_at(json, "attempt.stageBeganAt"),
        .conditions = conditions_decode(json_at(json, "conditions")),
    };
    JSON_EACH(rank, json_at(json, "attempt.ranks"))
        *PUSH(&status.ranks) = (struct run_rank){
            .instance = xstrdup(text_or(json_string_at(rank, "instance"), "")),
            .machine = xstrdup(text_or(json_string_at(rank, "machine"), "")),
            .is_doomed = json_bool_at(rank, "replace", false),
        };
    return status;
}

static void set_time(json_t *object, const char *key, int64_t wall_ms)
{
    if (wall_ms)
        json_set_text(object, key, timestamp_format(wall_ms).text);
}

static json_t *encode_attempt(const struct run_status *status)
{
    json_t *ranks = json_array();
    EACH(rank, &status->ranks)
        json_array_append_new(ranks, json_pack("{s:s, s:s, s:o*}", "instance", rank->instance,
                                               "machine", rank->machine, "replace",
                                               rank->is_doomed ? json_true() : NULL));
    return json_pack("{s:s, s:s, s:s, s:o}", "stage", stages[status->stage], "beganAt",
                     timestamp_format_precise(status->began_wall_ms).text, "stageBeganAt",
                     timestamp_format_precise(status->stage_wall_ms).text, "ranks", ranks);
}

static json_t *encode_conditions(const struct run_status *status, int64_t generation)
{
    json_t *conditions = conditions_encode(&status->conditions, generation);
    json_t *final = json_copy(json_array_get(conditions, 0));
    if (final && run_phase_is_final(status->phase)) {
        json_set_text(final, "type", status->phase == RUN_SUCCEEDED ? "Complete" : "Failed");
        json_set_text(final, "status", "True");
        set_time(final, "lastTransitionTime", status->finished_wall_ms);
        json_array_append(conditions, final);
    }
    json_decref(final);
    return conditions;
}

json_t *run_status_encode(const struct run_status *status, const char *fleet, int64_t generation)
{
    json_t *json =
        json_pack("{s:s, s:s, s:i, s:i, s:I, s:I, s:o}", "phase", phases[status->phase], "fleet",
                  fleet, "attempts", status->attempts, "retries", status->retries,
                  "usedMilliseconds", (json_int_t)status->used_ms, "observedGeneration",
                  (json_int_t)generation, "conditions", encode_conditions(status, generation));
    if (status->exit_code != NO_EXIT_CODE)
        json_object_set_new(json, "exitCode", json_integer(status->exit_code));
    if (status->cost != MONEY_NONE)
        json_object_set_new(json, "cost", money_to_json(status->cost));
    if (status->is_repeat)
        json_object_set_new(json, "repeat", json_true());
    if (status->is_idle)
        json_object_set_new(json, "idle", json_true());
    if (status->pauses)
        json_object_set_new(json, "pauses", json_integer(status->pauses));
    set_time(json, "pausedUntil", status->pause_ends_wall_ms);
    set_time(json, "startedAt", status->started_wall_ms);
    set_time(json, "finishedAt", status->finished_wall_ms);
    json_set_text(json, "commit", status->commit);
    json_set_text(json, "wake", status->wake);
    const struct run_outcome *outcome = &status->outcome;
    if (outcome->sequel)
        json_object_set_new(json, "outcome",
                            json_pack("{s:s, s:s*, s:s*}", "next", sequels[outcome->sequel],
                                      "reason", outcome->reason, "message", outcome->message));
    if (status->stage)
        json_object_set_new(json, "attempt", encode_attempt(status));
    return json;
}

struct run_status run_status_copy(const struct run_status *status)
{
    struct run_status copy = *status;
    copy.commit = xstrdup(status->commit);
    copy.wake = xstrdup(status->wake);
    copy.outcome.message = xstrdup(status->outcome.message);
    copy.conditions = conditions_copy(&status->conditions);
    copy.ranks = (struct run_ranks){ 0 };
    EACH(rank, &status->ranks)
        *PUSH(&copy.ranks) =
            (struct run_rank){ xstrdup(rank->instance), xstrdup(rank->machine), rank->is_doomed };
    return copy;
}

void run_ranks_clear(struct run_ranks *ranks)
{
    EACH(rank, ranks) {
        free(rank->instance);
        free(rank->machine);
    }
    free(ranks->items);
    *ranks = (struct run_ranks){ 0 };
}

void run_status_clear(struct run_status *status)
{
    free(status->commit);
    free(status->wake);
    free(status->outcome.message);
    run_ranks_clear(&status->ranks);
    conditions_clear(&status->conditions);
}
