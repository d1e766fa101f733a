/* What is for sale, and by whom: the cluster's Backends, or price lists in files. */
#pragma once

#include "backends/offers/resources.h"
#include "cmd/args.h"

struct seller {
    const char *name; /* interned */
    struct offer_list offers;
};

struct market {
    struct seller *items;
    size_t len;
};

/*
 * Appends the sellers that --backend allows: those in --catalog, or else the Backends that answer.
 * Sizes that a cloud composes are shaped to `wanted`. What is left out is warned about.
 */
int market_gather(const struct args *args, const struct resources *wanted, struct market *market,
                  struct err *err);
void market_clear(struct market *market);
