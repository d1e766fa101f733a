/* A Fleet's spec.volumes. */
#pragma once

#include "backends/startup/plan.h"

/* Appends the volumes, whose strings are borrowed from `json`. */
int volumes_parse(const json_t *json, struct volume_list *out, struct err *err);
