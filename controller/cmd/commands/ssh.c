#include "base/text.h"
#include "cmd/keyring.h"
#include "cmd/remote/openssh.h"
#include "cmd/remote/route.h"
#include "cmd/warn.h"

#define ANY_INDEX (-1)

/* With no index: the first that is ready, else the first that has an address, else the first. */
static const struct instance *choose(const struct kube_object_list *instances, int64_t index)
{
    const struct instance *best = NULL;
    int best_merit = -1;
    EACH(object, instances) {
        const struct instance *instance = (const struct instance *)*object;
        int merit = (instance->status.ssh != NULL) +
                    (instance->status.phase == PHASE_READY && !instance->object.deleted_ms);
        if ((index == ANY_INDEX || instance->index == index) && merit > best_merit) {
            best = instance;
            best_merit = merit;
        }
    }
    return best;
}

static int log_in(const struct args *args, struct kube_client *client,
                  const struct instance *instance, struct err *err)
{
    AUTO(kube_object) struct kube_object *found = NULL;
    struct err why;
    lookup_one(client, &backend_kind, instance->object.namespace,
               strchr(instance->backend_key, '/') + 1, &found, &why);
    const struct backend *backend = (const struct backend *)found;

    struct openssh_call call = {
        .machine_name = instance->machine_name,
        .wants_terminal = args_bool(args, "tty", false),
        .command = { args->operands.items + 1, args->operands.len - 1 },
    };
    if (route_to_machine(instance, backend, &call.login, err) < 0)
        return -1;
    AUTO_SECRET char *key = NULL;
    if (!backend || keyring_ssh_key((struct keyring){ .client = client }, backend, &key, &why) < 0)
        warn_user("%s; trying your own keys, which work if they are in the Fleet's sshKeys",
                  why.text);
    call.login.private_key = key;
    return openssh_exec(&call, err);
}

static int run_ssh(const struct args *args, struct err *err)
{
    const char *target = args->operands.items[0], *slash = strchr(target, '/');
    AUTO_FREE char *fleet = xstrndup(target, strcspn(target, "/"));
    int64_t index = ANY_INDEX;
    if (args->operands_before_dashes != 1)
        return usage_error(err, "give one Fleet, then -- and the command");
    if (slash && (!text_to_int(slash + 1, &index) || index < 0))
        return usage_error(err, "an index is a number, as in %s/0", fleet);
    if (args_bool(args, "all-namespaces", false))
        return usage_error(err, "name the Fleet's namespace with -n, not -A");

    AUTO_CLEAR(connection) struct connection connection = { 0 };
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    if (connection_open(args, &connection, err) < 0 ||
        lookup_machines(&connection, fleet, &instances, err) < 0)
        return -1;
    const struct instance *instance = choose(&instances, index);
    if (!instance)
        return err_set(err, ERR_NOT_FOUND, "Fleet %s has no machine%s%s; see `gpufleet status %s`",
                       fleet, slash ? " " : "", slash ? slash + 1 : "", fleet);
    return log_in(args, connection.client, instance, err);
}

static const struct flag flags[] = {
    { .name = "tty", .letter = 't', .help = "Give COMMAND a terminal" },
    { 0 },
};

const struct command ssh_command = {
    .name = "ssh",
    .summary = "Log in to a machine, or run a command on it",
    .operands = "FLEET[/INDEX] [-- COMMAND]",
    .description =
        "Runs your ssh, with the Backend's key if you may read it, and exits as ssh does.\n"
        "With no INDEX it takes the first ready machine. As with ssh, the words of COMMAND\n"
        "are joined and given to the machine's shell.\n",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .flags = flags,
    .run = run_ssh,
};
