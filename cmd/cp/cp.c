#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "base/text.h"
#include "cmd/client/destination.h"
#include "cmd/cp/scripts.h"

/* As for scp, ./a:b and /a:b are local. */
static bool is_remote(const char *operand)
{
    return strchr(operand, ':') && !strchr("./~:", *operand);
}

static const char *path_of(const char *operand)
{
    return is_remote(operand) ? text_or(strchr(operand, ':') + 1, ".") : operand;
}

static MUST_CHECK int start_here(char *script, int pipe_end, int as_stream, pid_t *pid,
                                 struct err *err)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, pipe_end, as_stream);
    int failure =
        posix_spawn(pid, "/bin/sh", &files, NULL, (char *[]){ "sh", "-c", script, NULL }, environ);
    posix_spawn_file_actions_destroy(&files);
    return failure ? err_set(err, ERR_RETRY, "cannot run /bin/sh: %s", strerror(failure)) : 0;
}

static MUST_CHECK int copy(const struct destination *destination, const char *source,
                           const char *target, struct err *err)
{
    bool uploads = is_remote(target);
    AUTO_FREE char *sender = cp_sender_script(path_of(source));
    AUTO_FREE char *receiver = cp_receiver_script(path_of(source), path_of(target));
    AUTO_FREE char *line = destination_line(destination, uploads ? receiver : sender);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_set(err, ERR_RETRY, "cannot make a pipe: %s", strerror(errno));

    const int streams[] = { uploads ? ends[0] : -1, uploads ? -1 : ends[1], STDERR_FILENO };
    pid_t there, here;
    bool has_started = destination_start(destination, &(struct strlist){ (char *[]){ "-T" }, 1 },
                                         line, streams, &there, err) == 0 &&
                       (uploads ? start_here(sender, ends[1], STDOUT_FILENO, &here, err)
                                : start_here(receiver, ends[0], STDIN_FILENO, &here, err)) == 0;
    close(ends[0]);
    close(ends[1]);
    if (!has_started)
        return -1;
    int status_here = destination_wait(here), status_there = destination_wait(there);
    if (status_here || status_there)
        return err_set(err, ERR_UNKNOWN, "%s was not copied, or not all of it", source);
    return 0;
}

static MUST_CHECK int run_cp(const struct args *args, struct err *err)
{
    const char *source = args->operands.items[0], *target = args->operands.items[1];
    if (is_remote(source) == is_remote(target) || !*source || !*target)
        return usage_error(err, "give one local path, and one FLEET[/INDEX]:PATH or "
                                "grun/NAME[/RANK]:PATH");
    const char *remote = is_remote(source) ? source : target;
    AUTO_FREE char *name = xstrndup(remote, strcspn(remote, ":"));
    AUTO_CLEAR(command_target) struct command_target place = { 0 };
    if (command_target_parse(name, &place, err) < 0)
        return WRONG_USAGE;
    /* Before an idle Run is resumed for it. */
    if (!is_remote(source) && access(source, R_OK) < 0)
        return err_set(err, ERR_NOT_FOUND, "cannot read %s: %s", source, strerror(errno));

    AUTO_CLEAR(connection) struct connection connection = { 0 };
    AUTO_CLEAR(destination) struct destination destination = { 0 };
    if (connection_open(args, &connection, err) < 0 ||
        destination_find(&connection, &place, &destination, err) < 0)
        return -1;
    return copy(&destination, source, target, err);
}

const struct command cp_command = {
    .name = "cp",
    .summary = "Copy a file or a folder to or from a machine or a Run",
    .operands = "SOURCE TARGET",
    .description =
        "One of the two is FLEET[/INDEX]:PATH or grun/NAME[/RANK]:PATH. A Run's paths are in\n"
        "its container, from its working directory. It copies as `cp -RH` does, and needs tar\n"
        "at both ends.\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_cp,
};
