#include "backends/call.h"

#include <stdlib.h>

#include "backends/cloud_private.h"
#include "backends/driver.h"
#include "backends/redact.h"
#include "backends/refusal.h"
#include "backends/token.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "runtime/metrics.h"

static const struct metric calls_metric = {
    .name = "gpufleet_cloud_calls_total",
    .help = "Requests sent to clouds, by result: ok, or the kind of error.",
    .labels = { "namespace", "backend", "result" },
};

static const struct metric throttled_metric = {
    .name = "gpufleet_cloud_throttled_total",
    .help = "Requests that a cloud refused because of its rate limit.",
    .labels = { "namespace", "backend" },
};

/* What stays the same from one try of a call to the next. */
struct exchange {
    struct cloud *cloud;
    const struct call *call;
    const char *method, *content_type;
    char *address, *body;
    struct url url;
};

struct attempt {
    json_t *token;
    struct strlist headers;
    size_t first_secret_header;
    bool token_expired;
};

static void exchange_clear(struct exchange *exchange)
{
    free(exchange->address);
    secret_free(exchange->body);
    url_clear(&exchange->url);
}

static void attempt_clear(struct attempt *attempt)
{
    json_decref(attempt->token);
    strlist_clear(&attempt->headers);
}

int cloud_parse_url(const struct cloud *c, const char *url, struct url *out, struct err *err)
{
    const char *base = url[0] == '/' ? text_or(c->driver->protocol->base_url, "") : "";
    AUTO_FREE char *whole = xasprintf("%s%s", base, url);
    return url_parse(whole, out, err);
}

static int set_address(struct exchange *exchange, struct err *err)
{
    const struct cloud *c = exchange->cloud;
    AUTO_CLEAR(url) struct url own = { 0 };
    if (cloud_parse_url(c, exchange->call->url, &own, err) < 0)
        return -1;
    AUTO_CLEAR(url) struct url endpoint = { 0 };
    if (c->endpoint && !exchange->call->ambient && url_parse(c->endpoint, &endpoint, err) < 0)
        return err_wrap(err, "endpoint");

    exchange->address = xasprintf("%s%s%s%s", text_or(endpoint.origin, own.origin), own.path,
                                  own.query ? "?" : "", text_or(own.query, ""));
    return url_parse(exchange->address, &exchange->url, err);
}

static void set_body_and_method(struct exchange *exchange)
{
    const struct call *call = exchange->call;
    const char *usual_type = "text/plain";
    if (call->json) {
        exchange->body = json_text(call->json);
        usual_type = "application/json";
    } else if (call->form) {
        exchange->body = form_encode(call->form);
        usual_type = "application/x-www-form-urlencoded";
    } else {
        exchange->body = xstrdup(call->text);
    }
    exchange->content_type = exchange->body ? text_or(call->content_type, usual_type) : NULL;

    if (call->method)
        exchange->method = call->method;
    else if (call->kind == CALL_DELETE)
        exchange->method = "DELETE";
    else
        exchange->method = call->kind == CALL_READ && !exchange->body ? "GET" : "POST";
}

static int take_turn(const struct exchange *exchange, struct err *err)
{
    const struct cloud_private *private = exchange->cloud->private;
    const struct rate *burst = &exchange->cloud->driver->protocol->burst;
    const struct call *call = exchange->call;
    const struct rate rates[] = {
        { "minute", private->per_minute, MINUTE_MS },
        { "hour", private->per_hour, HOUR_MS },
        { "burst", burst->calls, burst->span_ms },
        call->rate ? *call->rate : (struct rate){ 0 },
    };
    return limiter_take_turn(private->limiter, rates, private->unlimited ? 0 : ARRAY_LEN(rates),
                             call->kind == CALL_CREATE, err);
}

static void add_plain_headers(const struct exchange *exchange, struct attempt *attempt)
{
    if (exchange->content_type)
        strlist_addf(&attempt->headers, "Content-Type: %s", exchange->content_type);
    for (const char *const *header = exchange->call->headers; header && *header; header++)
        strlist_add(&attempt->headers, *header);
    attempt->first_secret_header = exchange->call->anonymous ? 0 : attempt->headers.len;
}

