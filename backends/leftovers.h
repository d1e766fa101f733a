/* The end of a removal, on a cloud where a machine's parts outlive it. */
#pragma once

#include "backends/driver.h"

/*
 * A step of `destroy` for a machine that is gone: gives each of `parts` that goes with it to the
 * driver's destroy_part. Fails with ERR_NOT_FOUND when there is none.
 */
int leftovers_destroy(struct cloud *c, const struct machine *machine, const struct part_list *parts,
                      struct err *err);
