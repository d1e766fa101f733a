#include "reconcilers/backend/successor.h"

#include "base/text.h"

/* Where settings choose among projects, or lists go by region, one machine vouches for no other. */
static bool one_list_shows_all(const struct cloud *c)
{
    return !c->driver->regions && json_object_size(c->settings) == 0;
}

int successor_check(struct controller *ctl, const struct backend *backend, struct cloud *c,
                    const char *identity, bool *is_successor, struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    if (backend->account && !text_equal(identity, backend->account) && one_list_shows_all(c))
        kube_cache_find(ctl->instances.cache, INSTANCES_BY_BACKEND, backend->object.key,
                        &instances);
    AUTO_CLEAR(machine_list) struct machine_list machines = { 0 };
    if (instances.len && c->driver->list(c, NULL, &machines, err) < 0)
        return -1;

    *is_successor = false;
    EACH(object, &instances) {
        const struct instance *instance = (const struct instance *)*object;
        EACH(machine, &machines)
            *is_successor |= text_equal(machine->id, instance_machine_id(instance)) &&
                             text_equal(machine->name, instance->machine_name);
    }
    return 0;
}
