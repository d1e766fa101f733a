/*
 * What this process has learned from the machines that Runs use or wait for, and its links to them.
 * Thread-safe. Only a machine's own task writes its view and uses its link.
 */
#pragma once

#include "backends/common/rank/control.h"
#include "reconcilers/state/state.h"

/* Shared, and never changed. */
struct machine_view {
    char *machine_name;
    struct rank_report *report; /* the last one, or NULL if that may no longer hold */
    bool is_leftover;           /* no Run wants the rank in the report, and it is being removed */
    bool is_log_kept;           /* of the rank in the report */
    char *error;                /* why the last call failed, or NULL */
    int64_t failing_since_mono_ms;
    bool lacks_address;             /* it cannot even be tried, until its Backend lists it */
    int64_t address_since_mono_ms;  /* when that last ended; or 0 */
    int64_t stop_sent_mono_ms;      /* when its running command was first asked to stop; or 0 */
    int64_t stopping_since_mono_ms; /* when a report first showed its command being stopped; or 0 */
    char *install_claim; /* of the last install, which is all that a refusal concerns; or NULL */
    /* Why the attempt with that claim cannot be installed; or both NULL. */
    char *unfit_claim, *unfit;
};

DEFINE_AUTO(machine_view, shared_unref)

struct machine_link {
    char *machine_name;
    struct rank_link *link;
    int fd;           /* that is being watched, or -1 */
    bool is_awaiting; /* a change of the view's report */
    int64_t used_mono_ms;
    int needless_wakes; /* in quick succession */
};

struct run_machines *run_machines_new(struct controller *ctl);
void run_machines_free(struct run_machines *machines);

/* A reference, or NULL if this process has not tried the Instance's present machine. */
struct machine_view *machine_view_get(struct controller *ctl, const struct instance *instance);
/* A copy of that view to edit, or an empty one. */
struct machine_view machine_view_draft(struct controller *ctl, const struct instance *instance);
void machine_view_clear(struct machine_view *draft);
/* Stores a copy. Returns whether it differs from the view before. */
bool machine_view_put(struct controller *ctl, const struct instance *instance,
                      const struct machine_view *view);
/* Drops the view and closes the link. */
void machine_forget(struct controller *ctl, const char *instance_key);

/* The open link to the Instance's present machine, no longer watched; or NULL. */
struct machine_link *machine_link_get(struct controller *ctl, const struct instance *instance);
/* Takes ownership of `link`. */
struct machine_link *machine_link_put(struct controller *ctl, const struct instance *instance,
                                      struct rank_link *link);
/* Queues the machine's task when the descriptor becomes readable. */
MUST_CHECK int machine_link_watch(struct controller *ctl, const struct instance *instance,
                                  struct machine_link *link, int fd, struct err *err);
void machine_link_close(struct controller *ctl, const char *instance_key);
