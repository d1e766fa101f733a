#include "cmd/remote/push.h"

#include <signal.h>
#include <stdlib.h>

#include "base/encode.h"
#include "base/text.h"
#include "cmd/keyring.h"
#include "cmd/remote/route.h"
#include "runtime/parallel.h"

struct delivery {
    const struct instance *instance;
    const char *script;
    struct ssh_login login;
    bool has_failed;
    struct err why;
};

struct delivery_list {
    struct delivery *items;
    size_t len;
};

/* Each file is renamed into place, so that a job never reads half of one. */
static char *script_of(json_t *files)
{
    struct buf script = { 0 };
    buf_puts(&script, "set -e\numask 022\nmkdir -p " PUSH_FOLDER "\ncd " PUSH_FOLDER "\n");
    const char *name;
    json_t *content;
    json_object_foreach(files, name, content) {
        AUTO_FREE char *quoted = shell_quote(json_string_value(content));
        buf_printf(&script, "printf %%s %s >.new.$$\nmv -f .new.$$ %s\n", quoted, name);
    }
    return buf_take(&script);
}

static int run_script(const struct delivery *delivery, struct err *err)
{
    struct ssh_command command = {
        .line = "sh",
        .as_root = true,
        .input = delivery->script,
        .input_len = strlen(delivery->script),
    };
    AUTO(ssh_session) struct ssh_session *session = NULL;
    AUTO_CLEAR(ssh_result) struct ssh_result result = { 0 };
    if (ssh_open(&delivery->login, &session, err) < 0 ||
        ssh_run(session, &command, &result, err) < 0)
        return -1;
    if (result.status == 0)
        return 0;
    AUTO_FREE char *said = text_trimmed(buf_text(&result.errors));
    return err_set(err, ERR_INVALID, "exit status %d: %s", result.status, said);
}

static void deliver(void *item)
{
    struct delivery *delivery = item;
    if (!delivery->has_failed)
        delivery->has_failed = run_script(delivery, &delivery->why) < 0;
}

static void free_key(void *key)
{
    secret_free(key);
}

/* `keys` holds those that have been read, by Backend. */
static int prepare(struct delivery *delivery, struct kube_client *client,
                   const struct kube_object_list *backends, struct map *keys, struct err *err)
{
    const char *backend_key = delivery->instance->backend_key;
    const struct backend *backend = objects_find(backends, backend_key);
    if (!backend)
        return err_set(err, ERR_NOT_FOUND, "there is no Backend %s", backend_key);
    if (route_to_machine(delivery->instance, backend, &delivery->login, err) < 0)
        return -1;

    char *key = map_get(keys, backend_key);
    if (!key && keyring_ssh_key((struct keyring){ .client = client }, backend, &key, err) < 0)
        return -1;
    map_put(keys, backend_key, key);
    delivery->login.private_key = key;
    return 0;
}

int push_files(struct kube_client *client, const struct kube_object_list *instances, json_t *files,
               json_t **results, struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    if (instances->len &&
        lookup_all(client, &backend_kind, instances->items[0]->namespace, NULL, &backends, err) < 0)
        return -1;

    AUTO_FREE char *script = script_of(files);
    struct delivery_list deliveries = { 0 };
    struct map keys = { 0 };
    EACH(object, instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (instance->status.phase != PHASE_READY || instance->object.deleted_ms)
            continue;
        struct delivery *delivery = PUSH(&deliveries);
        *delivery = (struct delivery){ .instance = instance, .script = script };
        delivery->has_failed = prepare(delivery, client, &backends, &keys, &delivery->why) < 0;
    }
    /* A machine that hangs up is one failure, not the end of the command. */
    signal(SIGPIPE, SIG_IGN);
    parallel_each(&(struct parallel_work){ .items = deliveries.items,
                                           .count = deliveries.len,
                                           .item_size = sizeof(*deliveries.items),
                                           .run = deliver });

    *results = json_array();
    EACH(delivery, &deliveries)
        json_array_append_new(*results,
                              json_pack("{s:s, s:b, s:s*}", "name", delivery->instance->object.name,
                                        "pushed", !delivery->has_failed, "error",
                                        delivery->has_failed ? delivery->why.text : NULL));
    free(deliveries.items);
    map_clear_with(&keys, free_key);
    return 0;
}
