/*
 * Keeps the Secrets that a Backend or a Cluster needs in order to let go of its machines.
 *
 * Each holder puts a finalizer of its own on them, after naming them in its status.secrets, so that
 * it can always find them again.
 */
#pragma once

#include "reconcilers/secrets.h"

struct custody {
    const struct kube_object *holder;
    struct secret_reader reader;
    struct strlist wanted;   /* by the spec; empty once the holder has no more use for any */
    struct strlist recorded; /* in the stored status */

    /* Set by custody_keep. */
    struct strlist to_record;
    bool is_complete; /* every wanted Secret exists, is held, and is not being deleted */
    char *leaving;    /* the name of a wanted Secret that is being deleted, or NULL */
};

/* Watches the wanted and the recorded Secrets, and puts on or takes off the holder's finalizer. */
int custody_keep(struct controller *ctl, struct custody *custody, struct task_result *result);
/* Says so if a wanted Secret is being deleted, unless there is a fault already. */
void custody_judge(const struct custody *custody, struct readiness *fault);
void custody_clear(struct custody *custody);
