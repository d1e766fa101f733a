/*
 * A way to run shell text on a machine: over SSH, or on this host. Nothing else about a rank
 * depends on how its machine is reached. Calls block for a bounded time. One thread at a time.
 */
#pragma once

#include "backends/common/sshclient/session.h"

/* Everything is borrowed. */
struct rank_target {
    const char *machine_name;
    const char *directory;  /* as in struct rank_address */
    struct ssh_login login; /* if there is no directory */
};

struct rank_link {
    const struct rank_link_methods *methods;
    char *directory;
};

/* After a failure, close the link. */
struct rank_link_methods {
    /* Runs a script under bash, with full rights, and appends all it prints, whatever its status.
     */
    MUST_CHECK int (*run)(struct rank_link *link, const char *script, struct buf *output,
                          struct err *err);
    /* As ssh_listen. */
    MUST_CHECK int (*listen)(struct rank_link *link, const char *line, int *fd, struct err *err);
    /* As ssh_ping_listener. */
    MUST_CHECK int (*ping)(struct rank_link *link, int *fd, struct err *err);
    void (*close)(struct rank_link *link);
};

/* The most that `run` collects. */
#define RANK_MAX_OUTPUT_BYTES ((size_t)2 << 20)

MUST_CHECK int rank_link_open(const struct rank_target *target, struct rank_link **out,
                              struct err *err);
void rank_link_close(struct rank_link *link);
