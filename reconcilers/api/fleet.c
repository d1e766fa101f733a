#include "reconcilers/api/fleet.h"

#include <stdlib.h>

#include "backends/remote/health.h"
#include "backends/remote/key.h"
#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/ingress.h"
#include "reconcilers/api/names.h"
#include "reconcilers/api/shape.h"
#include "reconcilers/api/volumes.h"

static bool field_is(const json_t *spec, const char *path, const char *word)
{
    return text_equal(json_string_at(spec, path), word);
}

static unsigned read_checks(const json_t *spec)
{
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    json_strings_at(spec, "health.checks", &names);
    return (strlist_has(&names, "Setup") ? CHECK_SETUP : 0) |
           (strlist_has(&names, "GPU") ? CHECK_GPU : 0) |
           (strlist_has(&names, "Fabric") ? CHECK_FABRIC : 0);
}

/* The fields that the schema has already proved right. */
static void read_plain_fields(struct fleet *fleet)
{
    const json_t *spec = fleet->spec;
    fleet->nodes = (int)json_int_at(spec, "nodes", 1);
    fleet->batch_size = (int)json_int_at(spec, "batchSize", 0);
    fleet->max_unavailable = (int)json_int_at(spec, "update.maxUnavailable", 1);
    fleet->max_surge = (int)json_int_at(spec, "update.maxSurge", 0);
    fleet->rolling = field_is(spec, "update.strategy", "Rolling");
    fleet->manual_scale_down = field_is(spec, "scaleDown", "Manual");
    fleet->paused = json_bool_at(spec, "paused", false);
    fleet->retains = field_is(spec, "deletionPolicy", "Retain");
    fleet->clustered = field_is(spec, "placement", "Cluster");
    if (field_is(spec, "interconnect", "Required"))
        fleet->interconnect = INTERCONNECT_REQUIRED;
    if (field_is(spec, "interconnect", "None"))
        fleet->interconnect = INTERCONNECT_NONE;
    fleet->max_hourly_cost = money_from_json(json_at(spec, "maxHourlyCost"));
    fleet->expires_ms = timestamp_or_zero(json_string_at(spec, "expiresAt"));
    fleet->checks = read_checks(spec);
    json_strings_at(spec, "backends", &fleet->backends);
    fleet->cluster = json_string_at(spec, "cluster");
    fleet->cluster_key = neighbour_key(&fleet->object, fleet->cluster);
    fleet->image = text_or(json_string_at(spec, "image"), NULL);
    fleet->setup = text_or(json_string_at(spec, "setup"), NULL);
    fleet->reservation = text_or(json_string_at(spec, "reservation"), NULL);
}

static int read_ssh_keys(struct fleet *fleet, struct err *err)
{
    JSON_EACH(line, json_at(fleet->spec, "sshKeys")) {
        AUTO_FREE char *key = NULL;
        if (ssh_key_check_public(text_or(json_string_value(line), ""), &key, err) < 0)
            return err_wrap(err, "sshKeys[%zu]", line_at);
        strlist_add_once(&fleet->ssh_keys, key);
    }
    return 0;
}

static int parse_fields(struct fleet *fleet, struct err *err)
{
    const json_t *spec = fleet->spec;
    fleet->boot_timeout_ms = 20 * MINUTE_MS;
    fleet->replace_after_ms = fleet->drain_timeout_ms = NEVER_MS;
    if (field_duration(spec, "health.bootTimeout", &fleet->boot_timeout_ms, err) < 0 ||
        field_duration(spec, "health.replaceAfter", &fleet->replace_after_ms, err) < 0 ||
        field_duration(spec, "drainTimeout", &fleet->drain_timeout_ms, err) < 0)
        return -1;
    if (fleet->boot_timeout_ms == 0)
        return err_set(err, ERR_INVALID, "health.bootTimeout: must be longer than 0");
    if (json_at(spec, "expiresAt") && fleet->expires_ms <= 0)
        return err_set(err, ERR_INVALID, "expiresAt: write a time like 2030-01-31T18:00:00Z");

    if (demand_parse(spec, &fleet->demand, err) < 0 || read_ssh_keys(fleet, err) < 0 ||
        volumes_parse(json_at(spec, "volumes"), &fleet->volumes, err) < 0 ||
        ingress_parse(json_at(spec, "ingress"), &fleet->ingress, err) < 0)
        return -1;
    fleet->demand.needs_fabric = fleet->clustered && fleet->interconnect == INTERCONNECT_REQUIRED;
    return 0;
}

static void decode(struct kube_object *object, const json_t *json)
{
    struct fleet *fleet = (struct fleet *)object;
    fleet->spec = json_at(json, "spec") ? json_incref(json_at(json, "spec")) : json_object();
    struct scope scope = fleet_scope(fleet, "");
    memcpy(fleet->hashes, scope.hashes, sizeof(fleet->hashes));

    read_plain_fields(fleet);
    fleet->paused |= annotation_is_true(json, ANNOTATION_PAUSED);
    struct err err;
    if (parse_fields(fleet, &err) < 0)
        fleet->invalid = xstrdup(err.text);

    fleet->shape = shape_digest(fleet);
    fleet->selection = selection_digest(fleet);
    fleet->ingress_digest = fields_digest(json_at(fleet->spec, "ingress"));
    fleet->reported = reported_decode(json);
}

static void clear(struct kube_object *object)
{
    struct fleet *fleet = (struct fleet *)object;
    json_decref(fleet->spec);
    free(fleet->invalid);
    strlist_clear(&fleet->backends);
    free(fleet->cluster_key);
    demand_clear(&fleet->demand);
    strlist_clear(&fleet->ssh_keys);
    free(fleet->volumes.items);
    free(fleet->ingress.items);
    free(fleet->shape);
    free(fleet->selection);
    free(fleet->ingress_digest);
    reported_clear(&fleet->reported);
}

static const char *by_hashes(const struct kube_object *object)
{
    return ((const struct fleet *)object)->hashes;
}

static const char *by_cluster(const struct kube_object *object)
{
    return ((const struct fleet *)object)->cluster_key;
}

const struct kube_kind fleet_kind = {
    .resource = &(const struct kube_resource){ API_VERSION, "Fleet", "fleets" },
    .size = sizeof(struct fleet),
    .decode = decode,
    .clear = clear,
    .indexes = {
        [FLEETS_BY_NAMESPACE] = index_by_namespace,
        [FLEETS_BY_HASHES] = by_hashes,
        [FLEETS_BY_CLUSTER] = by_cluster,
    },
};

struct scope fleet_scope(const struct fleet *fleet, const char *owner)
{
    return scope_of_fleet(owner, fleet->object.namespace, fleet->object.name);
}

char *fleet_stem(const struct fleet *fleet, const char *owner)
{
    struct scope scope = fleet_scope(fleet, owner);
    return marks_stem(&scope, fleet->object.name);
}

bool fleet_is_expired(const struct fleet *fleet, int64_t wall_ms)
{
    return fleet->expires_ms > 0 && wall_ms >= fleet->expires_ms;
}

bool fleet_keeps_volumes(const struct fleet *fleet)
{
    EACH(volume, &fleet->volumes)
        if (volume->keep)
            return true;
    return false;
}

void fleet_secret_names(const struct fleet *fleet, struct strlist *out)
{
    JSON_EACH(variable, json_at(fleet->spec, "env")) {
        const char *name = json_string_at(variable, "secretKeyRef.name");
        if (name)
            strlist_add_once(out, name);
    }
}
