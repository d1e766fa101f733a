/* What runs now, as the data that `status` prints. */
#pragma once

#include <jansson.h>

#include "cmd/connection.h"

/*
 * An object of `clusters` (each with its `fleets`), the `fleets` that are in none, `backends`, and
 * totals. A Fleet has its `machines`. With a `fleet_name`, only that Fleet and what it uses.
 */
int overview_take(const struct connection *connection, const char *fleet_name, json_t **out,
                  struct err *err);
