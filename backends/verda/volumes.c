/* Volumes. All of them outlive their instance unless told otherwise, the OS volume too. */
#include "backends/verda/verda.h"

#include "backends/launch.h"
#include "backends/steps.h"
#include "base/encode.h"
#include "base/text.h"

#define VOLUME_TYPE "NVMe"

static bool has_status(const json_t *volume, const char *status)
{
    return text_equal(json_string_at(volume, "status"), status);
}

bool verda_volume_is_deleted(const json_t *volume)
{
    return has_status(volume, "deleted");
}

/* A volume that is made with its instance. By default an eviction would leave it, billing. */
static json_t *companion(const struct launch *launch, const char *name, int size_gb)
{
    return json_pack("{s:s, s:i, s:s*}", "name", name, "size", size_gb, "on_spot_discontinue",
                     launch->offer->spot ? "delete_permanently" : NULL);
}

static int make_kept(struct cloud *c, const struct launch *launch, const struct volume *volume,
                     struct err *err)
{
    json_auto_t *body = json_pack("{s:s, s:i, s:s, s:s, s:o}", "name", volume->cloud_name, "size",
                                  volume->size_gib, "type", VOLUME_TYPE, "location_code",
                                  launch->offer->region, "tags", verda_tags(launch->tags));
    AUTO_FREE char *id = NULL;
    if (verda_make(c, VERDA_VOLUMES, body, &id, err) < 0)
        return -1;
    return err_set(err, ERR_RETRY, "it is being made");
}

static int add_kept(struct cloud *c, const struct launch *launch, const struct volume *volume,
                    json_t *ids, struct err *err)
{
    json_auto_t *rows = NULL;
    if (verda_rows(c, VERDA_VOLUMES, &rows, err) < 0)
        return -1;
    const json_t *found = NULL;
    JSON_EACH(row, rows)
        if (text_equal(json_string_at(row, "name"), volume->cloud_name) &&
            !verda_volume_is_deleted(row))
            found = row;
    if (!found)
        return make_kept(c, launch, volume, err);

    const char *location = text_or(json_string_at(found, "location"), launch->offer->region);
    if (!text_equal(location, launch->offer->region))
        return volume_is_elsewhere(volume->cloud_name, "region", location, err);
    if (!has_status(found, "detached") && !has_status(found, "created"))
        return err_set(err, ERR_RETRY, "it is still %s",
                       text_or(json_string_at(found, "status"), "being made"));
    if (json_array_append(ids, json_at(found, "id")) < 0)
        return cloud_unreadable(CALL_READ, "id for a volume", err);
    return 0;
}

int verda_add_volumes(struct cloud *c, const struct launch *launch, json_t *request,
                      struct err *err)
{
    AUTO_FREE char *os_name = marks_part_name(launch->name, "os");
    json_object_set_new(request, "os_volume", companion(launch, os_name, launch->disk_gib));
    json_auto_t *companions = json_array();
    json_auto_t *kept = json_array();
    EACH(volume, launch_volumes(launch)) {
        if (!volume->keep) {
            json_t *each = companion(launch, volume->cloud_name, volume->size_gib);
            json_set_text(each, "type", VOLUME_TYPE);
            json_array_append_new(companions, each);
        } else if (add_kept(c, launch, volume, kept, err) < 0) {
            return err_wrap(err, "volume %s", volume->name);
        }
    }
    if (json_array_size(companions))
        json_object_set(request, "volumes", companions);
    if (json_array_size(kept))
        json_object_set(request, "existing_volumes", kept);
    return 0;
}

static bool is_attached_to(const json_t *volume, const json_t *instance)
{
    const char *id = json_string_at(volume, "id");
    return id &&
           (text_equal(id, json_string_at(instance, "os_volume_id")) ||
            json_find(json_at(instance, "volume_ids"), "", id) ||
            text_equal(json_string_at(volume, "instance_id"), json_string_at(instance, "id")));
}

/* The name alone would take a twin's volumes, and the attachment alone those of the user. */
int verda_volumes_of(struct cloud *c, const json_t *instance, json_t **ids, struct err *err)
{
    json_auto_t *rows = NULL;
    if (verda_rows(c, VERDA_VOLUMES, &rows, err) < 0)
        return -1;
    AUTO_FREE char *name = xstrdup(json_string_at(instance, "hostname"));
    *ids = json_array();
    JSON_EACH(row, rows)
        if (is_attached_to(row, instance) &&
            step_owns_part(&(struct machine){ .name = name }, json_string_at(row, "name")))
            json_array_append(*ids, json_at(row, "id"));
    return 0;
}

/* Verda's own SDKs differ on how to say "permanently", so it is said both ways. */
int verda_volume_purge(struct cloud *c, const char *id, struct err *err)
{
    AUTO_FREE char *url = url_format(VERDA_VOLUMES "/%s?force=true", id);
    json_auto_t *body = json_pack("{s:b}", "is_permanent", true);
    return cloud_call(c, &(struct call){ CALL_DELETE, .url = url, .json = body }, NULL, err);
}

int verda_volume_destroy(struct cloud *c, const char *id, struct err *err)
{
    AUTO_FREE char *url = url_format(VERDA_VOLUMES "/%s", id);
    json_auto_t *volume = NULL;
    if (cloud_get(c, url, &volume, err) < 0)
        return -1;
    if (verda_volume_is_deleted(volume))
        return err_set(err, ERR_NOT_FOUND, "volume %s has been deleted", id);
    if (has_status(volume, "deleting"))
        return 0;
    if (has_status(volume, "attached"))
        return err_set(err, ERR_RETRY, "volume %s is still attached to %s", id,
                       text_or(json_string_at(volume, "instance_id"), "an instance"));
    return verda_volume_purge(c, id, err);
}
