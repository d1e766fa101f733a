/* What Azure's error codes mean, whether they come at once or at the end of an operation. */
#include "backends/azure/azure.h"

#include "backends/meanings.h"
#include "base/text.h"

static const struct verdict verdicts[] = {
    { "MissingSubscriptionRegistration", ERR_DENIED },
    { "RequestDisallowedByPolicy", ERR_DENIED },
    /* Perhaps only mistyped, and so no word that a machine is gone. */
    { "ResourceGroupNotFound", ERR_INVALID },
    { "SubscriptionNotFound", ERR_INVALID },
    { "InsufficientSubnetSize", ERR_INVALID },
    /* A machine of that name exists. */
    { "PreconditionFailed", ERR_CONFLICT },
    { "PropertyChangeNotAllowed", ERR_CONFLICT },
    { "Conflict", ERR_CONFLICT },
    /* These pass by themselves, though most come as 400. */
    { "AnotherOperationInProgress", ERR_RETRY },
    { "InUseNetworkSecurityGroupCannotBeDeleted", ERR_RETRY },
    { "InUseSubnetCannotBeDeleted", ERR_RETRY },
    { "NicInUse", ERR_RETRY },
    { "NicReservedForAnotherVm", ERR_RETRY },
    { "PublicIPAddressCannotBeDeleted", ERR_RETRY },
    { "ReferencedResourceNotProvisioned", ERR_RETRY },
    { "RetryableError", ERR_RETRY },
    { 0 },
};

enum err_kind azure_shortage(const char *code, const char *message)
{
    if (text_contains_nocase(code, "SkuNotAvailable") ||
        text_contains_nocase(code, "AllocationFailed") ||
        text_contains_nocase(code, "Overconstrained"))
        return ERR_NO_CAPACITY;
    /* OperationNotAllowed has other uses, and only its message tells. */
    if (text_contains_nocase(code, "QuotaExceeded") ||
        text_contains_nocase(code, "PublicIPCountLimitReached") ||
        text_contains_nocase(message, "Cores quota") ||
        text_contains_nocase(message, "LowPriorityCores"))
        return ERR_QUOTA;
    return ERR_NONE;
}

static enum err_kind kind_of_error(const json_t *error)
{
    const char *code = json_string_at(error, "code");
    return verdict_on_code(verdicts, code, azure_shortage(code, json_string_at(error, "message")));
}

static enum err_kind kind_without_verdict(const struct refusal *refusal, const char *code)
{
    int status = refusal->reply->status;
    if (status == 412)
        return ERR_CONFLICT;
    /* Azure refuses many a wrong request with 409, and asking again would not help. */
    if (status == 409 && refusal->call->kind == CALL_CREATE)
        return ERR_INVALID;
    /* A 404 from a proxy on the way is no word that a machine is gone. */
    if (refusal->kind == ERR_NOT_FOUND && !text_equal(code, "ResourceNotFound") &&
        !text_equal(code, "NotFound"))
        return ERR_RETRY;
    return refusal->kind;
}

void azure_classify(struct refusal *refusal)
{
    const json_t *error = json_at(refusal->body, "error");
    const char *code = json_string_at(error, "code");
    enum err_kind kind = kind_of_error(error);
    JSON_EACH(detail, json_at(error, "details"))
        if (!kind)
            kind = kind_of_error(detail);

    /* Throttling also comes as OperationNotAllowed, and after a 5xx the machine may exist. */
    int status = refusal->reply->status;
    if (status != 429 && status < 500)
        refusal->kind = kind ? kind : kind_without_verdict(refusal, code);
    if (code) {
        AUTO_SECRET char *message = xasprintf("%s: %s", code, text_or(refusal->message, ""));
        text_replace(&refusal->message, message);
    }
}
