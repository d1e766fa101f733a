/*
 * Reading a damaged LMDB file can fault, which the guard survives. Writing to one can corrupt the
 * heap, which nothing survives. So we write only to a file that this process made and that nobody
 * else has touched since: the one found at start-up is read, checked and copied.
 *
 * One gap remains: damage done during a write of ours goes unnoticed until LMDB or a checksum
 * meets it.
 */
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "store/db.h"

#define FILE_NAME "cache.mdb"
/* Our own record, under a key that no caller would choose. */
#define FORMAT_KEY "\001format"
#define RETRY_MS MINUTE_MS

struct store {
    pthread_mutex_t mutex;
    char *directory, *path, *format;
    int lock_fd;   /* the directory, while `path` is ours; else -1 */
    struct db *db; /* NULL while we do without */
    int64_t retry_at_ms;
    char *reported; /* why we last did without */
};

static bool owns_path(const struct store *store)
{
    return store->lock_fd >= 0;
}

static void release_directory(struct store *store)
{
    if (owns_path(store))
        close(store->lock_fd);
    store->lock_fd = -1;
}

/* Also succeeds when another process has the directory; owns_path tells. */
static int claim_directory(struct store *store, struct err *err)
{
    release_directory(store);
    if (file_make_directories(store->directory, err) < 0)
        return -1;
    store->lock_fd = open(store->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->lock_fd < 0)
        return err_set(err, ERR_RETRY, "%m");
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB) < 0) {
        log_info("cannot lock the cache, which another process may hold; using a temporary one",
                 "path", store->path, "error", strerror(errno));
        release_directory(store);
    }
    return 0;
}

static int create_unnamed(struct store *store, struct err *err)
{
    unsigned char id[8];
    random_bytes(id, sizeof(id));
    AUTO_FREE char *suffix = hex_encode(id, sizeof(id));
    AUTO_FREE char *path = xasprintf("%s.%s", store->path, suffix);
    int result = db_create(path, &store->db, err);
    unlink(path);
    return result;
}

static int create_empty(struct store *store, struct err *err)
{
    db_close(TAKE(store->db));
    if (owns_path(store) ? db_create(store->path, &store->db, err) < 0
                         : create_unnamed(store, err) < 0)
        return -1;
    return db_put(store->db, FORMAT_KEY, store->format, strlen(store->format), err);
}

static void do_without(struct store *store, const struct err *why)
{
    if (!text_equal(store->reported, why->text))
        log_warn("cannot keep the cache; running without it", "path", store->path, "error",
                 why->text);
    text_replace(&store->reported, why->text);

    /* The file has missed a change, so its records must not be read again. */
    db_close(TAKE(store->db));
    if (owns_path(store))
        unlink(store->path);
    store->retry_at_ms = clock_mono_ms() + RETRY_MS;
}

static void start_afresh(struct store *store)
{
    struct err err;
    if (claim_directory(store, &err) < 0 || create_empty(store, &err) < 0)
        do_without(store, &err);
}

static void rebuild(struct store *store, const char *reason)
{
    log_warn("rebuilding the cache", "path", store->path, "reason", reason);
    start_afresh(store);
}

static void recover(struct store *store, const struct err *err)
{
    if (err->kind == ERR_RETRY)
        do_without(store, err);
    else
        rebuild(store, err->text);
}

/* Whether store->db can be used now. */
static bool make_ready(struct store *store)
{
    if (store->db && !db_is_untouched(store->db, owns_path(store) ? store->path : NULL))
        rebuild(store, "the file was changed or removed by another program");
    else if (!store->db && clock_mono_ms() >= store->retry_at_ms)
        start_afresh(store);
    return store->db != NULL;
}

static int copy_records(struct store *store, struct db *old, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist keys = { 0 };
    AUTO_CLEAR(buf) struct buf format = { 0 };
    if (db_keys(old, &keys, err) < 0)
        return -1;
    if (db_get(old, FORMAT_KEY, &format, err) < 0 || !text_equal(format.data, store->format))
        return err_set(err, ERR_INVALID, "the file is from another version");

    EACH(key, &keys) {
        AUTO_CLEAR(buf) struct buf record = { 0 };
        if (db_get(old, *key, &record, err) < 0 ||
            db_put(store->db, *key, record.data, record.len, err) < 0)
            return -1;
    }
    return 0;
}

static void start_from_old_file(struct store *store)
{
    struct err err, old_err = { 0 };
    if (claim_directory(store, &err) < 0) {
        do_without(store, &err);
        return;
    }
    /* It stays readable after the new file has taken its name. */
    AUTO(db) struct db *old = NULL;
    if (owns_path(store))
        db_open_untrusted(store->path, &old, &old_err);

    if (create_empty(store, &err) < 0)
        do_without(store, &err);
    else if (old_err.kind == ERR_NOT_FOUND)
        log_info("starting a new cache", "path", store->path);
    else if (old_err.kind || (old && copy_records(store, old, &old_err) < 0))
        rebuild(store, old_err.text);
}

struct store *store_open(const char *directory, uint32_t format_version)
{
    if (text_is_empty(directory))
        return NULL;
    struct store *store = xmalloc(sizeof(*store));
    *store = (struct store){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .directory = xstrdup(directory),
        .path = xasprintf("%s/" FILE_NAME, directory),
        .format = xasprintf("%" PRIu32, format_version),
        .lock_fd = -1,
    };
    start_from_old_file(store);
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    db_close(store->db);
    release_directory(store);
    pthread_mutex_destroy(&store->mutex);
    free(store->directory);
    free(store->path);
    free(store->format);
    free(store->reported);
    free(store);
}

bool store_get(struct store *store, const char *key, struct buf *out)
{
    if (!store)
        return false;
    LOCK(&store->mutex);
    if (!make_ready(store))
        return false;

    struct err err;
    if (db_get(store->db, key, out, &err) == 0)
        return !out->overflowed;
    if (err.kind != ERR_NOT_FOUND)
        recover(store, &err);
    return false;
}

void store_put(struct store *store, const char *key, const void *bytes, size_t len)
{
    if (!store)
        return;
    if (strlen(key) + len >= DB_MOST_RECORD_BYTES) {
        log_warn("a record is too large for the cache", "key", key);
        store_delete(store, key);
        return;
    }
    LOCK(&store->mutex);
    struct err err;
    if (make_ready(store) && db_put(store->db, key, bytes, len, &err) < 0)
        recover(store, &err);
}

void store_delete(struct store *store, const char *key)
{
    if (!store)
        return;
    LOCK(&store->mutex);
    struct err err;
    if (make_ready(store) && db_delete(store->db, key, &err) < 0)
        recover(store, &err);
}

void store_prune(struct store *store, bool (*keep)(const char *key, void *context), void *context)
{
    if (!store)
        return;
    LOCK(&store->mutex);
    AUTO_CLEAR(strlist) struct strlist keys = { 0 };
    struct err err;
    if (make_ready(store) && db_keys(store->db, &keys, &err) < 0)
        recover(store, &err);

    EACH(key, &keys) {
        if (text_equal(*key, FORMAT_KEY) || keep(*key, context))
            continue;
        if (make_ready(store) && db_delete(store->db, *key, &err) < 0)
            recover(store, &err);
    }
}
