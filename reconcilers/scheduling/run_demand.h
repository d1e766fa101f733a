/* What the Runs that wait for a Fleet with `autoscale` ask of it. No I/O. */
#pragma once

#include "reconcilers/api/run.h"
#include "reconcilers/scheduling/members.h"

/* Zeroed, it asks for nothing. */
struct run_demand {
    int runs;     /* that wait, and are not too large ever to start */
    int machines; /* new ones, of any offer */
    struct {
        int *items;
        size_t len;
    } steps; /* rising: each number of new machines that lets one more Run start */
    /* The first Run whose machines are not all rented, or NULL. It is borrowed from `waiting`. */
    const struct run *lacking;
    bool is_short; /* that Run fits under autoscale.max, but its machines cannot be had */
};

/* By priority, and then by age. */
bool run_goes_before(const struct run *a, const struct run *b);
void runs_sort_by_turn(struct kube_object_list *runs);

/*
 * A volume that was added to the Fleet after the machine was rented, or NULL. No Run starts on such
 * a machine. `volumes` has at least the Volumes of its index.
 */
const struct volume *volume_missing_from(const struct fleet *fleet, const struct instance *instance,
                                         const struct kube_object_list *volumes);

/*
 * `waiting` is in turn. Nothing is rented for the Run with `paused_uid`, which may be NULL, or for
 * those behind it. The members' `run` must be set, and this sets their `lacks_volume` and
 * `is_awaited`.
 */
struct run_demand run_demand_of(const struct fleet *fleet, const struct kube_object_list *waiting,
                                const char *paused_uid, const struct kube_object_list *volumes,
                                struct member_list *members);
void run_demand_clear(struct run_demand *demand);

/* The nearest step, or 0. A count beyond all of them is left as it is. */
int run_demand_round_up(const struct run_demand *demand, int count);
int run_demand_round_down(const struct run_demand *demand, int count);
