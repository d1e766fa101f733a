/*
 * The steps of an Instance's life, a file to each. A step changes the attempt and the run's status.
 * What goes wrong in the cloud is reported there and retried at the attempt's own pace.
 */
#pragma once

#include "reconcilers/instance/attempt.h"
#include "reconcilers/instance/step.h"

/* search.c: looks for a machine without an id in the last listing, and ends the doubt if it can. */
enum presence search_listing(struct run *run);
/* search.c: takes one step of removing other machines of the same name. False once there is none.
 */
bool remove_twins(struct run *run);

/* permit.c: whether the Fleet still wants this machine. Fills in the offer for PERMIT_GO. */
enum permit permit_launch(struct run *run, enum presence presence, struct offer *offer);

/* launch.c */
void launch_step(struct run *run, const struct offer *offer);
/* launch.c: ends the attempt because the cloud said no. */
void launch_refused(struct run *run, const struct err *why);
/* launch.c: a host of the user's own was released, so its offer is worth trying again at once. */
void launch_made_room(struct run *run);

/* watch.c */
void watch_step(struct run *run, bool is_paused);
/* watch.c: whether a machine that has never been ready has used up health.bootTimeout. */
bool is_past_boot_deadline(struct run *run);

/* readiness.c: judges a machine whose state is known, by its state, its checks and its join. */
void judge_machine(struct run *run);
/* readiness.c: false while the check or the join server that would judge it cannot be asked. */
bool can_judge_machine(const struct run *run);
/* readiness.c: how the Cluster's server should know the machine. */
struct joiner joiner_of(const struct run *run);

/* remove.c: returns whether everything is confirmed gone. */
bool destroy_step(struct run *run, const struct verdict *verdict);
