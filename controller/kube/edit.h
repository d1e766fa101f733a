/*
 * Writes to cached objects. Each write is conditional on the resourceVersion that was read, and its
 * reply goes into the cache. After ERR_CONFLICT the cache holds the current object, so reconcile
 * again.
 */
#pragma once

#include "kube/cache.h"

/* A cache, with the client that fills it. */
struct kube_cached_client {
    struct kube_client *client;
    struct kube_cache *cache;
};

/*
 * These bring the cache up to date without waiting for the watch. Reading an object that is gone
 * removes it from the cache, and fails with ERR_NOT_FOUND. Listing removes nothing.
 */
MUST_CHECK int kube_edit_reread(struct kube_cached_client cached, const struct kube_object *object,
                                struct err *err);
MUST_CHECK int kube_edit_relist(struct kube_cached_client cached, struct kube_selector selector,
                                struct err *err);

/* Sets apiVersion and kind, and creates the object in the namespace that its metadata names. */
MUST_CHECK int kube_edit_create(struct kube_cached_client cached,
                                const struct kube_resource *resource, json_t *json,
                                struct err *err);
/* Replaces the whole status, by a JSON patch that also sets metadata.resourceVersion. */
MUST_CHECK int kube_edit_status(struct kube_cached_client cached, const struct kube_object *object,
                                const json_t *status, struct err *err);
/* Applies a merge patch. */
MUST_CHECK int kube_edit_patch(struct kube_cached_client cached, const struct kube_object *object,
                               const json_t *patch, struct err *err);
/* Merges into the metadata, by a merge patch. */
MUST_CHECK int kube_edit_metadata(struct kube_cached_client cached,
                                  const struct kube_object *object, const json_t *metadata,
                                  struct err *err);
/* Sets the replicas of the scale subresource. The cache sees the change only through the watch. */
MUST_CHECK int kube_edit_scale(struct kube_cached_client cached, const struct kube_object *object,
                               int replicas, struct err *err);
/*
 * Both write nothing when there is nothing to change. Removing from an object that is gone
 * succeeds.
 */
MUST_CHECK int kube_edit_add_finalizer(struct kube_cached_client cached,
                                       const struct kube_object *object, const char *finalizer,
                                       struct err *err);
MUST_CHECK int kube_edit_remove_finalizer(struct kube_cached_client cached,
                                          const struct kube_object *object, const char *finalizer,
                                          struct err *err);
/* Succeeds if the object is already gone. */
MUST_CHECK int kube_edit_delete(struct kube_cached_client cached, const struct kube_object *object,
                                struct err *err);
