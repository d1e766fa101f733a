/* Which of a Fleet's machines go, and how many start, as a function of facts alone. */
#pragma once

#include "reconcilers/fleet/roster.h"

struct fleet_facts {
    int nodes;
    int batch_size; /* 0: no bound */
    bool is_expired, is_manual;
    bool is_rolling;
    int max_unavailable, max_surge;
    int64_t replace_after_ms; /* or NEVER_MS */

    bool can_replace; /* an offer matches, and the last launch did not fail */
    bool can_afford_replacement;
    int most_starting; /* the brake; 0: no bound */
    int most_unrented; /* launches that may be waiting for the cloud's answer; 0: no bound */
};

struct decision {
    int missing;  /* machines that are wanted and have no Instance */
    int launches; /* how many of them start now */
    int spare;    /* indexes from `nodes` on that a surge may use */
};

/* The facts that the spec alone gives, with no brake. */
struct fleet_facts fleet_facts_of(const struct fleet *fleet);

/* Sets `removal` and `is_surplus` on the members that are to go. */
struct decision fleet_decide(const struct fleet_facts *facts, struct roster *roster);
