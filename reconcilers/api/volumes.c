#include "reconcilers/api/volumes.h"

#include "backends/offers/resources.h"
#include "base/json.h"
#include "base/text.h"

#define MIB_PER_GIB 1024
#define LARGEST_GIB (1024 * 1024)

/* A size is written as resources.disk is, but names one value. */
static int parse_size(json_t *size, int *size_gib, struct err *err)
{
    json_auto_t *as_disk = json_pack("{s:O*}", "disk", size);
    AUTO_CLEAR(resources) struct resources parsed = { 0 };
    if (resources_parse(as_disk, &parsed, err) < 0 || parsed.disk_mib.min != parsed.disk_mib.max ||
        parsed.disk_mib.min < MIB_PER_GIB || parsed.disk_mib.min / MIB_PER_GIB > LARGEST_GIB)
        return err_set(err, ERR_INVALID, "size: write one size from 1GB up, like 500GB or 2TB");
    *size_gib = (int)((parsed.disk_mib.min + MIB_PER_GIB - 1) / MIB_PER_GIB);
    return 0;
}

static int parse_volume(const json_t *json, struct volume *out, struct err *err)
{
    *out = (struct volume){
        .name = json_string_at(json, "name"),
        .format = text_or(json_string_at(json, "format"), "ext4"),
        .mount_path = json_string_at(json, "mountPath"),
        .keep = text_equal(json_string_at(json, "reclaimPolicy"), "Retain"),
    };
    if (!out->name || !text_starts_with(out->mount_path, "/"))
        return err_set(err, ERR_INVALID, "needs a name and an absolute mountPath");
    return parse_size(json_at(json, "size"), &out->size_gib, err);
}

int volumes_parse(const json_t *json, struct volume_list *out, struct err *err)
{
    JSON_EACH(item, (json_t *)json) {
        struct volume volume;
        if (parse_volume(item, &volume, err) < 0)
            return err_wrap(err, "volumes[%zu]", item_at);
        EACH(earlier, out)
            if (text_equal(earlier->mount_path, volume.mount_path))
                return err_set(err, ERR_INVALID, "volumes: %s and %s have the same mountPath",
                               earlier->name, volume.name);
        *PUSH(out) = volume;
    }
    return 0;
}
