/*
 * Crusoe answers a change with an operation, and only that tells whether the change worked.
 *
 * A machine follows one operation at a time, by notes in its driver_state. The notes only spare
 * repeats and explain failures: what exists is always learnt from a list.
 */
#pragma once

#include "backends/call.h"
#include "backends/machine.h"

struct outcome {
    enum {
        OUTCOME_UNKNOWN, /* there is no operation, or Crusoe no longer tells of it */
        OUTCOME_RUNNING,
        OUTCOME_SUCCEEDED,
        OUTCOME_FAILED,
    } state;
    bool is_delete;
    struct err why; /* with OUTCOME_FAILED: ERR_NO_CAPACITY, ERR_QUOTA or ERR_INVALID */
};

/* Sends a change to something in `collection`, and notes its operation. `reply` may be NULL. */
int operation_start(struct cloud *c, struct machine *machine, const char *collection,
                    const struct call *call, json_t **reply, struct err *err);
/* Looks at the noted operation, and forgets it once it is over. */
int operation_follow(struct cloud *c, struct machine *machine, struct outcome *out,
                     struct err *err);
/* Without notes: whether an operation on this VM is running, or has failed and not been read. */
int operation_of_vm(struct cloud *c, const char *id, struct outcome *out, struct err *err);
