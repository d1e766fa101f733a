/* Reading replies. An error is judged by its code: lack of stock, for one, comes as a 500. */
#include "backends/aws/aws.h"

#include "backends/aws/xml.h"
#include "backends/meanings.h"
#include "base/text.h"

static const struct verdict verdicts[] = {
    { "InsufficientInstanceCapacity", ERR_NO_CAPACITY },
    { "InsufficientCapacity", ERR_NO_CAPACITY },
    { "InsufficientFreeAddressesInSubnet", ERR_NO_CAPACITY },
    { "InsufficientVolumeCapacity", ERR_NO_CAPACITY },
    { "ReservationCapacityExceeded", ERR_NO_CAPACITY },
    { "SpotMaxPriceTooLow", ERR_NO_CAPACITY },
    { "UnfulfillableCapacity", ERR_NO_CAPACITY },
    { "Unsupported", ERR_NO_CAPACITY },

    { "AddressLimitExceeded", ERR_QUOTA },
    { "InstanceLimitExceeded", ERR_QUOTA },
    { "MaxSpotInstanceCountExceeded", ERR_QUOTA },
    { "VcpuLimitExceeded", ERR_QUOTA },
    { "VolumeLimitExceeded", ERR_QUOTA },

    { "AccessDenied", ERR_DENIED },
    { "AccessDeniedException", ERR_DENIED },
    { "AuthFailure", ERR_DENIED },
    { "AuthFailure.ServiceLinkedRoleCreationNotPermitted", ERR_DENIED },
    { "Blocked", ERR_DENIED },
    { "ExpiredToken", ERR_DENIED },
    { "ExpiredTokenException", ERR_DENIED },
    { "IDPRejectedClaim", ERR_DENIED },
    { "InvalidClientTokenId", ERR_DENIED },
    { "InvalidIdentityToken", ERR_DENIED },
    { "RequestExpired", ERR_DENIED },
    { "UnauthorizedOperation", ERR_DENIED },
    { "UnrecognizedClientException", ERR_DENIED },

    { "RequestLimitExceeded", ERR_THROTTLED },
    { "Throttling", ERR_THROTTLED },
    { "ThrottlingException", ERR_THROTTLED },
    { "TooManyRequestsException", ERR_THROTTLED },

    { "IdempotentParameterMismatch", ERR_CONFLICT },
    { "InvalidGroup.Duplicate", ERR_CONFLICT },
    { "InvalidPermission.Duplicate", ERR_CONFLICT },
    { "InvalidPlacementGroup.Duplicate", ERR_CONFLICT },

    /* Busy for now. */
    { "DependencyViolation", ERR_RETRY },
    { "IDPCommunicationError", ERR_RETRY },
    { "IncorrectInstanceState", ERR_RETRY },
    { "IncorrectState", ERR_RETRY },
    { "InvalidIPAddress.InUse", ERR_RETRY },
    { "InvalidNetworkInterface.InUse", ERR_RETRY },
    { "InvalidPlacementGroup.InUse", ERR_RETRY },
    { "Resource.AlreadyAssociated", ERR_RETRY },
    { "VolumeInUse", ERR_RETRY },

    /* What has just been made takes a while to be known to the other calls. */
    { "InvalidAllocationID.NotFound", ERR_RETRY },
    { "InvalidGroup.NotFound", ERR_RETRY },
    { "InvalidInstanceID.NotFound", ERR_RETRY },
    { "InvalidNetworkInterfaceID.NotFound", ERR_RETRY },
    { "InvalidVolume.NotFound", ERR_RETRY },
    { 0 },
};

/* Codes that say the same as a query's `absent`. */
static const struct {
    const char *code, *same_as;
} synonyms[] = {
    { "InvalidAddress.NotFound", "InvalidAllocationID.NotFound" },
    { "InvalidCapacityReservationId.Malformed", "InvalidCapacityReservationId.NotFound" },
};

int aws_decode(const struct http_reply *reply, json_t **body, struct err *err)
{
    const char *text = buf_text(&reply->body);
    if (text[strspn(text, " \t\r\n")] == '{')
        return json_parse(text, reply->body.len, body, err);
    return aws_xml_parse(text, reply->body.len, body, err);
}

/* EC2, STS and the JSON services each wrap an error in their own way. */
static const json_t *error_of(const json_t *body)
{
    const json_t *error = json_at(body, "Errors.Error");
    if (!error)
        error = json_at(body, "Error");
    return error ? error : body;
}

static const char *code_of(const json_t *error)
{
    const char *code = text_or(json_string_at(error, "Code"), json_string_at(error, "__type"));
    const char *end_of_namespace = code ? strchr(code, '#') : NULL;
    return end_of_namespace ? end_of_namespace + 1 : code;
}

static bool says_absent(const struct query *query, const char *code)
{
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++)
        if (text_equal(code, synonyms[i].code))
            code = synonyms[i].same_as;
    return query && text_equal(code, query->absent);
}

void aws_classify(struct refusal *refusal)
{
    /* AWS has no use for 404, so that is the word of something on the way. */
    if (refusal->kind == ERR_NOT_FOUND)
        refusal->kind = ERR_RETRY;
    const json_t *error = error_of(refusal->body);
    const char *code = code_of(error);
    if (!code)
        return;

    refusal->kind = verdict_on_code(verdicts, code, refusal->kind);
    if (says_absent(refusal->call->context, code))
        refusal->kind = ERR_NOT_FOUND;
    refusal->token_expired |=
        strstr(code, "Expired") != NULL || text_equal(code, "InvalidClientTokenId");

    const char *words = text_or(json_string_at(error, "Message"), json_string_at(error, "message"));
    AUTO_SECRET char *message = xasprintf("%s: %s", code, text_or(words, "no message"));
    text_replace(&refusal->message, message);
}
