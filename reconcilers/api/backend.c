#include "reconcilers/api/backend.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"

#define MIN_POLL_MS 100

static MUST_CHECK int read_type_and_times(struct backend *backend, struct err *err)
{
    const json_t *spec = backend->spec;
    const char *type = text_or(json_string_at(spec, "type"), "");
    backend->poll_ms = 30 * SECOND_MS;
    backend->orphan_grace_ms = HOUR_MS;
    backend->driver = driver_find(type);
    if (!backend->driver)
        return err_set(err, ERR_INVALID, "type: this release has no driver \"%s\"", type);

    backend->settings = json_object_get(spec, backend->driver->name);
    backend->settle_ms = backend->driver->settle_ms;
    if (field_duration(spec, "settleTime", &backend->settle_ms, err) < 0 ||
        field_duration(spec, "orphanGracePeriod", &backend->orphan_grace_ms, err) < 0 ||
        field_duration(spec, "pollInterval", &backend->poll_ms, err) < 0)
        return -1;
    if (backend->poll_ms < MIN_POLL_MS)
        return err_set(err, ERR_INVALID, "pollInterval: must be at least %dms", MIN_POLL_MS);
    return 0;
}

/* An orphaned machine has no `kind`. */
static void add_if_machine(struct map *machines, json_t *entry)
{
    if (text_equal(text_or(json_string_at(entry, "kind"), "Machine"), "Machine"))
        map_put(machines, text_or(json_string_at(entry, "name"), ""), entry);
}

static void read_status(struct backend *backend, const json_t *json)
{
    backend->reported = reported_decode(json);
    const json_t *status = backend->reported.status;
    backend->account = json_string_at(status, "account");
    backend->was_listed = json_at(status, "firstListing") != NULL;
    backend->was_listed_whole = json_bool_at(status, "firstListing.complete", false);
    backend->may_be_restored = json_bool_at(status, "awaitsFullListing", false);
    JSON_EACH(entry, json_at(status, "retained")) {
        map_put(&backend->retained, text_or(json_string_at(entry, "name"), ""), entry);
        add_if_machine(&backend->unmanaged_machines, entry);
    }
    JSON_EACH(entry, json_at(status, "orphans"))
        add_if_machine(&backend->unmanaged_machines, entry);
}

static void decode(struct kube_object *object, const json_t *json)
{
    struct backend *backend = (struct backend *)object;
    const json_t *spec = backend->spec = json_incref(json_at(json, "spec"));
    struct scope scope = scope_of_backend("", object->namespace, object->name);
    memcpy(backend->hashes, scope.hashes, sizeof(backend->hashes));

    backend->secret_name = json_string_at(spec, "secretRef.name");
    backend->endpoint = json_string_at(spec, "endpoint");
    backend->catalog_url = json_string_at(spec, "catalogURL");
    backend->prices = json_at(spec, "prices");
    const char *ssh_secret = json_string_at(spec, "sshKeySecretRef.name");
    backend->generates_ssh_key = !ssh_secret;
    backend->ssh_secret_name = ssh_secret ? xstrdup(ssh_secret) : xasprintf("%s-ssh", object->name);
    json_strings_at(spec, "regions", &backend->regions);
    backend->requests_per_minute = (int)json_int_at(spec, "requestsPerMinute", -1);
    backend->leaves_machines = annotation_is_true(json, ANNOTATION_LEAVE_MACHINES);
    backend->max_instances = json_int_at(spec, "limits.maxInstances", -1);
    backend->max_hourly_cost = money_from_json(json_at(spec, "limits.maxHourlyCost"));
    backend->deletes_orphans = text_equal(json_string_at(spec, "orphanPolicy"), "Delete");
    backend->paused = annotation_may_say(json, ANNOTATION_PAUSED, "true");

    struct err err;
    if (read_type_and_times(backend, &err) < 0 || json_refuse_nul(spec, "", &err) < 0 ||
        annotations_refuse_nul(json, &err) < 0)
        backend->invalid = xstrdup(err.text);
    read_status(backend, json);
}

static void clear(struct kube_object *object)
{
    struct backend *backend = (struct backend *)object;
    json_decref(backend->spec);
    free(backend->invalid);
    free(backend->ssh_secret_name);
    strlist_clear(&backend->regions);
    reported_clear(&backend->reported);
    map_clear(&backend->retained);
    map_clear(&backend->unmanaged_machines);
}

static const char *by_hashes(const struct kube_object *object)
{
    return as_backend(object)->hashes;
}

const struct kube_kind backend_kind = {
    .resource = &(const struct kube_resource){ API_VERSION, "Backend", "backends" },
    .size = sizeof(struct backend),
    .decode = decode,
    .clear = clear,
    .indexes = { [BACKENDS_BY_NAMESPACE] = index_by_namespace, [BACKENDS_BY_HASHES] = by_hashes },
};

bool backends_share_account(const struct backend *a, const struct backend *b)
{
    return text_equal(a->object.key, b->object.key) ||
           (a->driver == b->driver && a->account && text_equal(a->account, b->account));
}
