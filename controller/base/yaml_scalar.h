/* Private to the YAML reader and writer: what an unquoted scalar means to kubectl. */
#pragma once

#include <jansson.h>

/* A new value, or NULL for infinity and not-a-number, which JSON cannot hold. */
json_t *yaml_scalar_resolve(const char *text);
