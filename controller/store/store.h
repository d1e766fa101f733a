/*
 * A cache of records on disk, in LMDB. Thread-safe.
 *
 * Losing it costs only time, so nothing here fails: a file that is missing, damaged, full or of
 * another version is grown or rebuilt, and where that cannot be done the store is simply empty.
 * Each such event is logged once. Every function takes a NULL store as an empty one.
 *
 * The file is cache.mdb. A second process that opens the same directory gets an empty, temporary
 * file of its own. After the disk has refused a write, the store tries again once a minute.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

struct store;

/* `format_version` describes the caller's records; a file written under another is rebuilt. */
struct store *store_open(const char *directory, uint32_t format_version);
void store_close(struct store *store);
DEFINE_AUTO(store, store_close)

/* Appends the record. False if it is absent or fails its checksum. */
bool store_get(struct store *store, const char *key, struct buf *out);
/* Writes nothing when the record is already the same. */
void store_put(struct store *store, const char *key, const void *bytes, size_t len);
void store_delete(struct store *store, const char *key);
/* Deletes every record for which `keep` is false. `keep` must not call the store. */
void store_prune(struct store *store, bool (*keep)(const char *key, void *context), void *context);
