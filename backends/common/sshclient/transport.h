/*
 * The transport of an SSH session: a TCP connection, a channel through a jump host, or a driver's
 * tunnel.
 *
 * libssh works only on a socket. So a session through a jump host gets one end of a socket pair,
 * and each wait relays between the other end and the channel. No call of libssh blocks.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include <libssh/libssh.h>

#include "base/err.h"

/*
 * The most to write at once. The buffers of libssh grow to the power of two that holds the largest
 * packet, and never shrink, while a Run keeps a session open to each of its machines.
 */
#define SSH_CHUNK_BYTES 4000

struct ssh_transport {
    int64_t deadline_mono_ms;
    bool timed_out;             /* the transport is then unusable */
    ssh_session jump;           /* or NULL */
    ssh_session host;           /* the latest session; at first, that with the jump host */
    ssh_channel tunnel;         /* of `jump`, to the host */
    int relay;                  /* our end of the pair, while there is a tunnel */
    char held[SSH_CHUNK_BYTES]; /* read from the tunnel, and not yet taken by the pair */
    size_t held_len;

    /* For a driver's tunnel. The first two are read only by ssh_transport_extend. */
    struct cloud *relay_cloud;
    const char *machine_name;
    bool has_relay_thread;
    pthread_t relay_thread;
};

/*
 * Creates transport->host; call ssh_transport_handshake next. If there is a session already, it
 * becomes the jump host. ERR_RETRY if the address does not accept the connection in time.
 */
MUST_CHECK int ssh_transport_extend(struct ssh_transport *transport, const char *address, int port,
                                    struct err *err);
MUST_CHECK int ssh_transport_handshake(struct ssh_transport *transport, struct err *err);
void ssh_transport_clear(struct ssh_transport *transport);

/* After SSH_AGAIN: waits until another try makes sense. False at the deadline. */
bool ssh_transport_wait(struct ssh_transport *transport);
/* Whether the other side is gone. */
bool ssh_transport_is_broken(const struct ssh_transport *transport);
/* Why the last call on transport->host failed. */
const char *ssh_transport_problem(const struct ssh_transport *transport);

/* Repeats a call of libssh for as long as it returns `again`. */
#define SSH_TRANSPORT_AWAIT(transport, again, call)                                                \
    ({                                                                                             \
        int status_;                                                                               \
        while ((status_ = (call)) == (again) && ssh_transport_wait(transport))                     \
            ;                                                                                      \
        status_;                                                                                   \
    })
