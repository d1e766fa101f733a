#include "kube/edit.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"

static json_t *version_of(const struct kube_object *object)
{
    return json_sprintf("%" PRIu64, object->version);
}

/*
 * Removing the last finalizer of a deleted object removes the object, but the reply still holds it.
 */
static bool was_finalized(const json_t *reply)
{
    return json_at(reply, "metadata.deletionTimestamp") &&
           !json_at(reply, "metadata.finalizers.0") && !json_at(reply, "spec.finalizers.0") &&
           json_int_at(reply, "metadata.deletionGracePeriodSeconds", 0) == 0;
}

/*
 * Caches the reply to a write that changed something. `version_before` is the cache's version from
 * before the write was sent, because the watch may be past the reply by the time that it arrives.
 */
static void cache_write_reply(struct kube_cache *cache, const json_t *reply,
                              uint64_t version_before)
{
    if (kube_version_of(reply) <= version_before)
        kube_cache_mark_rewound(cache);
    kube_cache_update(cache, reply);
}

int kube_edit_reread(struct kube_cached_client cached, const struct kube_object *object,
                     struct err *err)
{
    json_auto_t *fresh = NULL;
    if (kube_get(cached.client, kube_object_address(object), &fresh, err) < 0) {
        if (err->kind == ERR_NOT_FOUND)
            kube_cache_forget(cached.cache, object->key, object->uid);
        return -1;
    }
    if (kube_version_of(fresh) < object->version)
        kube_cache_mark_rewound(cached.cache);
    kube_cache_update(cached.cache, fresh);
    return 0;
}

static void cache_listed(const json_t *item, void *cache)
{
    kube_cache_update(cache, item);
}

int kube_edit_relist(struct kube_cached_client cached, struct kube_selector selector,
                     struct err *err)
{
    return kube_list(cached.client, selector, cache_listed, cached.cache, NULL, err);
}

/* Reads the object again after a rejected write. The error is ERR_NOT_FOUND only if it is gone. */
static int reread_after_failure(struct kube_cached_client cached, const struct kube_object *object,
                                struct err *err)
{
    if (err->kind != ERR_CONFLICT && err->kind != ERR_NOT_FOUND)
        return -1;

    struct err read_err;
    if (kube_edit_reread(cached, object, &read_err) < 0) {
        *err = read_err;
        return -1;
    }
    err->kind = ERR_CONFLICT;
    return -1;
}

/*
 * For a write that counts as done if the object is gone, or was replaced by one of the same name.
 */
static int succeed_if_gone(struct kube_cached_client cached, const struct kube_object *object,
                           const struct err *err)
{
    if (err->kind != ERR_CONFLICT)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    struct kube_object *now = kube_cache_get(cached.cache, object->key);
    bool replaced = now && now->version > object->version && !text_equal(now->uid, object->uid);
    kube_object_unref(now);
    return replaced ? 0 : -1;
}

static MUST_CHECK int apply_patch(struct kube_cached_client cached,
                                  const struct kube_object *object, const char *subresource,
                                  const json_t *patch, struct err *err)
{
    struct kube_ref ref = kube_object_address(object);
    ref.subresource = subresource;
    uint64_t version_before = kube_cache_version(cached.cache, object->namespace);
    json_auto_t *reply = NULL;
    if (kube_patch(cached.client, ref, patch, &reply, err) < 0)
        return reread_after_failure(cached, object, err);

    if (was_finalized(reply))
        kube_cache_forget(cached.cache, object->key, object->uid);
    else if (kube_version_of(reply) != object->version)
        cache_write_reply(cached.cache, reply, version_before);
    return 0;
}

/* Caches the existing object that made a create fail. */
static int read_existing(struct kube_cached_client cached, struct kube_ref ref, struct err *err)
{
    json_auto_t *existing = NULL;
    struct err read_err;
    if (kube_get(cached.client, ref, &existing, &read_err) == 0)
        kube_cache_update(cached.cache, existing);
    else if (read_err.kind != ERR_NOT_FOUND)
        *err = read_err;
    return -1;
}

int kube_edit_create(struct kube_cached_client cached, const struct kube_resource *resource,
                     json_t *json, struct err *err)
{
    json_set_text(json, "apiVersion", resource->api_version);
    json_set_text(json, "kind", resource->kind);
    struct kube_ref ref = {
        .resource = resource,
        .namespace = json_string_at(json, "metadata.namespace"),
        .name = json_string_at(json, "metadata.name"),
    };
    uint64_t version_before = kube_cache_version(cached.cache, ref.namespace);
    json_auto_t *reply = NULL;
    if (kube_create(cached.client, ref, json, &reply, err) < 0)
        return err->kind == ERR_CONFLICT && ref.name ? read_existing(cached, ref, err) : -1;
    cache_write_reply(cached.cache, reply, version_before);
    return 0;
}

