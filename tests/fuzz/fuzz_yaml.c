#include "base/yaml.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *documents = NULL;
    struct err err;
    if (yaml_parse_all((const char *)data, size, &documents, &err) < 0)
        return fuzz_refused(&err);

    JSON_EACH(document, documents) {
        AUTO_CLEAR(buf) struct buf written = { 0 };
        json_auto_t *again = NULL;
        yaml_write(document, &written);
        assert(yaml_parse(written.data, written.len, &again, &err) == 0);
        assert(json_equal(document, again));
    }
    return 0;
}
