#include "runtime/health.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/strlist.h"
#include "base/text.h"
#include "runtime/listen.h"
#include "runtime/thread.h"

#define MOST_CLIENTS 64
#define MOST_REQUEST_BYTES 16384
#define CLIENT_LIFETIME_MS (15 * SECOND_MS)

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define METRICS_TEXT "text/plain; version=0.0.4; charset=utf-8"

enum client_state {
    CLIENT_NONE,
    CLIENT_READING,
    CLIENT_WRITING,
    /* Closing with input unread would reset the connection, and could lose the reply. */
    CLIENT_LINGERING,
};

struct client {
    enum client_state state;
    int fd;
    int64_t accepted_ms;
    struct buf bytes; /* the request, then the reply */
    size_t sent;
};

struct health {
    struct health_options options;
    int listener, stop_event;
    pthread_t thread;
    struct client clients[MOST_CLIENTS];
};

/* Returns the status line's code and phrase. */
static const char *serve_path(const struct health_options *options, const char *path,
                              struct buf *body)
{
    struct err err = { 0 };
    if (text_equal(path, "/metrics")) {
        options->write_metrics(options->context, body);
        return "200 OK";
    }
    if (text_equal(path, "/readyz") && options->check_ready(options->context, &err) < 0) {
        buf_printf(body, "%s\n", err.text);
        return "503 Service Unavailable";
    }
    if (text_equal(path, "/readyz") || text_equal(path, "/healthz")) {
        buf_puts(body, "ok\n");
        return "200 OK";
    }
    buf_puts(body, "try /healthz, /readyz or /metrics\n");
    return "404 Not Found";
}

static void answer(const struct health *health, struct client *client)
{
    const char *request = buf_text(&client->bytes);
    AUTO_FREE char *line = xstrndup(request, strcspn(request, "\r\n"));
    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    strlist_split(&words, line, " ");
    bool well_formed = words.len == 3 && text_starts_with(words.items[2], "HTTP/1.");
    bool head = well_formed && text_equal(words.items[0], "HEAD");
    AUTO_FREE char *path =
        well_formed ? xstrndup(words.items[1], strcspn(words.items[1], "?")) : NULL;

    AUTO_CLEAR(buf) struct buf body = { 0 };
    const char *status;
    if (client->bytes.overflowed)
        status = "431 Request Header Fields Too Large";
    else if (!well_formed)
        status = "400 Bad Request";
    else if (!head && !text_equal(words.items[0], "GET"))
        status = "405 Method Not Allowed";
    else
        status = serve_path(&health->options, path, &body);

    buf_clear(&client->bytes);
    client->bytes.limit = 0;
    buf_printf(&client->bytes,
               "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nAllow: GET, HEAD\r\n"
               "Connection: close\r\n\r\n",
               status, text_equal(path, "/metrics") ? METRICS_TEXT : PLAIN_TEXT, body.len);
    if (!head)
        buf_add(&client->bytes, body.data, body.len);
    client->state = CLIENT_WRITING;
}

static void drop(struct client *client)
{
    if (client->state != CLIENT_NONE)
        close(client->fd);
    buf_clear(&client->bytes);
    *client = (struct client){ 0 };
}

static bool should_try_again(ssize_t count)
{
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

static void receive(const struct health *health, struct client *client)
{
    char piece[2048];
    ssize_t count = recv(client->fd, piece, sizeof(piece), 0);
    if (count <= 0 && !should_try_again(count))
        drop(client);
    if (count <= 0 || client->state == CLIENT_LINGERING)
        return;

    buf_add(&client->bytes, piece, (size_t)count);
    const char *request = buf_text(&client->bytes);
    if (client->bytes.overflowed || strstr(request, "\n\r\n") || strstr(request, "\n\n"))
        answer(health, client);
}

static void transmit(struct client *client)
{
    ssize_t count = send(client->fd, client->bytes.data + client->sent,
                         client->bytes.len - client->sent, MSG_NOSIGNAL);
    if (count < 0) {
        if (!should_try_again(count))
            drop(client);
        return;
    }
    client->sent += (size_t)count;
    if (client->sent == client->bytes.len) {
        buf_clear(&client->bytes);
        shutdown(client->fd, SHUT_WR);
        client->state = CLIENT_LINGERING;
    }
}

static void admit(struct health *health)
{
    int fd = accept4(health->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        /* Out of descriptors, the listener stays readable, and the loop would spin. */
        if (errno == EMFILE || errno == ENFILE)
            clock_sleep_ms(100);
        return;
    }
    /* A free slot has the time 0. With none, the oldest client makes way. */
    struct client *oldest = &health->clients[0];
    for (size_t i = 1; i < MOST_CLIENTS; i++)
        if (health->clients[i].accepted_ms < oldest->accepted_ms)
            oldest = &health->clients[i];
    drop(oldest);
    *oldest = (struct client){
        .state = CLIENT_READING,
        .fd = fd,
        .accepted_ms = clock_mono_ms(),
        .bytes.limit = MOST_REQUEST_BYTES,
    };
}

static void attend(const struct health *health, struct client *client, bool has_news)
{
    if (client->state != CLIENT_NONE && clock_mono_ms() - client->accepted_ms > CLIENT_LIFETIME_MS)
        drop(client);
    else if (has_news && client->state == CLIENT_WRITING)
        transmit(client);
    else if (has_news)
        receive(health, client);
}

static void *serve(void *context)
{
    enum {
        LISTENER = MOST_CLIENTS,
        STOP,
        WATCHED
    };

    struct health *health = context;
    for (;;) {
        struct pollfd watched[WATCHED] = {
            [LISTENER] = { .fd = health->listener, .events = POLLIN },
            [STOP] = { .fd = health->stop_event, .events = POLLIN },
        };
        int timeout_ms = -1;
        for (size_t i = 0; i < MOST_CLIENTS; i++) {
            const struct client *client = &health->clients[i];
            watched[i].fd = client->state == CLIENT_NONE ? -1 : client->fd;
            watched[i].events = client->state == CLIENT_WRITING ? POLLOUT : POLLIN;
            if (client->state != CLIENT_NONE)
                timeout_ms = SECOND_MS;
        }
        if (poll(watched, WATCHED, timeout_ms) < 0)
            continue;
        if (watched[STOP].revents)
            return NULL;
        for (size_t i = 0; i < MOST_CLIENTS; i++)
            attend(health, &health->clients[i], watched[i].revents != 0);
        if (watched[LISTENER].revents)
            admit(health);
    }
}

static void health_free(struct health *health)
{
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        drop(&health->clients[i]);
    close(health->listener);
    close(health->stop_event);
    free(health);
}

int health_start(const struct health_options *options, struct health **out, struct err *err)
{
    int listener;
    if (listen_open(options->address, &listener, err) < 0)
        return -1;
    int stop_event = eventfd(0, EFD_CLOEXEC);
    if (stop_event < 0) {
        err_format(err, ERR_RETRY, "eventfd: %s", strerror(errno));
        close(listener);
        return -1;
    }

    struct health *health = xcalloc(1, sizeof(*health));
    health->options = *options;
    health->listener = listener;
    health->stop_event = stop_event;
    if (thread_start(&health->thread, "health", serve, health, err) < 0) {
        health_free(health);
        return -1;
    }
    AUTO_FREE char *bound = listen_bound_address(listener);
    log_info("listening", "address", bound);
    *out = health;
    return 0;
}

void health_stop(struct health *health)
{
    if (!health)
        return;
    eventfd_write(health->stop_event, 1);
    pthread_join(health->thread, NULL);
    health_free(health);
}
