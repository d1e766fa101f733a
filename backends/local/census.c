#include "backends/local/census.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/local/home.h"
#include "backends/local/keeper.h"
#include "base/text.h"

/* Positions in /proc/PID/stat, counted from the end of the command's name. */
enum {
    STAT_STATE = 0,
    STAT_PARENT = 1,
    STAT_SESSION = 3,
    STAT_BORN = 19
};

struct status {
    bool exists, dead;
    int64_t parent, session, born;
};

/*
 * A process that has ended, or is not ours to read, gives an empty file. Any other failure, such as
 * a lack of descriptors, must not pass for a machine that is gone.
 */
static int read_proc(pid_t pid, const char *file, struct buf *out, struct err *err)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[4096];
    ssize_t len = -1;
    while (fd >= 0 && (len = read(fd, chunk, sizeof(chunk))) > 0)
        buf_add(out, chunk, (size_t)len);
    int failure = len < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    if (failure && failure != ENOENT && failure != ESRCH && failure != EACCES && failure != EPERM)
        return err_set(err, ERR_RETRY, "read %s: %s", path, strerror(failure));
    return 0;
}

static int read_status(pid_t pid, struct status *out, struct err *err)
{
    AUTO_CLEAR(buf) struct buf text = { 0 };
    if (read_proc(pid, "stat", &text, err) < 0)
        return -1;
    const char *name_end = strrchr(buf_text(&text), ')'); /* the name may hold anything */
    AUTO_CLEAR(strlist) struct strlist fields = { 0 };
    strlist_split(&fields, name_end ? name_end + 1 : NULL, " ");

    *out = (struct status){ 0 };
    out->exists = fields.len > STAT_BORN && text_to_int(fields.items[STAT_PARENT], &out->parent) &&
                  text_to_int(fields.items[STAT_SESSION], &out->session) &&
                  text_to_int(fields.items[STAT_BORN], &out->born);
    out->dead = out->exists && strchr("ZX", fields.items[STAT_STATE][0]);
    return 0;
}

static bool is_this_users(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d", pid);
    struct stat about;
    return stat(path, &about) == 0 && about.st_uid == geteuid();
}

static char *home_in(const struct buf *environment)
{
    for (size_t at = 0; at < environment->len; at += strlen(environment->data + at) + 1) {
        const char *variable = environment->data + at;
        if (text_starts_with(variable, HOME_VARIABLE "=") &&
            home_is_valid(variable + sizeof(HOME_VARIABLE)))
            return xstrdup(variable + sizeof(HOME_VARIABLE));
    }
    return NULL;
}

static int read_marks(struct process *process, struct err *err)
{
    AUTO_CLEAR(buf) struct buf environment = { 0 };
    AUTO_CLEAR(buf) struct buf command_line = { 0 };
    if (read_proc(process->pid, "environ", &environment, err) < 0)
        return -1;
    process->home = home_in(&environment);
    if (process->home && read_proc(process->pid, "cmdline", &command_line, err) < 0)
        return -1;
    process->keeper_started_ms = keeper_started_ms(&command_line);
    return 0;
}

static int count(pid_t pid, struct census *everyone, struct err *err)
{
    struct status status;
    if (read_status(pid, &status, err) < 0)
        return -1;
    /* Our other children stay in our session, and are waited for by whoever started them. */
    if (!status.exists || status.session == getsid(0))
        return 0;
    if (status.dead) {
        /* A leader, or any orphan if we are a container's first process. */
        if (status.parent == getpid())
            waitpid(pid, NULL, WNOHANG);
        return 0;
    }
    struct process *process = PUSH(everyone);
    *process =
        (struct process){ .pid = pid, .session = (pid_t)status.session, .born = status.born };
    return is_this_users(pid) ? read_marks(process, err) : 0;
}

static int count_everyone(struct census *everyone, struct err *err)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        return err_set(err, ERR_RETRY, "list /proc: %m");
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(directory));) {
        int64_t pid;
        if (text_to_int(entry->d_name, &pid))
            result = count((pid_t)pid, everyone, err);
    }
    closedir(directory);
    return result;
}

static const char *home_of_session(const struct census *everyone, pid_t session)
{
    EACH(process, everyone)
        if (process->keeper_started_ms && process->session == session)
            return process->home;
    return NULL;
}

int census_take(struct census *out, struct err *err)
{
    AUTO_CLEAR(census) struct census everyone = { 0 };
    if (count_everyone(&everyone, err) < 0)
        return -1;
    EACH(process, &everyone) {
        const char *home = process->home ?: home_of_session(&everyone, process->session);
        /* One that we may not signal, such as sudo's child, would hold up a removal for ever. */
        if (!home || kill(process->pid, 0) < 0)
            continue;
        struct process *member = PUSH(out);
        *member = *process;
        member->home = xstrdup(home);
    }
    return 0;
}

void census_clear(struct census *census)
{
    EACH(process, census)
        free(process->home);
    free(census->items);
    *census = (struct census){ 0 };
}

bool process_is_leader(const struct process *process)
{
    return process->keeper_started_ms && process->pid == process->session;
}

bool process_environment(const struct process *process, struct buf *out)
{
    return read_proc(process->pid, "environ", out, &(struct err){ 0 }) == 0 && out->len > 0;
}

void process_signal(const struct process *process, int signal_number)
{
    struct status now;
    if (read_status(process->pid, &now, &(struct err){ 0 }) == 0 && now.exists &&
        now.born == process->born)
        kill(process->pid, signal_number);
}
