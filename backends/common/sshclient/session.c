#include "backends/common/sshclient/session.h"

#include <stdlib.h>

#include <libssh/callbacks.h>

#include "backends/common/sshclient/key.h"
#include "backends/common/sshclient/transport.h"
#include "backends/driver.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/minmax.h"
#include "base/text.h"

#define DEFAULT_PORT 22
#define DEFAULT_LOGIN_MS (20 * SECOND_MS)
#define DEFAULT_COMMAND_MS MINUTE_MS
#define DEFAULT_OUTPUT_LIMIT ((size_t)64 << 10)
#define STATUS_SIGNALLED 255
#define STATUS_ROOT_DISABLED 142

#define RSA_METHODS "rsa-sha2-512,rsa-sha2-256,ssh-rsa"
#define CURVE_METHODS "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521"

/* A running command. */
struct running_command {
    ssh_channel channel;
    struct ssh_channel_callbacks_struct callbacks;
    const char *input;
    size_t input_left;
    bool input_closed, has_status, is_closed;
    struct ssh_result result;
};

struct ssh_session {
    struct ssh_transport transport;
    char *host_key;
    bool is_root;
    struct running_command listener; /* its channel is NULL before ssh_listen */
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

struct ssh_login ssh_login_to_machine(struct cloud *c, const struct machine *machine,
                                      const char *host_key)
{
    struct ssh_host host = {
        .address = text_or(machine->public_address, machine->private_address),
        .port = machine->ssh_port,
        .user = machine->ssh_user,
    };
    host.host_key = text_or(declared_key(c, &host), host_key);
    struct ssh_login login = ssh_login_to_host(c, host);
    login.tunnel_cloud = c->driver->tunnel ? c : NULL;
    login.machine_name = machine->name;
    return login;
}

static void key_free(ssh_key *key)
{
    ssh_key_free(*key);
}

#define AUTO_KEY __attribute__((cleanup(key_free)))

static MUST_CHECK int import_private_key(const char *private_key, ssh_key *out, struct err *err)
{
    AUTO_SECRET char *clean = ssh_key_clean_private(text_or(private_key, ""));
    AUTO_FREE char *public_key = NULL;
    if (ssh_key_public(clean, &public_key, err) < 0)
        return -1;
    if (text_starts_with(public_key, "sk-"))
        return err_set(err, ERR_INVALID,
                       "the private key needs a hardware token: use a plain Ed25519 key");
    /* libssh 0.10 leaks memory each time that it meets a type which it does not know. */
    if (!ssh_key_types_match(clean) ||
        ssh_pki_import_privkey_base64(clean, "", NULL, NULL, out) != SSH_OK)
        return err_set(err, ERR_INVALID, "the private key is damaged");
    return 0;
}

int ssh_check_private_key(const char *private_key, struct err *err)
{
    AUTO_KEY ssh_key key = NULL;
    return import_private_key(private_key, &key, err);
}

/* Spelled as ssh_key_from_blob would, so that the two can be compared. NULL if none is pinned. */
static MUST_CHECK int read_pinned_key(const struct ssh_host *host, char **pinned, struct err *err)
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

/* A host has a key of each type, and presents the type that we list first. */
static void prefer_type_of(ssh_session session, const char *pinned)
{
    AUTO_FREE char *methods = NULL;
    if (text_starts_with(pinned, "ssh-rsa "))
        methods = xstrdup(RSA_METHODS "," CURVE_METHODS);
    else if (pinned && !text_starts_with(pinned, "sk-"))
        methods =
            xasprintf("%.*s," CURVE_METHODS "," RSA_METHODS, (int)strcspn(pinned, " "), pinned);
    else
        methods = xstrdup(CURVE_METHODS "," RSA_METHODS);
    ssh_options_set(session, SSH_OPTIONS_HOSTKEYS, methods);
}

static MUST_CHECK int read_shown_key(ssh_session session, char **shown, struct err *err)
{
    AUTO_KEY ssh_key key = NULL;
    AUTO_FREE char *encoded = NULL;
    if (ssh_get_server_publickey(session, &key) != SSH_OK ||
        ssh_pki_export_pubkey_base64(key, &encoded) != SSH_OK)
        return err_set(err, ERR_RETRY, "the host presented none");
    AUTO_CLEAR(buf) struct buf blob = { 0 };
    if (base64_decode(encoded, &blob, err) < 0)
        return -1;
    return ssh_key_from_blob(blob.data, blob.len, shown, err);
}

static MUST_CHECK int authenticate(struct ssh_transport *transport, const char *user, ssh_key key,
                                   struct err *err)
{
    int status = SSH_TRANSPORT_AWAIT(transport, SSH_AUTH_AGAIN,
                                     ssh_userauth_publickey(transport->host, user, key));
    if (status == SSH_AUTH_SUCCESS)
        return 0;
    if (transport->timed_out || ssh_transport_is_broken(transport))
        return err_set(err, ERR_RETRY, "login: %s",
                       transport->timed_out ? "timed out" : "disconnected");
    return err_set(err, ERR_DENIED, "the key was not accepted: %s",
                   ssh_transport_problem(transport));
}

/* Connects directly or, if there is already a session with the jump host, through that. */
static MUST_CHECK int log_in(struct ssh_session *s, const struct ssh_host *host, ssh_key key,
                             struct err *err)
{
    if (text_is_empty(host->user))
        return err_set(err, ERR_INVALID, "no user is set");
    if (port_of(host) < 0 || port_of(host) > UINT16_MAX)
        return err_set(err, ERR_INVALID, "the port must be from 1 to 65535");
    AUTO_FREE char *pinned = NULL;
    if (read_pinned_key(host, &pinned, err) < 0 ||
        ssh_transport_extend(&s->transport, host->address, port_of(host), err) < 0)
        return -1;

