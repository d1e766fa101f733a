#include "backends/common/rank/report.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/pattern.h"
#include "base/text.h"

#define MAX_LINE_BYTES 16384

static void clear(void *object)
{
    struct rank_report *report = object;
    free(report->line);
    free(report->claim);
    free(report->run_uid);
    free(report->message);
    free(report->commit);
    free(report->key);
}

static enum rank_state state_of(const json_t *json)
{
    static const char *const names[] = {
        [RANK_PREPARING] = "preparing", [RANK_PREPARED] = "prepared", [RANK_READY] = "ready",
        [RANK_RUNNING] = "running",     [RANK_ENDED] = "ended",
    };
    const char *name = json_string_at(json, "status.state");
    if (text_is_empty(json_string_at(json, "claim")))
        return RANK_ABSENT;
    if (!name)
        return RANK_INSTALLED;
    for (enum rank_state state = RANK_PREPARING; state <= RANK_ENDED; state++)
        if (text_equal(name, names[state]) &&
            (state == RANK_ENDED || json_bool_at(json, "alive", false)))
            return state;
    return RANK_LOST;
}

static enum rank_stop stop_of(const char *name)
{
    if (!name)
        return RANK_NOT_STOPPED;
    if (text_equal(name, "preemption"))
        return RANK_STOPPED_BY_PREEMPTION;
    if (text_equal(name, "deadline"))
        return RANK_STOPPED_BY_DEADLINE;
    return text_equal(name, "request") ? RANK_STOPPED_BY_REQUEST : RANK_STOPPED_BY_SHUTDOWN;
}

/* A reason becomes a label of a metric, so a machine cannot make up new ones. */
static const char *known_reason(const char *name)
{
    static const char *const reasons[] = { "CloneFailed", "FlushFailed", "ImagePullFailed",
                                           "InvalidSpec", "NoShell",     "SetupFailed" };
    for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
        if (text_equal(name, reasons[i]))
            return reasons[i];
    return name ? "StartFailed" : NULL;
}

/* These words are passed on to the other ranks. */
static char *word_at(const json_t *json, const char *path, const char *regex)
{
    const char *word = json_string_at(json, path);
    return word && text_matches_regex(word, regex) ? xstrdup(word) : NULL;
}

int rank_report_parse(const char *line, struct rank_report **out, struct err *err)
{
    json_auto_t *json = NULL;
    if (strlen(line) > MAX_LINE_BYTES || json_parse(line, strlen(line), &json, err) < 0)
        return err_set(err, ERR_UNKNOWN, "the status of the rank is damaged");
    struct rank_report *report = *out = shared_new(sizeof(*report), clear);
    *report = (struct rank_report){
        .line = xstrdup(line),
        .claim = xstrdup(text_or(json_string_at(json, "claim"), "")),
        .run_uid = xstrdup(json_string_at(json, "uid")),
        .rank = (int)json_int_at(json, "rank", 0),
        .state = state_of(json),
        .was_refused = json_bool_at(json, "refused", false),
        .was_started = json_bool_at(json, "status.started", false),
        .is_idle = json_bool_at(json, "status.idle", false),
        .is_preempted = json_bool_at(json, "status.preempted", false),
        .stopped_by = stop_of(json_string_at(json, "status.stoppedBy")),
        .exit_code = (int)json_int_at(json, "status.exitCode", -1),
        .idle_after_ms = json_int_at(json, "status.idleAfterMs", 0),
        .max_duration_ms = json_int_at(json, "status.maxDurationMs", 0),
        .reason = known_reason(json_string_at(json, "status.reason")),
        .message = xstrdup(json_string_at(json, "status.message")),
        .commit = word_at(json, "status.commit", "^[0-9a-f]{40}([0-9a-f]{24})?$"),
        .key = word_at(json, "status.key", "^(-|[A-Za-z0-9+/=]{68})$"),
    };
    return 0;
}

bool rank_is_over(const struct rank_report *report)
{
    return report->state >= RANK_ENDED;
}

bool rank_has_finished(const struct rank_report *report)
{
    return report->state == RANK_ENDED && !report->stopped_by && report->exit_code >= 0;
}
