/* Whether an offer is what was asked for, and if none is, why. No I/O. */
#pragma once

#include "backends/offers/resources.h"

enum spot_policy {
    SPOT_NEVER,
    SPOT_ONLY,
    SPOT_ANY,
};

struct demand {
    struct resources resources;
    struct strlist regions, zones, instance_types; /* empty allows all */
    enum spot_policy spot;
    int64_t max_price; /* or MONEY_NONE */
    bool needs_fabric;
};

/* Reads resources, regions, zones, instanceTypes, spotPolicy and maxPrice from a Fleet's spec. */
int demand_parse(const json_t *spec, struct demand *out, struct err *err);
void demand_clear(struct demand *demand);

/*
 * Every bound holds, one of the zones is allowed and the price is known. The CPU must be x86 unless
 * the demand says otherwise, names a Grace superchip or lists instance types.
 */
bool demand_accepts(const struct demand *demand, const struct offer *offer);
/* For a machine that already runs: hardware and allow-lists count, but not price, spot or fabric.
 */
bool demand_still_fits(const struct demand *demand, const struct offer *machine);
/* The disk that a machine of an accepted offer gets. */
int demand_disk_gib(const struct demand *demand, const struct offer *offer);

/* For offers of which none is accepted: the bound that removed the last ones, and a fix. To free.
 */
char *demand_explain(const struct demand *demand, const struct offer_list *offers);
