/* What to do next for one Instance, as a function of facts alone. */
#pragma once

#include "reconcilers/fate.h"

enum presence {
    PRESENCE_UNKNOWN, /* a create may have been sent, and its outcome is not known */
    PRESENCE_ABSENT,  /* there is no machine, and none is on its way */
    PRESENCE_KNOWN,   /* we have its id */
};

enum permit {
    PERMIT_WAIT,
    PERMIT_GO,
    PERMIT_NEVER, /* its Fleet no longer wants the machine that this Instance describes */
};

struct facts {
    enum presence presence;
    bool has_sent; /* something may have been made for it, if not a machine */
    bool is_deleting, has_failed;
    bool is_launching; /* the driver has more steps to take, and there is time for them */
    bool is_paused;
    bool has_cloud;     /* credentials that have proved to be for the right account */
    bool is_repeatable; /* a create whose outcome is unknown can safely be sent again */
    enum permit permit;
    struct verdict verdict;
};

enum step {
    STEP_WAIT,
    STEP_CREATE,
    STEP_WITHDRAW,
    STEP_WATCH,
    STEP_DESTROY,
    STEP_LEAVE,   /* let the Instance go, and the machine stay */
    STEP_RELEASE, /* let the Instance go: nothing was ever made */
};

enum step instance_next_step(const struct facts *facts);
