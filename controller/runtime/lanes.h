/*
 * Whose turn it is, among the tasks that are due: the rules of `struct task` in queue.h.
 * A lane or a flow exists only while it has a ticket. It does no locking.
 */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "runtime/queue.h"

/* A task's place in line. Its owner embeds it. */
struct ticket {
    TAILQ_ENTRY(ticket) link;
    struct lane *lane;
    struct flow *flow;
};

struct lanes {
    struct map by_name;
    TAILQ_HEAD(, lane) turns; /* those with a ticket that waits */
    size_t waiting;
    int idle_workers;
};

void lanes_init(struct lanes *lanes, unsigned workers);

void lanes_join(struct lanes *lanes, struct ticket *ticket, const struct task *task);
/* Withdraws a ticket that has not been taken. */
void lanes_leave(struct lanes *lanes, struct ticket *ticket);

/* The next ticket, or NULL if none may have a worker. It holds one until lanes_finish. */
struct ticket *lanes_take(struct lanes *lanes);
void lanes_finish(struct lanes *lanes, struct ticket *ticket);
