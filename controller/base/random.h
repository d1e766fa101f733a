/* Randomness. All code asks here, so that a program can be linked with a seeded source. */
#pragma once

#include <stddef.h>

void random_bytes(void *out, size_t len);
