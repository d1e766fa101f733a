#include "base/encode.h"

#include <assert.h>
#include <ctype.h>

#include <openssl/evp.h>

char *hex_encode(const void *bytes, size_t len)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *in = bytes;
    char *text = xcalloc(len + 1, 2);
    for (size_t i = 0; i < len; i++) {
        text[2 * i] = digits[in[i] >> 4];
        text[2 * i + 1] = digits[in[i] & 15];
    }
    return text;
}

char *base64_encode(const void *bytes, size_t len)
{
    char *text = xcalloc(len / 3 + 2, 4);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)len);
    return text;
}

char *base64url_encode(const void *bytes, size_t len)
{
    char *text = base64_encode(bytes, len);
    text[strcspn(text, "=")] = '\0';
    for (char *at = text; (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    return text;
}

static int base64_digit(char letter)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *at = strchr(alphabet, letter == '-' ? '+' : letter == '_' ? '/' : letter);
    return at ? (int)(at - alphabet) : -1;
}

int base64_decode(const char *text, struct buf *out, struct err *err)
{
    AUTO_CLEAR(buf) struct buf bytes = { 0 };
    unsigned bits = 0, bit_count = 0;
    for (; *text && *text != '='; text++) {
        if (isspace((unsigned char)*text))
            continue;
        int digit = base64_digit(*text);
        if (digit < 0)
            return err_set(err, ERR_INVALID, "not base64");
        bits = bits << 6 | (unsigned)digit;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            buf_putc(&bytes, (char)(bits >> bit_count));
        }
    }
    if (bit_count == 6 || text[strspn(text, "= \t\r\n")])
        return err_set(err, ERR_INVALID, "not base64");
    buf_add(out, bytes.data, bytes.len);
    return 0;
}

char *url_escape(const char *text)
{
    struct buf escaped = { 0 };
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            buf_putc(&escaped, *text);
        else
            buf_printf(&escaped, "%%%02X", (unsigned char)*text);
    }
    return buf_take(&escaped);
}

char *url_format(const char *format, ...)
{
    struct buf url = { 0 };
    va_list args;
    va_start(args, format);
    for (; *format; format++) {
        if (*format != '%' || *++format == '%') {
            buf_putc(&url, *format);
            continue;
        }
        assert(*format == 's');
        AUTO_SECRET char *escaped = url_escape(va_arg(args, const char *));
        buf_puts(&url, escaped);
    }
    va_end(args);
    return buf_take(&url);
}

char *shell_quote(const char *text)
{
    struct buf quoted = { 0 };
    buf_putc(&quoted, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buf_puts(&quoted, "'\\''");
        else
            buf_putc(&quoted, *text);
    }
    buf_putc(&quoted, '\'');
    return buf_take(&quoted);
}
