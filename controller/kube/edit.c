#include "kube/edit.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"

static json_t *version_of(const struct kube_object *object)
{
    return json_sprintf("%" PRIu64, object->version);
}

/* The write that frees a deleting object of its last finalizer removes it, but still returns it. */
static bool was_finalized(const json_t *reply)
{
    return json_at(reply, "metadata.deletionTimestamp") &&
           !json_at(reply, "metadata.finalizers.0") && !json_at(reply, "spec.finalizers.0") &&
           json_int_at(reply, "metadata.deletionGracePeriodSeconds", 0) == 0;
}

/*
 * Offers the reply to a write that changed something. `floor` is the cache's version from before
 * the write was sent: by the time of the reply a watch may rightly have overtaken it.
 */
static void offer_written(struct kube_cache *cache, const json_t *reply, uint64_t floor)
{
    if (kube_version_of(reply) <= floor)
        kube_cache_mark_rewound(cache);
    kube_cache_offer(cache, reply);
}

/* Follows up a refused write. The error becomes ERR_NOT_FOUND only if the object is gone. */
static int read_afresh(struct kube_table table, const struct kube_object *object, struct err *err)
{
    if (err->kind != ERR_CONFLICT && err->kind != ERR_NOT_FOUND)
        return -1;

    json_auto_t *fresh = NULL;
    struct err read_err;
    if (kube_get(table.client, kube_object_address(object), &fresh, &read_err) < 0) {
        if (read_err.kind == ERR_NOT_FOUND)
            kube_cache_forget(table.cache, object->key, object->uid);
        *err = read_err;
        return -1;
    }
    if (kube_version_of(fresh) < object->version)
        kube_cache_mark_rewound(table.cache);
    kube_cache_offer(table.cache, fresh);
    err->kind = ERR_CONFLICT;
    return -1;
}

/* For a write whose aim is met if the object is gone, or another has taken its name. */
static int unless_gone(struct kube_table table, const struct kube_object *object,
                       const struct err *err)
{
    if (err->kind != ERR_CONFLICT)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    struct kube_object *now = kube_cache_get(table.cache, object->key);
    bool replaced = now && now->version > object->version && !text_equal(now->uid, object->uid);
    kube_object_unref(now);
    return replaced ? 0 : -1;
}

static int apply_patch(struct kube_table table, const struct kube_object *object,
                       const char *subresource, const json_t *patch, struct err *err)
{
    struct kube_ref ref = kube_object_address(object);
    ref.subresource = subresource;
    uint64_t floor = kube_cache_version(table.cache, object->namespace);
    json_auto_t *reply = NULL;
    if (kube_patch(table.client, ref, patch, &reply, err) < 0)
        return read_afresh(table, object, err);

    if (was_finalized(reply))
        kube_cache_forget(table.cache, object->key, object->uid);
    else if (kube_version_of(reply) != object->version)
        offer_written(table.cache, reply, floor);
    return 0;
}

/* Caches the object that stands in the way of a create. */
static int read_existing(struct kube_table table, struct kube_ref ref, struct err *err)
{
    json_auto_t *existing = NULL;
    struct err read_err;
    if (kube_get(table.client, ref, &existing, &read_err) == 0)
        kube_cache_offer(table.cache, existing);
    else if (read_err.kind != ERR_NOT_FOUND)
        *err = read_err;
    return -1;
}

int kube_edit_create(struct kube_table table, const struct kube_resource *resource, json_t *json,
                     struct err *err)
{
    json_set_text(json, "apiVersion", resource->api_version);
    json_set_text(json, "kind", resource->kind);
    struct kube_ref ref = {
        .resource = resource,
        .namespace = json_string_at(json, "metadata.namespace"),
        .name = json_string_at(json, "metadata.name"),
    };
    uint64_t floor = kube_cache_version(table.cache, ref.namespace);
    json_auto_t *reply = NULL;
    if (kube_create(table.client, ref, json, &reply, err) < 0)
        return err->kind == ERR_CONFLICT && ref.name ? read_existing(table, ref, err) : -1;
    offer_written(table.cache, reply, floor);
    return 0;
}

int kube_edit_status(struct kube_table table, const struct kube_object *object,
                     const json_t *status, struct err *err)
{
    /* Unlike a failed "test", which is a 422, a replaced version is refused with a 409. */
    json_auto_t *version = version_of(object);
    json_auto_t *patch = json_pack("[{s:s, s:s, s:O}, {s:s, s:s, s:O}]", "op", "replace", "path",
                                   "/metadata/resourceVersion", "value", version, "op", "add",
                                   "path", "/status", "value", status);
    if (!patch)
        return err_set(err, ERR_INVALID, "%s: no status to write", object->key);
    return apply_patch(table, object, "status", patch, err);
}

int kube_edit_metadata(struct kube_table table, const struct kube_object *object,
                       const json_t *metadata, struct err *err)
{
    if (!json_is_object(metadata))
        return err_set(err, ERR_INVALID, "%s: no metadata to write", object->key);
    json_auto_t *guarded = json_copy((json_t *)metadata);
    json_object_set_new(guarded, "resourceVersion", version_of(object));
    json_auto_t *patch = json_pack("{s:O}", "metadata", guarded);
    return apply_patch(table, object, NULL, patch, err);
}

/* Writes the object's finalizers with `finalizer` either last or left out. */
static int write_finalizers(struct kube_table table, const struct kube_object *object,
                            const char *finalizer, bool wanted, struct err *err)
{
    if (strlist_has(&object->finalizers, finalizer) == wanted)
        return 0;
    json_auto_t *finalizers = json_array();
    EACH(other, &object->finalizers)
        if (!text_equal(*other, finalizer))
            json_array_append_new(finalizers, json_string(*other));
    if (wanted)
        json_array_append_new(finalizers, json_string(finalizer));
    json_auto_t *metadata = json_pack("{s:O}", "finalizers", finalizers);
    return kube_edit_metadata(table, object, metadata, err);
}

int kube_edit_add_finalizer(struct kube_table table, const struct kube_object *object,
                            const char *finalizer, struct err *err)
{
    return write_finalizers(table, object, finalizer, true, err);
}

int kube_edit_remove_finalizer(struct kube_table table, const struct kube_object *object,
                               const char *finalizer, struct err *err)
{
    if (write_finalizers(table, object, finalizer, false, err) < 0)
        return unless_gone(table, object, err);
    return 0;
}

int kube_edit_delete(struct kube_table table, const struct kube_object *object, struct err *err)
{
    json_auto_t *version = version_of(object);
    json_auto_t *guard = json_pack("{s:s, s:O}", "uid", object->uid, "resourceVersion", version);
    json_auto_t *reply = NULL;
    if (kube_delete(table.client, kube_object_address(object), guard, &reply, err) < 0) {
        read_afresh(table, object, err);
        return unless_gone(table, object, err);
    }

    /* What lingers comes back with a deletionTimestamp; what went, as a Status or as it was. */
    if (json_at(reply, "metadata.deletionTimestamp") && !was_finalized(reply))
        kube_cache_offer(table.cache, reply);
    else
        kube_cache_forget(table.cache, object->key, object->uid);
    return 0;
}
