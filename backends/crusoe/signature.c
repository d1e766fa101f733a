#include "backends/crusoe/signature.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/encode.h"
#include "base/strlist.h"
#include "base/text.h"

int crusoe_decode_key(const char *secret_key, struct buf *key, struct err *err)
{
    if (text_is_empty(secret_key) || base64_decode(secret_key, key, err) < 0)
        return err_set(err, ERR_DENIED,
                       "\"secretKey\" in the Secret is not a Crusoe secret key, which is base64");
    return 0;
}

static char *unescape(const char *text, size_t len)
{
    struct buf out = { 0 };
    for (size_t i = 0; i < len; i++) {
        if (text[i] == '%' && i + 2 < len && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            buf_putc(&out, (char)strtol((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16));
            i += 2;
        } else {
            buf_putc(&out, text[i]);
        }
    }
    return buf_take(&out);
}

/* As Go writes a query: url_escape, but with + for a space. */
static void add_escaped(struct buf *out, const char *text)
{
    AUTO_FREE char *escaped = url_escape(text);
    for (const char *at = escaped; *at; at++) {
        bool is_space = text_starts_with(at, "%20");
        buf_add(out, is_space ? "+" : at, 1);
        if (is_space)
            at += 2;
    }
}

static void add_pairs_named(struct buf *out, const struct strlist *pairs, const char *wanted)
{
    EACH(pair, pairs) {
        size_t key_len = strcspn(*pair, "=");
        AUTO_FREE char *key = unescape(*pair, key_len);
        if (!text_equal(key, wanted))
            continue;
        const char *rest = *pair + key_len + ((*pair)[key_len] == '=');
        AUTO_FREE char *value = unescape(rest, strlen(rest));
        buf_puts(out, out->len ? "&" : "");
        add_escaped(out, key);
        buf_putc(out, '=');
        add_escaped(out, value);
    }
}

/* Sorted by key alone: the values of a repeated key keep their order. */
static char *canonical_query(const char *query)
{
    AUTO_CLEAR(strlist) struct strlist pairs = { 0 };
    AUTO_CLEAR(strlist) struct strlist keys = { 0 };
    strlist_split(&pairs, query, "&");
    EACH(pair, &pairs) {
        AUTO_FREE char *key = unescape(*pair, strcspn(*pair, "="));
        strlist_add_once(&keys, key);
    }
    strlist_sort(&keys);

    struct buf out = { 0 };
    EACH(key, &keys)
        add_pairs_named(&out, &pairs, *key);
    return buf_take(&out);
}

char *crusoe_sign(const struct buf *key, const char *method, const struct url *url,
                  const char *timestamp)
{
    AUTO_FREE char *path = unescape(url->path, strlen(url->path));
    AUTO_FREE char *query = canonical_query(url->query);
    AUTO_FREE char *message = xasprintf("%s\n%s\n%s\n%s\n", path, query, method, timestamp);
    struct digest digest = digest_hmac_sha256(buf_text(key), key->len, message, strlen(message));
    return base64url_encode(digest.bytes, sizeof(digest.bytes));
}
