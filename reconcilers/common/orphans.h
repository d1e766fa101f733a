/*
 * Orphans: machines with our owner mark that have no Instance, and are not retained or adoptable.
 */
#pragma once

#include "reconcilers/scheduling/unmanaged_set.h"
#include "reconcilers/state/account_state.h"

struct orphan {
    const struct listed_machine *listed;
    int64_t price;
    /* It has no Fleet, belongs to the Backend's namespace, and was not in the first listing. */
    bool may_be_deleted;
    /* It is a queued request of the Backend's namespace: it holds no work, and may start. */
    bool must_be_withdrawn;
};

struct orphan_list {
    struct orphan *items;
    size_t len;
};

/* False for a namespace that is not watched: a machine or disk there may have an object. */
bool orphans_can_be_detected(struct controller *ctl, const struct scope *marked);

/* What is found is borrowed from the account. */
void orphans_find(struct controller *ctl, const struct account *account, struct orphan_list *out);
void orphan_list_clear(struct orphan_list *list);

/* The other owners whose machines the account holds, sorted. */
void orphans_other_owners(struct controller *ctl, const struct account *account,
                          struct strlist *out);
/* The number and cost of their machines. */
struct unmanaged_totals orphans_other_owner_totals(struct controller *ctl,
                                                   const struct account *account);

/*
 * A new status.firstListing, or NULL before the first listing. Machines are added to it until one
 * listing has covered every region.
 */
json_t *orphans_first_listing(struct controller *ctl, const struct account *account);
/* The random suffix of a machine's name, which is enough to identify it in that record. */
const char *orphans_attempt_of(const struct listed_machine *listed);
