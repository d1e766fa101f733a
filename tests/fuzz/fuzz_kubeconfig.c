#include "fuzz.h"
#include "http/url.h"
#include "kube/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    AUTO(kube_config) struct kube_config *config = NULL;
    struct err err;
    if (kube_config_parse_untrusted(text, &config, &err) < 0)
        return fuzz_refused(&err);

    AUTO_CLEAR(url) struct url server = { 0 };
    assert(url_parse(kube_config_server(config), &server, &err) == 0);
    assert(!text_is_empty(kube_config_namespace(config)) && !kube_config_in_pod(config));
    return 0;
}
