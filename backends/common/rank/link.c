#include "backends/common/rank/link.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"

/* With -s, bash would read the script a byte at a time. As an argument, others could read it. */
#define RUN_INPUT "eval \"$(cat)\""

struct rank_ssh_link {
    struct rank_link link;
    struct ssh_session *session;
};

static MUST_CHECK int run_over_ssh(struct rank_link *link, const char *script, struct buf *output,
                                   struct err *err)
{
    struct ssh_command command = {
        .line = "exec bash -c '" RUN_INPUT "'",
        .as_root = true,
        .input = script,
        .input_len = strlen(script),
        .output_limit = RANK_MAX_OUTPUT_BYTES,
    };
    AUTO_CLEAR(ssh_result) struct ssh_result result = { 0 };
    if (ssh_run(((struct rank_ssh_link *)link)->session, &command, &result, err) < 0)
        return -1;
    buf_puts(output, buf_text(&result.output));
    buf_puts(output, buf_text(&result.errors));
    return 0;
}

static MUST_CHECK int listen_over_ssh(struct rank_link *link, const char *line, int *fd,
                                      struct err *err)
{
    return ssh_listen(((struct rank_ssh_link *)link)->session, line, fd, err);
}

static MUST_CHECK int ping_over_ssh(struct rank_link *link, int *fd, struct err *err)
{
    return ssh_ping_listener(((struct rank_ssh_link *)link)->session, fd, err);
}

static void close_ssh(struct rank_link *link)
{
    ssh_close(((struct rank_ssh_link *)link)->session);
}

struct rank_host_link {
    struct rank_link link;
    pid_t listener; /* or 0 */
    int fd;
};

/* The controller's own environment may hold credentials. */
static char *const host_environment[] = { "PATH=/usr/local/bin:/usr/bin:/bin", NULL };

static MUST_CHECK int run_on_host(struct rank_link *link, const char *script, struct buf *output,
                                  struct err *err)
{
    (void)link;
    char *const argv[] = { "bash", "-c", RUN_INPUT, NULL };
    struct child child = {
        .argv = argv, .environment = host_environment, .input = script, .own_session = true
    };
    pid_t pid;
    if (child_start(&child, &pid, output, err) < 0)
        return -1;
    waitpid(pid, NULL, 0);
    return 0;
}

static void stop_listener(struct rank_link *link)
{
    struct rank_host_link *host = (struct rank_host_link *)link;
    if (!host->listener)
        return;
    close(host->fd);
    kill(-host->listener, SIGKILL);
    waitpid(host->listener, NULL, 0);
    host->listener = 0;
}

static MUST_CHECK int listen_on_host(struct rank_link *link, const char *line, int *fd,
                                     struct err *err)
{
    struct rank_host_link *host = (struct rank_host_link *)link;
    stop_listener(link);
    char *const argv[] = { "/bin/sh", "-c", (char *)line, NULL };
    struct child child = { .argv = argv, .environment = host_environment, .own_session = true };
    if (child_connect(&child, &host->listener, &host->fd, err) < 0)
        return -1;
    *fd = host->fd;
    return 0;
}

static MUST_CHECK int ping_on_host(struct rank_link *link, int *fd, struct err *err)
{
    (void)err;
    int listener = ((struct rank_host_link *)link)->fd;
    struct pollfd readable = { .fd = listener, .events = POLLIN };
    char answer;
    bool has_answered = send(listener, "\n", 1, MSG_NOSIGNAL) == 1 &&
                        poll(&readable, 1, CHILD_TIMEOUT_S * SECOND_MS) == 1 &&
                        recv(listener, &answer, 1, 0) == 1;
    *fd = has_answered && answer == '=' ? listener : -1;
    return 0;
}

int rank_link_open(const struct rank_target *target, struct rank_link **out, struct err *err)
{
    static const struct rank_link_methods on_host = { run_on_host, listen_on_host, ping_on_host,
                                                      stop_listener };
    static const struct rank_link_methods over_ssh = { run_over_ssh, listen_over_ssh, ping_over_ssh,
                                                       close_ssh };
    if (target->directory) {
        struct rank_host_link *host = xcalloc(1, sizeof(*host));
        host->link = (struct rank_link){ &on_host, xstrdup(target->directory) };
        *out = &host->link;
        return 0;
    }
    struct ssh_session *session;
    if (ssh_open(&target->login, &session, err) < 0)
        return -1;
    struct rank_ssh_link *ssh = xmalloc(sizeof(*ssh));
    *ssh = (struct rank_ssh_link){ { .methods = &over_ssh }, session };
    *out = &ssh->link;
    return 0;
}

void rank_link_close(struct rank_link *link)
{
    if (!link)
        return;
    link->methods->close(link);
    free(link->directory);
    free(link);
}
