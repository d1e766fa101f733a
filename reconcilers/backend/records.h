/*
 * An account's machines and offers, as records in the store. They show what was last known until a
 * new process has looked for itself, and they name machines that a short list might hide.
 */
#pragma once

#include "reconcilers/backend/account.h"

void records_put_inventory(struct store *store, const struct backend *backend,
                           const struct inventory *inventory);
void records_put_offers(struct store *store, const struct backend *backend,
                        const struct price_list *list);
/* NULL if there is no sound record for this Backend and its account. */
struct inventory *records_get_inventory(struct store *store, const struct backend *backend);
struct price_list *records_get_offers(struct store *store, const struct backend *backend);
/* Drops the records of Backends that no longer exist, or have another account. */
void records_prune(struct controller *ctl);
