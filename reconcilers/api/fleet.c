#include "reconcilers/api/fleet.h"

#include <stdlib.h>

#include "backends/common/sshclient/authorized_key.h"
#include "backends/common/sshclient/health.h"
#include "base/clock.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/container.h"
#include "reconcilers/api/ingress.h"
#include "reconcilers/api/names.h"
#include "reconcilers/api/spec_digest.h"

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
           (strlist_has(&names, "Fabric") ? CHECK_FABRIC : 0) |
           (strlist_has(&names, "Kubelet") ? CHECK_KUBELET : 0);
}

/* The number to use when the spec has no `nodes`. The status of 0.1.0 has only `nodes`. */
static int last_known_nodes(const json_t *status)
{
    return (int)json_int_at(status, "desiredNodes", json_int_at(status, "nodes", 1));
}

static void read_range(struct fleet *fleet)
{
    struct autoscale *range = &fleet->autoscale;
    range->is_on = true;
    range->max = (int)json_int_at(fleet->spec, "autoscale.max", 0);
    range->min = (int)json_int_at(fleet->spec, "autoscale.min", 0);
    int64_t desired = json_int_at(fleet->reported.status, "desiredNodes", 0);
    fleet->nodes = (int)min64(max64(desired, range->min), range->max);
}

/* The fields that the CRD's schema has already validated. */
static void read_plain_fields(struct fleet *fleet)
{
    const json_t *spec = fleet->spec;
    fleet->nodes = (int)json_int_at(spec, "nodes", last_known_nodes(fleet->reported.status));
    if (json_at(spec, "autoscale"))
        read_range(fleet);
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
    fleet->expires_wall_ms = timestamp_or_zero(json_string_at(spec, "expiresAt"));
    fleet->checks = read_checks(spec);
    fleet->has_default_checks = !json_at(spec, "health.checks");
    json_strings_at(spec, "backends", &fleet->backends);
    fleet->cluster = json_string_at(spec, "cluster");
    fleet->cluster_key = neighbour_key(&fleet->object, fleet->cluster);
    fleet->image = text_or(json_string_at(spec, "image"), NULL);
    fleet->container_image = text_or(json_string_at(spec, "container.image"), NULL);
    fleet->setup = text_or(json_string_at(spec, "setup"), NULL);
    fleet->reservation = text_or(json_string_at(spec, "reservation"), NULL);
}

static MUST_CHECK int read_ssh_keys(struct fleet *fleet, struct err *err)
{
    JSON_EACH(line, json_at(fleet->spec, "sshKeys")) {
        AUTO_FREE char *key = NULL;
        if (ssh_authorized_key_check(text_or(json_string_value(line), ""), &key, err) < 0)
            return err_wrap(err, "sshKeys[%zu]", line_at);
        strlist_add_once(&fleet->ssh_keys, key);
    }
    return 0;
}

/* A surge machine has an index of its own, so it would stay on a blank disk. */
static MUST_CHECK int check_surge(const struct fleet *fleet, struct err *err)
{
    EACH(volume, &fleet->volumes)
        if (fleet->rolling && fleet->max_surge > 0 && volume->keep)
            return err_set(
                err, ERR_INVALID,
                "update.maxSurge: a surge machine cannot have the data of volume %s; set maxSurge "
                "to 0, or its reclaimPolicy to Delete if it is scratch space",
                volume->name);
    return 0;
}

static MUST_CHECK int check_autoscale(struct fleet *fleet, struct err *err)
{
    struct autoscale *range = &fleet->autoscale;
    if (!range->is_on)
        return 0;
    if (!json_at(fleet->spec, "autoscale.max") || range->min > range->max)
        return err_set(err, ERR_INVALID, "autoscale.max: must be set, and at least autoscale.min");
    if (fleet->rolling && fleet->max_surge > 0)
        return err_set(err, ERR_INVALID,
                       "update.maxSurge: must be 0 with autoscale, which starts a machine for the "
                       "pods of one that is being drained");
    range->idle_after_ms = 10 * MINUTE_MS;
    return field_duration(fleet->spec, "autoscale.idleAfter", &range->idle_after_ms, err);
}

static MUST_CHECK int check_container(const struct fleet *fleet, struct err *err)
{
    if (!fleet->container_image)
        return 0;
    if (json_at(fleet->spec, "ingress.0"))
        return err_set(err, ERR_INVALID,
                       "ingress: a container has no firewall, and opens only its SSH port; remove "
                       "`container`, or forward ports with `gpufleet ssh -L`");
    return image_check_name("container.image", fleet->container_image, err);
}

