/* The order of a removal, on a cloud where a machine's parts outlive it. */
#pragma once

#include "backends/driver.h"

/* Each function takes one step, and fails with ERR_NOT_FOUND once nothing of its kind is left. */
struct removal {
    /* Called only with an id. */
    int (*destroy_machine)(struct cloud *c, struct machine *machine, struct err *err);
    /* Called only once the machine is gone, and never for a twin, whose parts are another's. */
    int (*destroy_parts)(struct cloud *c, const struct machine *machine, struct err *err);
    bool only_volumes; /* a machine that was given no volume has no parts */
};

/* Does what driver.h asks of `destroy`. */
int removal_step(struct cloud *c, const struct removal *removal, struct machine *machine,
                 struct err *err);
/* For destroy_parts: gives each of `parts` that goes with the machine to the driver's destroy_part.
 */
int removal_of_listed(struct cloud *c, const struct machine *machine, const struct part_list *parts,
                      struct err *err);
