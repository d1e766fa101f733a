#include "backends/remote/session.h"

#include <stdlib.h>
#include <unistd.h>

#include "backends/driver.h"
#include "backends/remote/key.h"
#include "backends/remote/link.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"

#define DEFAULT_PORT 22
#define DEFAULT_LOGIN_MS (20 * SECOND_MS)
#define DEFAULT_COMMAND_MS MINUTE_MS
#define DEFAULT_OUTPUT_LIMIT ((size_t)64 << 10)
#define FAREWELL_MS SECOND_MS
#define STATUS_SIGNALLED 255

#define FIRST_VERSION_WITH_RSA_SHA2 0x010b00
#define CURVE_METHODS "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521"

struct ssh_session {
    struct link link;
    LIBSSH2_SESSION *jump, *host;
    char *host_key;
    bool is_root;
};

/* A command under way. */
struct exchange {
    LIBSSH2_CHANNEL *channel;
    const char *input;
    size_t input_left;
    bool input_closed;
    struct ssh_result result;
};

struct ssh_host ssh_host_from_json(const json_t *object)
{
    return (struct ssh_host){
        .address = json_string_at(object, "address"),
        .port = (int)json_int_at(object, "port", 0),
        .user = json_string_at(object, "user"),
        .host_key = json_string_at(object, "hostKey"),
    };
}

struct ssh_login ssh_login_to_host(const struct cloud *c, struct ssh_host host)
{
    struct ssh_host jump = ssh_host_from_json(json_at(c->settings, "proxyJump"));
    host.user = text_or(host.user, c->driver->ssh_user);
    jump.user = text_or(jump.user, host.user);
    return (struct ssh_login){ .host = host, .jump = jump, .private_key = c->ssh_private_key };
}

static int port_of(const struct ssh_host *host)
{
    return host->port ? host->port : DEFAULT_PORT;
}

static const char *declared_key(const struct cloud *c, const struct ssh_host *host)
{
    JSON_EACH(item, json_at(c->settings, "hosts")) {
        struct ssh_host listed = ssh_host_from_json(item);
        if (text_equal(listed.address, host->address) && port_of(&listed) == port_of(host))
            return listed.host_key;
    }
    return NULL;
}

struct ssh_login ssh_login_to_machine(const struct cloud *c, const struct machine *machine,
                                      const char *host_key)
{
    struct ssh_host host = {
        .address = text_or(machine->public_address, machine->private_address),
        .port = machine->ssh_port,
        .user = machine->ssh_user,
    };
    host.host_key = text_or(declared_key(c, &host), host_key);
    return ssh_login_to_host(c, host);
}

static bool has_rsa_sha2(void)
{
    return libssh2_version(FIRST_VERSION_WITH_RSA_SHA2) != NULL;
}

int ssh_check_private_key(const char *private_key, struct err *err)
{
    AUTO_FREE char *public_key = NULL;
    if (ssh_key_public(text_or(private_key, ""), &public_key, err) < 0)
        return -1;
    if (text_starts_with(public_key, "ssh-rsa ") && !has_rsa_sha2())
        return err_set(err, ERR_INVALID,
                       "libssh2 %s cannot make the RSA signatures that current servers accept: use "
                       "an Ed25519 key (ssh-keygen -t ed25519)",
                       libssh2_version(0));
    if (text_starts_with(public_key, "sk-"))
        return err_set(err, ERR_INVALID,
                       "the private key needs a hardware token: use a plain Ed25519 key");
    return 0;
}

static const char *last_problem(const struct link *link, LIBSSH2_SESSION *session)
{
    char *message;
    libssh2_session_last_error(session, &message, NULL, 0);
    return link->timed_out ? "timed out" : message;
}

/* Spelled as ssh_key_from_blob would, so that the two can be compared. NULL if none is pinned. */
static int read_pinned_key(const struct ssh_host *host, char **pinned, struct err *err)
{
    if (text_is_empty(host->host_key))
        return 0;
    AUTO_FREE char *line = NULL;
    if (ssh_key_check_public(host->host_key, &line, err) < 0)
        return err_wrap(err, "hostKey");

    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    strlist_split(&words, line, " \t");
    AUTO_CLEAR(buf) struct buf blob = { 0 };
    if (base64_decode(words.items[1], &blob, err) < 0)
        return -1;
    return ssh_key_from_blob(blob.data, blob.len, pinned, err);
}

/* A host has a key of each type, and shows the one that we put first. */
static void prefer_type_of(LIBSSH2_SESSION *session, const char *pinned)
{
    /* libssh2 1.10 may garble a list that names a method which it lacks. */
    const char *rsa = has_rsa_sha2() ? "rsa-sha2-512,rsa-sha2-256,ssh-rsa" : "ssh-rsa";
    AUTO_FREE char *methods = NULL;
    if (text_starts_with(pinned, "ssh-rsa "))
        methods = xasprintf("%s," CURVE_METHODS, rsa);
    else if (pinned && !text_starts_with(pinned, "sk-"))
        methods = xasprintf("%.*s," CURVE_METHODS ",%s", (int)strcspn(pinned, " "), pinned, rsa);
    else
        methods = xasprintf(CURVE_METHODS ",%s", rsa);
    libssh2_session_method_pref(session, LIBSSH2_METHOD_HOSTKEY, methods);
}

