#include "cmd/remote/openssh.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/remote/key.h"
#include "base/encode.h"
#include "base/text.h"

#define JUMP_ALIAS "gpufleet-jump"
#define MACHINE_ALIAS "gpufleet-machine"

/* Files in memory, and the process that keeps them open. */
struct vault {
    int key, known_hosts;
    pid_t keeper;
};

static void vault_clear(struct vault *vault)
{
    if (vault->key >= 0)
        close(vault->key);
    if (vault->known_hosts >= 0)
        close(vault->known_hosts);
}

static int put_in_memory(const char *text, int *fd, struct err *err)
{
    *fd = memfd_create("gpufleet", MFD_CLOEXEC);
    if (*fd < 0 || fchmod(*fd, S_IRUSR | S_IWUSR) < 0 || dprintf(*fd, "%s\n", text) < 0)
        return err_set(err, ERR_RETRY, "cannot make a file in memory: %s", strerror(errno));
    return 0;
}

/* ssh closes every descriptor that it inherits, so it reads those of a child that dies with it. */
static int start_keeper(struct vault *vault, struct err *err)
{
    pid_t parent = getpid();
    vault->keeper = fork();
    if (vault->keeper < 0)
        return err_set(err, ERR_RETRY, "cannot start a process: %s", strerror(errno));
    if (vault->keeper > 0)
        return 0;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != vault->key && fd != vault->known_hosts)
            close(fd);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        pause();
    _exit(0);
}

static int add_known_host(struct buf *lines, const char *alias, const char *key, struct err *err)
{
    AUTO_FREE char *clean = NULL;
    if (text_is_empty(key))
        return 0;
    if (ssh_key_check_public(key, &clean, err) < 0)
        return err_wrap(err, "the pinned host key");
    buf_printf(lines, "%s %s\n", alias, clean);
    return 0;
}

static int vault_fill(struct vault *vault, const struct ssh_login *login, struct err *err)
{
    AUTO_CLEAR(buf) struct buf known = { 0 };
    if (add_known_host(&known, MACHINE_ALIAS, login->host.host_key, err) < 0 ||
        add_known_host(&known, JUMP_ALIAS, login->jump.host_key, err) < 0 ||
        put_in_memory(buf_text(&known), &vault->known_hosts, err) < 0 ||
        (login->private_key && put_in_memory(login->private_key, &vault->key, err) < 0))
        return -1;
    return start_keeper(vault, err);
}

static void add_options(struct strlist *words, const struct vault *vault,
                        const struct ssh_host *host, const char *alias)
{
    strlist_add(words, "ssh");
    strlist_addf(words, "-l%s", host->user);
    strlist_addf(words, "-p%d", host->port ? host->port : 22);
    /* A shared connection to this address may lead to a machine that had it before. */
    strlist_add(words, "-oControlPath=none");
    if (vault->key >= 0) {
        strlist_addf(words, "-i/proc/%d/fd/%d", (int)vault->keeper, vault->key);
        strlist_split(words, "-oIdentitiesOnly=yes -oAddKeysToAgent=no", " ");
    }
    if (text_is_empty(host->host_key))
        return;
    strlist_addf(words, "-oHostKeyAlias=%s", alias);
    strlist_addf(words, "-oUserKnownHostsFile=/proc/%d/fd/%d", (int)vault->keeper,
                 vault->known_hosts);
    strlist_split(words,
                  "-oGlobalKnownHostsFile=/dev/null -oStrictHostKeyChecking=yes "
                  "-oUpdateHostKeys=no -oCheckHostIP=no",
                  " ");
}

/* -J would pass neither the key nor the pinned host key on to the first hop. */
static void add_jump(struct strlist *words, const struct vault *vault, const struct ssh_host *jump)
{
    AUTO_CLEAR(strlist) struct strlist hop = { 0 };
    add_options(&hop, vault, jump, JUMP_ALIAS);
    strlist_split(&hop, "-W[%h]:%p --", " ");
    strlist_add(&hop, jump->address);

    AUTO_CLEAR(strlist) struct strlist quoted = { 0 };
    EACH(word, &hop)
        *PUSH(&quoted) = shell_quote(*word);
    AUTO_FREE char *line = strlist_join(&quoted, " ");
    strlist_addf(words, "-oProxyCommand=%s", line);
}

int openssh_exec(const struct openssh_call *call, struct err *err)
{
    const struct ssh_login *login = &call->login;
    AUTO_CLEAR(vault) struct vault vault = { .key = -1, .known_hosts = -1 };
    if (vault_fill(&vault, login, err) < 0)
        return -1;

    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    add_options(&words, &vault, &login->host, MACHINE_ALIAS);
    if (text_is_empty(login->host.host_key)) {
        /* Clouds reuse addresses, but a machine's name is never used again. */
        strlist_addf(&words, "-oHostKeyAlias=%s", call->machine_name);
        strlist_split(&words, "-oStrictHostKeyChecking=accept-new -oCheckHostIP=no", " ");
    }
    if (login->jump.address)
        add_jump(&words, &vault, &login->jump);
    if (call->wants_terminal)
        strlist_add(&words, "-t");
    strlist_add(&words, "--");
    strlist_add(&words, login->host.address);
    EACH(word, &call->command)
        strlist_add(&words, *word);
    strlist_add(&words, NULL);

    execvp("ssh", words.items);
    return err_set(err, ERR_INVALID, "cannot run ssh: %s; install OpenSSH's client",
                   strerror(errno));
}
