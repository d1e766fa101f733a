/* Finding and removing everything but instances. */
#include "backends/gcp/gcp.h"

#include "base/text.h"

static const struct part_layout disk = { PART_DISK, "disk", .id = "id", .name = "name" };
static const struct part_layout policy = { PART_GROUP, "policy", .id = "id", .name = "name" };
static const struct part_layout rule = { PART_FIREWALL, "firewall", .id = "id", .name = "name" };

struct place {
    const char *region, *zone;
};

static int list_at(struct cloud *c, const char *path, const struct part_layout *layout,
                   struct place place, struct part_list *out, struct err *err)
{
    AUTO_FREE char *url = xasprintf("%s?fields=nextPageToken,items(id,name)", path);
    struct part_layout placed = *layout;
    placed.in_region = place.region;
    placed.in_zone = place.zone;
    return cloud_list_parts(c, &(struct listing){ .url = url, .items = "items" }, &placed, out,
                            err);
}

/* Rules belong to no region, so they are listed with the first, and only once. */
static int list_rules(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    if (gcp_regions(c, &regions, err) < 0)
        return -1;
    if (regions.len && !text_equal(regions.items[0], region))
        return 0;
    AUTO_FREE char *path = gcp_global(c, "firewalls", NULL);
    if (list_at(c, path, &rule, (struct place){ 0 }, out, err) == 0)
        return 0;
    return err->kind == ERR_DENIED && gcp_vpc_is_shared(c) ? 0 : -1;
}

int gcp_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist zones = { 0 };
    if (gcp_zones(c, region, &zones, err) < 0)
        return -1;
    EACH(zone, &zones) {
        AUTO_FREE char *path = gcp_zonal(c, *zone, "disks", NULL);
        struct place place = { region, *zone };
        if (list_at(c, path, &disk, place, out, err) < 0)
            return -1;
    }

    /* Only Cluster placements need the permissions for policies. */
    AUTO_FREE char *path = gcp_regional(c, region, "resourcePolicies", NULL);
    if (list_at(c, path, &policy, (struct place){ .region = region }, out, err) < 0 &&
        err->kind != ERR_DENIED)
        return -1;
    return list_rules(c, region, out, err);
}

static char *path_of(const struct cloud *c, const struct part *part)
{
    if (part->kind == PART_DISK && part->zone)
        return gcp_zonal(c, part->zone, "disks", part->name);
    if (part->kind == PART_GROUP && part->region)
        return gcp_regional(c, part->region, "resourcePolicies", part->name);
    return part->kind == PART_FIREWALL ? gcp_global(c, "firewalls", part->name) : NULL;
}

int gcp_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    AUTO_FREE char *url = path_of(c, part);
    if (!url)
        return err_set(err, ERR_INVALID, "%s is no kind of part that GCP has", part->name);

    json_auto_t *operation = NULL;
    int result = gcp_change(c, &(struct call){ CALL_DELETE, .url = url }, &operation, err);
    if (part->kind == PART_FIREWALL)
        cloud_forget(c);
    return result < 0 ? -1 : gcp_operation_check(c, operation, err);
}
