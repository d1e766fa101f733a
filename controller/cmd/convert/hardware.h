/* dstack's `resources`, with its defaults written out and its mappings turned into shorthand. */
#pragma once

#include "cmd/convert/conversion.h"

/* `resources` may be NULL. Call it after instanceTypes is set, which decides what to warn of. */
void convert_hardware(struct conversion *c, const json_t *resources);