static MUST_CHECK int read_ttl(struct fleet *fleet, struct err *err)
{
    int64_t ttl_ms = NEVER_MS;
    if (field_duration(fleet->spec, "ttl", &ttl_ms, err) < 0)
        return -1;
    if (ttl_ms == 0)
        return err_set(err, ERR_INVALID, "ttl: must be longer than 0; omit it for no limit");
    /* A manifest that was never stored has all of its time ahead. */
    if (ttl_ms == NEVER_MS || !fleet->object.created_wall_ms)
        return 0;
    int64_t end_wall_ms = fleet->object.created_wall_ms + ttl_ms;
    fleet->expires_wall_ms = min64(fleet->expires_wall_ms ?: INT64_MAX, end_wall_ms);
    return 0;
}

/* The bounds are Google's. */
static MUST_CHECK int read_flex_start(struct fleet *fleet, struct err *err)
{
    if (!fleet->filter.flex_start)
        return 0;
    if (fleet->reservation || fleet->filter.spot != SPOT_NEVER)
        return err_set(err, ERR_INVALID,
                       "flexStart cannot be used with a reservation or with spot machines");
    const struct flex_start max = { .max_run_ms = 7 * 24 * HOUR_MS, .max_wait_ms = 2 * HOUR_MS };
    struct flex_start terms = max;
    if (field_duration(fleet->spec, "flexStart.maxRunDuration", &terms.max_run_ms, err) < 0 ||
        field_duration(fleet->spec, "flexStart.maxWait", &terms.max_wait_ms, err) < 0)
        return -1;
    if (terms.max_run_ms < 10 * MINUTE_MS || terms.max_run_ms > max.max_run_ms)
        return err_set(err, ERR_INVALID, "flexStart.maxRunDuration: must be from 10m to 7d");
    if ((terms.max_wait_ms && terms.max_wait_ms < 90 * SECOND_MS) ||
        terms.max_wait_ms > max.max_wait_ms)
        return err_set(err, ERR_INVALID, "flexStart.maxWait: must be 0, or from 90s to 2h");
    fleet->flex_start = terms;
    return 0;
}

static MUST_CHECK int parse_fields(struct fleet *fleet, struct err *err)
{
    const json_t *spec = fleet->spec;
    /* These two first, since disks are matched and the Fleet expires whatever else is wrong. */
    int ttl_outcome = read_ttl(fleet, err);
    if (volumes_parse(json_at(spec, "volumes"), &fleet->volumes, err) < 0 || ttl_outcome < 0)
        return -1;
    fleet->boot_timeout_ms = 20 * MINUTE_MS;
    fleet->login_timeout_ms = 5 * MINUTE_MS;
    fleet->replace_after_ms = fleet->drain_timeout_ms = NEVER_MS;
    if (field_duration(spec, "health.bootTimeout", &fleet->boot_timeout_ms, err) < 0 ||
        field_duration(spec, "health.loginTimeout", &fleet->login_timeout_ms, err) < 0 ||
        field_duration(spec, "health.replaceAfter", &fleet->replace_after_ms, err) < 0 ||
        field_duration(spec, "drainTimeout", &fleet->drain_timeout_ms, err) < 0)
        return -1;
    if (fleet->boot_timeout_ms == 0)
        return err_set(err, ERR_INVALID, "health.bootTimeout: must be longer than 0");
    if (json_at(spec, "expiresAt") && timestamp_or_zero(json_string_at(spec, "expiresAt")) <= 0)
        return err_set(err, ERR_INVALID, "expiresAt: write a time like 2030-01-31T18:00:00Z");

    if (offer_filter_parse(spec, &fleet->filter, err) < 0 || read_ssh_keys(fleet, err) < 0 ||
        check_surge(fleet, err) < 0 || check_autoscale(fleet, err) < 0 ||
        check_container(fleet, err) < 0 || read_flex_start(fleet, err) < 0 ||
        preferences_parse(json_at(spec, "preferences"), &fleet->preferences, err) < 0 ||
        ingress_parse(json_at(spec, "ingress"), &fleet->ingress, err) < 0)
        return -1;
    fleet->filter.needs_fabric = fleet->clustered && fleet->interconnect == INTERCONNECT_REQUIRED;
    return 0;
}

/* Peers may be at any address, and WireGuard answers only those whose key it has. */
static void complete_ingress(struct fleet *fleet)
{
    json_t *wanted = json_at(fleet->spec, "ingress");
    int port = fleet->mesh_port = (int)json_int_at(fleet->reported.status, "meshPort", 0);
    json_auto_t *digested = port ? json_pack("[O?, i]", wanted, port) : json_incref(wanted);
    fleet->ingress_digest = fields_digest(digested);
    if (port)
        ingress_open_udp(&fleet->ingress, port);
}

