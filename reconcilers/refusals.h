/* What clouds have lately refused for lack of stock or quota, for every Fleet. Thread-safe. */
#pragma once

#include "reconcilers/api/backend.h"

struct refusals;

/* What was asked for. */
struct request_for {
    const struct backend *backend;
    const struct offer *offer;
    const char *zone, *fabric_name, *reservation; /* or NULL */
};

struct refusals *refusals_new(void);
void refusals_free(struct refusals *refusals);

/* `why` is of the kind ERR_NO_CAPACITY or ERR_QUOTA. Quota covers every zone, and often region. */
void refusals_add(struct refusals *refusals, const struct request_for *request,
                  const struct err *why);
void refusals_forget(struct refusals *refusals, const struct request_for *request,
                     enum err_kind kind);
/* Fails with the refusal, if there is one from `since_ms` on that has not yet been forgotten. */
int refusals_check(struct refusals *refusals, const struct request_for *request, int64_t since_ms,
                   struct err *err);