    prefer_type_of(s->transport.host, pinned);
    text_replace(&s->host_key, NULL);
    if (ssh_transport_handshake(&s->transport, err) < 0)
        return -1;
    if (read_shown_key(s->transport.host, &s->host_key, err) < 0)
        return err_wrap(err, "host key");
    if (pinned && !text_equal(pinned, s->host_key))
        return err_set(err, ERR_CONFLICT, "the host key is not the pinned one: the host shows %s",
                       s->host_key);
    return authenticate(&s->transport, host->user, key, err);
}

static int wrap_login_error(const char *role, const struct ssh_host *host, struct err *err)
{
    return err_wrap(err, "%s %s@%s port %d", role, text_or(host->user, ""), host->address,
                    port_of(host));
}

int ssh_open(const struct ssh_login *login, struct ssh_session **out, struct err *err)
{
    AUTO_KEY ssh_key key = NULL;
    if (import_private_key(login->private_key, &key, err) < 0)
        return err_wrap(err, "SSH key");
    if (text_is_empty(login->host.address))
        return err_set(err, ERR_RETRY, "ssh: the machine has no address yet");

    AUTO(ssh_session) struct ssh_session *s = xcalloc(1, sizeof(*s));
    s->transport.deadline_mono_ms = clock_mono_ms() + (login->timeout_ms ?: DEFAULT_LOGIN_MS);
    s->is_root = text_equal(login->host.user, "root");
    s->transport.relay_cloud = login->tunnel_cloud;
    s->transport.machine_name = login->machine_name;

    if (!text_is_empty(login->jump.address) && log_in(s, &login->jump, key, err) < 0)
        return wrap_login_error("jump host", &login->jump, err);
    if (log_in(s, &login->host, key, err) < 0)
        return wrap_login_error("ssh", &login->host, err);
    *out = TAKE(s);
    return 0;
}

void ssh_close(struct ssh_session *session)
{
    if (!session)
        return;
    ssh_transport_clear(&session->transport);
    ssh_result_clear(&session->listener.result);
    free(session->host_key);
    free(session);
}

const char *ssh_host_key(const struct ssh_session *session)
{
    return session->host_key;
}

static int on_data(ssh_session session, ssh_channel channel, void *data, uint32_t len,
                   int is_stderr, void *context)
{
    (void)session, (void)channel;
    struct ssh_result *result = &((struct running_command *)context)->result;
    struct buf *into = is_stderr ? &result->errors : &result->output;
    size_t room = into->limit - into->len;
    if (room > 0)
        buf_add(into, data, len < room ? len : room);
    into->overflowed |= len > room;
    return (int)len;
}

static void on_exit_status(ssh_session session, ssh_channel channel, int status, void *context)
{
    (void)session, (void)channel;
    struct running_command *running = context;
    running->result.status = status;
    running->has_status = true;
}

static void on_exit_signal(ssh_session session, ssh_channel channel, const char *signal,
                           int has_core, const char *message, const char *language, void *context)
{
    (void)signal, (void)has_core, (void)message, (void)language;
    on_exit_status(session, channel, STATUS_SIGNALLED, context);
}

static void on_close(ssh_session session, ssh_channel channel, void *context)
{
    (void)session, (void)channel;
    ((struct running_command *)context)->is_closed = true;
}

/* Writes until the window or the socket is full. A command may end without reading its input. */
static void write_input(struct running_command *running)
{
    while (running->input_left > 0) {
        if (ssh_get_status(ssh_channel_get_session(running->channel)) & SSH_WRITE_PENDING)
            return;
        uint32_t len = (uint32_t)min64((int64_t)running->input_left, SSH_CHUNK_BYTES);
        int count = ssh_channel_write(running->channel, running->input, len);
        if (count <= 0)
            return;
        running->input += count;
        running->input_left -= (size_t)count;
    }
    if (!running->input_closed)
        ssh_channel_send_eof(running->channel);
    running->input_closed = true;
}

/*
 * Until start-up has set the keys, cloud-init's disable_root replaces our command with one that
 * prints this, sleeps for 10 s and fails. Waiting for that would delay every new machine.
 */
static bool says_root_is_disabled(const struct buf *output)
{
    return text_starts_with(buf_text(output), "Please login as the user \"") &&
           text_ends_with(buf_text(output), "\" rather than the user \"root\".\n\n");
}

/* Sends the input. The end of output is too early to stop: the status comes after it. */
static int advance_to_end(struct running_command *running, ssh_event event)
{
    ssh_event_dopoll(event, 0);
    if (!running->is_closed && says_root_is_disabled(&running->result.output)) {
        running->result.status = STATUS_ROOT_DISABLED;
        running->has_status = running->is_closed = true;
    }
    if (!running->is_closed)
        write_input(running);
    return running->is_closed ? SSH_OK : SSH_AGAIN;
}

/* Returns whether the host has accepted the command. Its callbacks stay set either way. */
static bool start(struct ssh_transport *transport, struct running_command *running,
                  const char *line)
{
    running->callbacks = (struct ssh_channel_callbacks_struct){
        .size = sizeof(running->callbacks),
        .userdata = running,
        .channel_data_function = on_data,
        .channel_exit_status_function = on_exit_status,
        .channel_exit_signal_function = on_exit_signal,
        .channel_close_function = on_close,
    };
    if (ssh_set_channel_callbacks(running->channel, &running->callbacks) != SSH_OK)
        abort(); /* out of memory */
    return SSH_TRANSPORT_AWAIT(transport, SSH_AGAIN,
                               ssh_channel_request_exec(running->channel, line)) == SSH_OK;
}

static int advance_to_answer(struct running_command *running, ssh_event event)
{
    ssh_event_dopoll(event, 0);
    return running->is_closed || running->result.output.len ? SSH_OK : SSH_AGAIN;
}

/* Takes steps for as long as they return SSH_AGAIN. */
static void drive(struct ssh_transport *transport, struct running_command *running,
                  int (*step)(struct running_command *running, ssh_event event))
{
    ssh_event event = ssh_event_new();
    if (!event)
        abort(); /* out of memory */
    if (ssh_event_add_session(event, transport->host) == SSH_OK)
        SSH_TRANSPORT_AWAIT(transport, SSH_AGAIN, step(running, event));
    ssh_event_free(event);
}

/* Returns whether the command was seen to end. */
static bool execute(struct ssh_transport *transport, struct running_command *running,
                    const char *line)
{
    if (start(transport, running, line))
        drive(transport, running, advance_to_end);
    ssh_remove_channel_callbacks(running->channel, &running->callbacks);
    return running->is_closed && running->has_status;
}

/* After a failure, the channel is freed with the session. */
static MUST_CHECK int open_channel(struct ssh_transport *transport, ssh_channel *out,
                                   struct err *err)
{
    ssh_channel channel = ssh_channel_new(transport->host);
    if (!channel ||
        SSH_TRANSPORT_AWAIT(transport, SSH_AGAIN, ssh_channel_open_session(channel)) != SSH_OK)
        return err_set(err, ERR_RETRY, "start a command over SSH: %s",
                       ssh_transport_problem(transport));
    *out = channel;
    return 0;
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
    struct ssh_transport *transport = &session->transport;
    transport->deadline_mono_ms = clock_mono_ms() + (command->timeout_ms ?: DEFAULT_COMMAND_MS);

