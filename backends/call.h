/*
 * HTTP calls to a cloud.
 *
 * A driver describes its cloud once, in a cloud_protocol, and each call by what it does. This layer
 * adds the rest: the Backend's endpoint, the rate limit, tokens, the check that the controller may
 * still act, metrics, and errors that have the right kind and show no credential.
 *
 *     json_auto_t *reply = NULL;
 *     if (cloud_post(c, "/vms", body, &reply, err) < 0)
 *         return err_wrap(err, "create %s", name);
 *
 * Nothing is sent again here, except once with a new token when the old one was refused.
 */
#pragma once

#include "backends/cloud.h"
#include "backends/limiter.h"
#include "http/http.h"
#include "http/url.h"

/* What a call does, whatever its method. When one that is not a read may have worked, or did work
 * but its reply cannot be read, the error is ERR_UNKNOWN. */
enum call_kind {
    CALL_READ,   /* GET, or POST if it has a body */
    CALL_CHANGE, /* POST; harmless if it arrives twice */
    CALL_CREATE, /* POST; never arrives twice, and gives way to other calls under a rate limit */
    CALL_DELETE, /* DELETE */
};

struct call {
    enum call_kind kind;
    const char *method; /* NULL: the kind's */
    /* A whole URL, or a path that follows base_url. Put values into it with url_format. */
    const char *url;
    const char *const *headers; /* "Name: value", NULL-terminated; or NULL */

    /* At most one body. */
    const json_t *json;
    const json_t *form; /* see form_encode */
    const char *text;
    const char *content_type; /* NULL: the usual one for `json` or `form` */

    const char *const *unread; /* bulky parts of the reply to skip: see json_parse_without */
    int64_t timeout_ms;        /* 0 means 30 s */
    const struct rate *rate;   /* a limit of the cloud's on this call alone, or NULL */
    bool idempotent;           /* a create that carries a token, and so may reuse a connection */
    bool anonymous;            /* asks for a token: not authorized, and outside the rate limit */
    bool ambient; /* to the pod's own identity service, which `endpoint` leaves alone */
    const struct http_tls *tls;
    const void *context; /* for the protocol's hooks, such as the region to sign for */
};

/* A request as it is about to be sent. */
struct outgoing {
    const struct call *call;
    const char *method;
    const struct url *url; /* after `endpoint` was applied */
    const char *host;      /* as in the Host header */
    const char *target;    /* path and query, as in the request line */
    const char *body;      /* "" if there is none */
    size_t body_len;
    const char *content_type; /* NULL if there is no body */
    const json_t *token;      /* from fetch_token, or NULL */
    struct strlist *headers;  /* to append to */
};

/* A reply that is not 2xx, and what is made of it. */
struct refusal {
    const struct call *call;
    const struct http_reply *reply;
    const json_t *body; /* decoded; NULL if it cannot be */

    /*
     * These come filled in from the status. 401 and 403 are ERR_DENIED; 402 is ERR_INVALID; 404 is
     * ERR_NOT_FOUND, but ERR_INVALID for a create; 409 is ERR_CONFLICT; 429 is ERR_THROTTLED; 408
     * and 5xx are ERR_RETRY for a read and else ERR_UNKNOWN; other 4xx are ERR_INVALID.
     */
    enum err_kind kind;
    int64_t retry_after_ms; /* with ERR_THROTTLED or an outage, the whole account pauses */
    bool token_expired;     /* true for 401: with ERR_DENIED, try once more with a new token */
    char *message;          /* from the usual fields, else the body; change it with text_replace */
};

struct paging;

struct cloud_protocol {
    const char *base_url;        /* without a final slash */
    const struct paging *paging; /* how most of its lists continue: listing.h */
    struct rate burst;           /* a limit over less than a minute, if the cloud has one */

    /* For a fixed key: the start of its header ("Authorization: Bearer "), and the Secret's key. */
    const char *key_header, *key_name;
    /*
     * Optional. Gets a token with an `anonymous` call, as an object in OAuth's form. It is kept
     * until shortly before its `expires_in` seconds are over, and its strings are treated as
     * secrets. Without `authorize`, its `access_token` is sent as a bearer token. Success with
     * *token NULL means that these credentials need none.
     */
    int (*fetch_token)(struct cloud *c, json_t **token, struct err *err);
    /* Optional. Signs a request by adding headers. It runs for each try, after any wait. */
    int (*authorize)(struct cloud *c, const struct outgoing *request, struct err *err);
    /* Optional. Corrects the verdict where this cloud's errors say more than their status. */
    void (*classify)(struct refusal *refusal);
    /* Optional. For a cloud whose replies are not all JSON: turns any reply into it. */
    int (*decode)(const struct http_reply *reply, json_t **body, struct err *err);
};

/* Succeeds on 2xx. With `body` NULL, the reply is not read. Errors start with method and path. */
int cloud_call(struct cloud *c, const struct call *call, json_t **body, struct err *err);
/* The same, for a caller that needs the reply's headers, status or bytes. */
int cloud_call_raw(struct cloud *c, const struct call *call, struct http_reply *reply,
                   struct err *err);
/* What cloud_call does with such a reply. */
int cloud_decode(const struct cloud *c, const struct call *call, const struct http_reply *reply,
                 json_t **body, struct err *err);

/* The common cases: a read, a create, a change that replaces, and a delete. */
int cloud_get(struct cloud *c, const char *url, json_t **body, struct err *err);
int cloud_post(struct cloud *c, const char *url, const json_t *json, json_t **body,
               struct err *err);
int cloud_put(struct cloud *c, const char *url, const json_t *json, struct err *err);
int cloud_delete(struct cloud *c, const char *url, struct err *err);

/* Fails for a 2xx reply that lacks `what`, with the kind that is safe after such a call. */
int cloud_unreadable(enum call_kind kind, const char *what, struct err *err);
/* Passes on the failure of a call about some other object, with ERR_NOT_FOUND turned into `kind`.
 */
static inline int cloud_absence_is(enum err_kind kind, struct err *err)
{
    if (err->kind == ERR_NOT_FOUND)
        err->kind = kind;
    return -1;
}

/* A copy, to free, without the credentials: for a cloud's words that come by another way. */
char *cloud_redact(const struct cloud *c, const char *text);
/* Parses the URL that a call names, before `endpoint` is applied. */
int cloud_parse_url(const struct cloud *c, const char *url, struct url *out, struct err *err);

/*
 * name=value&... for a body or a query, in the object's order and with %20 for a space. Values are
 * strings, numbers or booleans; an array repeats its name, and null is left out. To free.
 */
char *form_encode(const json_t *fields);
