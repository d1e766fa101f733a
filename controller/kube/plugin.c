#include "kube/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

#define TIME_LIMIT_S 30
#define OUTPUT_LIMIT_MIB 1

static char *exec_info(const json_t *exec, const json_t *cluster)
{
    const json_t *shown = json_bool_at(exec, "provideClusterInfo", false) ? cluster : NULL;
    json_auto_t *info =
        json_pack("{s:O?, s:s, s:{s:b, s:O*}}", "apiVersion", json_at(exec, "apiVersion"), "kind",
                  "ExecCredential", "spec", "interactive", false, "cluster", shown);
    return json_text(info);
}

static void build_environment(const json_t *exec, const json_t *cluster, struct strlist *out)
{
    json_auto_t *own = json_object();
    JSON_EACH(variable, json_at(exec, "env"))
        json_object_set_new(own, json_string_at(variable, "name"),
                            json_string(text_or(json_string_at(variable, "value"), "")));
    AUTO_FREE char *info = exec_info(exec, cluster);
    json_set_text(own, "KUBERNETES_EXEC_INFO", info);

    for (char **inherited = environ; inherited && *inherited; inherited++)
        if (!json_object_getn(own, *inherited, strcspn(*inherited, "=")))
            strlist_add(out, *inherited);
    const char *name;
    json_t *value;
    json_object_foreach(own, name, value)
        strlist_addf(out, "%s=%s", name, json_string_value(value));
}

/* Returns 0 or an errno. */
static int spawn(const json_t *exec, const json_t *cluster, int output, pid_t *pid)
{
    AUTO_CLEAR(strlist) struct strlist arguments = { 0 };
    strlist_add(&arguments, json_string_at(exec, "command"));
    json_strings_at(exec, "args", &arguments);
    *PUSH(&arguments) = NULL;
    AUTO_CLEAR(strlist) struct strlist environment = { 0 };
    build_environment(exec, cluster, &environment);
    *PUSH(&environment) = NULL;

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    /* The signals that we block or ignore would otherwise stay so in the plugin. */
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int failure = posix_spawnp(pid, arguments.items[0], &files, &attributes, arguments.items,
                               environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static void read_until(int fd, int64_t deadline_ms, struct buf *out)
{
    char chunk[4096];
    for (int64_t left_ms; (left_ms = deadline_ms - clock_mono_ms()) > 0 && !out->overflowed;) {
        if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)left_ms) <= 0)
            continue;
        ssize_t len = read(fd, chunk, sizeof(chunk));
        if (len > 0)
            buf_add(out, chunk, (size_t)len);
        else if (len == 0 || errno != EINTR)
            break;
    }
    explicit_bzero(chunk, sizeof(chunk));
}

static int reap(pid_t pid, int64_t deadline_ms, struct err *err)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (clock_mono_ms() >= deadline_ms) {
            kill(pid, SIGKILL);
            waitpid(pid, NULL, 0);
            return err_set(err, ERR_DENIED, "did not finish in %d s", TIME_LIMIT_S);
        }
        clock_sleep_ms(5);
    }
    if (WIFSIGNALED(status))
        return err_set(err, ERR_DENIED, "was ended by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return err_set(err, ERR_DENIED, "exited with status %d; run it yourself to see why",
                       WEXITSTATUS(status));
    return 0;
}

static int capture(const json_t *exec, const json_t *cluster, struct buf *output, struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_set(err, ERR_RETRY, "make a pipe: %m");
    pid_t pid = 0;
    int failure = spawn(exec, cluster, ends[1], &pid);
    close(ends[1]);
    int64_t deadline_ms = clock_mono_ms() + TIME_LIMIT_S * SECOND_MS;
    if (!failure)
        read_until(ends[0], deadline_ms, output);
    close(ends[0]);
    if (failure)
        return err_set(err, ERR_DENIED, "%s; %s", strerror(failure),
                       text_or(json_string_at(exec, "installHint"), "install it, or fix its path"));

    int result = reap(pid, output->overflowed ? 0 : deadline_ms, err);
    if (output->overflowed)
        return err_set(err, ERR_DENIED, "printed more than %d MiB", OUTPUT_LIMIT_MIB);
    return result;
}

int kube_plugin_run(const json_t *exec, const json_t *cluster, json_t **status, struct err *err)
{
    const char *command = json_string_at(exec, "command");
    AUTO_CLEAR(buf) struct buf output = { .limit = (size_t)OUTPUT_LIMIT_MIB << 20 };
    json_auto_t *reply = NULL;
    if (capture(exec, cluster, &output, err) < 0 ||
        json_parse(buf_text(&output), output.len, &reply, err) < 0)
        return err_wrap(err, "exec plugin %s", command);
    if (text_is_empty(json_string_at(reply, "status.token")) &&
        text_is_empty(json_string_at(reply, "status.clientCertificateData")))
        return err_set(err, ERR_DENIED, "exec plugin %s: printed no token and no certificate",
                       command);
    *status = json_incref(json_at(reply, "status"));
    return 0;
}
