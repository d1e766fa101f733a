/* What one Backend sells, at the prices that its spec gives. Shared, and never changed. */
#pragma once

#include "base/shared.h"
#include "reconcilers/api/backend.h"
#include "reconcilers/policy.h"

struct price_list {
    struct offer_list offers;
    struct strlist notes; /* what went wrong without spoiling the rest */
    int64_t fetched_ms;   /* 0 for a record from the store */
};

DEFINE_AUTO(price_list, shared_unref)

struct price_list *price_list_new(void);
/* Asks the cloud, fills unknown prices from catalogURL, and lets `prices` override them all. */
int price_list_fetch(const struct backend *backend, struct cloud *c, const struct policy *policy,
                     struct price_list **out, struct err *err);
