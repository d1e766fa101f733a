/*
 * What dstack ties to its jobs: growing and shrinking, retries and blocks. A Fleet runs no jobs, so
 * but for the number of machines these are checked, warned of and left out.
 */
#pragma once

#include "cmd/convert/conversion.h"

void convert_nodes(struct conversion *c, const char *path, json_t *value);
void convert_idle_duration(struct conversion *c, const char *path, json_t *value);
void convert_retry(struct conversion *c, const char *path, json_t *value);
void convert_blocks(struct conversion *c, const char *path, json_t *value);
