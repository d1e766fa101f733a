/* A dstack fleet file as manifests that mean the same. No I/O. */
#pragma once

#include "cmd/convert/conversion.h"

/*
 * Fills zeroed `c`, and returns an array of manifests, or NULL if `c` holds a mistake. `namespace`
 * may be NULL.
 */
json_t *dstack_convert(struct conversion *c, const json_t *file, const char *namespace);
