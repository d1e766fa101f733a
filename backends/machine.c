#include "backends/machine.h"

#include <stdlib.h>

struct machine machine_copy(const struct machine *machine)
{
    struct machine copy = *machine;
    copy.id = xstrdup(machine->id);
    copy.name = xstrdup(machine->name);
    copy.message = xstrdup(machine->message);
    copy.public_address = xstrdup(machine->public_address);
    copy.private_address = xstrdup(machine->private_address);
    copy.driver_state = json_deep_copy(machine->driver_state);
    return copy;
}

void machine_update(struct machine *machine, struct machine *seen)
{
    seen->launching = machine->launching;
    seen->may_have_volumes = machine->may_have_volumes;
    json_decref(seen->driver_state);
    seen->driver_state = TAKE(machine->driver_state);
    machine_clear(machine);
    *machine = *seen;
    *seen = (struct machine){ 0 };
}

void machine_clear(struct machine *machine)
{
    free(machine->id);
    free(machine->name);
    free(machine->message);
    free(machine->public_address);
    free(machine->private_address);
    json_decref(machine->driver_state);
    *machine = (struct machine){ 0 };
}

void machine_list_clear(struct machine_list *list)
{
    EACH(machine, list)
        machine_clear(machine);
    free(list->items);
    *list = (struct machine_list){ 0 };
}

void part_clear(struct part *part)
{
    free(part->id);
    free(part->name);
    *part = (struct part){ 0 };
}

void part_list_clear(struct part_list *list)
{
    EACH(part, list)
        part_clear(part);
    free(list->items);
    *list = (struct part_list){ 0 };
}