static int shake_hands(struct link *link, LIBSSH2_SESSION *session, const struct ssh_host *host,
                       char **host_key, struct err *err)
{
    AUTO_FREE char *pinned = NULL;
    if (read_pinned_key(host, &pinned, err) < 0)
        return -1;
    prefer_type_of(session, pinned);
    if (LINK_AWAIT(link, libssh2_session_handshake(session, link->socket)) < 0)
        return err_set(err, ERR_RETRY, "handshake: %s", last_problem(link, session));

    size_t len = 0;
    const char *blob = libssh2_session_hostkey(session, &len, NULL);
    AUTO_FREE char *shown = NULL;
    if (ssh_key_from_blob(blob, len, &shown, err) < 0)
        return err_wrap(err, "host key");
    if (pinned && !text_equal(pinned, shown))
        return err_set(err, ERR_CONFLICT, "the host key is not the pinned one: the host shows %s",
                       shown);
    *host_key = TAKE(shown);
    return 0;
}

static int authenticate(struct link *link, LIBSSH2_SESSION *session, const char *user,
                        const char *private_key, struct err *err)
{
    AUTO_SECRET char *key = ssh_key_clean_private(private_key);
    AUTO_FREE char *public_key = NULL;
    if (ssh_key_public(key, &public_key, err) < 0)
        return -1;

    int status = LINK_AWAIT(
        link, libssh2_userauth_publickey_frommemory(session, user, strlen(user), public_key,
                                                    strlen(public_key), key, strlen(key), ""));
    if (status == 0)
        return 0;
    /* libssh2 reports a connection that is lost at this point as a refusal. */
    if (link->timed_out || link->broken)
        return err_set(err, ERR_RETRY, "login: %s", link->timed_out ? "timed out" : "disconnected");
    return err_set(err, ERR_DENIED, "the key was not accepted: %s", last_problem(link, session));
}

/* Reaches the host over the socket or, if the jump host is logged in to, through that. */
static int reach(struct ssh_session *s, const struct ssh_host *host, struct err *err)
{
    if (!s->jump)
        return link_connect(&s->link, host->address, port_of(host), err);

    s->link.tunnel = LINK_AWAIT_CHANNEL(
        &s->link, s->jump, libssh2_channel_direct_tcpip(s->jump, host->address, port_of(host)));
    if (!s->link.tunnel)
        return err_set(err, ERR_RETRY, "the jump host did not connect to it: %s",
                       last_problem(&s->link, s->jump));
    return 0;
}

/* *session is set even on failure, for ssh_close. */
static int log_in(struct ssh_session *s, const struct ssh_host *host, const char *private_key,
                  LIBSSH2_SESSION **session, struct err *err)
{
    if (text_is_empty(host->user))
        return err_set(err, ERR_INVALID, "no user is named");
    if (port_of(host) < 0 || port_of(host) > UINT16_MAX)
        return err_set(err, ERR_INVALID, "the port must be from 1 to 65535");
    if (reach(s, host, err) < 0)
        return -1;

    *session = link_new_session(&s->link);
    text_replace(&s->host_key, NULL);
    if (shake_hands(&s->link, *session, host, &s->host_key, err) < 0)
        return -1;
    return authenticate(&s->link, *session, host->user, private_key, err);
}

static int blame(const char *role, const struct ssh_host *host, struct err *err)
{
    return err_wrap(err, "%s %s@%s port %d", role, text_or(host->user, ""), host->address,
                    port_of(host));
}

int ssh_open(const struct ssh_login *login, struct ssh_session **out, struct err *err)
{
    if (ssh_check_private_key(login->private_key, err) < 0)
        return err_wrap(err, "SSH key");
    if (text_is_empty(login->host.address))
        return err_set(err, ERR_RETRY, "ssh: the machine has no address yet");

    AUTO(ssh_session) struct ssh_session *s = xcalloc(1, sizeof(*s));
    s->link.socket = -1;
    s->link.deadline_ms = clock_mono_ms() + (login->timeout_ms ?: DEFAULT_LOGIN_MS);
    s->is_root = text_equal(login->host.user, "root");

    if (!text_is_empty(login->jump.address) &&
        log_in(s, &login->jump, login->private_key, &s->jump, err) < 0)
        return blame("jump host", &login->jump, err);
    if (log_in(s, &login->host, login->private_key, &s->host, err) < 0)
        return blame("ssh", &login->host, err);
    *out = TAKE(s);
    return 0;
}

