#include "backends/shapes.h"

#include <ctype.h>

#include "base/alloc.h"

static bool fits(unsigned char byte, unsigned char wanted)
{
    if (wanted == '9')
        return isdigit(byte);
    return wanted == 'x' ? isxdigit(byte) : byte == wanted;
}

bool text_has_shape(const char *text, const char *shape)
{
    if (!text)
        return false;
    for (; *shape; text++, shape++)
        if (!fits((unsigned char)*text, (unsigned char)*shape))
            return false;
    return *text == '\0';
}

bool text_is_uuid(const char *text)
{
    return text_has_shape(text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx");
}

bool text_is_slug(const char *text)
{
    return text && *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

char *text_lowercase(const char *text)
{
    char *lower = xstrdup(text);
    for (char *at = lower; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}
