/* Starts a program that inherits no descriptor, signal mask or ignored signal from us. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/err.h"

struct child {
    char *const *argv; /* the first is looked for in our PATH */
    char *const *environment;
    const char *directory; /* or NULL */
    bool own_session;
};

/*
 * Appends what the child writes, to either stream, until it has closed both. The child may run on,
 * and is the caller's to wait for. ERR_NOT_FOUND if there is no such program; ERR_UNKNOWN if it
 * took too long, and was killed.
 */
int child_start(const struct child *child, pid_t *pid, struct buf *output, struct err *err);
