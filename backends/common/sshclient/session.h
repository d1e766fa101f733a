/*
 * An SSH client: logs in with a key, directly or through a jump host, and runs commands.
 *
 * Every call blocks, for no longer than its timeout and any look-up of a host name. A session
 * belongs to one thread at a time.
 */
#pragma once

#include "backends/common/api/cloud.h"
#include "backends/common/model/machine.h"
#include "base/buf.h"

struct ssh_host {
    const char *address; /* a name, or IPv4 or IPv6 */
    int port;            /* 0 means 22 */
    const char *user;
    const char *host_key; /* a public key line that the host must present; NULL accepts any */
};

struct ssh_login {
    struct ssh_host host;
    struct ssh_host jump;    /* with no address, the connection is direct */
    const char *private_key; /* for both */
    int64_t timeout_ms;      /* for connecting and logging in; 0 means 20 s */
    /* If set, the driver's `tunnel` leads to this machine, and the address is not used. */
    struct cloud *tunnel_cloud;
    const char *machine_name;
};

struct ssh_command {
    const char *line; /* for the user's shell: see shell_quote */
    bool as_root;     /* run it with sh, through `sudo -n` unless the user is root */
    const char *input;
    size_t input_len;
    int64_t timeout_ms;  /* 0 means a minute */
    size_t output_limit; /* for each stream, of which the rest is dropped; 0 means 64 KiB */
};

struct ssh_result {
    int status;                /* 255 if a signal ended the command */
    struct buf output, errors; /* `overflowed` says that there was more */
};

struct ssh_session;

/* Reads `address`, `port`, `user` and `hostKey`. The strings are borrowed from the object. */
struct ssh_host ssh_host_from_json(const json_t *object);
/* The cloud's key, and the jump host in its settings (`proxyJump`), for `host`. All borrowed. */
struct ssh_login ssh_login_to_host(const struct cloud *c, struct ssh_host host);
/*
 * The same for a machine: at its public address, else its private one. host_key may be NULL. A key
 * in the settings (`hosts`) overrides it.
 */
struct ssh_login ssh_login_to_machine(struct cloud *c, const struct machine *machine,
                                      const char *host_key);

/* Without I/O: ERR_INVALID for a key that is damaged or encrypted, or needs a hardware token. */
MUST_CHECK int ssh_check_private_key(const char *private_key, struct err *err);

/*
 * ERR_RETRY: the host was not reached. ERR_DENIED: it rejected the key. ERR_CONFLICT: its host key
 * is not the pinned one. ERR_INVALID: a key or the user is unusable.
 */
MUST_CHECK int ssh_open(const struct ssh_login *login, struct ssh_session **out, struct err *err);
void ssh_close(struct ssh_session *session);
DEFINE_AUTO(ssh_session, ssh_close)

/* The key that the host showed, as a public key line. Borrowed from the session. */
const char *ssh_host_key(const struct ssh_session *session);

/*
 * Succeeds when the command has ended, whatever its status. ERR_RETRY: it never started.
 * ERR_UNKNOWN: it may have run or may still be running. After a failure, close the session.
 */
MUST_CHECK int ssh_run(struct ssh_session *session, const struct ssh_command *command,
                       struct ssh_result *out, struct err *err);
void ssh_result_clear(struct ssh_result *result);

/*
 * Starts a command that should end when its input does, and does not wait for it. *fd becomes
 * readable when the command prints or ends, and sometimes needlessly; it is -1 if the command has
 * done so already. What it prints is dropped. A second call ends the first command.
 */
MUST_CHECK int ssh_listen(struct ssh_session *session, const char *line, int *fd, struct err *err);
/*
 * Sends that command an empty line, and waits for its answer. If that is "=", it is listened to
 * again, with *fd as from ssh_listen. If it is anything else, or the command ends, *fd is -1.
 */
MUST_CHECK int ssh_ping_listener(struct ssh_session *session, int *fd, struct err *err);
