/* Finding and removing everything but instances. */
#include "backends/aws/aws.h"

#include "backends/steps.h"
#include "base/text.h"

static const struct collection {
    const char *detail;
    const char *describe, *set, *id;
    const char *remove, *id_field, *absent;
    enum part_kind kind;
    bool optional; /* credentials can launch plain machines without the right to list these */
} collections[] = {
    { "volume", "DescribeVolumes", "volumeSet", "volumeId", "DeleteVolume", "VolumeId",
      "InvalidVolume.NotFound", PART_DISK, false },
    { "address", "DescribeAddresses", "addressesSet", "allocationId", "ReleaseAddress",
      "AllocationId", "InvalidAllocationID.NotFound", PART_ADDRESS, true },
    { "interface", "DescribeNetworkInterfaces", "networkInterfaceSet", "networkInterfaceId",
      "DeleteNetworkInterface", "NetworkInterfaceId", "InvalidNetworkInterfaceID.NotFound",
      PART_OTHER, true },
    { "security group", "DescribeSecurityGroups", "securityGroupInfo", "groupId",
      "DeleteSecurityGroup", "GroupId", "InvalidGroup.NotFound", PART_FIREWALL, false },
    { "placement group", "DescribePlacementGroups", "placementGroupSet", "groupName",
      "DeletePlacementGroup", "GroupName", "InvalidPlacementGroup.Unknown", PART_GROUP, true },
};

static const struct collection *collection_of(enum part_kind kind)
{
    for (size_t i = 0; i < ARRAY_LEN(collections); i++)
        if (collections[i].kind == kind)
            return &collections[i];
    return NULL;
}

struct search {
    struct cloud *cloud;
    const char *region;
    const struct collection *collection;
    struct part_list *parts;       /* for list_parts */
    const struct machine *machine; /* for destroy */
    bool found_any;
};

static int search_for(struct search *search, const char *pattern,
                      int (*visit)(const json_t *item, void *context, struct err *err),
                      struct err *err)
{
    const struct collection *collection = search->collection;
    struct query query = { search->region, collection->describe,
                           .filters = { { "tag:" AWS_NAME_TAG, pattern } } };
    if (aws_each(search->cloud, &query, collection->set, visit, search, err) == 0)
        return 0;
    return collection->optional && err->kind == ERR_DENIED && !search->found_any ? 0 : -1;
}

/* These stay in the lists for a while, and cost nothing. */
static bool is_deleted(const json_t *item)
{
    return text_starts_with(text_or(json_string_at(item, "status"), json_string_at(item, "state")),
                            "delet");
}

static int add_part(const json_t *item, void *context, struct err *err)
{
    const struct search *search = context;
    /* An interface that is attached goes with its machine, which may have dozens. */
    if (is_deleted(item) || json_at(item, "attachment.instanceId"))
        return 0;

    const struct collection *collection = search->collection;
    struct part_layout layout = { collection->kind, collection->detail, collection->id,
                                  .zone = "availabilityZone", .in_region = search->region };
    return part_list_add(search->parts, &layout, item, aws_tag(item, AWS_NAME_TAG), err);
}

int aws_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    for (size_t i = 0; i < ARRAY_LEN(collections); i++) {
        struct search search = { c, region, &collections[i], .parts = out };
        if (search_for(&search, "*", add_part, err) < 0)
            return -1;
    }
    return 0;
}

static int remove_by_id(const struct search *search, const char *id, struct err *err)
{
    const struct collection *collection = search->collection;
    json_auto_t *fields = json_pack("{s:s}", collection->id_field, id);
    if (!fields)
        return cloud_unreadable(CALL_READ, collection->id, err);
    struct query query = { search->region, collection->remove, CALL_DELETE, fields,
                           .absent = collection->absent };
    return aws_call(search->cloud, &query, NULL, err);
}

int aws_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    struct search search = { c, part->region, .collection = collection_of(part->kind) };
    if (!search.collection)
        return err_set(err, ERR_INVALID, "%s is no kind of part that AWS has", part->name);
    return remove_by_id(&search, part->id, err);
}

static int disassociate(const struct search *search, const char *association, struct err *err)
{
    json_auto_t *fields = json_pack("{s:s}", "AssociationId", association);
    struct query query = { search->region, "DisassociateAddress", CALL_DELETE, fields,
                           .absent = "InvalidAssociationID.NotFound" };
    return aws_call(search->cloud, &query, NULL, err) < 0 && err->kind != ERR_NOT_FOUND ? -1 : 0;
}

static int remove_leftover(const json_t *item, void *context, struct err *err)
{
    struct search *search = context;
    const char *name = aws_tag(item, AWS_NAME_TAG);
    if (!step_owns_part(search->machine, name) || is_deleted(item))
        return 0;
    search->found_any = true;

    const char *volume_holder = json_string_at(item, "attachmentSet.0.instanceId");
    const char *holder = text_or(volume_holder, json_string_at(item, "instanceId"));
    if (holder && !text_equal(holder, search->machine->id))
        return err_set(err, ERR_RETRY, "%s is attached to %s", name, holder);
    /* A terminated instance lets go of its volumes by itself. */
    if (volume_holder)
        return 0;

    const char *association = json_string_at(item, "associationId");
    if (association && disassociate(search, association, err) < 0)
        return -1;
    if (remove_by_id(search, json_string_at(item, search->collection->id), err) < 0 &&
        err->kind != ERR_NOT_FOUND)
        return -1;
    return 0;
}

int aws_destroy_leftovers(struct cloud *c, const struct machine *machine, struct err *err)
{
    /* Disks are always looked for, since an image may bring some that outlive their instance. */
    static const enum part_kind kinds[] = { PART_ADDRESS, PART_DISK };
    AUTO_FREE char *pattern = xasprintf("%s-*", machine->name);
    bool found_any = false;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        struct search search = { c, machine->region, collection_of(kinds[i]), .machine = machine };
        if (search_for(&search, pattern, remove_leftover, err) < 0)
            return -1;
        found_any |= search.found_any;
    }
    return found_any ? 0 : err_set(err, ERR_NOT_FOUND, "the instance and its parts are gone");
}
