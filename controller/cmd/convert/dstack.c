#include "cmd/convert/dstack.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/convert/hardware.h"
#include "cmd/convert/jobs.h"
#include "cmd/convert/ssh_config.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define ALNUM LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define DEFAULT_NAME "fleet"

#define SHARED_BACKENDS                                                                            \
    "aws azure cloudrift crusoe cudo digitalocean gcp hotaisle lambda nebius oci verda"
#define DSTACK_ONLY_BACKENDS                                                                       \
    "amddevcloud dstack jarvislabs kubernetes runpod seeweb slurm tensordock vastai vultr"

static bool made_of(const char *text, const char *alphabet, size_t least, size_t most)
{
    return text && strlen(text) >= least && strlen(text) <= most && !text[strspn(text, alphabet)];
}

static bool is_list_of_names(struct conversion *c, const char *path, json_t *value)
{
    bool names = json_is_array(value);
    JSON_EACH(item, value)
        names &= !text_is_empty(json_string_value(item));
    if (!names)
        conversion_refuse(c, path, "expected a list of names, such as [a, b]");
    else if (json_array_size(value) == 0)
        conversion_refuse(c, path,
                          "an empty list matches nothing in dstack, but everything in a "
                          "Fleet; fill it in or remove it");
    return names && json_array_size(value) > 0;
}

static void convert_backends(struct conversion *c, const char *path, json_t *value)
{
    if (!is_list_of_names(c, path, value))
        return;
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    JSON_EACH(item, value) {
        const char *type = json_string_value(item);
        if (text_equal(type, "datacrunch"))
            type = "verda";
        if (conversion_is_among(type, SHARED_BACKENDS))
            strlist_add_once(&names, type);
        else if (conversion_is_among(type, DSTACK_ONLY_BACKENDS))
            conversion_warn(c, path, "%s is left out; gpufleet has no driver for it", type);
        else
            conversion_refuse(c, path, "\"%s\" is not a backend", type);
    }
    if (names.len == 0)
        conversion_refuse(c, path, "name at least one of: %s", SHARED_BACKENDS);
    json_object_set_new(c->fleet, "backends", json_from_strlist(&names));
}

static void convert_regions(struct conversion *c, const char *path, json_t *value)
{
    if (is_list_of_names(c, path, value))
        json_object_set(c->fleet, "regions", value);
}

static void convert_zones(struct conversion *c, const char *path, json_t *value)
{
    if (is_list_of_names(c, path, value))
        json_object_set(c->fleet, "zones", value);
}

static void convert_instance_types(struct conversion *c, const char *path, json_t *value)
{
    if (is_list_of_names(c, path, value))
        json_object_set(c->fleet, "instanceTypes", value);
}

static void convert_spot_policy(struct conversion *c, const char *path, json_t *value)
{
    const char *policy = json_string_value(value);
    if (text_equal(policy, "spot"))
        json_set_text(c->fleet, "spotPolicy", "Spot");
    else if (text_equal(policy, "auto"))
        json_set_text(c->fleet, "spotPolicy", "Any");
    else if (!text_equal(policy, "on-demand"))
        conversion_refuse(c, path, "expected spot, on-demand or auto");
}

static void convert_placement(struct conversion *c, const char *path, json_t *value)
{
    const char *placement = json_string_value(value);
    if (text_equal(placement, "cluster")) {
        json_set_text(c->fleet, "placement", "Cluster");
        conversion_warn(c, path,
                        "Cluster is stricter than in dstack: one instance type, and all of the "
                        "machines or none");
    } else if (!text_equal(placement, "any")) {
        conversion_refuse(c, path, "expected any or cluster");
    }
}

static void convert_max_price(struct conversion *c, const char *path, json_t *value)
{
    int64_t price = money_from_json(value);
    if (price > 0)
        json_object_set_new(c->fleet, "maxPrice", money_to_json(price));
    else
        conversion_refuse(c, path, "expected US dollars an hour, above 0");
}

static void convert_reservation(struct conversion *c, const char *path, json_t *value)
{
    if (text_is_empty(json_string_value(value)))
        conversion_refuse(c, path, "expected the name or id of a reservation");
    json_object_set(c->fleet, "reservation", value);
}

static void convert_tags(struct conversion *c, const char *path, json_t *value)
{
    if (!json_is_object(value))
        conversion_refuse(c, path, "expected a mapping");
    const char *key;
    json_t *text;
    json_object_foreach(value, key, text) {
        if (!made_of(key, ALNUM "_-", 1, 60))
            conversion_refuse(c, path, "the key \"%s\" must be 1 to 60 letters, digits, _ or -",
                              key);
        else if (!made_of(json_string_value(text), ALNUM " .:/=_-+@", 0, 256))
            conversion_refuse(c, path,
                              "the value of %s must be a string (quote a number) of up to 256 "
                              "letters, digits, spaces and . : / = _ - + @",
                              key);
    }
    json_object_set(c->fleet, "tags", value);
}

