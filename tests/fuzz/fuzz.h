/* Each fuzz_NAME.c feeds one parser, starts from seeds/NAME, and asserts what must always hold. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "base/json.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return xstrndup((const char *)data, size);
}

/* The same, without the line break that ends a seed. */
static inline char *fuzz_line(const uint8_t *data, size_t size)
{
    return fuzz_text(data, size - (size > 0 && data[size - 1] == '\n'));
}

/* A refusal must be fit for a condition's message. Returns what libFuzzer expects. */
static inline int fuzz_refused(const struct err *err)
{
    json_auto_t *text = json_string(err->text);
    assert(err->kind != ERR_NONE && json_string_length(text) > 0);
    return 0;
}
