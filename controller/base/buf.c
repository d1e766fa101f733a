#include "base/buf.h"

#include <stdlib.h>

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    size_t limit = buf->limit ? buf->limit : BUF_DEFAULT_LIMIT;
    if (buf->overflowed || len > limit - buf->len) {
        buf->overflowed = true;
        return;
    }
    if (buf->len + len >= buf->capacity) {
        size_t needed = buf->len + len + 1;
        buf->capacity = needed < 64 ? 64 : needed + needed / 2;
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
    }
    if (len)
        memcpy(buf->data + buf->len, bytes, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_SECRET char *text = xvasprintf(format, args);
    va_end(args);
    buf_puts(buf, text);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){ .limit = buf->limit };
    return text;
}

void buf_clear(struct buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->len);
    free(buf->data);
    *buf = (struct buf){ .limit = buf->limit };
}
