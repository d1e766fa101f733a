/*
 * A record is a CRC-32 of the rest, the key, a NUL and the bytes. It is filed under the key's
 * SHA-256, since LMDB's own keys cannot be empty or long.
 */
#include "store/db.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <lmdb.h>
#include <zlib.h>

#include "base/digest.h"
#include "store/guard.h"

#define FIRST_MAP_BYTES ((size_t)1 << 20)
#define MOST_MAP_BYTES ((size_t)1 << 30)
#define CHECKSUM_BYTES sizeof(uint32_t)

struct db {
    MDB_env *env;
    int fd; /* LMDB's */
    size_t map_bytes;
    struct stat as_left; /* by our last write */
};

/* One guarded transaction. It holds all that a fault would otherwise leak. */
struct job {
    struct db *db;
    int (*step)(struct job *job); /* returns an LMDB code */
    bool writes;
    const char *key;
    MDB_val bytes;

    MDB_txn *txn;
    MDB_dbi dbi;
    MDB_cursor *cursor;
    MDB_val slot; /* LMDB's key */
    bool changed;
    struct buf record;
    struct strlist keys;
    int code;
};

static void job_clear(struct job *job)
{
    buf_clear(&job->record);
    strlist_clear(&job->keys);
}

static int explain(int code, struct err *err)
{
    if (code == MDB_NOTFOUND)
        return err_set(err, ERR_NOT_FOUND, "no such record");
    if (code == MDB_MAP_FULL)
        return err_set(err, ERR_INVALID, "the file has reached %zu MiB", MOST_MAP_BYTES >> 20);
    if (code < 0)
        return err_set(err, ERR_INVALID, "the file is damaged: %s", mdb_strerror(code));
    return err_set(err, ERR_RETRY, "%s", mdb_strerror(code));
}

/* File times tick coarsely. With ours set back, even a write in the same tick changes them. */
static void note_own_write(struct db *db)
{
    if (fstat(db->fd, &db->as_left) < 0)
        return;
    struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, db->as_left.st_mtim };
    times[1].tv_sec -= 2;
    if (futimens(db->fd, times) == 0)
        db->as_left.st_mtim = times[1];
}

