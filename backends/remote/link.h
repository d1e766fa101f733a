/*
 * The bytes under an SSH session: a TCP connection, or a channel through a jump host.
 *
 * Sending waits, because libssh2 allows no other call while a packet is half sent. Receiving does
 * not, because libssh2 reads until there is nothing left. Past the deadline both fail for good,
 * which makes libssh2 release whatever the interrupted call was holding.
 */
#pragma once

#include <stdbool.h>

#include <libssh2.h>

#include "base/err.h"

struct link {
    int socket; /* -1 until connected */
    int64_t deadline_ms;
    bool received;           /* since the last wait */
    bool timed_out;          /* and so is dead */
    bool broken;             /* the other side is gone */
    LIBSSH2_CHANNEL *tunnel; /* carries the second session, if there is a jump host */
};

/* ERR_RETRY if no address of the host accepts in time. */
int link_connect(struct link *link, const char *address, int port, struct err *err);
/* A non-blocking session: over the tunnel if there is one by now, else over the socket. */
LIBSSH2_SESSION *link_new_session(struct link *link);
/* After EAGAIN: waits until another try makes sense. False once a try has failed on the deadline.
 */
bool link_wait(struct link *link);

/* Repeats a libssh2 call that returns a status, for as long as it would block. */
#define LINK_AWAIT(link, call)                                                                     \
    ({                                                                                             \
        int status_;                                                                               \
        while ((status_ = (call)) == LIBSSH2_ERROR_EAGAIN && link_wait(link))                      \
            ;                                                                                      \
        status_;                                                                                   \
    })

/* The same for a call that returns a channel. */
#define LINK_AWAIT_CHANNEL(link, session, call)                                                    \
    ({                                                                                             \
        LIBSSH2_CHANNEL *channel_;                                                                 \
        while (!(channel_ = (call)) &&                                                             \
               libssh2_session_last_errno(session) == LIBSSH2_ERROR_EAGAIN && link_wait(link))     \
            ;                                                                                      \
        channel_;                                                                                  \
    })