static int authorize(const struct exchange *exchange, struct attempt *attempt, struct err *err)
{
    struct cloud *c = exchange->cloud;
    const struct cloud_protocol *protocol = c->driver->protocol;
    if (protocol->key_header) {
        const char *key = cloud_secret(c, protocol->key_name);
        if (text_is_empty(key))
            return err_set(err, ERR_DENIED, "the Secret has no key \"%s\"", protocol->key_name);
        if (strpbrk(key, "\r\n"))
            return err_set(err, ERR_DENIED, "\"%s\" in the Secret has more than one line",
                           protocol->key_name);
        strlist_addf(&attempt->headers, "%s%s", protocol->key_header, key);
    }
    if (!protocol->authorize) {
        if (attempt->token)
            strlist_addf(&attempt->headers, "Authorization: Bearer %s",
                         json_string_at(attempt->token, "access_token"));
        return 0;
    }

    const struct url *url = &exchange->url;
    struct outgoing request = {
        .call = exchange->call,
        .method = exchange->method,
        .url = url,
        .host = url->origin + strlen(url->scheme) + strlen("://"),
        .target = exchange->address + strlen(url->origin),
        .body = text_or(exchange->body, ""),
        .body_len = exchange->body ? strlen(exchange->body) : 0,
        .content_type = exchange->content_type,
        .token = attempt->token,
        .headers = &attempt->headers,
    };
    return protocol->authorize(c, &request, err);
}

static char *redact(const struct exchange *exchange, const struct attempt *attempt,
                    const char *text)
{
    AUTO_CLEAR(strlist) struct strlist secrets = { 0 };
    secrets_add_values(&secrets, exchange->cloud->credentials);
    secrets_add_values(&secrets, attempt->token);
    for (size_t i = attempt->first_secret_header; i < attempt->headers.len; i++) {
        const char *value = strchr(attempt->headers.items[i], ' ');
        secrets_add(&secrets, value ? value + 1 : NULL);
    }
    if (exchange->call->anonymous) {
        secrets_add_values(&secrets, exchange->call->form);
        secrets_add_values(&secrets, exchange->call->json);
    }
    return secrets_redact(&secrets, text);
}

static int decode(const struct cloud *c, const struct call *call, const struct http_reply *reply,
                  json_t **body, struct err *err)
{
    if (c->driver->protocol->decode)
        return c->driver->protocol->decode(reply, body, err);
    return json_parse_without(buf_text(&reply->body), reply->body.len, call->unread, body, err);
}

static int refused(const struct exchange *exchange, struct attempt *attempt,
                   const struct http_reply *reply, struct err *err)
{
    const struct cloud *c = exchange->cloud;
    json_auto_t *body = NULL;
    /* A proxy's error page is judged by its status alone. */
    (void)decode(c, exchange->call, reply, &body, err);
    AUTO_CLEAR(refusal) struct refusal refusal = { exchange->call, reply, .body = body };
    refusal_judge(&refusal, c->driver->protocol);

    enum err_kind kind = refusal.kind;
    if (kind == ERR_THROTTLED)
        metrics_count(&throttled_metric, 1, LABELS(c->namespace, c->backend));
    if (kind == ERR_THROTTLED || kind == ERR_RETRY || kind == ERR_UNKNOWN)
        limiter_pause(c->private->limiter, refusal.retry_after_ms);
    attempt->token_expired = attempt->token && kind == ERR_DENIED && refusal.token_expired;

    /* Before the text is cut short, which could leave half of a secret. */
    AUTO_FREE char *message = redact(exchange, attempt, text_or(refusal.message, "no message"));
    err_format(err, kind, "%d: %.300s", reply->status, message);
    err->retry_after_ms = refusal.retry_after_ms;
    return -1;
}

static int transmit(const struct exchange *exchange, struct attempt *attempt,
                    struct http_reply *out, struct err *err)
{
    const struct call *call = exchange->call;
    struct http_request request = {
        .method = exchange->method,
        .url = exchange->address,
        .headers = &attempt->headers,
        .body = exchange->body,
        .body_len = exchange->body ? strlen(exchange->body) : 0,
        .timeout_ms = call->timeout_ms,
        .once = call->kind == CALL_CREATE && !call->idempotent,
        .tls = call->tls,
        /* A metadata server is this host's own, and its tokens travel in the clear. */
        .proxy_url = call->ambient && text_starts_with(exchange->address, "http:") ? "" : NULL,
    };
    AUTO_CLEAR(http_reply) struct http_reply reply = { 0 };
    if (http_send(&request, &reply, err) < 0) {
        if (err->kind == ERR_UNKNOWN)
            err->kind = call_doubtful_kind(call->kind);
        return -1;
    }
    if (reply.status < 200 || reply.status > 299)
        return refused(exchange, attempt, &reply, err);

