/*
 * The real controller in a world that is made of a seed.
 *
 * The files of this folder take the place, at link time, of the clock, randomness, the Kubernetes
 * client, its watches and the store. Everything runs on one thread, so a seed replays exactly.
 */
#pragma once

#include "reconcilers/policy.h"
#include "tests/sim/world/objects.h"

struct world_options {
    uint64_t seed;
    const struct policy *policy; /* must outlive the world */
    unsigned workers;
    int64_t most_lag_ms;                           /* of watches and of the garbage collector */
    void (*observer)(const struct change *change); /* or NULL */
};

/* An empty cluster that has the CRDs, with a controller about to start. */
void world_begin(const struct world_options *options);
void world_end(void);

/* Does the next thing that is due by then. If there is none, moves the clock and returns false. */
bool world_step(int64_t until_ms);
void world_run_for(int64_t duration_ms);
/* Returns whether `is_done` came true in time. It is asked after each step. */
bool world_run_until(bool (*is_done)(void *context), void *context, int64_t most_ms);

/* From this instant no call of this controller has an effect. Another starts after the delay. */
void controller_kill(int64_t down_ms);
bool controller_is_killed(void);
bool controller_holds_lease(void);
/* The Lease is not renewed for so long, but nobody else takes it. */
void controller_lose_lease(int64_t duration_ms);

void cluster_go_away(int64_t duration_ms);
/* Replaces the cluster with an empty one. The controller and its disk go with it. */
void cluster_lose(void);
/* Creates the CRDs that are missing. */
void cluster_install_crds(void);
/* As a user: creates the object, or replaces its spec, data and annotations. */
int cluster_apply(enum kind kind, const json_t *manifest, struct err *err);
/* Whether Ready is true of the object's present generation. */
bool object_is_ready(const json_t *object);
