#include "reconcilers/join/kubernetes/admit.h"

#include <stdlib.h>

#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"
#include "http/http.h"
#include "http/url.h"
#include "reconcilers/join/kubernetes/k3s.sh.h"
#include "reconcilers/join/kubernetes/kubeadm.sh.h"
#include "reconcilers/join/kubernetes/labels.h"
#include "reconcilers/join/kubernetes/token.h"
#include "reconcilers/join/kubernetes/trust.h"
#include "reconcilers/join/kubernetes/version.h"

/* What a machine must know of the cluster. */
struct invitation {
    struct version version;
    struct url server;
    struct buf ca;
    char *token;
};

static void invitation_clear(struct invitation *invitation)
{
    url_clear(&invitation->server);
    buf_clear(&invitation->ca);
    secret_free(invitation->token);
}

static int find_version(const struct target *target, struct version *version, struct err *err)
{
    if (target->version)
        return version_parse(target->version, version, err);
    json_auto_t *reply = NULL;
    struct kube_request request = { .method = "GET", .path = "/version" };
    if (kube_call(target->client, &request, &reply, err) < 0)
        return -1;
    return version_parse(text_or(json_string_at(reply, "gitVersion"), ""), version, err);
}

/* The kubeconfig that kubeadm publishes for joining nodes. Leaves *out alone if there is none. */
static int get_cluster_info(const struct target *target, json_t **out, struct err *err)
{
    struct kube_ref ref = { &kube_config_maps, "kube-public", .name = "cluster-info" };
    json_auto_t *map = NULL;
    if (kube_get(target->client, ref, &map, err) < 0)
        return err->kind == ERR_NOT_FOUND || err->kind == ERR_DENIED ? 0 : -1;
    const char *text = json_string_at(map, "data.kubeconfig");
    if (text && yaml_parse(text, strlen(text), out, err) < 0)
        return err_wrap(err, "ConfigMap kube-public/cluster-info");
    return 0;
}

/* The bundle that a k3s server shows to agents. Leaves `ca` empty if it shows none. */
static int get_k3s_ca(const struct kube_config *config, struct buf *ca, struct err *err)
{
    AUTO_FREE char *url = xasprintf("%s/cacerts", kube_config_server(config));
    struct http_tls tls = {
        .ca = kube_config_ca(config),
        .server_name = kube_config_server_name(config),
        .insecure = kube_config_is_insecure(config),
    };
    struct http_request request = {
        .method = "GET",
        .url = url,
        .tls = &tls,
        .proxy_url = kube_config_proxy(config),
    };
    AUTO_CLEAR(http_reply) struct http_reply reply = { 0 };
    if (http_send(&request, &reply, err) < 0)
        return err_wrap(err, "GET /cacerts");
    if (reply.status >= 500 || reply.status == 429)
        return err_set(err, ERR_RETRY, "GET /cacerts: %d", reply.status);
    if (reply.status == 200)
        buf_puts(ca, buf_text(&reply.body));
    return 0;
}

/* What the cluster tells its nodes comes first: our kubeconfig may lead through a proxy. */
static int find_server(const struct target *target, struct invitation *invitation, struct err *err)
{
    const struct kube_config *config = kube_client_config(target->client);
    json_auto_t *info = NULL;
    if ((target->distribution == DISTRIBUTION_K3S ? get_k3s_ca(config, &invitation->ca, err)
                                                  : get_cluster_info(target, &info, err)) < 0)
        return -1;

    const json_t *published = json_at(info, "clusters.0.cluster");
    const char *encoded = json_string_at(published, "certificate-authority-data");
    if (encoded && base64_decode(encoded, &invitation->ca, err) < 0)
        return err_wrap(err, "the CA in kube-public/cluster-info");
    /* Reading the kubeconfig drops the last newline, which is part of what k3s hashes. */
    if (invitation->ca.len == 0)
        buf_printf(&invitation->ca, "%s\n", text_or(kube_config_ca(config), ""));

    const char *own = text_or(json_string_at(published, "server"), kube_config_server(config));
    return url_parse(text_or(target->server_url, own), &invitation->server, err);
}

static json_t *kubelet_arguments(const struct joiner *joiner, bool as_list)
{
    AUTO_CLEAR(strlist) struct strlist pairs = { 0 };
    labels_for_kubelet(joiner->labels, &pairs);
    if (pairs.len == 0)
        return NULL;
    AUTO_FREE char *labels = strlist_join(&pairs, ",");
    return as_list ? json_pack("[{s:s, s:s}]", "name", "node-labels", "value", labels)
                   : json_pack("{s:s}", "node-labels", labels);
}

