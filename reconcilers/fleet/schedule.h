/* Which offer a Fleet's next machine gets. Without I/O; `gpufleet plan` uses it too. */
#pragma once

#include "reconcilers/backend/account.h"
#include "reconcilers/ledger.h"
#include "reconcilers/refusals.h"

/* One offer, in one zone and on one fabric. */
struct candidate {
    const struct account *account;
    struct offer offer;
    const char *zone, *fabric_name; /* interned, or NULL */
    int rank;                       /* lower goes first, whatever the price */
    size_t order;                   /* in the cloud's own list of zones and fabrics */
};

struct candidate_list {
    struct candidate *items;
    size_t len;
};

/* Narrows a choice. What is NULL may be anything. */
struct pin {
    const char *backend, *region, *zone, *instance_type, *fabric_name;
};

struct offer_search {
    const struct fleet *fleet;
    const struct cluster *cluster; /* or NULL */
    const struct account_list *accounts;
    bool any_standing; /* also Backends that are paused or not ready, if their offers are known */
    struct pin pin;
};

/* Whether the allow-lists of the Fleet and its Cluster name this Backend. */
bool backend_is_allowed(const struct fleet *fleet, const struct cluster *cluster, const char *name);

/*
 * Appends every match, best first: those not known to lack stock, then those on a fast fabric if
 * one is preferred, then the cheapest. Ties go by name, so that every run chooses alike.
 */
void candidates_find(const struct offer_search *search, struct candidate_list *out);
void candidate_list_clear(struct candidate_list *list);
/* Why there is none. To free. */
char *candidates_explain(const struct offer_search *search);

/* Where the volumes that are kept for this index are; for any index, if it is negative. */
struct pin pin_of_kept_volumes(const struct offer_search *search, const char *owner, int index);

struct request_for candidate_request(const struct candidate *candidate, const struct fleet *fleet);
struct charge candidate_charge(const struct candidate *candidate, const struct fleet *fleet,
                               int count);
/* The fabric that a group on this candidate is given. */
enum fabric candidate_fabric(const struct candidate *candidate, const struct fleet *fleet);
struct ceilings ceilings_of(const struct fleet *fleet, const struct backend *backend,
                            const struct cluster *cluster);

struct choice {
    const struct candidate_list *candidates;
    const struct fleet *fleet;
    const struct cluster *cluster;
    struct pin pin;
    int count; /* machines that must fit under the ceilings together */
    struct ledger *ledger;
    const char *instead_of;    /* as for ledger_check */
    struct refusals *refusals; /* or NULL */
    int64_t refused_since_ms;
};

/* Why no machine can be had now. */
struct hindrance {
    const char *reason; /* NULL if there is none */
    struct err why;
};

void hinder(struct hindrance *hindrance, const char *reason, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The first candidate that fits the ceilings and has not been refused; else NULL, and why. */
const struct candidate *schedule_choose(const struct choice *choice, struct hindrance *hindrance);
