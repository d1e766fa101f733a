/*
 * The processes of all local machines, read from /proc.
 *
 * A process is a machine's if it is this user's and has the machine's home in its environment, or
 * if it is in the session of one of the machine's keepers. The first rule finds daemons that left
 * the session, and the second programs that cleared their environment. No pid is ever stored.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/err.h"

struct process {
    pid_t pid, session;
    int64_t born; /* in ticks since boot; tells it from a later process of the same pid */
    char *home;
    int64_t keeper_started_ms; /* 0 unless it is a keeper */
};

struct census {
    struct process *items;
    size_t len;
};

/* Complete, or a failure. It also waits for machines' processes that died as our children. */
int census_take(struct census *out, struct err *err);
void census_clear(struct census *census);

bool process_is_leader(const struct process *process);
/* Appends its /proc/PID/environ. False if that cannot be read any more. */
bool process_environment(const struct process *process, struct buf *out);
/* Does nothing if the process has ended since the census. */
void process_signal(const struct process *process, int signal_number);
