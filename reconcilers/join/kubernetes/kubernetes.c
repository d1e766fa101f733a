/* Machines as the Nodes of a Kubernetes cluster. */
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "http/url.h"
#include "reconcilers/join/kubernetes/admit.h"
#include "reconcilers/join/kubernetes/drain.h"
#include "reconcilers/join/kubernetes/labels.h"
#include "reconcilers/join/kubernetes/token.h"
#include "reconcilers/join/kubernetes/version.h"

#define PATCH_TRIES 3

static void target_clear(void *object)
{
    struct target *target = object;
    kube_client_free(target->client);
    free(target->server_url);
    free(target->version);
    secret_free(target->token);
}

/* Only machines call serverURL, so the policy has no say in it. */
static int read_settings(const json_t *spec, struct target *target, struct err *err)
{
    const char *distribution = text_or(json_string_at(spec, "distribution"), "Kubeadm");
    if (text_equal(distribution, "K3s"))
        target->distribution = DISTRIBUTION_K3S;
    else if (!text_equal(distribution, "Kubeadm"))
        return err_set(err, ERR_INVALID, "distribution must be Kubeadm or K3s");

    target->version = xstrdup(text_or(json_string_at(spec, "version"), NULL));
    struct version version;
    if (target->version && version_parse(target->version, &version, err) < 0)
        return -1;

    target->server_url = xstrdup(text_or(json_string_at(spec, "serverURL"), NULL));
    if (!target->server_url)
        return 0;
    AUTO_CLEAR(url) struct url url = { 0 };
    if (url_parse(target->server_url, &url, err) < 0)
        return err_wrap(err, "serverURL");
    if (!text_equal(url.scheme, "https") || !text_equal(url.path, "/") || url.query)
        return err_set(err, ERR_INVALID, "serverURL must read https://HOST or https://HOST:PORT");
    return 0;
}

static int read_kubeconfig(const struct join_settings *settings, struct target *target,
                           struct err *err)
{
    const char *text;
    if (join_read_secret(settings, "kubeconfigSecretRef", &text, err) < 0)
        return -1;
    AUTO(kube_config) struct kube_config *config = NULL;
    if (kube_config_parse_untrusted(text, &config, err) < 0) {
        err->kind = ERR_INVALID;
        return err_wrap(err, "kubeconfigSecretRef");
    }
    if (url_check_allowed(kube_config_server(config), &settings->policy->allowed_endpoints, err) <
        0)
        return err_wrap(err, "the kubeconfig's server");
    target->client = kube_client_new(TAKE(config));
    return 0;
}

static int read_own_token(const struct join_settings *settings, struct target *target,
                          struct err *err)
{
    if (!json_object_get(settings->spec, "tokenSecretRef"))
        return 0;
    const char *token;
    if (join_read_secret(settings, "tokenSecretRef", &token, err) < 0)
        return -1;
    target->token = text_trimmed(token);
    if (target->distribution == DISTRIBUTION_KUBEADM && !token_is_well_formed(target->token))
        return err_set(
            err, ERR_INVALID,
            "tokenSecretRef: kubeadm needs a token such as `kubeadm token create` prints");
    return 0;
}

static int open_target(const struct join_settings *settings, struct join **out, struct err *err)
{
    struct target *target = shared_new(sizeof(*target), target_clear);
    AUTO(join) struct join *join = &target->join;
    if (read_settings(settings->spec, target, err) < 0 ||
        read_kubeconfig(settings, target, err) < 0 || read_own_token(settings, target, err) < 0)
        return -1;
    *out = TAKE(join);
    return 0;
}

static const json_t *ready_condition(const json_t *node)
{
    JSON_EACH(condition, json_at(node, "status.conditions"))
        if (text_equal(json_string_at(condition, "type"), "Ready"))
            return condition;
    return NULL;
}

static void report_node(const json_t *node, void *reports)
{
    const char *name = json_string_at(node, "metadata.name");
    if (!join_is_machine_name(name))
        return;
    const json_t *ready = ready_condition(node);
    /* The condition's message may hold a duration that grows. */
    AUTO_FREE char *message =
        xasprintf("%s; see `kubectl describe node %s`",
                  text_or(json_string_at(ready, "reason"), "no status"), name);
    /* A Node counts GPUs only if it has a device plugin, which is not ours to demand. */
    join_add_report(reports, name, text_equal(json_string_at(ready, "status"), "True"), -1, message,
                    json_at(node, "metadata.labels"));
}

static int survey_nodes(struct join *join, struct map *reports, struct err *err)
{
    struct kube_selector nodes = { .resource = &kube_nodes };
    return kube_list(((struct target *)join)->client, nodes, report_node, reports, NULL, err);
}

static int relabel_node(const struct target *target, const struct joiner *joiner,
                        const json_t *token, struct err *err)
{
    /* A Node that has just registered is being written to from several sides. */
    for (int tries = 1;; tries++) {
        json_auto_t *node = NULL;
        if (kube_get(target->client, node_named(joiner->name), &node, err) < 0)
            return -1;
        json_auto_t *patch = labels_patch(node, token, joiner);
        if (!patch || kube_patch(target->client, node_named(joiner->name), patch, NULL, err) == 0)
            return 0;
        if (err->kind != ERR_CONFLICT || tries == PATCH_TRIES)
            return -1;
    }
}

static int settle_node(struct join *join, const struct joiner *joiner, struct err *err)
{
    const struct target *target = (struct target *)join;
    json_auto_t *token = NULL;
    if (token_find(target, joiner->name, &token, err) < 0 ||
        relabel_node(target, joiner, token, err) < 0)
        return -1;
    return token_revoke(target, token, err);
}

static int remove_node(struct join *join, const char *name, struct err *err)
{
    const struct target *target = (struct target *)join;
    if (kube_delete(target->client, node_named(name), NULL, NULL, err) < 0 &&
        err->kind != ERR_NOT_FOUND)
        return -1;
    json_auto_t *token = NULL;
    if (token_find(target, name, &token, err) < 0)
        return -1;
    return token_revoke(target, token, err);
}

const struct join_method kubernetes_method = {
    .name = "kubernetes",
    .open = open_target,
    .survey = survey_nodes,
    .admit = kubernetes_admit,
    .settle = settle_node,
    .drain = kubernetes_drain,
    .remove = remove_node,
};
