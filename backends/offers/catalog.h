/* Price lists in gpuhunt's CSV layout, plain or zipped. */
#pragma once

#include "backends/offers/offer.h"

/*
 * Appends one offer for each row; the row's location becomes its region. From an archive of several
 * lists, only `provider`.csv is read, or all if `provider` is NULL.
 */
int catalog_parse(const char *bytes, size_t len, const char *provider, struct offer_list *out,
                  struct err *err);

/*
 * Prices the offers that have no price yet from the rows of the same type and spot kind whose
 * location is their region or one of their zones; of several, the dearest.
 */
void catalog_fill_prices(const struct offer_list *catalog, struct offer_list *offers);
