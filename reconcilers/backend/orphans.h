/* Machines that have our owner mark, and that nothing accounts for. */
#pragma once

#include "reconcilers/backend/account.h"

struct orphan {
    const struct sighting *sighting;
    int64_t price;
    /* It has no Fleet, is of the Backend's namespace, and came after its first listing. */
    bool may_be_deleted;
};

struct orphan_list {
    struct orphan *items;
    size_t len;
};

/* What is found is borrowed from the account. */
void orphans_find(struct controller *ctl, const struct account *account, struct orphan_list *out);
void orphan_list_clear(struct orphan_list *list);

/* The other owners whose machines the account holds, sorted. */
void orphans_other_owners(struct controller *ctl, const struct account *account,
                          struct strlist *out);

/* A new status.firstListing, or NULL before the first listing. It is open until one is complete. */
json_t *orphans_first_listing(struct controller *ctl, const struct account *account);

/* The offer that a running machine is of, or NULL. */
const struct offer *offer_of_machine(const struct account *account, const struct machine *machine);

/* What a running machine was bought as, as far as its account can tell. */
struct offer offer_as_rented(const struct account *account, const struct machine *machine);
