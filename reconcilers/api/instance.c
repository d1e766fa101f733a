#include "reconcilers/api/instance.h"

#include <stdlib.h>

#include "backends/common/model/naming.h"
#include "base/money.h"
#include "base/refstr.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/names.h"

static const char *const phase_names[PHASE_COUNT] = {
    [PHASE_PENDING] = "Pending",   [PHASE_PROVISIONING] = "Provisioning",
    [PHASE_READY] = "Ready",       [PHASE_NOT_READY] = "NotReady",
    [PHASE_DRAINING] = "Draining", [PHASE_TERMINATING] = "Terminating",
    [PHASE_FAILED] = "Failed",
};

static const char *const failure_names[FAILURE_COUNT] = {
    [FAILURE_NO_CAPACITY] = "NoCapacity", [FAILURE_QUOTA] = "QuotaExceeded",
    [FAILURE_REFUSED] = "Refused",        [FAILURE_BOOT_TIMEOUT] = "BootTimeout",
    [FAILURE_GONE] = "MachineGone",       [FAILURE_PREEMPTED] = "Preempted",
    [FAILURE_WITHDRAWN] = "Withdrawn",
};

const char *instance_phase_name(enum instance_phase phase)
{
    return phase_names[phase];
}

const char *failure_name(enum failure failure)
{
    return failure_names[failure];
}

bool failure_is_rejection(enum failure failure)
{
    return failure == FAILURE_NO_CAPACITY || failure == FAILURE_QUOTA || failure == FAILURE_REFUSED;
}

static int position_of(const char *word, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        if (text_equal(word, words[i]))
            return i;
    return 0;
}

