#include "cmd/plan/volumes.h"

#include <stdlib.h>

#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/scheduling/volumes.h"

static bool has_volume(const struct fleet_plan *fleet_plan, const struct cloud_resource *resource)
{
    EACH_VOLUME(volume, &fleet_plan->volumes)
        if (text_equal(volume->disk_name, resource->name) &&
            text_equal(volume->region, resource->region))
            return true;
    return false;
}

static bool has_name(const struct fleet_plan *fleet_plan, const struct volume_template *params)
{
    EACH_VOLUME(volume, &fleet_plan->volumes)
        if (volume->index == params->index && text_equal(volume->name, params->name))
            return true;
    return false;
}

static bool has_retain_record(const struct plan_preview *preview, const struct cloud_resource *disk)
{
    JSON_EACH(record, preview->applied->retain_records)
        if (text_equal(json_string_at(record, "data.diskName"), disk->name) &&
            text_equal(json_string_at(record, "data.providerID"), disk->id))
            return true;
    return false;
}

static void adopt_disks(const struct plan_preview *preview, struct fleet_plan *fleet_plan,
                        const struct account *account)
{
    struct scope scope = fleet_scope(fleet_plan->fleet, preview->owner);
    EACH(resource, &account->resource_listing->resources) {
        struct marks marks;
        if (resource->kind != RESOURCE_DISK || !marks_parse_volume(resource->name, &marks) ||
            !scope_equal(&marks.scope, &scope) || has_volume(fleet_plan, resource))
            continue;
        struct disk disk = { *resource,
                             .is_attached =
                                 inventory_named(account->inventory, marks.machine_name).len > 0 };
        struct volume_template params =
            volume_template_of_disk(fleet_plan->fleet, account->backend->object.name, &disk);
        if (has_retain_record(preview, resource))
            volume_template_set_user_retain(&params);
        volume_template_restore_retain(&params,
                                       map_get(&account->backend->retained, resource->name));
        params.is_owned = params.policy != RECLAIM_RETAIN;
        params.is_second = has_name(fleet_plan, &params);
        json_auto_t *manifest = volume_manifest(&params);
        struct volume_object *volume = kube_object_decode(&volume_kind, manifest);
        if (!preview->applied->retain_records && params.policy != RECLAIM_RETAIN)
            strlist_addf(&fleet_plan->warnings,
                         "Volume %s may be retained after all: a Retain on its disk's last Volume "
                         "is in a ConfigMap, and those of all namespaces cannot be listed",
                         volume->object.name);
        if (resource->price)
            volume->status.price = resource->price;
        *PUSH(&fleet_plan->volumes) = &volume->object;
    }
}

/* This command's objects are its own, so it may change them. */
static void set_holder(struct volume_object *volume, const char *machine_name)
{
    struct volume_status *status = &volume->status;
    char *name = xstrdup(machine_name);
    free((char *)status->machine_name);
    status->machine_name = name;
    status->phase = name ? VOLUME_ATTACHED : VOLUME_AVAILABLE;
    if (!status->provider_id)
        status->provider_id = xstrdup(volume->disk_name);
}

/* The machine of its index on its Backend, whether it has an Instance or is to be adopted. */
static const char *machine_of_index(const struct fleet_plan *fleet_plan,
                                    const struct volume_object *volume)
{
    const struct account *account = account_list_find(&fleet_plan->accounts, volume->backend_key);
    struct listed_machines machines =
        inventory_of_fleet(account ? account->inventory : NULL, fleet_plan->fleet->hashes);
    EACH(listed, &machines)
        if (listed->index == volume->index && text_equal(listed->scope.owner, volume->owner))
            return listed->machine.name;
    return NULL;
}

static int64_t known_price(const struct kube_object *volume)
{
    return max64(as_volume(volume)->status.price, 0);
}

static void destroy(struct fleet_plan *fleet_plan, struct kube_object **slot, const char *why)
{
    fleet_plan->cost_after -= known_price(*slot);
    *PUSH(&fleet_plan->destroyed_volumes) =
        (struct destroyed_volume){ (struct volume_object *)*slot, why };
    *slot = NULL;
}

static void close_gaps(struct kube_object_list *volumes)
{
    size_t kept = 0;
    EACH(slot, volumes)
        if (*slot)
            volumes->items[kept++] = *slot;
    volumes->len = kept;
}

static bool is_deleted_as_unused(const struct volume_object *volume, const struct fleet *fleet)
{
    return volume_is_unused_scratch(volume, fleet) && volume_was_made_by(volume, fleet) &&
           !fleet->paused;
}

static void release(struct fleet_plan *fleet_plan, struct kube_object **slot, bool must_relocate)
{
    struct volume_object *volume = (struct volume_object *)*slot;
    const char *holder = volume->status.machine_name;
    bool is_retained = volume_policy(volume, fleet_plan->fleet) == RECLAIM_RETAIN;
    if (volume->status.discard || (must_relocate && holder && text_equal(volume->made_for, holder)))
        destroy(fleet_plan, slot, "its launch is abandoned");
    else if (volume->object.deleted_wall_ms && !is_retained)
        destroy(fleet_plan, slot, "already deleted");
    else if (holder ? volume_goes_with_machine(volume, fleet_plan->fleet)
                    : is_deleted_as_unused(volume, fleet_plan->fleet))
        destroy(fleet_plan, slot, "reclaimPolicy is Delete");
    else
        set_holder(volume, NULL);
}

