/*
 * What this process knows about each Backend's cloud account. Thread-safe.
 *
 * Any task may take a snapshot, a struct account, or ask for a new listing. The Backend's own tasks
 * write the state through account_updates.h. For a Backend that has no state yet, requests do
 * nothing: its first listings are still to come.
 */
#pragma once

#include "reconcilers/account/account.h"
#include "reconcilers/state/state.h"

struct account_states *account_states_new(void);
void account_states_free(struct account_states *states);

/* `backend` is NULL in the result if there is no such Backend. */
struct account account_get(struct controller *ctl, const char *backend_key);
/* Sorted by name. */
void accounts_in(struct controller *ctl, const char *namespace, struct account_list *out);
/* Appends the private SSH keys that the Backend has had in this process, newest first. */
void account_ssh_keys(struct controller *ctl, const struct backend *backend, struct strlist *out);

/* Queues everything that waits for this Backend to change. */
void account_announce(struct controller *ctl, const struct kube_object *backend);

/* Machines. */

/* Requests the listing that will show a machine that was just launched. */
void account_expect_launched(struct controller *ctl, const struct backend *backend);
/*
 * An Instance was removed but its machine may exist, so its Fleet must not launch before a listing
 * has shown whether it does. Returns the time after which that listing must begin.
 */
int64_t account_expect_untracked(struct controller *ctl, const struct instance *instance);
/*
 * Whether the snapshot may lack an untracked machine of the Fleet with these hashes. The answer
 * covers every Instance that the caller has already found missing from the cache. For tasks only:
 * it waits for the Instances' event handler.
 */
bool account_expects_untracked(struct controller *ctl, const struct account *account,
                               const char *hashes);
/* Whether the listing that any account_expect_untracked asked for is still to come. */
bool account_awaits_untracked(struct controller *ctl, const struct backend *backend);
/* Whether a listing that began at this time may be too early to show a machine of that Fleet. */
bool account_listing_may_be_early(struct controller *ctl, const struct backend *backend,
                                  const char *hashes, int64_t began_mono_ms);
/* For a driver with serial_launches. Returns whether it is now this Instance's turn to launch. */
bool account_take_launch_turn(struct controller *ctl, const struct backend *backend,
                              const struct instance *instance);

/* Cloud resources. */

/* Whether those of every region were listed after this time. If not, it requests that listing. */
bool account_has_resources_since(struct controller *ctl, const struct account *account,
                                 int64_t after_mono_ms);
/* Whether a shared resource of the Fleet with these hashes, or of the Backend, is being removed. */
bool resources_are_being_removed(struct controller *ctl, const struct backend *backend,
                                 const char *hashes);
/* A Volume is removed but its disk stays: no machine may get an empty disk before a new listing. */
void disks_expect_unclaimed(struct controller *ctl, const char *backend_key);
/* The same, and the garbage collection gets this disk by itself if the listing lacks it. */
void disks_expect_left(struct controller *ctl, const struct volume_object *volume);
/*
 * Whether the snapshot lacks that listing. The answer covers every Volume that the caller has
 * already found missing from the cache. For tasks only: it waits for the Volumes' event handler.
 */
bool disks_are_awaited(struct controller *ctl, const struct account *account);
/* A Fleet was added or removed: queues the garbage collection, if a disk may have no Volume. */
void disks_look_for_claims(struct controller *ctl, const struct backend *backend);