/* To free, or NULL. Equal trees give equal text. */
static char *text_of_state(const json_t *state)
{
    return state ? json_dumps(state, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
}

json_t *instance_status_driver_state(const struct instance_status *status)
{
    return status->driver_state ? json_loads(status->driver_state, JSON_ALLOW_NUL, NULL) : NULL;
}

bool instance_status_has_driver_state(const struct instance_status *status, const json_t *state)
{
    AUTO_FREE char *text = text_of_state(state);
    return text_equal(text, status->driver_state);
}

void instance_status_set_driver_state(struct instance_status *status, const json_t *state)
{
    AUTO_FREE char *text = text_of_state(state);
    refstr_replace(&status->driver_state, text);
}

static struct instance_status status_decode(const json_t *json)
{
    AUTO_FREE char *driver_state = text_of_state(json_at(json, "driverState"));
    int64_t verification_since_wall_ms = 0;
    enum verification verification =
        verification_decode(json_at(json, "conditions"), &verification_since_wall_ms);
    return (struct instance_status){
        .verification = verification,
        .verification_since_wall_ms = verification_since_wall_ms,
        .phase = position_of(json_string_at(json, "phase"), phase_names, PHASE_COUNT),
        .failure = position_of(json_string_at(json, "failure"), failure_names, FAILURE_COUNT),
        .provider_id = xstrdup(json_string_at(json, "providerID")),
        .public_address = xstrdup(json_string_at(json, "publicAddress")),
        .private_address = xstrdup(json_string_at(json, "privateAddress")),
        .ssh = xstrdup(json_string_at(json, "ssh")),
        .host_key = xstrdup(json_string_at(json, "hostKey")),
        .joined_server = xstrdup(json_string_at(json, "joinedServer")),
        .mesh = mesh_identity_decode(json),
        .configuration = refstr_share(json_string_at(json, "configuration")),
        .configuration_error = refstr_share(json_string_at(json, "configurationError")),
        .launched_wall_ms = timestamp_or_zero(json_string_at(json, "launchedAt")),
        .first_ready_wall_ms = timestamp_or_zero(json_string_at(json, "firstReadyAt")),
        .launching = json_bool_at(json, "launching", false),
        .queued = json_bool_at(json, "queued", false),
        .driver_state = refstr_share(driver_state),
        .conditions = conditions_decode(json_at(json, "conditions")),
    };
}

static void set_time(json_t *object, const char *key, int64_t wall_ms)
{
    if (wall_ms)
        json_set_text(object, key, timestamp_format_precise(wall_ms).text);
}

json_t *instance_status_encode(const struct instance_status *status, int64_t generation)
{
    json_t *json = json_pack("{s:s, s:I, s:o*, s:o}", "phase", instance_phase_name(status->phase),
                             "observedGeneration", (json_int_t)generation, "driverState",
                             instance_status_driver_state(status), "conditions",
                             conditions_encode(&status->conditions, generation));
    verification_encode(status->verification, status->verification_since_wall_ms, generation,
                        json_at(json, "conditions"));
    json_set_text(json, "failure", failure_name(status->failure));
    json_set_text(json, "providerID", status->provider_id);
    json_set_text(json, "publicAddress", status->public_address);
    json_set_text(json, "privateAddress", status->private_address);
    json_set_text(json, "ssh", status->ssh);
    json_set_text(json, "hostKey", status->host_key);
    json_set_text(json, "joinedServer", status->joined_server);
    mesh_identity_encode(status->mesh, json);
    json_set_text(json, "configuration", status->configuration);
    json_set_text(json, "configurationError", status->configuration_error);
    set_time(json, "launchedAt", status->launched_wall_ms);
    set_time(json, "firstReadyAt", status->first_ready_wall_ms);
    if (status->launching)
        json_object_set_new(json, "launching", json_true());
    if (status->queued)
        json_object_set_new(json, "queued", json_true());
    return json;
}

struct instance_status instance_status_copy(const struct instance_status *status)
{
    struct instance_status copy = *status;
    copy.provider_id = xstrdup(status->provider_id);
    copy.public_address = xstrdup(status->public_address);
    copy.private_address = xstrdup(status->private_address);
    copy.ssh = xstrdup(status->ssh);
    copy.host_key = xstrdup(status->host_key);
    copy.joined_server = xstrdup(status->joined_server);
    copy.mesh = shared_ref(status->mesh);
    copy.configuration = refstr_share(status->configuration);
    copy.configuration_error = refstr_share(status->configuration_error);
    copy.driver_state = refstr_share(status->driver_state);
    copy.conditions = conditions_copy(&status->conditions);
    return copy;
}

bool instance_status_equal(const struct instance_status *a, const struct instance_status *b)
{
    return a->phase == b->phase && a->failure == b->failure && a->verification == b->verification &&
           text_equal(a->provider_id, b->provider_id) &&
           text_equal(a->public_address, b->public_address) &&
           text_equal(a->private_address, b->private_address) && text_equal(a->ssh, b->ssh) &&
           text_equal(a->host_key, b->host_key) && text_equal(a->joined_server, b->joined_server) &&
           mesh_identity_equal(a->mesh, b->mesh) && a->launched_wall_ms == b->launched_wall_ms &&
           a->first_ready_wall_ms == b->first_ready_wall_ms && a->launching == b->launching &&
           a->queued == b->queued && a->configuration == b->configuration &&
           a->configuration_error == b->configuration_error && a->driver_state == b->driver_state &&
           conditions_equal(&a->conditions, &b->conditions);
}

void instance_status_clear(struct instance_status *status)
{
    free(status->provider_id);
    free(status->public_address);
    free(status->private_address);
    free(status->ssh);
    free(status->host_key);
    free(status->joined_server);
    shared_unref(status->mesh);
    refstr_release(status->configuration);
    refstr_release(status->configuration_error);
    refstr_release(status->driver_state);
    conditions_clear(&status->conditions);
    *status = (struct instance_status){ 0 };
}

static const char *share_key(const struct kube_object *neighbour, const char *name)
{
    AUTO_FREE char *key = neighbour_key(neighbour, name);
    return refstr_share(key);
}

/* The name, which cannot be edited, says which Fleet and index this is. The marks must agree. */
static void read_identity(struct instance *instance)
{
    const struct kube_object *object = &instance->object;
    const char *dash = strrchr(object->name, '-');
    AUTO_FREE char *fleet = xstrndup(object->name, dash ? (size_t)(dash - object->name) : 0);
    int64_t index;
    instance->index = -1;
    if (!dash || !text_to_int(dash + 1, &index) || index > INT16_MAX || (dash[1] == '0' && dash[2]))
        return;
    instance->index = (int)index;
    instance->fleet_key = share_key(object, fleet);

    struct marks marks;
    if (!marks_parse(instance->machine_name, &marks) || marks.form != MARKS_MACHINE)
        return;
    struct scope scope = scope_of_fleet(marks.scope.owner, object->namespace, fleet);
    if (scope_equal(&scope, &marks.scope) && marks.index == instance->index)
        memcpy(instance->owner, scope.owner, sizeof(instance->owner));
}

static void read_hold(struct instance *instance, const json_t *json)
{
    const json_t *annotations = json_at(json, "metadata.annotations");
    const char *text = json_string_value(json_object_get(annotations, ANNOTATION_HELD_AT_NODES));
    int64_t nodes = 0;
    instance->is_held = text && text_to_int(text, &nodes) && nodes >= 0 && nodes <= INT16_MAX;
    instance->held_at_nodes = instance->is_held ? (int)nodes : 0;
}

static void read_demand(struct instance *instance, const json_t *json)
{
    const json_t *annotations = json_at(json, "metadata.annotations");
    instance->rented_for =
        refstr_share(json_string_value(json_object_get(annotations, ANNOTATION_RENTED_FOR)));
    instance->idle_since_wall_ms =
        timestamp_or_zero(json_string_value(json_object_get(annotations, ANNOTATION_IDLE_SINCE)));
    instance->is_idle_cordoned = annotation_is_true(json, ANNOTATION_IDLE_CORDON);
}

static void decode(struct kube_object *object, const json_t *json)
{
    struct instance *instance = (struct instance *)object;
    const json_t *spec = json_at(json, "spec");
    instance->backend_key = share_key(object, text_or(json_string_at(spec, "backend"), "-"));
    instance->cluster_key = share_key(object, json_string_at(spec, "cluster"));
    instance->machine_name = xstrdup(text_or(json_string_at(spec, "machineName"), ""));
    read_identity(instance);

    instance->offer = (struct offer){
        .region = text_intern(text_or(json_string_at(spec, "region"), "")),
        .zones = text_intern(json_string_at(spec, "zone")),
        .instance_type = text_intern(text_or(json_string_at(spec, "instanceType"), "")),
        .spot = json_bool_at(spec, "spot", false),
        .flex_start = json_bool_at(spec, "flexStart", false),
        .price = money_from_json(json_at(spec, "price")),
        .minimum_minutes = (int)json_int_at(spec, "minimumMinutes", 0),
        .increment_minutes = (int)json_int_at(spec, "incrementMinutes", 0),
        .monthly_cap_hours = (int)json_int_at(spec, "monthlyCapHours", 0),
        .hardware = hardware_from_json(json_at(spec, "hardware")),
    };
    const json_t *restated =
        json_object_get(json_at(json, "metadata.annotations"), ANNOTATION_SPEC_DIGEST);
    instance->spec_digest =
        refstr_share(text_or(json_string_value(restated), json_string_at(spec, "shape")));
    instance->selection_digest = refstr_share(json_string_at(spec, "selection"));
    instance->group = refstr_share(json_string_at(spec, "group"));
    instance->adopted_id = xstrdup(json_string_at(spec, "takenBack"));
    instance->configuration = refstr_share(json_string_at(spec, "configuration"));
    json_strings_at(spec, "volumes", &instance->volume_names);
    instance->has_volumes = json_bool_at(spec, "hasVolumes", false);
    instance->joins_on_mesh = json_bool_at(spec, "joinsOnMesh", false);
    instance->protected = annotation_may_say(json, ANNOTATION_PROTECT, "true");
    instance->delete_first = annotation_is_true(json, ANNOTATION_DELETE_FIRST);
    instance->is_displaced = annotation_is_true(json, ANNOTATION_DISPLACED);
    read_hold(instance, json);
    read_demand(instance, json);
    struct err err;
    if (annotations_refuse_nul(json, &err) < 0)
        instance->invalid = refstr_share(err.text);
    instance->status = status_decode(json_at(json, "status"));
}

static void clear(struct kube_object *object)
{
    struct instance *instance = (struct instance *)object;
    refstr_release(instance->fleet_key);
    refstr_release(instance->backend_key);
    refstr_release(instance->cluster_key);
    free(instance->machine_name);
    refstr_release(instance->spec_digest);
    refstr_release(instance->selection_digest);
    refstr_release(instance->group);
    refstr_release(instance->configuration);
    refstr_release(instance->invalid);
    refstr_release(instance->rented_for);
    free(instance->adopted_id);
    strlist_clear(&instance->volume_names);
    instance_status_clear(&instance->status);
}

static const char *by_fleet(const struct kube_object *object)
{
    return as_instance(object)->fleet_key;
}

static const char *by_backend(const struct kube_object *object)
{
    const struct instance *instance = as_instance(object);
    return *instance->owner ? instance->backend_key : NULL;
}

static const char *by_machine(const struct kube_object *object)
{
    const struct instance *instance = as_instance(object);
    return *instance->owner ? instance->machine_name : NULL;
}

static const char *by_cluster(const struct kube_object *object)
{
    const struct instance *instance = as_instance(object);
    return *instance->owner ? instance->cluster_key : NULL;
}

const struct kube_kind instance_kind = {
    .resource = &(const struct kube_resource){ API_VERSION, "Instance", "instances" },
    .size = sizeof(struct instance),
    .decode = decode,
    .clear = clear,
    .indexes = {
        [INSTANCES_BY_FLEET] = by_fleet,
        [INSTANCES_BY_BACKEND] = by_backend,
        [INSTANCES_BY_MACHINE] = by_machine,
        [INSTANCES_BY_CLUSTER] = by_cluster,
    },
};

bool instance_is_ours(const struct instance *instance, const char *owner)
{
    return text_equal(instance->owner, owner);
}

const char *instance_machine_id(const struct instance *instance)
{
    return text_or(instance->status.provider_id, instance->adopted_id);
}

bool instance_was_ready(const struct instance *instance)
{
    return instance->status.first_ready_wall_ms || instance->adopted_id;
}
