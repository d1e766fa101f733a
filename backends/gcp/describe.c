/* The request that makes an instance. */
#include <ctype.h>

#include "backends/gcp/gcp.h"
#include "base/text.h"

#define MOST_LABELS 64
#define LABEL_MAX 63

/* In lower case, with _ for what a label cannot hold. */
static char *label_text(const char *prefix, const char *text)
{
    AUTO_FREE char *whole = xasprintf("%s%s", prefix, text);
    char *label = xstrndup(whole, strnlen(whole, LABEL_MAX));
    for (char *at = label; *at; at++)
        *at = isalnum((unsigned char)*at) || *at == '-' ? (char)tolower((unsigned char)*at) : '_';
    return label;
}

/* Of tags that become the same label the first counts, so none of a user's replaces a mark. */
static json_t *labels_of(const json_t *tags)
{
    json_t *labels = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)tags, name, value) {
        AUTO_FREE char *key = label_text(isalpha((unsigned char)*name) ? "" : "x", name);
        AUTO_FREE char *text = label_text("", text_or(json_string_value(value), ""));
        if (!json_object_get(labels, key) && json_object_size(labels) < MOST_LABELS)
            json_object_set_new(labels, key, json_string(text));
    }
    return labels;
}

static json_t *scheduling_of(const struct offer *offer)
{
    if (offer->spot)
        return json_pack("{s:s, s:s, s:s, s:b}", "onHostMaintenance", "TERMINATE",
                         "provisioningModel", "SPOT", "instanceTerminationAction", "DELETE",
                         "automaticRestart", false);
    /* A machine with GPUs cannot be moved while it runs. */
    return json_pack("{s:s*}", "onHostMaintenance", offer->hardware.gpu.count ? "TERMINATE" : NULL);
}

static void add_identity(const struct cloud *c, json_t *instance)
{
    const char *email = json_string_at(c->settings, "serviceAccount");
    if (email)
        json_object_set_new(instance, "serviceAccounts",
                            json_pack("[{s:s, s:[s]}]", "email", email, "scopes", GCP_SCOPE));
}

static void add_shape(const struct cloud *c, const struct launch *launch, json_t *instance)
{
    struct gcp_shape shape = gcp_shape_of(launch->offer->instance_type);
    json_object_set_new(instance, "machineType",
                        json_sprintf("zones/%s/machineTypes/%s", launch->zone, shape.machine_type));
    if (!shape.added)
        return;
    AUTO_FREE char *path = gcp_zonal(c, launch->zone, "acceleratorTypes", shape.added->accelerator);
    json_object_set_new(instance, "guestAccelerators",
                        json_pack("[{s:s, s:i}]", "acceleratorType", path + 1, "acceleratorCount",
                                  shape.added_count));
}

int gcp_describe_instance(struct cloud *c, const struct launch *launch, json_t **out,
                          struct err *err)
{
    const struct gcp_fabric *fabric =
        gcp_fabric_of_group(launch->group, launch->offer->instance_type);
    AUTO_CLEAR(gcp_wiring) struct gcp_wiring wiring = { 0 };
    json_auto_t *labels = labels_of(launch->tags);
    json_auto_t *metadata = NULL;
    json_auto_t *disks = NULL;
    if (gcp_wire(c, launch->zone, fabric, &wiring, err) < 0 ||
        gcp_metadata(c, launch, &wiring.ranges, &metadata, err) < 0 ||
        gcp_disks_describe(c, launch, labels, &disks, err) < 0)
        return -1;

    json_auto_t *instance = json_pack(
        "{s:s, s:O, s:O, s:O, s:O, s:o, s:{s:[s, s]}}", "name", launch->name, "disks", disks,
        "networkInterfaces", wiring.interfaces, "metadata", metadata, "labels", labels,
        "scheduling", scheduling_of(launch->offer), "tags", "items", launch->fleet_stem, c->stem);
    add_shape(c, launch, instance);
    add_identity(c, instance);
    if (launch->group && launch->group->id)
        gcp_set_policy(instance, launch->group->id);
    if (launch->reservation && gcp_reservation_apply(c, launch, instance, err) < 0)
        return -1;
    *out = TAKE(instance);
    return 0;
}
