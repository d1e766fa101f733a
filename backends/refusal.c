#include "backends/refusal.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

#define DEFAULT_PAUSE_MS SECOND_MS
#define LONGEST_PAUSE_MS HOUR_MS

enum err_kind call_doubtful_kind(enum call_kind kind)
{
    return kind == CALL_READ ? ERR_RETRY : ERR_UNKNOWN;
}

static enum err_kind kind_of_status(int status, enum call_kind call)
{
    switch (status) {
    case 401:
    case 403:
        return ERR_DENIED;
    case 404:
        return call == CALL_CREATE ? ERR_INVALID : ERR_NOT_FOUND;
    case 408:
        return call_doubtful_kind(call);
    case 409:
        return ERR_CONFLICT;
    case 429:
        return ERR_THROTTLED;
    default:
        /* A redirect is not followed, and may be the answer to a create that worked. */
        return status >= 400 && status < 500 ? ERR_INVALID : call_doubtful_kind(call);
    }
}

static char *message_of(const struct refusal *refusal)
{
    static const char *const fields[] = { "message", "error.message", "error_description", "detail",
                                          "error" };
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        const char *message = json_string_at(refusal->body, fields[i]);
        if (!text_is_empty(message))
            return xstrdup(message);
    }
    /* Writing JSON anew undoes escapes that would hide a secret from redaction. */
    return refusal->body ? json_text(refusal->body) : text_trimmed(buf_text(&refusal->reply->body));
}

void refusal_judge(struct refusal *refusal, const struct cloud_protocol *protocol)
{
    refusal->kind = kind_of_status(refusal->reply->status, refusal->call->kind);
    refusal->retry_after_ms = http_reply_retry_after_ms(refusal->reply);
    refusal->token_expired = refusal->reply->status == 401;
    refusal->message = message_of(refusal);
    if (protocol->classify)
        protocol->classify(refusal);

    if (refusal->retry_after_ms <= 0)
        refusal->retry_after_ms = refusal->kind == ERR_THROTTLED ? DEFAULT_PAUSE_MS : 0;
    if (refusal->retry_after_ms > LONGEST_PAUSE_MS)
        refusal->retry_after_ms = LONGEST_PAUSE_MS;
}

void refusal_clear(struct refusal *refusal)
{
    secret_free(TAKE(refusal->message));
}
