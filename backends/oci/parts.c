/* Finding and removing everything but instances. A part's `detail` is its collection. */
#include "backends/oci/oci.h"

#include "base/text.h"

#define BOOT_SUFFIX " (Boot Volume)"

/* In an order in which they can be deleted. */
static const struct collection {
    const char *name;
    enum part_kind kind;
    bool is_required; /* the others may be denied to a Backend that does not use them */
} collections[] = {
    { "volumes", PART_DISK, false },          { "bootVolumes", PART_DISK, false },
    { "computeClusters", PART_GROUP, false }, { "networkSecurityGroups", PART_FIREWALL, true },
    { "subnets", PART_OTHER, false },         { "routeTables", PART_OTHER, false },
    { "securityLists", PART_OTHER, false },   { "internetGateways", PART_OTHER, false },
    { "natGateways", PART_OTHER, false },     { "vcns", PART_OTHER, false },
};

struct search {
    const char *region;
    const struct collection *collection;
    struct part_list *out;
};

/* OCI names a boot volume after its instance. It stays when that is terminated in the console. */
static char *marked_name(const char *name)
{
    struct marks marks;
    if (!text_ends_with(name, BOOT_SUFFIX))
        return marks_parse(name, &marks) ? xstrdup(name) : NULL;
    AUTO_FREE char *instance = xstrndup(name, strlen(name) - strlen(BOOT_SUFFIX));
    if (!marks_parse(instance, &marks) || marks.form != MARKS_MACHINE)
        return NULL;
    return marks_part_name(instance, "boot");
}

static int add_part(const json_t *item, void *context, struct err *err)
{
    const struct search *search = context;
    AUTO_FREE char *name = marked_name(json_string_at(item, "displayName"));
    struct part_layout layout = { search->collection->kind, search->collection->name, "id",
                                  .zone = "availabilityDomain", .in_region = search->region };
    return oci_is_gone(item) ? 0 : part_list_add(search->out, &layout, item, name, err);
}

int oci_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    AUTO_CLEAR(oci_place) struct oci_place place = { 0 };
    if (oci_place_init(&place, c, region, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(collections); i++) {
        struct search search = { place.region, &collections[i], out };
        if (oci_each(&place, collections[i].name, NULL, add_part, &search, err) < 0 &&
            (collections[i].is_required || err->kind != ERR_DENIED))
            return -1;
    }
    return 0;
}

int oci_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    AUTO_CLEAR(oci_place) struct oci_place place = { 0 };
    json_auto_t *item = NULL;
    if (oci_place_init(&place, c, part->region, err) < 0 ||
        oci_read(&place, part->detail, part->id, &item, err) < 0)
        return -1;
    if (oci_is_gone(item))
        return err_set(err, ERR_NOT_FOUND, "%s is gone", part->name);
    if (oci_is_gone_or_going(item))
        return 0;

    int result = oci_delete(&place, part->detail, part->id, err);
    cloud_forget(c);
    return result;
}