    ssh_channel channel;
    if (open_channel(transport, &channel, err) < 0)
        return -1;

    size_t limit = command->output_limit ?: DEFAULT_OUTPUT_LIMIT;
    struct running_command running = {
        .channel = channel,
        .input = command->input,
        .input_left = command->input_len,
        .result = { .output.limit = limit, .errors.limit = limit },
    };
    AUTO_SECRET char *line = command_line(session, command);
    if (!execute(transport, &running, line)) {
        ssh_result_clear(&running.result);
        return err_set(err, ERR_UNKNOWN, "run a command over SSH: %s",
                       ssh_transport_problem(transport));
    }

    ssh_channel_free(channel);
    *out = running.result;
    return 0;
}

static int descriptor_of(const struct ssh_transport *transport)
{
    return ssh_get_fd(transport->jump ?: transport->host);
}

int ssh_listen(struct ssh_session *session, const char *line, int *fd, struct err *err)
{
    struct ssh_transport *transport = &session->transport;
    struct running_command *listener = &session->listener;
    transport->deadline_mono_ms = clock_mono_ms() + DEFAULT_LOGIN_MS;
    /* The last packets of the earlier command must not be taken for output of this one. */
    if (listener->channel) {
        drive(transport, listener, advance_to_end);
        ssh_remove_channel_callbacks(listener->channel, &listener->callbacks);
        ssh_channel_free(listener->channel);
        ssh_result_clear(&listener->result);
    }
    *listener = (struct running_command){ .result = { .output.limit = 1, .errors.limit = 1 } };
    if (open_channel(transport, &listener->channel, err) < 0)
        return -1;
    if (!start(transport, listener, line))
        return err_set(err, ERR_UNKNOWN, "start a command over SSH: %s",
                       ssh_transport_problem(transport));
    bool has_answered = listener->is_closed || listener->result.output.len;
    *fd = has_answered ? -1 : descriptor_of(transport);
    return 0;
}

int ssh_ping_listener(struct ssh_session *session, int *fd, struct err *err)
{
    struct ssh_transport *transport = &session->transport;
    struct running_command *listener = &session->listener;
    struct buf *answer = &listener->result.output;
    transport->deadline_mono_ms = clock_mono_ms() + DEFAULT_COMMAND_MS;
    *fd = -1;
    if (ssh_channel_write(listener->channel, "\n", 1) != 1)
        return 0;
    drive(transport, listener, advance_to_answer);
    if (listener->is_closed)
        return 0;
    if (!answer->len)
        return err_set(err, ERR_UNKNOWN, "ask a command over SSH: %s",
                       ssh_transport_problem(transport));
    if (text_equal(buf_text(answer), "="))
        *fd = descriptor_of(transport);
    buf_clear(answer);
    return 0;
}

void ssh_result_clear(struct ssh_result *result)
{
    buf_clear(&result->output);
    buf_clear(&result->errors);
}
