#include "backends/offers/zip.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

/* Sizes of the three kinds of record, and offsets within them, from PKWARE's APPNOTE. */
enum {
    END_SIZE = 22,
    END_COUNT = 10,
    END_DIRECTORY = 16,
    END_LONGEST_COMMENT = 65535,

    ENTRY_SIZE = 46,
    ENTRY_FLAGS = 8,
    ENTRY_METHOD = 10,
    ENTRY_CRC = 16,
    ENTRY_PACKED_LEN = 20,
    ENTRY_LEN = 24,
    ENTRY_NAME_LEN = 28,
    ENTRY_EXTRA_LEN = 30,
    ENTRY_COMMENT_LEN = 32,
    ENTRY_LOCAL = 42,

    LOCAL_SIZE = 30,
    LOCAL_NAME_LEN = 26,
    LOCAL_EXTRA_LEN = 28,
};

enum {
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
};

struct archive {
    const unsigned char *bytes;
    size_t len;
};

static uint32_t read_16(const unsigned char *at)
{
    return at[0] | (uint32_t)at[1] << 8;
}

static uint32_t read_32(const unsigned char *at)
{
    return read_16(at) | read_16(at + 2) << 16;
}

/* NULL unless all `len` bytes lie within the archive. */
static const unsigned char *span_at(struct archive archive, size_t at, size_t len)
{
    return at <= archive.len && len <= archive.len - at ? archive.bytes + at : NULL;
}

static const unsigned char *record_at(struct archive archive, size_t at, size_t len,
                                      const char *signature)
{
    const unsigned char *record = span_at(archive, at, len);
    return record && memcmp(record, signature, 4) == 0 ? record : NULL;
}

static const unsigned char *find_end(struct archive archive)
{
    for (size_t back = END_SIZE; back <= archive.len && back <= END_SIZE + END_LONGEST_COMMENT;
         back++) {
        const unsigned char *end = record_at(archive, archive.len - back, END_SIZE, "PK\5\6");
        if (end)
            return end;
    }
    return NULL;
}

/* Sizes come from the directory, since a writer that streams leaves the local ones zero. */
static bool read_entry(struct archive archive, size_t *at, struct zip_member *member)
{
    const unsigned char *entry = record_at(archive, *at, ENTRY_SIZE, "PK\1\2");
    if (!entry)
        return false;
    size_t name_len = read_16(entry + ENTRY_NAME_LEN), local_at = read_32(entry + ENTRY_LOCAL);
    const unsigned char *name = span_at(archive, *at + ENTRY_SIZE, name_len);
    const unsigned char *local = record_at(archive, local_at, LOCAL_SIZE, "PK\3\4");
    if (!name || !local)
        return false;

    size_t data_at =
        local_at + LOCAL_SIZE + read_16(local + LOCAL_NAME_LEN) + read_16(local + LOCAL_EXTRA_LEN);
    *member = (struct zip_member){
        .name = xstrndup((const char *)name, name_len),
        .packed = span_at(archive, data_at, read_32(entry + ENTRY_PACKED_LEN)),
        .packed_len = read_32(entry + ENTRY_PACKED_LEN),
        .len = read_32(entry + ENTRY_LEN),
        .crc = read_32(entry + ENTRY_CRC),
        .method = read_16(entry + ENTRY_METHOD),
        .encrypted = read_16(entry + ENTRY_FLAGS) & 1,
    };
    *at += ENTRY_SIZE + name_len + read_16(entry + ENTRY_EXTRA_LEN) +
           read_16(entry + ENTRY_COMMENT_LEN);
    return member->packed;
}

bool zip_is_archive(const char *bytes, size_t len)
{
    return len >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "PK\5\6", 4) == 0);
}

int zip_list(const char *bytes, size_t len, struct zip_members *out, struct err *err)
{
    struct archive archive = { (const unsigned char *)bytes, len };
    const unsigned char *end = find_end(archive);
    if (!end)
        return err_set(err, ERR_INVALID, "the ZIP archive is cut short");

    struct zip_members members = { 0 };
    size_t at = read_32(end + END_DIRECTORY);
    for (uint32_t left = read_16(end + END_COUNT); left > 0; left--) {
        if (!read_entry(archive, &at, PUSH(&members))) {
            zip_members_clear(&members);
            return err_set(err, ERR_INVALID, "the ZIP archive is damaged, or in ZIP64 form");
        }
    }
    *out = members;
    return 0;
}

void zip_members_clear(struct zip_members *members)
{
    EACH(member, members)
        free(member->name);
    free(members->items);
    *members = (struct zip_members){ 0 };
}

static bool inflate_member(const struct zip_member *member, struct buf *out)
{
    z_stream stream = { .next_in = member->packed, .avail_in = member->packed_len };
    int status = inflateInit2(&stream, -MAX_WBITS);

    while (status == Z_OK) {
        unsigned char chunk[16384];
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = inflate(&stream, Z_NO_FLUSH);
        if (stream.total_out > member->len)
            status = Z_DATA_ERROR;
        else
            buf_add(out, chunk, sizeof(chunk) - stream.avail_out);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

int zip_extract(const struct zip_member *member, struct buf *out, struct err *err)
{
    if (member->encrypted || (member->method != METHOD_STORED && member->method != METHOD_DEFLATED))
        return err_set(err, ERR_INVALID,
                       "it is encrypted, or packed by another method than deflate");

    size_t start = out->len;
    bool whole = true;
    if (member->method == METHOD_DEFLATED)
        whole = inflate_member(member, out);
    else if (member->packed_len == member->len)
        buf_add(out, member->packed, member->len);

    if (!whole || out->len - start != member->len ||
        crc32(0, (const unsigned char *)buf_text(out) + start, member->len) != member->crc)
        return err_set(err, ERR_INVALID, "it is damaged");
    return 0;
}