static void convert_env(struct conversion *c, const char *path, json_t *value)
{
    if (json_is_object(value) || json_is_array(value))
        conversion_warn(c, path, "left out; a Fleet's env reaches only its setup script, not jobs");
    else
        conversion_refuse(c, path, "expected a mapping or a list");
}

/* dstack has fleets of rented machines and fleets of existing hosts. */
enum fleet_kind {
    EITHER,
    RENTED,
    EXISTING,
};

static const struct field {
    const char *key;
    enum fleet_kind kind;
    void (*convert)(struct conversion *c, const char *path, json_t *value); /* or NULL */
} fields[] = {
    { "type", EITHER, NULL },
    { "name", EITHER, NULL },
    { "nodes", RENTED, convert_nodes },
    { "ssh_config", EXISTING, convert_ssh_config },
    { "env", EXISTING, convert_env },
    { "placement", EITHER, convert_placement },
    { "resources", RENTED, NULL },
    { "backends", RENTED, convert_backends },
    { "regions", RENTED, convert_regions },
    { "availability_zones", RENTED, convert_zones },
    { "instance_types", RENTED, convert_instance_types },
    { "spot_policy", RENTED, convert_spot_policy },
    { "max_price", RENTED, convert_max_price },
    { "reservation", RENTED, convert_reservation },
    { "tags", RENTED, convert_tags },
    { "idle_duration", RENTED, convert_idle_duration },
    { "retry", RENTED, convert_retry },
    { "blocks", EITHER, convert_blocks },
};

static void convert_name(struct conversion *c, const json_t *value)
{
    const char *name = json_string_value(value);
    bool valid = made_of(name, LOWER "0123456789-", 2, 41) && strchr(LOWER, *name) &&
                 !text_ends_with(name, "-");
    c->name = valid ? name : DEFAULT_NAME;
    if (!value)
        conversion_warn(c, "name", "there is none, so the Fleet is called \"%s\"", DEFAULT_NAME);
    else if (!valid)
        conversion_refuse(c, "name",
                          "expected 2 to 41 of a-z, 0-9 and -, starting with a letter "
                          "and not ending in -");
}

static void convert_fields(struct conversion *c, const json_t *file, enum fleet_kind kind)
{
    AUTO_CLEAR(buf) struct buf known = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        buf_printf(&known, "%s ", fields[i].key);
    conversion_check_keys(c, "", file, buf_text(&known));

    for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
        json_t *value = conversion_get(file, field->key);
        if (value && field->kind != EITHER && field->kind != kind)
            conversion_refuse(c, field->key, "it %s beside ssh_config",
                              kind == EXISTING ? "cannot stand" : "can only stand");
        else if (value && field->convert)
            field->convert(c, field->key, value);
    }
}

static void finish_cloud_fleet(struct conversion *c, const json_t *file)
{
    if (!conversion_get(file, "nodes"))
        conversion_refuse(c, "nodes", "either it or ssh_config is required");
    if (!json_object_get(c->fleet, "spotPolicy"))
        json_set_text(c->fleet, "spotPolicy", "OnDemand");
    convert_hardware(c, conversion_get(file, "resources"));
}

static json_t *manifest_new(const char *kind, const char *name, const char *namespace, json_t *spec)
{
    return json_pack("{s:s, s:s, s:{s:s, s:s*}, s:O}", "apiVersion", "gpufleet.dev/v1alpha1",
                     "kind", kind, "metadata", "name", name, "namespace", namespace, "spec", spec);
}

json_t *dstack_convert(struct conversion *c, const json_t *file, const char *namespace)
{
    if (!text_equal(json_string_at(file, "type"), "fleet")) {
        conversion_refuse(c, "type", "only a dstack file with `type: fleet` can be converted");
        return NULL;
    }
    c->fleet = json_object();
    convert_name(c, conversion_get(file, "name"));
    enum fleet_kind kind = conversion_get(file, "ssh_config") ? EXISTING : RENTED;
    convert_fields(c, file, kind);
    if (kind == RENTED)
        finish_cloud_fleet(c, file);
    if (c->mistakes.len)
        return NULL;

    json_t *manifests = json_array();
    if (c->backend)
        json_array_append_new(manifests,
                              manifest_new("Backend", SSH_BACKEND_NAME, namespace, c->backend));
    json_array_append_new(manifests, manifest_new("Fleet", c->name, namespace, c->fleet));
    return manifests;
}