static int write_kubeadm(const struct invitation *invitation, const struct joiner *joiner,
                         struct buf *script, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist hashes = { 0 };
    if (trust_kubeadm_hashes(buf_text(&invitation->ca), &hashes, err) < 0)
        return -1;

    const struct url *server = &invitation->server;
    const struct version *version = &invitation->version;
    bool is_v1beta4 = version->major > 1 || version->minor >= 31;
    AUTO_FREE char *endpoint = strchr(server->host, ':')
                                   ? xasprintf("[%s]:%d", server->host, server->port)
                                   : xasprintf("%s:%d", server->host, server->port);
    json_t *discovery =
        json_pack("{s:{s:s, s:s, s:o}}", "bootstrapToken", "apiServerEndpoint", endpoint, "token",
                  invitation->token, "caCertHashes", json_from_strlist(&hashes));
    json_t *registration = json_pack("{s:s, s:s, s:o*, s:o*}", "name", joiner->name, "criSocket",
                                     "unix:///var/run/containerd/containerd.sock", "taints",
                                     json_deep_copy(joiner->taints), "kubeletExtraArgs",
                                     kubelet_arguments(joiner, is_v1beta4));
    json_auto_t *config = json_pack("{s:s+, s:s, s:o, s:o}", "apiVersion", "kubeadm.k8s.io/",
                                    is_v1beta4 ? "v1beta4" : "v1beta3", "kind", "JoinConfiguration",
                                    "discovery", discovery, "nodeRegistration", registration);

    AUTO_FREE char *minor = xasprintf("%d.%d", version->major, version->minor);
    AUTO_FREE char *release = version->patch < 0 ? NULL : xasprintf("%s.%d", minor, version->patch);
    script_set(script, "minor", minor);
    script_set(script, "release", release);
    script_set_yaml(script, "config", config);
    buf_puts(script, kubeadm_sh);
    return 0;
}

/* Without the CA's hash in it, a token would be handed to any server that answers. */
static int pin_k3s_token(const struct invitation *invitation, char **out, struct err *err)
{
    const char *token = invitation->token;
    if (text_starts_with(token, "K10")) {
        *out = xstrdup(token);
        return 0;
    }
    AUTO_FREE char *hash = NULL;
    if (trust_k3s_hash(buf_text(&invitation->ca), &hash, err) < 0)
        return -1;
    /* Anything but a bootstrap token is a password, which follows an empty user name. */
    *out = xasprintf("K10%s::%s%s", hash, token_is_well_formed(token) ? "" : ":", token);
    return 0;
}

static int write_k3s(const struct invitation *invitation, const struct joiner *joiner,
                     struct buf *script, struct err *err)
{
    AUTO_SECRET char *token = NULL;
    if (pin_k3s_token(invitation, &token, err) < 0)
        return -1;

    AUTO_CLEAR(strlist) struct strlist labels = { 0 };
    labels_for_kubelet(joiner->labels, &labels);
    AUTO_CLEAR(strlist) struct strlist taints = { 0 };
    JSON_EACH(taint, (json_t *)joiner->taints)
        strlist_addf(&taints, "%s=%s:%s", text_or(json_string_at(taint, "key"), ""),
                     text_or(json_string_at(taint, "value"), ""),
                     text_or(json_string_at(taint, "effect"), ""));
    json_auto_t *config =
        json_pack("{s:s, s:s, s:s, s:o, s:o}", "server", invitation->server.origin, "token", token,
                  "node-name", joiner->name, "node-label", json_from_strlist(&labels), "node-taint",
                  json_from_strlist(&taints));

    const struct version *version = &invitation->version;
    AUTO_FREE char *channel = xasprintf("v%d.%d", version->major, version->minor);
    AUTO_FREE char *release = version->patch < 0
                                  ? NULL
                                  : xasprintf("%s.%d+k3s%d", channel, version->patch,
                                              version->k3s_build ? version->k3s_build : 1);
    script_set(script, "channel", channel);
    script_set(script, "release", release);
    script_set_yaml(script, "config", config);
    buf_puts(script, k3s_sh);
    return 0;
}

int kubernetes_admit(struct join *join, const struct joiner *joiner, struct buf *script,
                     struct err *err)
{
    const struct target *target = (struct target *)join;
    AUTO_CLEAR(invitation) struct invitation invitation = { 0 };
    if (find_version(target, &invitation.version, err) < 0 ||
        find_server(target, &invitation, err) < 0 ||
        token_issue(target, joiner, &invitation.token, err) < 0)
        return -1;
    return target->distribution == DISTRIBUTION_K3S
               ? write_k3s(&invitation, joiner, script, err)
               : write_kubeadm(&invitation, joiner, script, err);
}
