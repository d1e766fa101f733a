/* What the shared layer keeps for a cloud. Not for drivers. */
#pragma once

#include <stdatomic.h>

#include "backends/cloud.h"

struct cloud_private {
    atomic_int references;
    int (*may_change)(void *context, struct err *err);
    void *context;

    struct limiter *limiter;
    bool unlimited;
    int per_minute, per_hour; /* 0 for none */

    struct memo *facts;  /* the driver's */
    struct memo *tokens; /* apart, since removing parts does not spoil them */
};

void cloud_tally_call(void);
/* Takes back what cloud_begin_change counted. */
void cloud_tally_no_effect(void);
