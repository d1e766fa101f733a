/* One price list in gpuhunt's CSV layout, as spreadsheets and scripts really save it. */
#pragma once

#include "backends/offers/offer.h"

/* Appends one offer for each row. After a failure `out` may hold some of them. */
int catalog_table_read(const char *bytes, size_t len, struct offer_list *out, struct err *err);
