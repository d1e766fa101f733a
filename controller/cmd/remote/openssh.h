/* Handing this process over to the user's own ssh. */
#pragma once

#include "backends/remote/session.h"

struct openssh_call {
    struct ssh_login login;   /* with no private key, ssh uses the user's */
    const char *machine_name; /* under which ssh remembers a host key that is not pinned */
    bool wants_terminal;
    struct strlist command; /* borrowed; empty for a shell */
};

/* Returns only on failure. The private key and the pinned host keys never reach a disk. */
int openssh_exec(const struct openssh_call *call, struct err *err);
