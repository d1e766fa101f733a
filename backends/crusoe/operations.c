#include "backends/crusoe/operations.h"

#include "backends/crusoe/crusoe.h"
#include "backends/steps.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/text.h"

#define COLLECTION_NOTE "collection" /* present while a change is followed */
#define OPERATION_NOTE "operation"   /* absent if the reply was lost */
#define DELETE_NOTE "isDelete"
#define WAIT_NOTE "waitingSince"
#define LONGEST_BLIND_WAIT_MS (10 * MINUTE_MS)

static void note(struct machine *machine, const char *collection, const char *id, bool is_delete)
{
    step_set_note(machine, COLLECTION_NOTE, collection);
    step_set_note(machine, OPERATION_NOTE, id);
    step_set_note(machine, DELETE_NOTE, is_delete ? "true" : NULL);
    step_set_note(machine, WAIT_NOTE, NULL);
}

int operation_start(struct cloud *c, struct machine *machine, const char *collection,
                    const struct call *call, json_t **reply, struct err *err)
{
    json_auto_t *body = NULL;
    int result = cloud_call(c, call, &body, err);
    const char *id = text_or(json_string_at(body, "operation.operation_id"), NULL);
    if (result == 0 && !id)
        result = cloud_unreadable(call->kind, "operation.operation_id", err);
    if (result == 0 || err->kind == ERR_UNKNOWN)
        note(machine, collection, id, call->kind == CALL_DELETE);
    if (result == 0 && reply)
        *reply = TAKE(body);
    return result;
}

static void explain(const struct cloud *c, const json_t *result, struct err *why)
{
    const char *code = text_or(json_string_at(result, "code"), "failed");
    /* After a fault of Crusoe's own, another offer is the best bet. */
    bool is_their_fault = text_equal(code, "internal_error");
    enum err_kind kind = crusoe_kind_of(result, is_their_fault ? ERR_NO_CAPACITY : ERR_INVALID);
    AUTO_FREE char *words =
        xasprintf("%s: %s", code, text_or(json_string_at(result, "message"), "no message"));
    AUTO_FREE char *shown = cloud_redact(c, words);
    err_format(why, kind == ERR_CONFLICT ? ERR_INVALID : kind, "%s", shown);
}

static int read_operation(const struct cloud *c, const json_t *operation, struct outcome *out,
                          struct err *err)
{
    const char *state = json_string_at(operation, "state");
    if (!state)
        return cloud_unreadable(CALL_READ, "state for an operation", err);
    out->state = text_equal(state, "SUCCEEDED") ? OUTCOME_SUCCEEDED
                 : text_equal(state, "FAILED")  ? OUTCOME_FAILED
                                                : OUTCOME_RUNNING;
    if (out->state == OUTCOME_FAILED)
        explain(c, json_at(operation, "result"), &out->why);
    return 0;
}

/* Operations do not name what they make, so with no id any that is running may be ours. */
static int follow_blindly(struct cloud *c, struct machine *machine, const char *operations,
                          struct outcome *out, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s?state=IN_PROGRESS", operations);
    json_auto_t *running = NULL;
    if (crusoe_select(c, path, "state", "IN_PROGRESS", &running, err) < 0)
        return -1;
    if (json_array_size(running) && step_has_patience(machine, WAIT_NOTE, LONGEST_BLIND_WAIT_MS))
        out->state = OUTCOME_RUNNING;
    return 0;
}

static int follow(struct cloud *c, struct machine *machine, struct outcome *out, struct err *err)
{
    AUTO_FREE char *operations = xasprintf("%s/operations", step_note(machine, COLLECTION_NOTE));
    const char *id = step_note(machine, OPERATION_NOTE);
    if (!id)
        return follow_blindly(c, machine, operations, out, err);

    AUTO_FREE char *url = crusoe_url(c, operations, id);
    json_auto_t *operation = NULL;
    if (cloud_get(c, url, &operation, err) == 0)
        return read_operation(c, operation, out, err);
    if (err->kind == ERR_THROTTLED)
        return -1;
    /* An operation that has expired, or is another key's, gives a 403. That is no failure. */
    struct err unanswered = *err;
    if (follow_blindly(c, machine, operations, out, err) < 0)
        return -1;
    if (unanswered.kind == ERR_RETRY && step_has_patience(machine, WAIT_NOTE, MINUTE_MS)) {
        *err = unanswered;
        return -1;
    }
    return 0;
}

int operation_follow(struct cloud *c, struct machine *machine, struct outcome *out, struct err *err)
{
    struct outcome outcome = { .is_delete = step_note(machine, DELETE_NOTE) != NULL };
    if (step_note(machine, COLLECTION_NOTE)) {
        if (follow(c, machine, &outcome, err) < 0)
            return -1;
        if (outcome.state != OUTCOME_RUNNING)
            note(machine, NULL, NULL, false);
    }
    *out = outcome;
    return 0;
}

int operation_of_vm(struct cloud *c, const char *id, struct outcome *out, struct err *err)
{
    AUTO_FREE char *path = url_format(CRUSOE_VMS "/operations?resource_id=%s", id);
    json_auto_t *operations = NULL;
    if (crusoe_select(c, path, NULL, NULL, &operations, err) < 0)
        return -1;

    const json_t *telling = json_find(operations, "state", "IN_PROGRESS");
    if (!telling)
        telling = json_find(operations, "state", "FAILED");
    *out = (struct outcome){ .state = OUTCOME_UNKNOWN };
    return telling ? read_operation(c, telling, out, err) : 0;
}
