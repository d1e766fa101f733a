#include "reconcilers/join/kubernetes/version.h"

#include "base/text.h"

/* Moves past `prefix` and a small number, if both are there. */
static bool take_number(const char **at, const char *prefix, int *out)
{
    if (!text_starts_with(*at, prefix))
        return false;
    const char *digits = *at + strlen(prefix);
    size_t len = strspn(digits, "0123456789");
    if (len == 0 || len > 4)
        return false;
    *out = 0;
    for (size_t i = 0; i < len; i++)
        *out = *out * 10 + (digits[i] - '0');
    *at = digits + len;
    return true;
}

int version_parse(const char *text, struct version *out, struct err *err)
{
    struct version version = { .patch = -1 };
    const char *at = text + (*text == 'v');
    bool is_valid = take_number(&at, "", &version.major) && take_number(&at, ".", &version.minor);
    if (is_valid && take_number(&at, ".", &version.patch))
        take_number(&at, "+k3s", &version.k3s_build);
    if (!is_valid || (*at && *at != '+' && *at != '-'))
        return err_set(err, ERR_INVALID, "version \"%s\" does not read like v1.33.2", text);
    *out = version;
    return 0;
}