bool db_is_untouched(const struct db *db, const char *path)
{
    struct stat now;
    const struct stat *then = &db->as_left;
    return (path ? stat(path, &now) : fstat(db->fd, &now)) == 0 && now.st_ino == then->st_ino &&
           now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static int begin(struct job *job)
{
    /* This touches the header pages, so that a fault on them comes before any allocation. */
    MDB_stat header;
    mdb_env_stat(job->db->env, &header);

    unsigned flags = 0;
    int code = mdb_txn_begin(job->db->env, NULL, job->writes ? 0 : MDB_RDONLY, &job->txn);
    if (code == MDB_SUCCESS)
        code = mdb_dbi_open(job->txn, NULL, 0, &job->dbi);
    if (code == MDB_SUCCESS)
        code = mdb_dbi_flags(job->txn, job->dbi, &flags);
    return flags ? MDB_INCOMPATIBLE : code;
}

static void abandon(struct job *job)
{
    mdb_cursor_close(TAKE(job->cursor));
    mdb_txn_abort(TAKE(job->txn));
}

static void transact(void *context)
{
    struct job *job = context;
    job->code = begin(job);
    if (job->code == MDB_SUCCESS)
        job->code = job->step(job);
    if (job->code == MDB_SUCCESS && job->changed)
        job->code = mdb_txn_commit(TAKE(job->txn));
    abandon(job);

    if (job->code == MDB_MAP_FULL)
        job->db->map_bytes *= 2;
    /* Mapping anew also takes the pages just read out of this process's resident memory. */
    int code = mdb_env_set_mapsize(job->db->env, job->db->map_bytes);
    if (code != MDB_SUCCESS)
        job->code = code;
}

static int run(struct job *job, struct err *err)
{
    struct digest slot = digest_sha256(job->key, strlen(job->key));
    do {
        job->slot = (MDB_val){ sizeof(slot.bytes), slot.bytes };
        bool finished = guard_run(transact, job);
        job->slot = (MDB_val){ 0 };
        if (finished)
            continue;
        /* A write that was cut short lists cursors on a stack that is gone: better to leak it. */
        if (!job->writes)
            abandon(job);
        return explain(MDB_CORRUPTED, err);
    } while (job->code == MDB_MAP_FULL && job->db->map_bytes <= MOST_MAP_BYTES);

    if (job->changed)
        note_own_write(job->db);
    return job->code == MDB_SUCCESS ? 0 : explain(job->code, err);
}

static void on_assertion(MDB_env *env, const char *message)
{
    (void)env, (void)message;
    guard_escape();
}

struct opening {
    struct db *db;
    const char *path;
    unsigned flags;
    int code;
};

static void open_environment(void *context)
{
    struct opening *opening = context;
    struct db *db = opening->db;
    if (mdb_env_create(&db->env) != MDB_SUCCESS)
        abort(); /* out of memory */
    mdb_env_set_assert(db->env, on_assertion);
    mdb_env_set_mapsize(db->env, db->map_bytes);
    /* The store does its own locking, and a cache is not worth waiting for the disk. */
    opening->code = mdb_env_open(db->env, opening->path,
                                 opening->flags | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC, 0600);
}

static int open_file(const char *path, unsigned flags, size_t map_bytes, struct db **out,
                     struct err *err)
{
    AUTO(db) struct db *db = xcalloc(1, sizeof(*db));
    db->map_bytes = map_bytes;
    struct opening opening = { .db = db, .path = path, .flags = flags };
    if (!guard_run(open_environment, &opening))
        return explain(MDB_CORRUPTED, err);
    if (opening.code != MDB_SUCCESS)
        return explain(opening.code, err);

    mdb_env_get_fd(db->env, &db->fd);
    fcntl(db->fd, F_SETFD, FD_CLOEXEC);
    *out = TAKE(db);
    return 0;
}

int db_create(const char *path, struct db **out, struct err *err)
{
    if (remove(path) < 0 && errno != ENOENT)
        return explain(errno, err);
    if (open_file(path, 0, FIRST_MAP_BYTES, out, err) < 0)
        return -1;
    note_own_write(*out);
    return 0;
}

int db_open_untrusted(const char *path, struct db **out, struct err *err)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return err_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_RETRY, "%m");
    if (!S_ISREG(file.st_mode) || file.st_size == 0 || (size_t)file.st_size > MOST_MAP_BYTES)
        return explain(MDB_INVALID, err);
    /* With room to spare, a false length ends in a fault rather than in someone else's memory. */
    size_t map_bytes = (size_t)file.st_size + FIRST_MAP_BYTES + BUF_DEFAULT_LIMIT;
    return open_file(path, MDB_RDONLY, map_bytes, out, err);
}

void db_close(struct db *db)
{
    if (db)
        mdb_env_close(db->env);
    free(db);
}

static uint32_t checksum(const char *record, size_t len)
{
    return (uint32_t)crc32_z(0, (const Bytef *)record + CHECKSUM_BYTES, len - CHECKSUM_BYTES);
}

static size_t bytes_offset(const char *key)
{
    return CHECKSUM_BYTES + strlen(key) + 1;
}

/* Checks a copy, for the map can change between a check and a use. */
static int step_get(struct job *job)
{
    MDB_val found = { 0 };
    int code = mdb_get(job->txn, job->dbi, &job->slot, &found);
    if (code != MDB_SUCCESS)
        return code;

    buf_add(&job->record, found.mv_data, found.mv_size);
    const struct buf *record = &job->record;
    if (record->len < bytes_offset(job->key))
        return MDB_CORRUPTED;
    uint32_t sum = checksum(record->data, record->len);
    bool sound = memcmp(record->data, &sum, sizeof(sum)) == 0 &&
                 strcmp(record->data + CHECKSUM_BYTES, job->key) == 0;
    return sound ? MDB_SUCCESS : MDB_CORRUPTED;
}

