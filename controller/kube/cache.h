/*
 * An indexed copy of the objects of one kind. Thread-safe. It does no I/O.
 *
 * Watches feed it, and so do the replies to our own writes, so that a reconciler reads what it has
 * just written. Versions decide: an older copy never replaces a newer one, and a late reply never
 * brings back what a watch has seen deleted.
 */
#pragma once

#include "kube/object.h"

struct kube_cache;

/*
 * Told of each change, once: `before` is NULL for a new object and `after` for a deleted one. An
 * object made again under its old name is a deletion and then an addition. Calls are serialized, in
 * the order of the changes, on the thread that made the change, and before the call that made it
 * returns. A handler may read any cache, but must not write to one or block.
 */
typedef void kube_cache_handler(const struct kube_object *before, const struct kube_object *after,
                                void *context);

struct kube_cache *kube_cache_new(const struct kube_kind *kind, kube_cache_handler *handler,
                                  void *context);
void kube_cache_free(struct kube_cache *cache);

/* A new reference, or NULL. */
void *kube_cache_get(struct kube_cache *cache, const char *key);
/* These append new references, in an order that depends only on the history of changes. */
void kube_cache_find(struct kube_cache *cache, int index, const char *value,
                     struct kube_object_list *out);
void kube_cache_all(struct kube_cache *cache, struct kube_object_list *out);
size_t kube_cache_count(struct kube_cache *cache, int index, const char *value);

/* Takes in an object that the API server has just returned. */
void kube_cache_offer(struct kube_cache *cache, const json_t *json);
/* Drops an object that the API server has just said is gone. A lagging watch cannot revive it. */
void kube_cache_forget(struct kube_cache *cache, const char *key, const char *uid);

/* How far the feed of a namespace has come, or 0. Every later write gets a higher version. */
uint64_t kube_cache_version(struct kube_cache *cache, const char *namespace);
/* Notes that the API server has gone back in time, as after an etcd restore. */
void kube_cache_mark_rewound(struct kube_cache *cache);

/* Every feed has been listed at least once. False while there is no feed. */
bool kube_cache_is_synced(struct kube_cache *cache);
/* Synced, and every feed is being watched now. */
bool kube_cache_is_current(struct kube_cache *cache);

/*
 * A feed is one watch's share of the cache: a namespace, or all of it for NULL. The cache owns it.
 */
struct kube_feed;

struct kube_feed *kube_cache_feed(struct kube_cache *cache, const char *namespace);
/*
 * A list: begin, each item, then end, which deletes what was not listed. Begin again to abandon it.
 * Listed items replace newer copies from before the list began, as is needed after an etcd restore.
 */
void kube_feed_begin_list(struct kube_feed *feed);
void kube_feed_listed(struct kube_feed *feed, const json_t *json);
void kube_feed_end_list(struct kube_feed *feed, uint64_t version);
/* `type` is ADDED, MODIFIED, DELETED or BOOKMARK. */
void kube_feed_event(struct kube_feed *feed, const char *type, const json_t *json);
void kube_feed_set_connected(struct kube_feed *feed, bool connected);
/* Where a watch resumes. */
uint64_t kube_feed_version(struct kube_feed *feed);
/* Whether the cache was marked as rewound since the feed's last list began: it needs another. */
bool kube_feed_is_rewound(struct kube_feed *feed);
