/*
 * EBS volumes. They are made once their machine runs: made before it, a kept volume would tie its
 * index to a zone that may turn out to have no capacity.
 */
#include "backends/aws/aws.h"

#include "backends/launch.h"
#include "backends/steps.h"
#include "base/text.h"

/* *out is NULL if the region has none. */
static int find(struct cloud *c, const char *region, const struct volume *volume, json_t **out,
                struct err *err)
{
    struct query query = { region, "DescribeVolumes",
                           .filters = { { "tag:" AWS_NAME_TAG, volume->cloud_name } } };
    json_auto_t *namesakes = NULL;
    if (aws_select(c, &query, "volumeSet", &namesakes, err) < 0)
        return -1;
    JSON_EACH(namesake, namesakes)
        if (!text_starts_with(json_string_at(namesake, "status"), "delet")) {
            *out = json_incref(namesake);
            return 0;
        }
    *out = NULL;
    return 0;
}

/* In every region, or a blank volume could quietly take the place of the kept one. */
static int find_anywhere(struct cloud *c, const char *first, const struct volume *volume,
                         json_t **out, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    if (aws_regions(c, &regions, err) < 0 || find(c, first, volume, out, err) < 0)
        return -1;
    EACH(region, &regions)
        if (!*out && !text_equal(*region, first) && find(c, *region, volume, out, err) < 0 &&
            err->kind != ERR_DENIED)
            return -1;
    return 0;
}

static int check_kept(struct cloud *c, const struct launch *launch, const struct volume *volume,
                      struct err *err)
{
    json_auto_t *found = NULL;
    if (find_anywhere(c, launch->offer->region, volume, &found, err) < 0)
        return -1;
    const char *zone = json_string_at(found, "availabilityZone");
    if (zone && !text_equal(zone, launch->zone))
        return volume_is_elsewhere(volume->cloud_name, "zone", zone, err);
    const char *holder = json_string_at(found, "attachmentSet.0.instanceId");
    return holder ? err_set(err, ERR_RETRY, "it is still attached to %s", holder) : 0;
}

int aws_volumes_check(struct cloud *c, const struct launch *launch, struct err *err)
{
    EACH(volume, launch_volumes(launch))
        if (volume->keep && check_kept(c, launch, volume, err) < 0)
            return err_wrap(err, "volume %s", volume->name);
    return 0;
}

int aws_volume_devices(const struct launch *launch, const json_t *image, struct strlist *devices,
                       struct err *err)
{
    int first = json_count_at(image, "firstFree");
    int count = (int)launch_volumes(launch)->len;
    if (count && first + count - 1 > 'z')
        return err_set(err, ERR_INVALID, "the image leaves too few device names for %d volumes",
                       count);
    /* Xen keeps the letter. NVMe numbers devices as they come, and find_volume.sh must ask. */
    for (int i = 0; i < count; i++)
        strlist_addf(devices, "/dev/xvd%c sd%c", first + i, first + i);
    return 0;
}

static int make(struct cloud *c, const struct launch *launch, const struct volume *volume,
                struct err *err)
{
    /* Of the machine too: a kept volume that has been deleted must be able to be made anew. */
    AUTO_FREE char *token = step_token(launch->name, volume->cloud_name);
    json_auto_t *fields =
        json_pack("{s:s, s:i, s:s, s:s, s:[o]}", "AvailabilityZone", launch->zone, "Size",
                  volume->size_gib, "VolumeType", "gp3", "ClientToken", token, "TagSpecification",
                  aws_tags("volume", volume->cloud_name, launch->tags));
    struct query query = { launch->offer->region, "CreateVolume", CALL_CREATE, fields,
                           .idempotent = true };
    return aws_call(c, &query, NULL, err);
}

struct attachment {
    const struct volume *volume;
    const char *instance_id, *device;
    bool done;
};

static int attach_step(struct cloud *c, const struct launch *launch, struct attachment *wanted,
                       struct err *err)
{
    json_auto_t *found = NULL;
    if (find(c, launch->offer->region, wanted->volume, &found, err) < 0)
        return -1;
    if (!found)
        return make(c, launch, wanted->volume, err);

    const char *status = json_string_at(found, "status");
    const char *holder = json_string_at(found, "attachmentSet.0.instanceId");
    if (text_equal(status, "error"))
        return err_set(err, ERR_INVALID, "EBS says that it has failed");
    if (holder && !text_equal(holder, wanted->instance_id))
        return err_set(err, ERR_RETRY, "it is still attached to %s", holder);
    wanted->done = text_equal(json_string_at(found, "attachmentSet.0.status"), "attached");
    if (holder || !text_equal(status, "available"))
        return 0;

    json_auto_t *fields =
        json_pack("{s:s?, s:s?, s:s}", "VolumeId", json_string_at(found, "volumeId"), "InstanceId",
                  wanted->instance_id, "Device", wanted->device);
    struct query query = { launch->offer->region, "AttachVolume", CALL_CHANGE, .fields = fields };
    return aws_call(c, &query, NULL, err);
}

int aws_volumes_attach(struct cloud *c, const struct launch *launch, const json_t *instance,
                       bool *done, struct err *err)
{
    json_auto_t *image = NULL;
    if (aws_image(c, launch->offer, json_string_at(instance, "imageId"), &image, err) < 0)
        return -1;

    bool are_all_done = true;
    int letter = json_count_at(image, "firstFree");
    EACH(volume, launch_volumes(launch)) {
        AUTO_FREE char *device = xasprintf("/dev/sd%c", letter++);
        struct attachment wanted = { volume, json_string_at(instance, "instanceId"),
                                     .device = device };
        if (attach_step(c, launch, &wanted, err) < 0)
            return err_wrap(err, "volume %s", volume->name);
        are_all_done &= wanted.done;
    }
    *done = are_all_done;
    return 0;
}
