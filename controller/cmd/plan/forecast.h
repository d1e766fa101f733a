/*
 * What the controller would do to an estate, without I/O.
 *
 * It takes the controller's own decisions, round after round, until nothing changes, supposing that
 * every launch succeeds and every drain ends.
 */
#pragma once

#include "cmd/plan/estate.h"
#include "reconcilers/fleet/roster.h"
#include "reconcilers/fleet/schedule.h"

enum action {
    ACTION_START,
    ACTION_END,
    ACTION_TAKE_BACK,
};

/* A machine that a Fleet has, or would have. Its strings are interned, or borrowed from the inputs.
 */
struct holding {
    int index;
    const char *machine_name; /* NULL for one that is yet to be rented */
    const char *backend;
    struct offer offer; /* with one zone */
    const char *cluster_key;
    bool is_grouped;
};

struct change {
    enum action action;
    struct holding machine;
    const char *why; /* for ACTION_END */
};

struct change_list {
    struct change *items; /* in the order in which they would happen */
    size_t len;
};

/* The course of one Fleet. */
struct course {
    const struct fleet *fleet;
    struct change_list changes;
    int nodes_before, nodes_after;
    int64_t cost_before, cost_after;
    int missing, outdated;      /* when it has come to rest */
    struct hindrance hindrance; /* why it rests short of its spec */
    struct strlist notes;

    /* The state between rounds. */
    const struct cluster *cluster;
    struct account_list accounts; /* a view of those in its namespace */
    struct roster roster;
    struct holding *holdings; /* by index */
    size_t holding_count;
    struct map vacated;
    struct pin place; /* of its group; zeroed if it has none */
    bool is_whole, is_blocked;
    struct candidate_list candidates;
    struct pin searched;
    bool has_searched;
};

struct forecast {
    const struct estate *estate;
    const char *owner;
    bool is_owner_guessed; /* neither given nor seen on an Instance */
    struct ledger *ledger;
    struct course *items; /* one for each Fleet */
    size_t len;
};

/* Fills in the rest of a forecast that has its estate and owner. `accounts` is by key. */
void forecast_run(struct forecast *forecast, const struct account_list *accounts);
void forecast_clear(struct forecast *forecast);
