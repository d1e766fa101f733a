#include "backends/aws/xml.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *value = NULL;
    struct err err;
    if (aws_xml_parse((const char *)data, size, &value, &err) < 0)
        return fuzz_refused(&err);

    AUTO_FREE char *text = json_text(value);
    json_auto_t *again = NULL;
    assert(json_parse(text, strlen(text), &again, &err) == 0);
    assert(json_equal(value, again));
    return 0;
}
