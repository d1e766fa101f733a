/*
 * Private to this folder: one LMDB file of checksummed records, for one thread at a time.
 *
 * A failure is ERR_INVALID when the file is damaged or at its limit, and ERR_RETRY when the system
 * refused, as on a full disk. After either, the only thing left to do is db_close.
 */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "base/strlist.h"

/* A key and its bytes together must be smaller. */
#define DB_MOST_RECORD_BYTES (BUF_DEFAULT_LIMIT - 8)

struct db;

/* Makes an empty file, in place of whatever is at `path`. */
int db_create(const char *path, struct db **out, struct err *err);
/* Opens a file that may hold anything, only to read it. ERR_NOT_FOUND if there is none. */
int db_open_untrusted(const char *path, struct db **out, struct err *err);
void db_close(struct db *db);
DEFINE_AUTO(db, db_close)

/* False if someone else has changed the file, or if `path`, unless NULL, no longer names it. */
bool db_is_untouched(const struct db *db, const char *path);

/* Appends the record's bytes. ERR_NOT_FOUND, which leaves the file usable, if there is none. */
int db_get(struct db *db, const char *key, struct buf *out, struct err *err);
int db_keys(struct db *db, struct strlist *out, struct err *err);
/* Both leave the file alone when there is nothing to change. */
int db_put(struct db *db, const char *key, const void *bytes, size_t len, struct err *err);
int db_delete(struct db *db, const char *key, struct err *err);
