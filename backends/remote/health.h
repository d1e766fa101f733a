/* Health checks of a machine, over SSH. Each call blocks, for a bounded time. */
#pragma once

#include "backends/cloud.h"
#include "backends/machine.h"
#include "backends/offers/offer.h"

enum health_check {
    CHECK_SETUP = 1 << 0,
    CHECK_GPU = 1 << 1,
    CHECK_FABRIC = 1 << 2,
};

struct health_request {
    struct cloud *cloud; /* for its key, its driver's user, and any jump host */
    const struct machine *machine;
    const char *host_key; /* as pinned, or NULL on first use */
    unsigned checks;
    struct hardware hardware; /* what the machine should have */
};

struct health_report {
    bool healthy;
    char *output;   /* if not healthy: which check failed, and what it printed */
    char *host_key; /* the key that the machine showed */
};

/* Fails when the machine could not be asked, which says nothing about its health. */
int health_check(const struct health_request *request, struct health_report *out, struct err *err);
void health_report_clear(struct health_report *report);
