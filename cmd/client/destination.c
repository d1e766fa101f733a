#include "cmd/client/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/cli/warn.h"
#include "cmd/client/route.h"
#include "cmd/client/run_tracker.h"
#include "cmd/client/secret_lookup.h"
#include "reconcilers/api/names.h"

#define SIGNAL_STATUS_BASE 128

void destination_clear(struct destination *destination)
{
    kube_object_unref(destination->instance);
    kube_object_unref(destination->backend);
    rank_address_clear(&destination->rank);
    cloud_unref(destination->login.tunnel_cloud);
    secret_free(destination->private_key);
    *destination = (struct destination){ 0 };
}

/* `run` is NULL for a Fleet's machine. */
static MUST_CHECK int route(struct kube_client *client, const struct instance *instance,
                            const struct run *run, struct destination *out, struct err *err)
{
    struct kube_object *backend = NULL;
    /* Without the Backend or its key, the user's own keys are tried. */
    IGNORE_FAILURE(lookup_one(client, &backend_kind, instance->object.namespace,
                              kube_key_name(instance->backend_key), &backend, &out->key_problem));
    out->instance = kube_object_ref(instance);
    out->backend = (struct backend *)backend;
    if (run)
        out->rank = run_rank_address(run, instance, out->backend);
    if (out->rank.directory)
        return 0;
    if (route_to_machine(instance, out->backend, &out->login, err) < 0 ||
        route_add_tunnel(client, instance, out->backend, &out->login, err) < 0)
        return -1;
    if (backend)
        IGNORE_FAILURE(secret_lookup_ssh_key((struct secret_lookup){ .client = client },
                                             out->backend, &out->private_key, &out->key_problem));
    out->login.private_key = out->private_key;
    return 0;
}

/* With ANY_INDEX, prefers the first ready Instance, and then the first that has an address. */
static const struct instance *choose_instance(const struct kube_object_list *instances, int index)
{
    const struct instance *best = NULL;
    int best_score = -1;
    EACH(object, instances) {
        const struct instance *instance = as_instance(*object);
        int score = (instance->status.ssh != NULL) +
                    (instance->status.phase == PHASE_READY && !instance->object.deleted_wall_ms);
        if ((index == ANY_INDEX || instance->index == index) && score > best_score) {
            best = instance;
            best_score = score;
        }
    }
    return best;
}

static MUST_CHECK int find_in_fleet(const struct connection *connection,
                                    const struct command_target *target, struct destination *out,
                                    struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    if (lookup_machines(connection, target->name, &instances, err) < 0)
        return -1;
    const struct instance *instance = choose_instance(&instances, target->index);
    if (instance)
        return route(connection->client, instance, NULL, out, err);
    AUTO_FREE char *which = target->index == ANY_INDEX ? NULL : xasprintf(" %d", target->index);
    return err_set(err, ERR_NOT_FOUND, "Fleet %s has no machine%s; see `gpufleet status %s`",
                   target->name, text_or(which, ""), target->name);
}

int destination_of_rank(struct kube_client *client, const struct run *run, int rank,
                        struct destination *out, struct err *err)
{
    const struct run_ranks *ranks = &run->status.ranks;
    const char *name = (size_t)rank < ranks->len ? ranks->items[rank].instance : NULL;
    AUTO(kube_object) struct kube_object *found = NULL;
    if (name && lookup_one(client, &instance_kind, run->object.namespace, name, &found, err) < 0 &&
        err->kind != ERR_NOT_FOUND)
        return -1;
    if (!run_rank_is_on(run, rank, as_instance(found)))
        return err_set(err, ERR_NOT_FOUND, "the machine of rank %d of Run %s is gone", rank,
                       run->object.name);
    return route(client, as_instance(found), run, out, err);
}

static MUST_CHECK int wake(struct kube_client *client, const struct run *run, struct err *err)
{
    json_auto_t *patch = json_pack("{s:{s:{s:o}}}", "metadata", "annotations", ANNOTATION_WAKE,
                                   json_sprintf("%" PRId64, clock_wall_ms()));
    if (kube_patch(client, kube_object_address(&run->object), patch, NULL, err) < 0)
        return err_wrap(err, "resume Run %s", run->object.name);
    return 0;
}