void ssh_close(struct ssh_session *session)
{
    if (!session)
        return;
    session->link.deadline_ms = clock_mono_ms() + FAREWELL_MS;
    if (session->host && libssh2_userauth_authenticated(session->host))
        libssh2_session_disconnect(session->host, "done");

    /* On a dead link, freeing does not wait for the other side to close each channel. */
    session->link.timed_out = true;
    if (session->host)
        libssh2_session_free(session->host);
    if (session->jump)
        libssh2_session_free(session->jump);
    if (session->link.socket >= 0)
        close(session->link.socket);
    free(session->host_key);
    free(session);
}

const char *ssh_host_key(const struct ssh_session *session)
{
    return session->host_key;
}

/* The three steps of an exchange return libssh2's status, with 0 for "nothing more for now". */

static int feed(struct exchange *exchange)
{
    while (exchange->input_left > 0) {
        ssize_t count =
            libssh2_channel_write(exchange->channel, exchange->input, exchange->input_left);
        if (count <= 0)
            return count == LIBSSH2_ERROR_EAGAIN ? 0 : (int)count;
        exchange->input += count;
        exchange->input_left -= (size_t)count;
    }
    if (exchange->input_closed)
        return 0;
    exchange->input_closed = true;
    return libssh2_channel_send_eof(exchange->channel);
}

static int collect(LIBSSH2_CHANNEL *channel, int stream, struct buf *into)
{
    char chunk[16384];
    ssize_t count;
    while ((count = libssh2_channel_read_ex(channel, stream, chunk, sizeof(chunk))) > 0) {
        size_t room = into->limit - into->len;
        if (room > 0)
            buf_add(into, chunk, (size_t)count < room ? (size_t)count : room);
        into->overflowed |= (size_t)count > room;
    }
    return count == LIBSSH2_ERROR_EAGAIN ? 0 : (int)count;
}

/* 0 once the channel has closed. The end of output is too early: the status comes after it. */
static int advance(struct exchange *exchange)
{
    LIBSSH2_CHANNEL *channel = exchange->channel;
    int status = feed(exchange);
    /* A command may well end without reading its input. */
    if (status == 0 || status == LIBSSH2_ERROR_CHANNEL_CLOSED)
        status = collect(channel, 0, &exchange->result.output);
    if (status == 0)
        status = collect(channel, SSH_EXTENDED_DATA_STDERR, &exchange->result.errors);
    if (status != 0)
        return status;
    return libssh2_channel_eof(channel) ? libssh2_channel_wait_closed(channel)
                                        : LIBSSH2_ERROR_EAGAIN;
}

static int exit_status(LIBSSH2_SESSION *session, LIBSSH2_CHANNEL *channel)
{
    char *signal = NULL;
    libssh2_channel_get_exit_signal(channel, &signal, NULL, NULL, NULL, NULL, NULL);
    if (!signal)
        return libssh2_channel_get_exit_status(channel);
    libssh2_free(session, signal);
    return STATUS_SIGNALLED;
}

static char *command_line(const struct ssh_session *session, const struct ssh_command *command)
{
    if (!command->as_root)
        return xstrdup(command->line);
    AUTO_SECRET char *quoted = shell_quote(command->line);
    return xasprintf("%ssh -c %s", session->is_root ? "" : "sudo -n ", quoted);
}

int ssh_run(struct ssh_session *session, const struct ssh_command *command, struct ssh_result *out,
            struct err *err)
{
    struct link *link = &session->link;
    LIBSSH2_SESSION *host = session->host;
    link->deadline_ms = clock_mono_ms() + (command->timeout_ms ?: DEFAULT_COMMAND_MS);

    /* After a failure, the channel is freed with the session. */
    LIBSSH2_CHANNEL *channel = LINK_AWAIT_CHANNEL(link, host, libssh2_channel_open_session(host));
    if (!channel)
        return err_set(err, ERR_RETRY, "start a command over SSH: %s", last_problem(link, host));

    size_t limit = command->output_limit ?: DEFAULT_OUTPUT_LIMIT;
    struct exchange exchange = {
        .channel = channel,
        .input = command->input,
        .input_left = command->input_len,
        .result = { .output.limit = limit, .errors.limit = limit },
    };
    AUTO_SECRET char *line = command_line(session, command);
    if (LINK_AWAIT(link, libssh2_channel_exec(channel, line)) < 0 ||
        LINK_AWAIT(link, advance(&exchange)) < 0) {
        ssh_result_clear(&exchange.result);
        return err_set(err, ERR_UNKNOWN, "run a command over SSH: %s", last_problem(link, host));
    }

    exchange.result.status = exit_status(host, channel);
    LINK_AWAIT(link, libssh2_channel_free(channel));
    *out = exchange.result;
    return 0;
}

void ssh_result_clear(struct ssh_result *result)
{
    buf_clear(&result->output);
    buf_clear(&result->errors);
}