    *out = reply;
    reply = (struct http_reply){ 0 };
    return 0;
}

/* The order matters: a signature ages, and the right to act may be lost, during a wait. */
static int try_once(const struct exchange *exchange, struct attempt *attempt,
                    struct http_reply *reply, struct err *err)
{
    struct cloud *c = exchange->cloud;
    add_plain_headers(exchange, attempt);
    if (!exchange->call->anonymous &&
        (token_get(c, &attempt->token, err) < 0 || take_turn(exchange, err) < 0 ||
         authorize(exchange, attempt, err) < 0))
        return -1;
    bool changes = exchange->call->kind != CALL_READ;
    if (changes && cloud_begin_change(c, err) < 0)
        return -1;

    int result = transmit(exchange, attempt, reply, err);
    cloud_tally_call();
    if (changes && result < 0 && err->kind != ERR_UNKNOWN)
        cloud_tally_no_effect();
    metrics_count(&calls_metric, 1,
                  LABELS(c->namespace, c->backend, result < 0 ? err_kind_name(err->kind) : "ok"));
    if (attempt->token_expired)
        token_drop(c, attempt->token);
    return result;
}

int cloud_call_raw(struct cloud *c, const struct call *call, struct http_reply *reply,
                   struct err *err)
{
    AUTO_CLEAR(exchange) struct exchange exchange = { .cloud = c, .call = call };
    if (set_address(&exchange, err) < 0)
        return -1;
    set_body_and_method(&exchange);

    AUTO_CLEAR(attempt) struct attempt first = { 0 };
    if (try_once(&exchange, &first, reply, err) == 0)
        return 0;
    AUTO_CLEAR(attempt) struct attempt second = { 0 };
    if (first.token_expired && try_once(&exchange, &second, reply, err) == 0)
        return 0;
    return err_wrap(err, "%s %s", exchange.method, exchange.url.path);
}

int cloud_decode(const struct cloud *c, const struct call *call, const struct http_reply *reply,
                 json_t **body, struct err *err)
{
    if (decode(c, call, reply, body, err) == 0)
        return 0;
    err->kind = call_doubtful_kind(call->kind);
    return err_wrap(err, "the reply from %.*s cannot be read", (int)strcspn(call->url, "?"),
                    call->url);
}

int cloud_call(struct cloud *c, const struct call *call, json_t **body, struct err *err)
{
    AUTO_CLEAR(http_reply) struct http_reply reply = { 0 };
    if (cloud_call_raw(c, call, &reply, err) < 0)
        return -1;
    return body ? cloud_decode(c, call, &reply, body, err) : 0;
}

int cloud_get(struct cloud *c, const char *url, json_t **body, struct err *err)
{
    return cloud_call(c, &(struct call){ CALL_READ, .url = url }, body, err);
}

int cloud_post(struct cloud *c, const char *url, const json_t *json, json_t **body, struct err *err)
{
    return cloud_call(c, &(struct call){ CALL_CREATE, .url = url, .json = json }, body, err);
}

int cloud_put(struct cloud *c, const char *url, const json_t *json, struct err *err)
{
    return cloud_call(c, &(struct call){ CALL_CHANGE, "PUT", url, .json = json }, NULL, err);
}

int cloud_delete(struct cloud *c, const char *url, struct err *err)
{
    return cloud_call(c, &(struct call){ CALL_DELETE, .url = url }, NULL, err);
}

int cloud_unreadable(enum call_kind kind, const char *what, struct err *err)
{
    return err_set(err, call_doubtful_kind(kind), "the cloud's reply has no %s", what);
}

char *cloud_redact(const struct cloud *c, const char *text)
{
    AUTO_CLEAR(strlist) struct strlist secrets = { 0 };
    secrets_add_values(&secrets, c->credentials);
    return text ? secrets_redact(&secrets, text) : NULL;
}