static MUST_CHECK int wait_until_running(struct run_tracker *tracker, struct err *err)
{
    for (;;) {
        const struct run *run = tracker->run;
        const struct run_status *status = &run->status;
        if (status->stage == STAGE_RUNNING || status->stage == STAGE_HOLDING)
            return 0;
        if (run_phase_is_final(status->phase))
            return err_set(
                err, ERR_INVALID, "Run %s has %s, and has no machines: %s%s", run->object.name,
                status->phase == RUN_FAILED ? "failed" : "succeeded",
                text_or(status->conditions.message, ""),
                run_takes_volumes_along(run) ? ". " HOW_TO_KEEP_VOLUMES ", such as a dev box" : "");
        if (run->suspend)
            return err_set(err, ERR_INVALID, "Run %s is suspended; set `suspend` to false",
                           run->object.name);
        if (run_is_suspended(run)) {
            fprintf(stderr, "Run %s was idle; resuming it\n", run->object.name);
            if (wake(tracker->client, run, err) < 0 || run_tracker_refresh(tracker, err) < 0)
                return -1;
            tracker->shows_offers = true;
        }
        if (run_tracker_wait(tracker, err) < 0)
            return -1;
    }
}

static MUST_CHECK int find_in_run(const struct connection *connection,
                                  const struct command_target *target, struct destination *out,
                                  struct err *err)
{
    int rank = target->index == ANY_INDEX ? 0 : target->index;
    AUTO_CLEAR(run_tracker) struct run_tracker tracker = { 0 };
    if (run_tracker_open(connection->client, connection->namespace, target->name, &tracker, err) <
            0 ||
        run_check_rank(tracker.run, rank, err) < 0 || wait_until_running(&tracker, err) < 0)
        return -1;
    return destination_of_rank(connection->client, tracker.run, rank, out, err);
}

int destination_find(const struct connection *connection, const struct command_target *target,
                     struct destination *out, struct err *err)
{
    if (!connection->namespace)
        return err_set(err, ERR_INVALID, "name the namespace with -n, not --all-namespaces");
    if ((target->is_run ? find_in_run : find_in_fleet)(connection, target, out, err) < 0)
        return -1;
    destination_warn_about_key(out);
    return 0;
}

void destination_warn_about_key(const struct destination *destination)
{
    if (!destination->private_key && !destination->rank.directory)
        warn_user("%s; trying your own keys, which work if they are in the Fleet's sshKeys",
                  destination->key_problem.text);
}

char *destination_line(const struct destination *destination, const char *script)
{
    if (destination->rank.claim)
        return rank_enter_command(&destination->rank, script);
    return script ? xstrdup(script) : NULL;
}

int destination_exec(const struct destination *destination, const struct strlist *ssh_options,
                     const char *line, struct err *err)
{
    if (!destination->rank.directory) {
        struct openssh_call call = { destination->login, destination->instance->machine_name,
                                     ssh_options, line };
        return openssh_exec(&call, err);
    }
    if (access(destination->rank.directory, X_OK) < 0)
        return err_set(err, ERR_INVALID,
                       "%s is a process on the controller's host, and cannot be reached from here",
                       destination->instance->object.name);
    execl("/bin/sh", "sh", "-c", line, (char *)NULL);
    return err_set(err, ERR_INVALID, "cannot run /bin/sh: %s", strerror(errno));
}

int destination_start(const struct destination *destination, const struct strlist *ssh_options,
                      const char *line, const int streams[3], pid_t *pid, struct err *err)
{
    *pid = fork();
    if (*pid < 0)
        return err_set(err, ERR_RETRY, "cannot start a process: %s", strerror(errno));
    if (*pid > 0)
        return 0;

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(streams[fd] >= 0 ? streams[fd] : open("/dev/null", O_RDWR), fd);
    /* openssh_exec leaves a process behind, which must hold no end of a pipe. */
    closefrom(STDERR_FILENO + 1);
    destination_exec(destination, ssh_options, line, err);
    fprintf(stderr, "error: %s\n", err->text);
    _exit(OPENSSH_FAILED);
}

int destination_wait(pid_t pid)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return OPENSSH_FAILED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
}
