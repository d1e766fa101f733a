/* SHA-256 and its HMAC. */
#pragma once

#include <stddef.h>

struct digest {
    unsigned char bytes[32];
};

struct digest digest_sha256(const void *bytes, size_t len);
struct digest digest_hmac_sha256(const void *key, size_t key_len, const void *bytes, size_t len);
/* 64 hexadecimal digits, to free. */
char *digest_sha256_hex(const void *bytes, size_t len);
