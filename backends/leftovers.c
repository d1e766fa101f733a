#include "backends/leftovers.h"

#include "backends/steps.h"

int leftovers_destroy(struct cloud *c, const struct machine *machine, const struct part_list *parts,
                      struct err *err)
{
    bool found = false;
    EACH(part, parts) {
        if (!step_owns_part(machine, part->name))
            continue;
        found = true;
        if (c->driver->destroy_part(c, part, err) < 0 && err->kind != ERR_NOT_FOUND)
            return -1;
    }
    return found ? 0 : err_set(err, ERR_NOT_FOUND, "the machine and its parts are gone");
}
