/* Money is US dollars an hour, held in whole millionths so that sums are exact. */
#pragma once

#include <stdint.h>

#include <jansson.h>

/* An unknown price, or a limit that is not set. It is not the same as zero. */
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

/* For an amount that was spent, and is not negative. */
int64_t money_round_to_cents(int64_t micros);

/* A whole number of dollars becomes a JSON integer, because the API server returns it as one. */
json_t *money_to_json(int64_t micros);
/* "$3.39", "$0.00893" or "unknown". */
struct money_text money_format(int64_t micros);
/* The same for a table, rounded to cents or else to three digits: "$3.39", "$0.351". */
struct money_text money_format_short(int64_t micros);
