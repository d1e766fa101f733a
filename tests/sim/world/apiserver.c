#include "tests/sim/world/apiserver.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/encode.h"
#include "base/text.h"
#include "kube/api.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/objects.h"
#include "tests/sim/world/timeline.h"
#include "tests/sim/world/world.h"

struct apiserver apiserver;

struct target {
    enum stored_kind kind;
    char *key; /* NULL for a collection */
    bool is_status, is_scale;
};

static void target_clear(struct target *target)
{
    free(target->key);
}

/* /api/v1 or /apis/GROUP/VERSION, then [/namespaces/NS]/PLURAL[/NAME[/SUBRESOURCE]]. */
static struct target parse_path(const char *path)
{
    AUTO_FREE char *text = xstrndup(path, strcspn(path, "?"));
    const char *pieces[10] = { 0 };
    size_t count = 0;
    for (char *rest = text + 1; rest && count < 8;)
        pieces[count++] = strsep(&rest, "/");

    const char **at = pieces + (text_equal(pieces[0], "api") ? 2 : 3);
    const char *namespace = text_equal(at[0], "namespaces") && at[2] ? at[1] : NULL;
    at += namespace ? 2 : 0;
    struct target target = { kind_of_plural(at[0]), .is_status = text_equal(at[2], "status"),
                             .is_scale = text_equal(at[2], "scale") };
    if (at[1])
        target.key = namespace ? xasprintf("%s/%s", namespace, at[1]) : xstrdup(at[1]);
    return target;
}

json_t *merge_patch(const json_t *target, const json_t *patch)
{
    if (!json_is_object(patch))
        return json_incref((json_t *)patch);
    json_t *merged = json_is_object(target) ? json_copy((json_t *)target) : json_object();
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)patch, key, value) {
        if (json_is_null(value))
            json_object_del(merged, key);
        else
            json_object_set_new(merged, key, merge_patch(json_object_get(merged, key), value));
    }
    return merged;
}

/* RFC 6902, as far as the controller uses it: setting a field of the object or of its metadata. */
static json_t *json_patch(const json_t *target, const json_t *patch)
{
    json_t *draft = object_draft(target);
    JSON_EACH(step, (json_t *)patch) {
        const char *op = json_string_at(step, "op"), *path = json_string_at(step, "path");
        const char *field = strrchr(path, '/');
        assert(text_equal(op, "add") || text_equal(op, "replace"));
        assert(field == path || field == path + strlen("/metadata"));
        json_object_set(field == path ? draft : json_at(draft, "metadata"), field + 1,
                        json_at(step, "value"));
    }
    return draft;
}

static int serve_delete(const struct target *target, const json_t *object, const json_t *options,
                        json_t **reply, struct err *err)
{
    const char *field;
    json_t *expected;
    json_object_foreach(json_at(options, "preconditions"), field, expected)
        if (!json_equal(expected, json_object_get(json_at(object, "metadata"), field)))
            return err_set(err, ERR_CONFLICT, "%s: the precondition on %s failed", target->key,
                           field);
    object_delete(BY_CONTROLLER, target->kind, target->key, PROPAGATE_BACKGROUND);
    json_t *lingering = object_get(target->kind, target->key);
    *reply = lingering ? json_incref(lingering) : json_pack("{s:s}", "kind", "Status");
    return 0;
}

/* A selector names one label and its value. */
static bool is_selected(const json_t *object, const char *path)
{
    const char *selector = strstr(path, "labelSelector="), *label;
    json_t *value;
    json_object_foreach(json_at(object, "metadata.labels"), label, value) {
        AUTO_FREE char *pair = xasprintf("%s=%s", label, json_string_value(value));
        AUTO_FREE char *matching = url_format("labelSelector=%s", pair);
        if (text_equal(selector, matching))
            return true;
    }
    return !selector;
}

/* Every scenario has one namespace, and too few objects for a second page. */
static json_t *list_of(enum stored_kind kind, const char *path)
{
    json_t *items = json_array();
    MAP_EACH(entry, objects_of(kind))
        if (is_selected(entry->value, path))
            json_array_append(items, entry->value);
    return json_pack("{s:{s:o}, s:o}", "metadata", "resourceVersion",
                     json_sprintf("%" PRIu64, objects_version()), "items", items);
}

static int serve(const struct kube_request *request, json_t **reply, struct err *err)
{
    AUTO_CLEAR(target) struct target target = parse_path(request->path);
    json_auto_t *body = json_deep_copy(request->body);
    if (text_ends_with(request->path, "/events")) {
        trace("event %s: %s", json_string_at(body, "reason"), json_string_at(body, "message"));
        *reply = TAKE(body);
        return 0;
    }
    assert(target.kind != KIND_COUNT);
    if (text_equal(request->method, "POST"))
        return object_create(BY_CONTROLLER, target.kind, body, reply, err);

    if (!target.key) {
        *reply = list_of(target.kind, request->path);
        return 0;
    }
    json_t *object = object_get(target.kind, target.key);
    if (!object)
        return err_set(err, ERR_NOT_FOUND, "%s %s not found", kind_plural(target.kind), target.key);
    if (text_equal(request->method, "GET")) {
        *reply = json_incref(object);
        return 0;
    }
    if (text_equal(request->method, "DELETE"))
        return serve_delete(&target, object, body, reply, err);
    if (target.is_scale)
        json_object_set_new(body, "spec",
                            json_pack("{s:O}", "nodes", json_at(body, "spec.replicas")));

    json_auto_t *wanted = text_equal(request->method, "PUT") ? json_incref(body)
                          : json_is_array(body)              ? json_patch(object, body)
                                                             : merge_patch(object, body);
    return object_update(BY_CONTROLLER, target.kind, wanted, target.is_status, reply, err);
}

static bool is_cut_off(void)
{
    return controller_is_killed() || clock_mono_ms() < apiserver.down_until_mono_ms;
}

/* One way between the controller and the server. Returns whether the message arrives. */
static bool travel(const struct kube_request *request, const char *what)
{
    if (apiserver.max_latency_ms)
        clock_sleep_ms(chance_delay_ms(apiserver.max_latency_ms));
    if (!is_cut_off() && !(chance_percent(apiserver.failure_percent) && chance_percent(50)))
        return true;
    trace("api loses the %s: %s %s", what, request->method, request->path);
    return false;
}

int kube_call(struct kube_client *client, const struct kube_request *request, json_t **reply,
              struct err *err)
{
    (void)client;
    if (is_cut_off())
        return err_set(err, ERR_RETRY, "connection refused");
    apiserver.writes += !text_equal(request->method, "GET");
    if (!travel(request, "request"))
        return err_set(err, ERR_UNKNOWN, "the API server did not answer");

    json_auto_t *answer = NULL;
    int outcome = serve(request, &answer, err);
    if (!travel(request, "reply"))
        return err_set(err, ERR_UNKNOWN, "the API server did not answer");
    if (reply && outcome == 0)
        *reply = TAKE(answer);
    return outcome;
}

/* The joined cluster is a fake too, so no client is ever made. */

struct kube_client *kube_client_new(struct kube_config *config)
{
    (void)config;
    abort();
}

const struct kube_config *kube_client_config(const struct kube_client *client)
{
    (void)client;
    abort();
}

void kube_client_free(struct kube_client *client)
{
    assert(!client);
}
