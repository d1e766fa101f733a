/* The data disk and the volumes. They are made before their VM, and outlive it. */
#include "backends/crusoe/crusoe.h"

#include "backends/crusoe/operations.h"
#include "backends/launch.h"
#include "base/encode.h"
#include "base/text.h"

#define BLOCK_SIZE 4096

static int request_disk(struct cloud *c, struct machine *machine, const char *name, int size_gib,
                        struct err *err)
{
    AUTO_FREE char *url = crusoe_url(c, CRUSOE_DISKS, NULL);
    AUTO_FREE char *size = xasprintf("%dGiB", size_gib);
    json_auto_t *body =
        json_pack("{s:s, s:s, s:s, s:s, s:i}", "name", name, "size", size, "location",
                  machine->region, "type", "persistent-ssd", "block_size", BLOCK_SIZE);
    struct call call = { CALL_CREATE, .url = url, .json = body };
    return operation_start(c, machine, CRUSOE_DISKS, &call, NULL, err);
}

int crusoe_disk_ensure(struct cloud *c, struct machine *machine, const char *name, int size_gib,
                       json_t **disk, struct err *err)
{
    /* In every location, or a blank disk could quietly take the place of a kept one. */
    AUTO_FREE char *path = url_format(CRUSOE_DISKS "?disk_names=%s", name);
    json_auto_t *namesakes = NULL;
    if (crusoe_select(c, path, "name", name, &namesakes, err) < 0)
        return -1;
    if (json_array_size(namesakes) == 0) {
        *disk = NULL;
        return request_disk(c, machine, name, size_gib, err);
    }

    json_t *found = json_find(namesakes, "location", machine->region);
    if (!found)
        return volume_is_elsewhere(name, "region", json_string_at(namesakes, "0.location"), err);
    const char *holder = json_string_at(found, "attached_to.0.vm_id");
    if (holder)
        return err_set(err, ERR_RETRY, "it is still attached to VM %s", holder);
    if (!json_string_at(found, "id") || text_is_empty(json_string_at(found, "serial_number")))
        return cloud_unreadable(CALL_READ, "id and serial number for a disk", err);
    *disk = json_incref(found);
    return 0;
}
