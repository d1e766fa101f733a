/*
 * What is committed under each ceiling. Thread-safe.
 *
 * An Instance counts from before it is created until it is gone, whatever its phase. Checking a
 * ceiling and counting against it are one step, so Fleets that race cannot pass it together.
 */
#pragma once

#include "reconcilers/api/instance.h"

struct ledger;

enum ledger_level {
    LEVEL_FLEET,
    LEVEL_BACKEND,
    LEVEL_CLUSTER,
    LEDGER_LEVELS,
};

/* Some machines at one price, and whose they are. */
struct charge {
    const char *keys[LEDGER_LEVELS]; /* the Cluster's may be NULL */
    const char *region;
    int64_t price;
    int count;
};

struct ceilings {
    int64_t cost[LEDGER_LEVELS]; /* or MONEY_NONE */
    int64_t backend_instances;   /* or -1 */
    bool colocate;               /* the Cluster's machines must share one Backend and region */
};

struct totals {
    int64_t count, cost;
};

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);
DEFINE_AUTO(ledger, ledger_free)

/*
 * Fails with ERR_QUOTA, naming the ceiling, if the charge does not fit beside what is there. What
 * is held under `instead_of`, which may be NULL, does not count.
 */
int ledger_check(struct ledger *ledger, const struct charge *charge,
                 const struct ceilings *ceilings, const char *instead_of, struct err *err);
/* Checks, then holds the charge under `id`, in place of anything that was held there. */
int ledger_reserve(struct ledger *ledger, const char *id, const struct charge *charge,
                   const struct ceilings *ceilings, struct err *err);
/* The same for one machine, drawn from those that are held under `pool`, if any. */
int ledger_draw(struct ledger *ledger, const char *id, const char *pool,
                const struct charge *charge, const struct ceilings *ceilings, struct err *err);
/* Drops a reservation, unless its Instance has turned up. */
void ledger_cancel(struct ledger *ledger, const char *id);

/* An Instance is held under its machine's name, whatever the ceilings say. */
void ledger_add_instance(struct ledger *ledger, const struct instance *instance);
void ledger_remove(struct ledger *ledger, const char *id);
struct charge charge_of_instance(const struct instance *instance);

/* Of Instances alone, without reservations. */
struct totals ledger_totals(struct ledger *ledger, enum ledger_level level, const char *key);
