/* Starts a program that inherits no descriptor, signal mask or ignored signal from us. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/err.h"

/* nvidia-smi takes seconds to wake each GPU when no persistence daemon runs. */
#define CHILD_TIMEOUT_S 30

struct child {
    char *const *argv; /* the first is looked for in our PATH */
    char *const *environment;
    const char *directory; /* or NULL */
    bool own_session;
    bool shares_stderr; /* it complains to our user, and not into the output */
};

/*
 * Appends what the child writes until it has closed its output. The child may run on, and is the
 * caller's to wait for. ERR_NOT_FOUND if there is no such program; ERR_UNKNOWN if it took too long
 * or overflowed `output`, and was killed.
 */
int child_start(const struct child *child, pid_t *pid, struct buf *output, struct err *err);
