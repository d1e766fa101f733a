/* Machines as the workers of a GPUStack cluster. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "http/url.h"
#include "reconcilers/join/gpustack/drain.h"
#include "reconcilers/join/gpustack/server.h"
#include "reconcilers/join/gpustack/worker.sh.h"

/* A worker has no annotations, so a label lists the labels that are ours. */
#define LABEL_APPLIED "gpufleet.dev/labels"

static void gpustack_clear(void *object)
{
    struct gpustack *server = object;
    free(server->server_url);
    secret_free(server->api_key);
    free(server->cluster_name);
    free(server->image);
}

static const char *proxy_mode_of(const json_t *spec)
{
    static const char *const modes[] = { "tunnel", "worker", "direct" };
    for (size_t i = 0; i < ARRAY_LEN(modes); i++)
        if (text_equal_nocase(text_or(json_string_at(spec, "proxyMode"), modes[0]), modes[i]))
            return modes[i];
    return NULL;
}

static int read_server_url(const struct join_settings *settings, char **out, struct err *err)
{
    const char *text = text_or(json_string_at(settings->spec, "serverURL"), "");
    AUTO_CLEAR(url) struct url url = { 0 };
    if (url_parse(text, &url, err) < 0 ||
        url_check_allowed(text, &settings->policy->allowed_endpoints, err) < 0)
        return err_wrap(err, "serverURL");
    if (url.query)
        return err_set(err, ERR_INVALID, "serverURL must not have a query");

    size_t len = strlen(url.path);
    while (len > 0 && url.path[len - 1] == '/')
        len--;
    *out = xasprintf("%s%.*s", url.origin, (int)len, url.path);
    return 0;
}

static int open_server(const struct join_settings *settings, struct join **out, struct err *err)
{
    const char *cluster_name = json_string_at(settings->spec, "clusterName");
    const char *proxy_mode = proxy_mode_of(settings->spec);
    if (text_is_empty(cluster_name))
        return err_set(err, ERR_INVALID, "clusterName is required");
    if (!proxy_mode)
        return err_set(err, ERR_INVALID, "proxyMode must be Tunnel, Worker or Direct");

    AUTO_FREE char *server_url = NULL;
    const char *api_key;
    if (read_server_url(settings, &server_url, err) < 0 ||
        join_read_secret(settings, "apiKeySecretRef", &api_key, err) < 0)
        return -1;

    struct gpustack *server = shared_new(sizeof(*server), gpustack_clear);
    server->server_url = TAKE(server_url);
    server->api_key = text_trimmed(api_key);
    server->cluster_name = xstrdup(cluster_name);
    server->image = xstrdup(text_or(json_string_at(settings->spec, "image"), NULL));
    server->proxy_mode = proxy_mode;
    *out = &server->join;
    return 0;
}

static int survey_workers(struct join *join, struct map *reports, struct err *err)
{
    json_auto_t *workers = NULL;
    if (gpustack_list_in_cluster((struct gpustack *)join, "workers", &workers, err) < 0)
        return -1;
    JSON_EACH(worker, workers) {
        const char *name = json_string_at(worker, "name");
        const char *state = text_or(json_string_at(worker, "state"), "unknown");
        if (!join_is_machine_name(name))
            continue;
        /* state_message is left out, since it may hold the time of a heartbeat. */
        AUTO_FREE char *message = xasprintf("the worker's state is %s", state);
        int gpus = (int)json_array_size(json_at(worker, "status.gpu_devices"));
        join_add_report(reports, name, text_equal(state, "ready"), gpus, message,
                        json_at(worker, "labels"));
    }
    return 0;
}

static int get_registration(const struct gpustack *server, json_t **out, struct err *err)
{
    int64_t id;
    if (gpustack_find_cluster(server, &id, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("/clusters/%" PRId64 "/registration-token", id);
    return gpustack_call(server, "GET", path, NULL, out, err);
}

static int admit_worker(struct join *join, const struct joiner *joiner, struct buf *script,
                        struct err *err)
{
    const struct gpustack *server = (struct gpustack *)join;
    json_auto_t *registration = NULL;
    if (get_registration(server, &registration, err) < 0)
        return -1;
    /* Its `env` is not passed on: it may hold other credentials, and user data is no secret. */
    const char *token = json_string_at(registration, "token");
    const char *image = text_or(server->image, json_string_at(registration, "image"));
    if (text_is_empty(token))
        return err_set(err, ERR_UNKNOWN, "GPUStack gave no registration token");
    if (text_is_empty(image))
        return err_set(err, ERR_INVALID, "GPUStack names no image; set join.gpustack.image");

    AUTO_CLEAR(strlist) struct strlist mounts = { 0 };
    strlist_split(&mounts, "/var/run/docker.sock /var/lib/gpustack", " ");
    if (joiner->volumes)
        EACH(volume, joiner->volumes)
            strlist_add_once(&mounts, volume->mount_path);

    json_auto_t *config =
        json_pack("{s:s, s:s, s:s, s:s}", "server_url", server->server_url, "token", token,
                  "worker_name", joiner->name, "proxy_mode", server->proxy_mode);
    script_set_yaml(script, "config", config);
    script_set(script, "image", image);
    script_set_list(script, "mounts", &mounts);
    buf_puts(script, worker_sh);
    return 0;
}

/* The worker's labels, without those that we applied before and with those wanted now. */
static json_t *relabel(const json_t *present, const json_t *wanted)
{
    json_t *labels = json_is_object(present) ? json_deep_copy(present) : json_object();
    AUTO_CLEAR(strlist) struct strlist before = { 0 };
    strlist_split(&before, json_string_value(json_object_get(present, LABEL_APPLIED)), ",");
    EACH(key, &before)
        json_object_del(labels, *key);
    json_object_del(labels, LABEL_APPLIED);

    AUTO_CLEAR(strlist) struct strlist now = { 0 };
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)wanted, key, value) {
        json_object_set_new(labels, key, json_deep_copy(value));
        strlist_add(&now, key);
    }
    strlist_sort(&now);
    AUTO_FREE char *applied = strlist_join(&now, ",");
    json_set_text(labels, LABEL_APPLIED, applied);
    return labels;
}

static int settle_worker(struct join *join, const struct joiner *joiner, struct err *err)
{
    const struct gpustack *server = (struct gpustack *)join;
    json_auto_t *worker = NULL;
    if (gpustack_find_worker(server, joiner->name, &worker, err) < 0)
        return -1;
    if (!worker)
        return err_set(err, ERR_NOT_FOUND, "GPUStack has no worker named %s", joiner->name);

    json_auto_t *labels = relabel(json_at(worker, "labels"), joiner->labels);
    if (json_equal(labels, json_at(worker, "labels")))
        return 0;
    json_object_set(worker, "labels", labels);
    return gpustack_put_worker(server, worker, err);
}

static int remove_worker(struct join *join, const char *name, struct err *err)
{
    const struct gpustack *server = (struct gpustack *)join;
    json_auto_t *worker = NULL;
    if (gpustack_find_worker(server, name, &worker, err) < 0)
        return -1;
    return worker ? gpustack_delete(server, "workers", worker, err) : 0;
}

const struct join_method gpustack_method = {
    .name = "gpustack",
    .needs_docker = true,
    .open = open_server,
    .survey = survey_workers,
    .admit = admit_worker,
    .settle = settle_worker,
    .drain = gpustack_drain,
    .remove = remove_worker,
};
