/* --output, for commands that have `prints_data`. */
#pragma once

#include <jansson.h>

#include "cmd/args.h"

/* Prints `data` as JSON or YAML if either was asked for. If false, print the form for people. */
bool output_data(const struct args *args, const json_t *data);
/* Whether standard output is a terminal whose user has not asked for plain text. */
bool output_takes_colour(void);
