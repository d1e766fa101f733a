/*
 * What becomes of a machine whose Instance is deleted.
 *
 * Anything may delete an Instance: a user, the garbage collector, the removal of a namespace or of
 * a CRD. Only fresh reads tell these apart, since the caches of different kinds lag differently.
 */
#pragma once

#include "reconcilers/state.h"

enum fate {
    FATE_UNDECIDED,
    FATE_DESTROY,
    FATE_RETAIN,  /* it stays, and its Backend records that this is on purpose */
    FATE_ABANDON, /* its Fleet vanished without saying: it stays, as an orphan */
};

struct verdict {
    enum fate fate;
    bool overrides_pause; /* the Fleet itself is going */
};

/* `controller_uid` is from the Instance's owner reference, or NULL. */
int fate_read(struct controller *ctl, const char *fleet_key, const char *controller_uid,
              struct verdict *out, struct err *err);

/*
 * To be asked before the caches are read to finish a deleted object. What they lack counts only
 * while all are live, or once the CRDs are going and they never will be. If not, the task comes
 * back.
 */
bool may_finalize(struct controller *ctl, struct task_result *result);

/* Whether an object is being deleted, or has been, by a fresh read. */
int object_is_going(struct controller *ctl, struct kube_ref ref, bool *going, struct err *err);
int namespace_is_going(struct controller *ctl, const char *namespace, bool *going, struct err *err);
