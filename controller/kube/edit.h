/*
 * Writes to cached objects. Each is guarded by the version that was read, and its reply goes into
 * the cache. On ERR_CONFLICT the object has been read afresh into the cache: reconcile again.
 */
#pragma once

#include "kube/cache.h"

/* A cache, with the client that fills it. */
struct kube_table {
    struct kube_client *client;
    struct kube_cache *cache;
};

/* Sets apiVersion and kind, and creates the object in the namespace that its metadata names. */
int kube_edit_create(struct kube_table table, const struct kube_resource *resource, json_t *json,
                     struct err *err);
/* Replaces the whole status, by a JSON patch that also sets metadata.resourceVersion. */
int kube_edit_status(struct kube_table table, const struct kube_object *object,
                     const json_t *status, struct err *err);
/* Merges into the metadata, by a merge patch. */
int kube_edit_metadata(struct kube_table table, const struct kube_object *object,
                       const json_t *metadata, struct err *err);
/* Both write nothing when there is nothing to change. Removal from what is gone succeeds. */
int kube_edit_add_finalizer(struct kube_table table, const struct kube_object *object,
                            const char *finalizer, struct err *err);
int kube_edit_remove_finalizer(struct kube_table table, const struct kube_object *object,
                               const char *finalizer, struct err *err);
/* Deleting what is gone succeeds. */
int kube_edit_delete(struct kube_table table, const struct kube_object *object, struct err *err);
