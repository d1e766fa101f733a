/* Block storage. Volumes are made before their Droplet and attached by its create; they outlive it.
 */
#include "backends/digitalocean/digitalocean.h"

#include "backends/launch.h"
#include "backends/steps.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"

/* It is left blank: DigitalOcean's images mount a formatted volume by themselves, elsewhere. */
static int make(struct cloud *c, const struct launch *launch, const struct volume *volume,
                json_t **id, struct err *err)
{
    json_auto_t *tags = ocean_labels(launch->tags);
    json_auto_t *body =
        json_pack("{s:s, s:s, s:i, s:O}", "name", volume->cloud_name, "region",
                  launch->offer->region, "size_gigabytes", volume->size_gib, "tags", tags);
    json_auto_t *reply = NULL;
    if (cloud_post(c, "/v2/volumes", body, &reply, err) < 0)
        return -1;
    if (!json_string_at(reply, "volume.id"))
        return cloud_unreadable(CALL_CREATE, "volume.id", err);
    *id = json_incref(json_at(reply, "volume.id"));
    return 0;
}

static int find_or_make(struct cloud *c, const struct launch *launch, const struct volume *volume,
                        json_t **id, struct err *err)
{
    /* In every region, or a blank volume could quietly take the place of a kept one. */
    AUTO_FREE char *url = url_format("/v2/volumes?name=%s", volume->cloud_name);
    struct listing listing = { .url = url, .items = "volumes" };
    json_auto_t *namesakes = NULL;
    if (cloud_select(c, &listing, "name", volume->cloud_name, &namesakes, err) < 0)
        return -1;
    if (json_array_size(namesakes) == 0)
        return make(c, launch, volume, id, err);

    const json_t *found = json_find(namesakes, "region.slug", launch->offer->region);
    if (!found)
        return volume_is_elsewhere(volume->cloud_name, "region",
                                   json_string_at(namesakes, "0.region.slug"), err);
    AUTO_FREE char *holder = json_id_at(found, "droplet_ids.0");
    if (holder)
        return err_set(err, ERR_RETRY, "it is still attached to Droplet %s", holder);
    if (!json_string_at(found, "id"))
        return cloud_unreadable(CALL_READ, "id for a volume", err);
    *id = json_incref(json_at(found, "id"));
    return 0;
}

int ocean_volumes_ensure(struct cloud *c, const struct launch *launch, json_t *ids, struct err *err)
{
    EACH(volume, launch_volumes(launch)) {
        json_auto_t *id = NULL;
        if (find_or_make(c, launch, volume, &id, err) < 0)
            return err_wrap(err, "volume %s", volume->name);
        json_array_append(ids, id);
    }
    return 0;
}

struct leftovers {
    const struct machine *machine;
    struct strlist detached; /* ids */
    bool any;
};

static void leftovers_clear(struct leftovers *leftovers)
{
    strlist_clear(&leftovers->detached);
}

static int note_leftover(const json_t *volume, void *context, struct err *err)
{
    struct leftovers *leftovers = context;
    const char *name = json_string_at(volume, "name");
    if (!step_owns_part(leftovers->machine, name))
        return 0;

    const char *id = json_string_at(volume, "id");
    AUTO_FREE char *holder = json_id_at(volume, "droplet_ids.0");
    if (text_is_empty(id))
        return cloud_unreadable(CALL_READ, "id for a volume", err);
    if (holder && !text_equal(holder, leftovers->machine->id))
        return err_set(err, ERR_RETRY, "volume %s is attached to Droplet %s", name, holder);
    if (!holder)
        strlist_add(&leftovers->detached, id);
    leftovers->any = true;
    return 0;
}

int ocean_volumes_destroy(struct cloud *c, const struct machine *machine, struct err *err)
{
    AUTO_FREE char *url = machine->region ? url_format("/v2/volumes?region=%s", machine->region)
                                          : xstrdup("/v2/volumes");
    struct listing listing = { .url = url, .items = "volumes" };
    AUTO_CLEAR(leftovers) struct leftovers leftovers = { .machine = machine };
    if (cloud_each(c, &listing, note_leftover, &leftovers, err) < 0)
        return -1;
    if (!leftovers.any)
        return err_set(err, ERR_NOT_FOUND, "the Droplet and its volumes are gone");

    EACH(id, &leftovers.detached) {
        AUTO_FREE char *volume = url_format("/v2/volumes/%s", *id);
        if (cloud_delete(c, volume, err) < 0 && err->kind != ERR_NOT_FOUND)
            return -1;
    }
    return 0;
}
