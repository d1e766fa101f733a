/*
 * What this process knows of one Instance's machine, kept from one reconcile to the next.
 * Only the Instance's own task touches its attempt.
 */
#pragma once

#include "reconcilers/instance/join.h"
#include "reconcilers/instance/lifecycle.h"

struct attempt {
    char *uid;
    enum launch_state launch; /* changed only by attempt_on and attempt_on_machine */
    enum teardown_state teardown;
    enum failure failure;
    char *failure_message;

    /* Its id and driver_state are kept here even if the status cannot be written. */
    struct machine machine;
    int64_t launched_wall_ms; /* when we got its id */
    int64_t wall_offset_ms;   /* the wall clock minus the monotonic one, at the last reconcile */
    int64_t resumed_mono_ms;  /* since when nothing has blocked the launch, or NEVER_MS */
    int64_t observed_mono_ms; /* when the list or get that gave its state began; 0 if none has */
    bool was_seen;            /* a list, a get or a delete has shown that the id exists */
    bool was_preempted;       /* while it started, which is handled as a rejected launch */
    bool is_compacted;        /* between two reconciles, only the Instance has its driver_state */

    /* Creates that fail, although the cloud has not rejected them. */
    int outages;
    int64_t failing_since_mono_ms; /* 0 unless the last step failed */
    char *final_error;             /* once set, no create is sent again */

    /* When a create last may have made a machine without giving its id; 0 if none ever did. */
    int64_t unconfirmed_mono_ms;

    /* Repeated calls have their own backoff, however often the Instance is queued. */
    unsigned tries;
    int64_t next_try_mono_ms;
    uint64_t epoch;               /* of the account and the Fleet when that backoff was set */
    int64_t next_restart_mono_ms; /* when the driver is next asked to start a stopped machine */

    /* The default checks are waiting for something that bootTimeout does not limit. */
    int64_t exempt_until_mono_ms; /* when they last were */
    bool is_exempt_from_timeout;

    int64_t flush_began_mono_ms; /* 0 until the teardown asks for one */

    bool may_have_old_rules; /* the ingress has changed, or another process began the launch */
    char *ingress_digest;    /* the Fleet's, at the launch's first step */

    char *join_script;
    struct join_progress *join; /* NULL until attempt_join is called */
};

/* Finds the attempt, or starts one from what the Instance has stored. */
struct attempt *attempt_for(struct controller *ctl, const struct instance *instance);
/* Frees what a teardown can read again from the Instance: thousands may be under way at once. */
void attempt_compact(struct controller *ctl, const char *key);
/* Made on first use, since most machines join nothing. */
struct join_progress *attempt_join(struct attempt *attempt);
void attempt_forget(struct controller *ctl, const char *key);
void attempt_free(void *attempt);

void attempt_on(struct attempt *attempt, enum launch_event event);
/* Advances the launch after anything that may have set machine.id or changed machine.launching. */
void attempt_on_machine(struct attempt *attempt);

/* Fails the attempt permanently. */
void attempt_fail(struct attempt *attempt, enum failure failure, const char *format, ...)
    PRINTF_LIKE(3, 4);