static void match_name_to_spec(const struct fleet_plan *fleet_plan, struct volume_object *volume)
{
    const char *name = volume_late_name(volume, fleet_plan->fleet);
    if (name)
        text_replace(&volume->name, name);
}

void fleet_plan_volumes_begin(const struct plan_preview *preview, struct fleet_plan *fleet_plan)
{
    EACH_VOLUME(volume, &preview->applied->volumes)
        if (text_equal(volume->fleet_key, fleet_plan->fleet->object.key))
            *PUSH(&fleet_plan->volumes) = kube_object_ref(volume);
    EACH(slot, &fleet_plan->volumes)
        match_name_to_spec(fleet_plan, (struct volume_object *)*slot);
    EACH(account, &fleet_plan->accounts)
        if (account->resource_listing && *preview->owner)
            adopt_disks(preview, fleet_plan, account);
    volumes_sort(&fleet_plan->volumes);

    EACH(slot, &fleet_plan->volumes)
        fleet_plan->cost_after += known_price(*slot);
    fleet_plan->cost_before = fleet_plan->cost_after;

    EACH(slot, &fleet_plan->volumes) {
        struct volume_object *volume = (struct volume_object *)*slot;
        const struct member *member = members_find(&fleet_plan->members, volume->index);
        bool is_held = member && text_equal(member->machine_name, volume->status.machine_name);
        if (is_held || volume->status.phase == VOLUME_LOST)
            continue;
        if (volume->status.phase != VOLUME_AVAILABLE && machine_of_index(fleet_plan, volume))
            set_holder(volume, machine_of_index(fleet_plan, volume));
        else
            release(fleet_plan, slot, false);
    }
    close_gaps(&fleet_plan->volumes);
}

void fleet_plan_volumes_release(struct fleet_plan *fleet_plan, const struct member *member)
{
    EACH(slot, &fleet_plan->volumes) {
        const struct volume_object *volume = as_volume(*slot);
        if (member->machine_name && text_equal(volume->status.machine_name, member->machine_name))
            release(fleet_plan, slot, member->removal == REMOVAL_RELOCATE);
    }
    close_gaps(&fleet_plan->volumes);
}

/* No cloud's offers give the price of a disk that is yet to be made. */
static bool leaves_out_disks(const struct fleet_plan *fleet_plan)
{
    EACH_VOLUME(volume, &fleet_plan->volumes)
        if (volume_is_unpriced(volume))
            return true;
    EACH(member, &fleet_plan->members)
        if (volumes_of_index(&fleet_plan->volumes, member->index).len <
            fleet_plan->fleet->volumes.len)
            return true;
    return false;
}

void fleet_plan_volumes_finish(struct fleet_plan *fleet_plan)
{
    const struct fleet *fleet = fleet_plan->fleet;
    int unattached = 0;
    EACH(slot, &fleet_plan->volumes) {
        const struct volume_object *volume = as_volume(*slot);
        if (volume->status.phase == VOLUME_LOST)
            continue;
        if (fleet->object.deleted_wall_ms && volume->object.controller_uid &&
            volume_policy(volume, fleet) != RECLAIM_RETAIN) {
            destroy(fleet_plan, slot, "its Fleet is deleted");
            continue;
        }
        if (volume->object.deleted_wall_ms && volume_policy(volume, fleet) != RECLAIM_RETAIN)
            strlist_addf(&fleet_plan->warnings,
                         "Volume %s was deleted, and its data will be lost when its machine is "
                         "removed. To keep the data, set its reclaimPolicy to Retain",
                         volume->object.name);
        if (volume_would_shrink(volume, fleet))
            strlist_addf(&fleet_plan->warnings, "Volume %s cannot shrink, and would stay at %dGB",
                         volume->object.name, volume->status.size_gib);
        const struct volume *wanted = volumes_find(&fleet->volumes, volume->name);
        if (wanted && volume->status.size_gib && wanted->size_gib > volume->status.size_gib)
            strlist_addf(&fleet_plan->warnings,
                         "Volume %s would have to grow from %dGB to %dGB, and cannot shrink again",
                         volume->object.name, volume->status.size_gib, wanted->size_gib);
        if (!wanted)
            strlist_addf(&fleet_plan->warnings,
                         "Volume %s is not in spec.volumes, so no new machine gets its data",
                         volume->object.name);
        unattached += !members_find(&fleet_plan->members, volume->index) || !wanted;
    }
    close_gaps(&fleet_plan->volumes);
    if (fleet_plan->changes.len && leaves_out_disks(fleet_plan))
        strlist_add(&fleet_plan->warnings,
                    "the cost leaves out volumes with no known price, which are billed too");
    if (unattached && fleet_plan->changes.len)
        strlist_addf(&fleet_plan->warnings,
                     "%d volume%s would stay unused, keep the data, and still be billed",
                     unattached, unattached == 1 ? "" : "s");
}
