#include "kube/object.h"

#include <assert.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/phrase.h"
#include "base/text.h"
#include "base/timestamp.h"

char *kube_key_of(const json_t *json)
{
    const char *namespace = json_string_at(json, "metadata.namespace");
    const char *name = json_string_at(json, "metadata.name");
    if (text_is_empty(name))
        return NULL;
    return text_is_empty(namespace) ? xstrdup(name) : xasprintf("%s/%s", namespace, name);
}

static const char *controller_uid(const json_t *metadata)
{
    JSON_EACH(owner, json_at(metadata, "ownerReferences"))
        if (json_bool_at(owner, "controller", false))
            return json_string_at(owner, "uid");
    return NULL;
}

void *kube_object_decode(const struct kube_kind *kind, const json_t *json)
{
    assert(kind->size >= sizeof(struct kube_object));
    char *key = kube_key_of(json);
    if (!key)
        return NULL;

    const json_t *metadata = json_at(json, "metadata");
    struct kube_object *object = xcalloc(1, kind->size);
    atomic_init(&object->references, 1);
    object->kind = kind;
    object->key = key;
    object->namespace = phrase_share(text_or(json_string_at(metadata, "namespace"), NULL));
    object->name = object->namespace ? key + strlen(object->namespace) + 1 : key;
    object->uid = xstrdup(text_or(json_string_at(metadata, "uid"), ""));
    object->version = kube_version_of(json);
    object->generation = json_int_at(metadata, "generation", 0);
    object->created_ms = timestamp_or_zero(json_string_at(metadata, "creationTimestamp"));
    object->deleted_ms = timestamp_or_zero(json_string_at(metadata, "deletionTimestamp"));
    json_strings_at(metadata, "finalizers", &object->finalizers);
    object->controller_uid = phrase_share(controller_uid(metadata));
    if (kind->decode)
        kind->decode(object, json);
    return object;
}

void *kube_object_ref(const void *object)
{
    struct kube_object *shared = (struct kube_object *)object;
    if (shared)
        atomic_fetch_add(&shared->references, 1);
    return shared;
}

void kube_object_unref(void *object)
{
    struct kube_object *shared = object;
    if (!shared || atomic_fetch_sub(&shared->references, 1) > 1)
        return;
    if (shared->kind->clear)
        shared->kind->clear(shared);
    free(shared->key);
    phrase_release(shared->namespace);
    free(shared->uid);
    strlist_clear(&shared->finalizers);
    phrase_release(shared->controller_uid);
    free(shared);
}

void kube_object_list_clear(struct kube_object_list *list)
{
    EACH(object, list)
        kube_object_unref(*object);
    free(list->items);
    *list = (struct kube_object_list){ 0 };
}

struct kube_ref kube_object_address(const struct kube_object *object)
{
    return (struct kube_ref){
        .resource = object->kind->resource,
        .namespace = object->namespace,
        .name = object->name,
    };
}

json_t *kube_owner_references(const struct kube_object *owner)
{
    const struct kube_resource *resource = owner->kind->resource;
    return json_pack("[{s:s, s:s, s:s, s:s, s:b}]", "apiVersion", resource->api_version, "kind",
                     resource->kind, "name", owner->name, "uid", owner->uid, "controller", true);
}
