#include "kube/condition.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"

#define MOST_MESSAGE_BYTES 2000

static void cut_between_characters(char *text, size_t most)
{
    if (strlen(text) <= most)
        return;
    while (most > 0 && (text[most] & 0xC0) == 0x80)
        most--;
    text[most] = '\0';
}

void readiness_set(struct readiness *readiness, enum standing standing, const char *reason,
                   const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    text_make_printable(message);
    cut_between_characters(message, MOST_MESSAGE_BYTES);

    readiness->standing = standing;
    readiness->reason = reason;
    text_replace(&readiness->message, message);
}

void readiness_date(struct readiness *readiness, const struct readiness *before, int64_t now_ms)
{
    int64_t second_ms = now_ms - now_ms % SECOND_MS;
    bool same_standing = before->standing == readiness->standing;
    bool same_ready =
        before->standing != STANDING_UNREPORTED &&
        (before->standing == STANDING_READY) == (readiness->standing == STANDING_READY);

    readiness->ready_since_ms =
        same_ready && before->ready_since_ms ? before->ready_since_ms : second_ms;
    readiness->standing_since_ms =
        same_standing && before->standing_since_ms ? before->standing_since_ms : second_ms;
}

bool readiness_equal(const struct readiness *a, const struct readiness *b)
{
    return a->standing == b->standing && text_equal(a->reason, b->reason) &&
           text_equal(text_or(a->message, ""), text_or(b->message, ""));
}

void readiness_clear(struct readiness *readiness)
{
    free(readiness->message);
    *readiness = (struct readiness){ 0 };
}

static const json_t *find(const json_t *conditions, const char *type)
{
    JSON_EACH(condition, (json_t *)conditions)
        if (text_equal(json_string_at(condition, "type"), type))
            return condition;
    return NULL;
}

static bool holds(const json_t *condition)
{
    return text_equal(json_string_at(condition, "status"), "True");
}

static int64_t since_ms(const json_t *condition)
{
    return timestamp_or_zero(json_string_at(condition, "lastTransitionTime"));
}

struct readiness readiness_decode(const json_t *conditions)
{
    const json_t *ready = find(conditions, "Ready");
    if (!ready)
        return (struct readiness){ 0 };

    enum standing standing = STANDING_READY;
    const json_t *dated = ready;
    if (!holds(ready)) {
        const json_t *stalled = find(conditions, "Stalled");
        standing = holds(stalled) ? STANDING_STALLED : STANDING_RECONCILING;
        dated = holds(stalled) ? stalled : find(conditions, "Reconciling");
    }
    return (struct readiness){
        .standing = standing,
        .reason = text_intern(json_string_at(ready, "reason")),
        .message = xstrdup(text_or(json_string_at(ready, "message"), "")),
        .ready_since_ms = since_ms(ready),
        .standing_since_ms = since_ms(dated ? dated : ready),
    };
}

static json_t *encode_one(const struct readiness *readiness, const char *type, bool status,
                          int64_t changed_ms, int64_t generation)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:I}", "type", type, "status",
                     status ? "True" : "False", "reason", text_or(readiness->reason, type),
                     "message", text_or(readiness->message, ""), "lastTransitionTime",
                     timestamp_format(changed_ms).text, "observedGeneration",
                     (json_int_t)generation);
}

json_t *readiness_encode(const struct readiness *readiness, int64_t generation)
{
    json_t *conditions = json_array();
    if (readiness->standing == STANDING_UNREPORTED)
        return conditions;

    bool ready = readiness->standing == STANDING_READY;
    json_array_append_new(
        conditions, encode_one(readiness, "Ready", ready, readiness->ready_since_ms, generation));
    if (!ready) {
        const char *type = readiness->standing == STANDING_STALLED ? "Stalled" : "Reconciling";
        json_array_append_new(conditions, encode_one(readiness, type, true,
                                                     readiness->standing_since_ms, generation));
    }
    return conditions;
}
