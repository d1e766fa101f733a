#include "fuzz.h"
#include "http/url.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_line(data, size);
    AUTO_CLEAR(strlist) struct strlist allowed = { 0 };
    strlist_add(&allowed, text);
    if (host_is_allowed("192.0.2.1", &allowed))
        assert(strpbrk(text, ".:"));

    AUTO_CLEAR(url) struct url url = { 0 };
    struct err err;
    if (url_parse(text, &url, &err) < 0)
        return fuzz_refused(&err);

    /* A request is sent to the parts put together again: that must be the host that was checked. */
    AUTO_FREE char *sent = xasprintf("%s%s?%s", url.origin, url.path, text_or(url.query, ""));
    AUTO_CLEAR(url) struct url again = { 0 };
    assert(url_parse(sent, &again, &err) == 0);
    assert(text_equal(url.host, again.host) && url.port == again.port);
    strlist_add(&allowed, url.host);
    assert(host_is_allowed(again.host, &allowed));
    return 0;
}