static void decode(struct kube_object *object, const json_t *json)
{
    struct fleet *fleet = (struct fleet *)object;
    fleet->spec = json_at(json, "spec") ? json_incref(json_at(json, "spec")) : json_object();
    struct scope scope = fleet_scope(fleet, "");
    memcpy(fleet->hashes, scope.hashes, sizeof(fleet->hashes));

    fleet->reported = reported_decode(json);
    fleet->labels = labels_text(json);
    read_plain_fields(fleet);
    fleet->paused |= annotation_may_say(json, ANNOTATION_PAUSED, "true");
    struct err err;
    if (parse_fields(fleet, &err) < 0 || json_refuse_nul(fleet->spec, "", &err) < 0 ||
        annotations_refuse_nul(json, &err) < 0)
        fleet->invalid = xstrdup(err.text);

    fleet->spec_digest = spec_digest(fleet);
    fleet->container_digest = container_digest(fleet);
    spec_former_digests(fleet, &fleet->former_spec_digests);
    fleet->selection_digest = selection_digest(fleet);
    const json_t *blank =
        json_object_get(json_at(json, "metadata.annotations"), ANNOTATION_START_BLANK);
    strlist_split(&fleet->blank_volumes, json_string_value(blank), ", ");
    fleet->run =
        xstrdup(json_string_value(json_object_get(json_at(json, "metadata.labels"), LABEL_RUN)));
    fleet->machines_digest = xstrdup(json_string_value(
        json_object_get(json_at(json, "metadata.annotations"), ANNOTATION_MACHINES)));
    complete_ingress(fleet);
    json_t *keys = json_at(fleet->spec, "sshKeys");
    fleet->ssh_keys_digest = fields_digest(json_array_size(keys) ? keys : NULL);
}

static void clear(struct kube_object *object)
{
    struct fleet *fleet = (struct fleet *)object;
    json_decref(fleet->spec);
    strlist_clear(&fleet->blank_volumes);
    free(fleet->invalid);
    free(fleet->labels);
    strlist_clear(&fleet->backends);
    free(fleet->cluster_key);
    free(fleet->run);
    free(fleet->machines_digest);
    offer_filter_clear(&fleet->filter);
    preference_list_clear(&fleet->preferences);
    strlist_clear(&fleet->ssh_keys);
    free(fleet->volumes.items);
    free(fleet->ingress.items);
    free(fleet->spec_digest);
    free(fleet->container_digest);
    strlist_clear(&fleet->former_spec_digests);
    free(fleet->selection_digest);
    free(fleet->ingress_digest);
    free(fleet->ssh_keys_digest);
    reported_clear(&fleet->reported);
}

static const char *by_hashes(const struct kube_object *object)
{
    return as_fleet(object)->hashes;
}

static const char *by_cluster(const struct kube_object *object)
{
    return as_fleet(object)->cluster_key;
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

char *fleet_name_prefix(const struct fleet *fleet, const char *owner)
{
    struct scope scope = fleet_scope(fleet, owner);
    return naming_prefix(&scope, fleet->object.name);
}

int fleet_max_nodes(const struct fleet *fleet)
{
    return fleet->autoscale.is_on ? fleet->autoscale.max : fleet->nodes;
}

bool fleet_is_expired(const struct fleet *fleet, int64_t wall_ms)
{
    return fleet->expires_wall_ms > 0 && wall_ms >= fleet->expires_wall_ms;
}

bool fleet_has_spec_digest(const struct fleet *fleet, const char *digest)
{
    return text_equal(digest, fleet->spec_digest) || text_equal(digest, fleet->container_digest) ||
           (digest && strlist_has(&fleet->former_spec_digests, digest));
}

enum reclaim_policy fleet_volume_policy(const struct fleet *fleet, const char *name,
                                        enum reclaim_policy otherwise)
{
    JSON_EACH(volume, json_at(fleet->spec, "volumes"))
        if (text_equal(json_string_at(volume, "name"), name))
            return reclaim_policy_of(volume);
    return otherwise;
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
    JSON_EACH(reference, json_at(fleet->spec, "container.imagePullSecrets"))
        strlist_add_once(out, text_or(json_string_at(reference, "name"), "-"));
}

bool fleet_cannot_launch(const struct conditions *reported)
{
    static const char *const reasons[] = { REASON_NO_CAPACITY, REASON_QUOTA_EXCEEDED,
                                           REASON_LAUNCH_FAILING, REASON_NO_MATCHING_OFFER };
    for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
        if (text_equal(reported->reason, reasons[i]))
            return true;
    return false;
}