int db_get(struct db *db, const char *key, struct buf *out, struct err *err)
{
    AUTO_CLEAR(job) struct job job = { .db = db, .step = step_get, .key = key };
    if (run(&job, err) < 0)
        return -1;
    buf_add(out, job.record.data + bytes_offset(key), job.record.len - bytes_offset(key));
    return 0;
}

/* Each key must match its slot and the slots must rise, so no tangle of pages can loop. */
static int step_keys(struct job *job)
{
    struct digest previous = { 0 };
    MDB_val slot = { 0 }, record = { 0 };
    int code = mdb_cursor_open(job->txn, job->dbi, &job->cursor);
    while (code == MDB_SUCCESS &&
           (code = mdb_cursor_get(job->cursor, &slot, &record, MDB_NEXT)) == MDB_SUCCESS) {
        if (record.mv_size <= CHECKSUM_BYTES || record.mv_size > BUF_DEFAULT_LIMIT)
            return MDB_CORRUPTED;
        const char *key = (const char *)record.mv_data + CHECKSUM_BYTES;
        size_t key_len = strnlen(key, record.mv_size - CHECKSUM_BYTES);
        char **copy = PUSH(&job->keys);
        *copy = xcalloc(key_len + 1, 1);
        memcpy(*copy, key, key_len);

        struct digest expected = digest_sha256(*copy, key_len);
        if (slot.mv_size != sizeof(expected) ||
            memcmp(slot.mv_data, &expected, slot.mv_size) != 0 ||
            memcmp(&expected, &previous, sizeof(expected)) <= 0)
            return MDB_CORRUPTED;
        previous = expected;
    }
    if (code != MDB_NOTFOUND)
        return code;
    MDB_stat promised = { 0 };
    mdb_stat(job->txn, job->dbi, &promised);
    return promised.ms_entries == job->keys.len ? MDB_SUCCESS : MDB_CORRUPTED;
}

int db_keys(struct db *db, struct strlist *out, struct err *err)
{
    AUTO_CLEAR(job) struct job job = { .db = db, .step = step_keys, .key = "" };
    if (run(&job, err) < 0)
        return -1;
    *out = job.keys;
    job.keys = (struct strlist){ 0 };
    return 0;
}

static int step_put(struct job *job)
{
    size_t offset = bytes_offset(job->key), len = job->bytes.mv_size;
    MDB_val record = { 0 };
    if (mdb_get(job->txn, job->dbi, &job->slot, &record) == MDB_SUCCESS &&
        record.mv_size == offset + len &&
        memcmp((char *)record.mv_data + offset, job->bytes.mv_data, len) == 0)
        return MDB_SUCCESS;

    job->changed = true;
    record.mv_size = offset + len;
    int code = mdb_put(job->txn, job->dbi, &job->slot, &record, MDB_RESERVE);
    if (code != MDB_SUCCESS)
        return code;
    char *room = record.mv_data;
    memcpy(room + CHECKSUM_BYTES, job->key, offset - CHECKSUM_BYTES);
    memcpy(room + offset, job->bytes.mv_data, len);
    uint32_t sum = checksum(room, offset + len);
    memcpy(room, &sum, sizeof(sum));
    return MDB_SUCCESS;
}

int db_put(struct db *db, const char *key, const void *bytes, size_t len, struct err *err)
{
    struct job job = { .db = db, .step = step_put, .writes = true, .key = key };
    job.bytes = (MDB_val){ len, len ? (void *)bytes : "" };
    return run(&job, err);
}

static int step_delete(struct job *job)
{
    int code = mdb_del(job->txn, job->dbi, &job->slot, NULL);
    job->changed = code == MDB_SUCCESS;
    return code == MDB_NOTFOUND ? MDB_SUCCESS : code;
}

int db_delete(struct db *db, const char *key, struct err *err)
{
    struct job job = { .db = db, .step = step_delete, .writes = true, .key = key };
    return run(&job, err);
}
