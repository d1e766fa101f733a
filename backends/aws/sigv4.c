#include "backends/aws/sigv4.h"

#include "base/buf.h"
#include "base/digest.h"
#include "base/encode.h"
#include "base/text.h"
#include "base/timestamp.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

/* 20260102T030405Z */
static char *compact_time(int64_t wall_ms)
{
    struct timestamp time = timestamp_format(wall_ms);
    struct buf compact = { 0 };
    for (const char *at = time.text; *at; at++)
        if (*at != '-' && *at != ':')
            buf_putc(&compact, *at);
    return buf_take(&compact);
}

/* The key is chained through each part of the scope, and the last link signs the text. */
static char *signature_of(const char *secret, const char *scope, const char *text)
{
    AUTO_CLEAR(strlist) struct strlist links = { 0 };
    strlist_split(&links, scope, "/");
    strlist_add(&links, text);

    AUTO_SECRET char *seed = xasprintf("AWS4%s", secret);
    struct digest key = { 0 };
    EACH(link, &links)
        key = link == links.items
                  ? digest_hmac_sha256(seed, strlen(seed), *link, strlen(*link))
                  : digest_hmac_sha256(key.bytes, sizeof(key.bytes), *link, strlen(*link));
    return hex_encode(key.bytes, sizeof(key.bytes));
}

void sigv4_sign(const struct sigv4 *request, struct strlist *headers)
{
    AUTO_FREE char *time = compact_time(request->wall_ms);
    /* In the order in which they must be signed. */
    const struct {
        const char *name, *value;
    } fields[] = {
        { "content-type", request->content_type },
        { "host", request->host },
        { "x-amz-date", time },
        { "x-amz-security-token", request->session_token },
        { "x-amz-target", request->target },
    };

    AUTO_CLEAR(buf) struct buf canonical = { 0 };
    AUTO_CLEAR(buf) struct buf names = { 0 };
    buf_puts(&canonical, "POST\n/\n\n");
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        if (text_is_empty(fields[i].value))
            continue;
        buf_printf(&canonical, "%s:%s\n", fields[i].name, fields[i].value);
        buf_printf(&names, "%s%s", names.len ? ";" : "", fields[i].name);
        if (text_starts_with(fields[i].name, "x-amz-"))
            strlist_addf(headers, "%s: %s", fields[i].name, fields[i].value);
    }
    AUTO_FREE char *body_hash = digest_sha256_hex(request->body, strlen(request->body));
    buf_printf(&canonical, "\n%s\n%s", buf_text(&names), body_hash);

    AUTO_FREE char *hash = digest_sha256_hex(canonical.data, canonical.len);
    AUTO_FREE char *scope =
        xasprintf("%.8s/%s/%s/aws4_request", time, request->region, request->service);
    AUTO_FREE char *text = xasprintf(ALGORITHM "\n%s\n%s\n%s", time, scope, hash);
    AUTO_FREE char *signature = signature_of(request->secret, scope, text);
    strlist_addf(headers,
                 "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                 request->key_id, scope, buf_text(&names), signature);
}
