/*
 * Disks. The request for an instance makes them too, so one that fails leaves none behind, and all
 * but kept volumes go with the instance.
 */
#include "backends/gcp/gcp.h"
#include "backends/steps.h"
#include "base/text.h"

#include "backends/launch.h"

char *gcp_device_name(size_t volume_index)
{
    return xasprintf("volume-%zu", volume_index);
}

static json_t *new_disk(const struct launch *launch, const char *name, int size_gib,
                        const json_t *labels)
{
    const char *type = gcp_disk_type(launch->offer->instance_type);
    return json_pack("{s:{s:s, s:o, s:o, s:o}}", "initializeParams", "diskName", name, "diskSizeGb",
                     json_sprintf("%d", size_gib), "diskType",
                     json_sprintf("zones/%s/diskTypes/%s", launch->zone, type), "labels",
                     json_deep_copy(labels));
}

static json_t *boot_disk(const struct cloud *c, const struct launch *launch, const json_t *labels)
{
    AUTO_FREE char *name = marks_part_name(launch->name, "boot");
    AUTO_FREE char *image = gcp_image(c, launch);
    json_t *disk = new_disk(launch, name, launch->disk_gib, labels);
    json_object_set_new(json_at(disk, "initializeParams"), "sourceImage", json_string(image));
    json_object_update_new(disk, json_pack("{s:b, s:b}", "boot", true, "autoDelete", true));
    return disk;
}

static int check_is_free(const struct launch *launch, const json_t *disk, struct err *err)
{
    const char *holder = gcp_name_at(disk, "users.0");
    if (holder && !text_equal(holder, launch->name))
        return err_set(err, ERR_RETRY, "it is still attached to %s", holder);
    return 0;
}

/* Looks in every zone, or a blank disk could quietly take the place of the kept one. */
static int find_kept(struct cloud *c, const struct launch *launch, const char *name, bool *exists,
                     struct err *err)
{
    AUTO_FREE char *path = gcp_aggregated(c, "disks");
    json_auto_t *disks = NULL;
    if (gcp_search(c, path, &disks, err, "name = \"%s\"", name) < 0)
        return -1;

    const char *elsewhere = NULL, *unread = NULL;
    JSON_EACH(disk, disks) {
        const char *scope = gcp_name_at(disk, "unreachable");
        if (scope && strlist_allows(&c->regions, gcp_region_of(scope)))
            unread = scope;
        if (!text_equal(json_string_at(disk, "name"), name))
            continue;
        elsewhere = text_or(gcp_name_at(disk, "zone"), "another zone");
        if (text_equal(elsewhere, launch->zone)) {
            *exists = true;
            return check_is_free(launch, disk, err);
        }
    }
    if (elsewhere)
        return volume_is_elsewhere(name, "zone", elsewhere, err);
    if (unread)
        return err_set(err, ERR_RETRY, "it may be kept in %s, which cannot be read now", unread);
    *exists = false;
    return 0;
}

static int add_volume(struct cloud *c, const struct launch *launch, size_t index,
                      const json_t *labels, json_t *disks, struct err *err)
{
    const struct volume *volume = &launch_volumes(launch)->items[index];
    bool exists = false;
    if (volume->keep && find_kept(c, launch, volume->cloud_name, &exists, err) < 0)
        return err_wrap(err, "volume %s", volume->name);

    AUTO_FREE char *path = gcp_zonal(c, launch->zone, "disks", volume->cloud_name);
    AUTO_FREE char *device = gcp_device_name(index);
    json_t *disk = exists ? json_pack("{s:s}", "source", path + 1)
                          : new_disk(launch, volume->cloud_name, volume->size_gib, labels);
    json_object_update_new(
        disk, json_pack("{s:s, s:b}", "deviceName", device, "autoDelete", !volume->keep));
    return json_array_append_new(disks, disk);
}

int gcp_disks_describe(struct cloud *c, const struct launch *launch, const json_t *labels,
                       json_t **out, struct err *err)
{
    json_auto_t *disks = json_pack("[o]", boot_disk(c, launch, labels));
    const struct volume_list *volumes = launch_volumes(launch);
    for (size_t i = 0; i < volumes->len; i++)
        if (add_volume(c, launch, i, labels, disks, err) < 0)
            return -1;
    *out = TAKE(disks);
    return 0;
}

int gcp_disks_destroy(struct cloud *c, const struct machine *machine, struct err *err)
{
    if (!machine->zone || !(machine->id || machine->may_have_volumes))
        return err_set(err, ERR_NOT_FOUND, "no disk was made");

    AUTO_FREE char *path = gcp_zonal(c, machine->zone, "disks", NULL);
    json_auto_t *disks = NULL;
    if (gcp_search(c, path, &disks, err, "name eq \"%s-.*\"", machine->name) < 0)
        return -1;

    bool any = false;
    JSON_EACH(disk, disks) {
        const char *name = json_string_at(disk, "name");
        if (!step_owns_part(machine, name))
            continue;
        any = true;
        AUTO_FREE char *url = gcp_zonal(c, machine->zone, "disks", name);
        if (!text_equal(json_string_at(disk, "status"), "DELETING") &&
            cloud_delete(c, url, err) < 0 && err->kind != ERR_NOT_FOUND)
            return -1;
    }
    return any ? 0 : err_set(err, ERR_NOT_FOUND, "the instance and its disks are gone");
}
