/* Delays that grow with repeated failure. */
#pragma once

#include <stdint.h>

/* first_ms after one failure, doubling up to most_ms, less a random part of up to a quarter. */
int64_t backoff_ms(unsigned failures, int64_t first_ms, int64_t most_ms);
