/* Money is US dollars an hour, held in whole millionths so that sums are exact. */
#pragma once

#include <stdint.h>

#include <jansson.h>

/* An unknown price, or a ceiling that is not set. Never the same as zero. */
#define MONEY_NONE INT64_C(-1)

struct money_text {
    char text[32];
};

/* MONEY_NONE for what is negative, not a number, or above a billion dollars. */
int64_t money_from_dollars(double dollars);
/* Reads a plain decimal, such as "3.39"; else MONEY_NONE. */
int64_t money_from_text(const char *text);
/* Reads a JSON number, or a string that holds one; else MONEY_NONE. */
int64_t money_from_json(const json_t *value);

/* A whole amount is an integer, as the API server hands it back. */
json_t *money_to_json(int64_t micros);
/* "$3.39", "$0.00893" or "unknown". */
struct money_text money_format(int64_t micros);
