/* The conditions Ready, Reconciling and Stalled, as kstatus reads them, from one verdict. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/alloc.h"

enum standing {
    STANDING_UNREPORTED,
    STANDING_READY,       /* Ready=True */
    STANDING_RECONCILING, /* Ready=False, Reconciling=True */
    STANDING_STALLED,     /* Ready=False, Stalled=True */
};

struct readiness {
    enum standing standing;
    const char *reason; /* a literal, or interned */
    char *message;
    /* Wall times, in whole seconds: of Ready's last change, and of the standing's. */
    int64_t ready_since_ms, standing_since_ms;
};

/* Leaves the times alone. The message is made printable and cut to 2,000 bytes. */
void readiness_set(struct readiness *readiness, enum standing standing, const char *reason,
                   const char *format, ...) PRINTF_LIKE(4, 5);
/* Fills in the times: each is carried over from `before` unless what it dates has changed. */
void readiness_date(struct readiness *readiness, const struct readiness *before, int64_t now_ms);
/* Whether standing, reason and message are the same. */
bool readiness_equal(const struct readiness *a, const struct readiness *b);
void readiness_clear(struct readiness *readiness);

/* From and to the array status.conditions. */
struct readiness readiness_decode(const json_t *conditions);
json_t *readiness_encode(const struct readiness *readiness, int64_t generation);
