#include "backends/remote/link.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

static bool out_of_time(struct link *link)
{
    link->timed_out |= clock_mono_ms() >= link->deadline_ms;
    return link->timed_out;
}

static bool poll_until(int socket, short events, int64_t deadline_ms)
{
    struct pollfd waited = { .fd = socket, .events = events };
    for (int64_t left_ms; (left_ms = deadline_ms - clock_mono_ms()) > 0;)
        if (poll(&waited, 1, left_ms < INT_MAX ? (int)left_ms : INT_MAX) > 0)
            return true;
    return false;
}

/* A socket, or a negated errno. */
static int connect_to(const struct addrinfo *to, int64_t deadline_ms)
{
    int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;

    int problem = connect(fd, to->ai_addr, to->ai_addrlen) < 0 ? errno : 0;
    if (problem == EINPROGRESS) {
        problem = ETIMEDOUT;
        if (poll_until(fd, POLLOUT, deadline_ms))
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){ sizeof(problem) });
    }
    if (problem) {
        close(fd);
        return -problem;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return fd;
}

int link_connect(struct link *link, const char *address, int port, struct err *err)
{
    AUTO_FREE char *service = xasprintf("%d", port);
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *found;
    int status = getaddrinfo(address, service, &hints, &found);
    if (status != 0)
        return err_set(err, ERR_RETRY, "%s", gai_strerror(status));

    /* An address that never answers leaves half of the time to those after it. */
    int fd = -EHOSTUNREACH;
    for (const struct addrinfo *to = found; to && fd < 0; to = to->ai_next) {
        int64_t spared_ms = to->ai_next ? (link->deadline_ms - clock_mono_ms()) / 2 : 0;
        fd = connect_to(to, link->deadline_ms - spared_ms);
    }
    freeaddrinfo(found);
    if (fd < 0) {
        errno = -fd;
        return err_set(err, ERR_RETRY, "%m");
    }
    link->socket = fd;
    return 0;
}

bool link_wait(struct link *link)
{
    if (link->timed_out)
        return false;
    /* What one call took off the socket may be just what another is waiting for. */
    if (!link->received)
        poll_until(link->socket, POLLIN, link->deadline_ms);
    link->received = false;
    out_of_time(link);
    return true;
}

/* libssh2's callbacks return a count or a negated errno. */

static ssize_t disconnected(struct link *link)
{
    link->broken = true;
    return -ECONNRESET;
}

static ssize_t socket_receive(int fd, void *bytes, size_t len, int flags, void **context)
{
    struct link *link = *context;
    if (out_of_time(link))
        return -ETIMEDOUT;
    ssize_t count = recv(fd, bytes, len, flags);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? -EAGAIN : disconnected(link);
    link->received = true;
    return count ? count : disconnected(link);
}

static ssize_t socket_send(int fd, const void *bytes, size_t len, int flags, void **context)
{
    struct link *link = *context;
    for (size_t sent = 0; sent < len;) {
        if (out_of_time(link))
            return -ETIMEDOUT;
        ssize_t count = send(fd, (const char *)bytes + sent, len - sent, flags | MSG_NOSIGNAL);
        if (count >= 0)
            sent += (size_t)count;
        else if (errno == EAGAIN || errno == EINTR)
            poll_until(fd, POLLOUT, link->deadline_ms);
        else
            return disconnected(link);
    }
    return (ssize_t)len;
}

static ssize_t tunnel_receive(int fd, void *bytes, size_t len, int flags, void **context)
{
    (void)fd, (void)flags;
    struct link *link = *context;
    if (out_of_time(link))
        return -ETIMEDOUT;
    ssize_t count = libssh2_channel_read(link->tunnel, bytes, len);
    if (count > 0) {
        link->received = true;
        return count;
    }
    bool idle = count == 0 || count == LIBSSH2_ERROR_EAGAIN;
    return idle && !libssh2_channel_eof(link->tunnel) ? -EAGAIN : disconnected(link);
}

static ssize_t tunnel_send(int fd, const void *bytes, size_t len, int flags, void **context)
{
    (void)fd, (void)flags;
    struct link *link = *context;
    for (size_t sent = 0; sent < len;) {
        ssize_t count = libssh2_channel_write(link->tunnel, (const char *)bytes + sent, len - sent);
        if (count > 0)
            sent += (size_t)count;
        else if ((count != 0 && count != LIBSSH2_ERROR_EAGAIN) || !link_wait(link))
            return disconnected(link);
    }
    /* A wait in here may have left data in the tunnel, which the caller has yet to see. */
    link->received = true;
    return (ssize_t)len;
}

static void start_library(void)
{
    if (libssh2_init(0) != 0)
        abort();
}

LIBSSH2_SESSION *link_new_session(struct link *link)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);

    LIBSSH2_SESSION *session = libssh2_session_init_ex(NULL, NULL, NULL, link);
    if (!session)
        abort(); /* out of memory */
    libssh2_session_set_blocking(session, 0);

    /* Its successor, libssh2_session_callback_set2, came with 1.11.1. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    libssh2_session_callback_set(session, LIBSSH2_CALLBACK_RECV,
                                 link->tunnel ? tunnel_receive : socket_receive);
    libssh2_session_callback_set(session, LIBSSH2_CALLBACK_SEND,
                                 link->tunnel ? tunnel_send : socket_send);
#pragma GCC diagnostic pop
    return session;
}
