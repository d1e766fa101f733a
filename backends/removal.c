#include "backends/removal.h"

#include "backends/steps.h"
#include "base/text.h"

int removal_step(struct cloud *c, const struct removal *removal, struct machine *machine,
                 struct err *err)
{
    if (machine->id) {
        if (removal->destroy_machine(c, machine, err) == 0)
            return 0;
        if (err->kind != ERR_NOT_FOUND)
            return -1;
    }
    if (text_is_empty(machine->name) || (removal->only_volumes && !machine->may_have_volumes))
        return err_set(err, ERR_NOT_FOUND, "the machine is gone");
    return removal->destroy_parts(c, machine, err);
}

int removal_of_listed(struct cloud *c, const struct machine *machine, const struct part_list *parts,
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
