/* How commands show an offer. */
#pragma once

#include "backends/offers/offer.h"
#include "cmd/table.h"

/* Every key is always there, and null if it has no value. */
json_t *offer_view_json(const char *backend, const struct offer *offer);
/* Adds a cell such as "8 x H100 80GB", or "-". */
void offer_view_gpu(struct table *table, const struct gpu *gpu);
/* Appends what a buyer should know beside the price: spot, a minimum term, a lack of stock. */
void offer_view_remarks(const struct offer *offer, struct strlist *out);
