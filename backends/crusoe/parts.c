/* Finding and removing everything but VMs. */
#include "backends/crusoe/crusoe.h"

#include "backends/crusoe/operations.h"
#include "backends/steps.h"
#include "base/text.h"

static const struct collection {
    const char *path, *listed_at;
    struct part_layout layout;
} collections[] = {
    /* An OS disk may be named after its VM, and goes with it. */
    { CRUSOE_DISKS,
      CRUSOE_DISKS "?exclude_os=true",
      { PART_DISK, "disk", "id", "name", .region = "location" } },
    { CRUSOE_RULES, CRUSOE_RULES, { PART_FIREWALL, "rule", .id = "id", .name = "name" } },
    { CRUSOE_PARTITIONS,
      CRUSOE_PARTITIONS,
      { PART_GROUP, "partition", .id = "id", .name = "name" } },
};

int crusoe_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    (void)region;
    for (size_t i = 0; i < ARRAY_LEN(collections); i++) {
        AUTO_FREE char *url = crusoe_url(c, collections[i].listed_at, NULL);
        struct listing listing = { .url = url, .items = "items" };
        if (cloud_list_parts(c, &listing, &collections[i].layout, out, err) < 0)
            return -1;
    }
    return 0;
}

/* The URL by which to delete an item, to free; or a failure, while a VM holds it. */
static int locate(const struct cloud *c, const struct collection *collection, const json_t *item,
                  char **url, struct err *err)
{
    const char *id = json_string_at(item, "id");
    const char *holder = json_string_at(item, "attached_to.0.vm_id");
    if (text_is_empty(id))
        return cloud_unreadable(CALL_READ, "id for a part", err);
    if (holder)
        return err_set(err, ERR_RETRY, "disk %s is attached to VM %s", id, holder);
    *url = crusoe_url(c, collection->path, id);
    return 0;
}

static int destroy_in(struct cloud *c, const struct collection *collection, const struct part *part,
                      struct err *err)
{
    json_auto_t *found = NULL;
    if (crusoe_select(c, collection->listed_at, "id", part->id, &found, err) < 0)
        return -1;
    if (json_array_size(found) == 0)
        return err_set(err, ERR_NOT_FOUND, "%s is gone", part->name);

    AUTO_FREE char *url = NULL;
    if (locate(c, collection, json_array_get(found, 0), &url, err) < 0)
        return -1;
    return cloud_delete(c, url, err);
}

int crusoe_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    for (size_t i = 0; i < ARRAY_LEN(collections); i++)
        if (collections[i].layout.kind == part->kind)
            return destroy_in(c, &collections[i], part, err);
    return err_set(err, ERR_INVALID, "%s is no kind of part that Crusoe has", part->name);
}

/* Starts the removal of one of the machine's items, or fails with ERR_NOT_FOUND. */
static int destroy_leftover_in(struct cloud *c, const struct collection *collection,
                               struct machine *machine, struct err *err)
{
    json_auto_t *items = NULL;
    if (crusoe_select(c, collection->listed_at, NULL, NULL, &items, err) < 0)
        return -1;
    JSON_EACH(item, items) {
        if (!step_owns_part(machine, json_string_at(item, "name")))
            continue;
        AUTO_FREE char *url = NULL;
        if (locate(c, collection, item, &url, err) < 0)
            return -1;
        struct call call = { CALL_DELETE, .url = url };
        return operation_start(c, machine, collection->path, &call, NULL, err);
    }
    return err_set(err, ERR_NOT_FOUND, "none is left");
}

int crusoe_destroy_leftovers(struct cloud *c, struct machine *machine, struct err *err)
{
    for (size_t i = 0; !text_is_empty(machine->name) && i < ARRAY_LEN(collections); i++) {
        if (collections[i].layout.kind == PART_GROUP)
            continue;
        int result = destroy_leftover_in(c, &collections[i], machine, err);
        if (result == 0 || err->kind != ERR_NOT_FOUND)
            return result;
    }
    return err_set(err, ERR_NOT_FOUND, "the VM, its disks and its rules are gone");
}
