/* Block volumes. They are made once their instance runs, so that a failed launch leaves none. */
#include "backends/oci/oci.h"

#include "backends/launch.h"
#include "backends/steps.h"
#include "base/encode.h"
#include "base/minmax.h"
#include "base/text.h"

#define SMALLEST_GIB 50
#define MOST_VOLUMES ((size_t)('z' - 'a'))

char *oci_volume_device(size_t n)
{
    return xasprintf("/dev/oracleoci/oraclevd%c", (char)('b' + n));
}

static int check_zone(const struct oci_place *place, const struct launch *launch,
                      const struct volume *volume, struct err *err)
{
    json_auto_t *namesakes = NULL;
    if (oci_namesakes(place, "volumes", volume->cloud_name, &namesakes, err) < 0)
        return -1;
    JSON_EACH(kept, namesakes) {
        const char *zone = text_or(json_string_at(kept, "availabilityDomain"), "another zone");
        if (!oci_is_gone_or_going(kept) && !text_equal(zone, launch->zone))
            return volume_is_elsewhere(volume->cloud_name, "zone", zone, err);
    }
    return 0;
}

int oci_volumes_check(const struct oci_place *place, const struct launch *launch, struct err *err)
{
    if (launch_volumes(launch)->len > MOST_VOLUMES)
        return err_set(err, ERR_INVALID, "a machine can have at most %zu volumes", MOST_VOLUMES);
    for (size_t n = 0; n < launch_volumes(launch)->len; n++) {
        const struct volume *volume = &launch_volumes(launch)->items[n];
        if (volume->keep && check_zone(place, launch, volume, err) < 0)
            return err_wrap(err, "volume %s", volume->name);
    }
    return 0;
}

static int keep_live_attachment(const json_t *attachment, void *context, struct err *err)
{
    (void)err;
    json_t **live = context;
    if (!*live && !oci_is_in_state(attachment, "DETACHED"))
        *live = json_incref((json_t *)attachment);
    return 0;
}

static int attach(const struct oci_place *place, const struct launch *launch, size_t n,
                  const char *instance, const char *volume, struct err *err)
{
    bool is_bare_metal = oci_is_bare_metal(launch->offer->instance_type);
    AUTO_FREE char *device = oci_volume_device(n);
    json_auto_t *body =
        json_pack("{s:s, s:s, s:s, s:s}", "type", is_bare_metal ? "iscsi" : "paravirtualized",
                  "instanceId", instance, "volumeId", volume, "device", device);
    if (is_bare_metal)
        json_object_set_new(body, "isAgentAutoIscsiLoginEnabled", json_true());
    AUTO_FREE char *url = oci_item_url(place, "volumeAttachments", NULL, NULL);
    /* A volume takes one attachment, so a second request is only refused. */
    return cloud_call(place->cloud, &(struct call){ CALL_CHANGE, .url = url, .json = body }, NULL,
                      err);
}

static int advance(const struct oci_place *place, const struct launch *launch, size_t n,
                   const char *instance, size_t *attached, struct err *err)
{
    const struct volume *wanted = &launch_volumes(launch)->items[n];
    json_t *body =
        json_pack("{s:s, s:s?, s:I, s:o}", "displayName", wanted->cloud_name, "availabilityDomain",
                  launch->zone, "sizeInGBs", (json_int_t)max64(wanted->size_gib, SMALLEST_GIB),
                  "freeformTags", oci_tags(launch->tags));
    json_auto_t *volume = NULL;
    if (oci_ensure(place, "volumes", body, &volume, err) < 0)
        return -1;

    const char *id = json_string_at(volume, "id");
    AUTO_FREE char *filter = url_format("volumeId=%s", id);
    json_auto_t *attachment = NULL;
    if (oci_each(place, "volumeAttachments", filter, keep_live_attachment, &attachment, err) < 0)
        return -1;
    if (!attachment)
        return attach(place, launch, n, instance, id, err);
    const char *holder = text_or(json_string_at(attachment, "instanceId"), "another instance");
    if (!text_equal(holder, instance))
        return err_set(err, ERR_RETRY, "it is still attached to %s", holder);
    *attached += oci_is_in_state(attachment, "ATTACHED");
    return 0;
}

int oci_volumes_attach(const struct oci_place *place, const struct launch *launch,
                       struct machine *machine, struct err *err)
{
    size_t attached = 0;
    for (size_t n = 0; n < launch_volumes(launch)->len; n++)
        if (advance(place, launch, n, machine->id, &attached, err) < 0)
            return err_wrap(err, "volume %s", launch_volumes(launch)->items[n].name);
    machine->launching = attached < launch_volumes(launch)->len;
    return 0;
}

struct leftovers {
    const struct machine *machine;
    struct strlist to_delete;
    bool any;
};

static void leftovers_clear(struct leftovers *leftovers)
{
    strlist_clear(&leftovers->to_delete);
}

static int note_leftover(const json_t *volume, void *context, struct err *err)
{
    struct leftovers *leftovers = context;
    if (oci_is_gone(volume) ||
        !step_owns_part(leftovers->machine, json_string_at(volume, "displayName")))
        return 0;
    if (text_is_empty(json_string_at(volume, "id")))
        return cloud_unreadable(CALL_READ, "id for a volume", err);
    if (!oci_is_gone_or_going(volume))
        strlist_add(&leftovers->to_delete, json_string_at(volume, "id"));
    leftovers->any = true;
    return 0;
}

int oci_volumes_destroy(struct cloud *c, const struct machine *machine, struct err *err)
{
    AUTO_CLEAR(oci_place) struct oci_place place = { 0 };
    AUTO_CLEAR(leftovers) struct leftovers leftovers = { .machine = machine };
    if (oci_place_init(&place, c, machine->region, err) < 0 ||
        oci_each(&place, "volumes", NULL, note_leftover, &leftovers, err) < 0)
        return -1;
    if (!leftovers.any)
        return err_set(err, ERR_NOT_FOUND, "the instance and its volumes are gone");
    EACH(id, &leftovers.to_delete)
        if (oci_delete(&place, "volumes", *id, err) < 0 && err->kind != ERR_NOT_FOUND)
            return -1;
    return 0;
}