int kube_edit_status(struct kube_cached_client cached, const struct kube_object *object,
                     const json_t *status, struct err *err)
{
    /* Unlike a failed "test", which is a 422, a replaced version is refused with a 409. */
    json_auto_t *version = version_of(object);
    json_auto_t *patch = json_pack("[{s:s, s:s, s:O}, {s:s, s:s, s:O}]", "op", "replace", "path",
                                   "/metadata/resourceVersion", "value", version, "op", "add",
                                   "path", "/status", "value", status);
    if (!patch)
        return err_set(err, ERR_INVALID, "%s: no status to write", object->key);
    return apply_patch(cached, object, "status", patch, err);
}

int kube_edit_patch(struct kube_cached_client cached, const struct kube_object *object,
                    const json_t *patch, struct err *err)
{
    json_auto_t *guarded = json_deep_copy(patch);
    json_auto_t *guard = json_pack("{s:{s:o}}", "metadata", "resourceVersion", version_of(object));
    json_object_update_recursive(guarded, guard);
    return apply_patch(cached, object, NULL, guarded, err);
}

int kube_edit_metadata(struct kube_cached_client cached, const struct kube_object *object,
                       const json_t *metadata, struct err *err)
{
    if (!json_is_object(metadata))
        return err_set(err, ERR_INVALID, "%s: no metadata to write", object->key);
    json_auto_t *patch = json_pack("{s:O}", "metadata", metadata);
    return kube_edit_patch(cached, object, patch, err);
}

int kube_edit_scale(struct kube_cached_client cached, const struct kube_object *object,
                    int replicas, struct err *err)
{
    struct kube_ref ref = kube_object_address(object);
    ref.subresource = "scale";
    json_auto_t *patch = json_pack("{s:{s:o}, s:{s:i}}", "metadata", "resourceVersion",
                                   version_of(object), "spec", "replicas", replicas);
    json_auto_t *reply = NULL;
    if (kube_patch(cached.client, ref, patch, &reply, err) < 0)
        return reread_after_failure(cached, object, err);
    return 0;
}

/* Writes the object's finalizers with `finalizer` either last or left out. */
static MUST_CHECK int write_finalizers(struct kube_cached_client cached,
                                       const struct kube_object *object, const char *finalizer,
                                       bool wanted, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist present = { 0 };
    kube_object_finalizers(object, &present);
    if (strlist_has(&present, finalizer) == wanted)
        return 0;
    json_auto_t *finalizers = json_array();
    EACH(other, &present)
        if (!text_equal(*other, finalizer))
            json_array_append_new(finalizers, json_string(*other));
    if (wanted)
        json_array_append_new(finalizers, json_string(finalizer));
    json_auto_t *metadata = json_pack("{s:O}", "finalizers", finalizers);
    return kube_edit_metadata(cached, object, metadata, err);
}

int kube_edit_add_finalizer(struct kube_cached_client cached, const struct kube_object *object,
                            const char *finalizer, struct err *err)
{
    return write_finalizers(cached, object, finalizer, true, err);
}

int kube_edit_remove_finalizer(struct kube_cached_client cached, const struct kube_object *object,
                               const char *finalizer, struct err *err)
{
    if (write_finalizers(cached, object, finalizer, false, err) < 0)
        return succeed_if_gone(cached, object, err);
    return 0;
}

int kube_edit_delete(struct kube_cached_client cached, const struct kube_object *object,
                     struct err *err)
{
    json_auto_t *version = version_of(object);
    json_auto_t *guard = json_pack("{s:s, s:O}", "uid", object->uid, "resourceVersion", version);
    json_auto_t *reply = NULL;
    if (kube_delete(cached.client, kube_object_address(object), guard, &reply, err) < 0) {
        reread_after_failure(cached, object, err);
        return succeed_if_gone(cached, object, err);
    }

    /*
     * An object that still exists comes back with a deletionTimestamp. One that is gone comes back
     * as a Status, or in its last state.
     */
    if (json_at(reply, "metadata.deletionTimestamp") && !was_finalized(reply))
        kube_cache_update(cached.cache, reply);
    else
        kube_cache_forget(cached.cache, object->key, object->uid);
    return 0;
}
