#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>

#include <openssl/rand.h>

void random_bytes(void *out, size_t len)
{
    if (RAND_bytes(out, (int)len) != 1) {
        fputs("gpufleet: the system has no source of randomness\n", stderr);
        abort();
    }
}
