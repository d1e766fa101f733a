#include "reconcilers/backend/account_rotation.h"

#include "base/text.h"

/* With several projects or regional lists, seeing one machine does not prove access to the rest. */
static bool one_list_shows_all(const struct cloud *c)
{
    return !c->driver->regions && json_object_size(c->settings) == 0;
}

/* A disk whose id is only its name proves nothing: another account may have the same name. */
static MUST_CHECK int sees_a_disk(struct controller *ctl, const struct backend *backend,
                                  struct cloud *c, bool *sees, struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    kube_cache_find(ctl->volumes.cache, VOLUMES_BY_BACKEND, backend->object.key, &volumes);
    AUTO_CLEAR(cloud_resource_list) struct cloud_resource_list resources = { 0 };
    if (volumes.len && c->driver->disk_get &&
        c->driver->list_resources(c, NULL, &resources, err) < 0)
        return -1;
    EACH_VOLUME(volume, &volumes)
        EACH(resource, &resources)
            *sees |= text_equal(resource->id, volume->status.provider_id) &&
                     !text_equal(resource->id, resource->name) &&
                     text_equal(resource->name, volume->disk_name);
    return 0;
}

int account_rotation_check(struct controller *ctl, const struct backend *backend, struct cloud *c,
                           const char *identity, bool *is_rotated, struct err *err)
{
    bool needs_proof =
        backend->account && !text_equal(identity, backend->account) && one_list_shows_all(c);
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    if (needs_proof)
        kube_cache_find(ctl->instances.cache, INSTANCES_BY_BACKEND, backend->object.key,
                        &instances);
    AUTO_CLEAR(machine_list) struct machine_list machines = { 0 };
    bool has_machines = instances.len || (needs_proof && backend->unmanaged_machines.len);
    if (has_machines && c->driver->list(c, NULL, &machines, err) < 0)
        return -1;

    *is_rotated = false;
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        EACH(machine, &machines)
            *is_rotated |= text_equal(machine->id, instance_machine_id(instance)) &&
                           text_equal(machine->name, instance->machine_name);
    }
    EACH(machine, &machines) {
        const json_t *entry = map_get(&backend->unmanaged_machines, text_or(machine->name, ""));
        *is_rotated |= entry && text_equal(machine->id, json_string_at(entry, "id"));
    }
    return needs_proof && !*is_rotated ? sees_a_disk(ctl, backend, c, is_rotated, err) : 0;
}
