/* A Fleet's spec.ingress. */
#pragma once

#include "backends/startup/plan.h"

/*
 * Appends one rule for each port range and source; strings are borrowed from `json`. SSH is open to
 * all unless a rule covers TCP port 22, which then decides.
 */
int ingress_parse(const json_t *json, struct ingress *out, struct err *err);
