/* The tests that an offer must pass, shared by matching and its explanation. */
#pragma once

#include "backends/offers/match.h"

/* In the order in which they are applied: what a machine is, where it is, then on what terms. */
enum bound {
    BOUND_GPU_VENDOR,
    BOUND_GPU_NAME,
    BOUND_GPU_MEMORY,
    BOUND_GPU_COUNT,
    BOUND_GPU_TOTAL_MEMORY,
    BOUND_GPU_CAPABILITY,
    BOUND_GPU_FORM,
    BOUND_CPUS,
    BOUND_MEMORY,
    BOUND_DISK,
    BOUND_ARCH,
    BOUND_INSTANCE_TYPE,
    BOUND_REGION,
    BOUND_ZONE,
    BOUND_FABRIC, /* from here on, a running machine is not judged */
    BOUND_SPOT,
    BOUND_PRICE_KNOWN,
    BOUND_MAX_PRICE,
    BOUND_NONE,
};

enum bound bound_first_broken(const struct demand *demand, const struct offer *offer);
