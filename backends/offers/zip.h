/* Reading a ZIP archive that is in memory. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/err.h"

struct zip_member {
    char *name;
    const unsigned char *packed; /* borrowed from the archive */
    uint32_t packed_len, len, crc;
    unsigned method;
    bool encrypted;
};

struct zip_members {
    struct zip_member *items;
    size_t len;
};

bool zip_is_archive(const char *bytes, size_t len);
int zip_list(const char *bytes, size_t len, struct zip_members *out, struct err *err);
void zip_members_clear(struct zip_members *members);

/* Appends no more than member->len bytes, and checks them against the checksum. */
int zip_extract(const struct zip_member *member, struct buf *out, struct err *err);
