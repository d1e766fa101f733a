#include "reconcilers/join/kubernetes/drain.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/join/kubernetes/budget.h"
#include "reconcilers/join/kubernetes/target.h"

/* How long after its grace period a pod is waited for. On a dead machine it would never go. */
#define TERMINATION_MARGIN_MS (30 * SECOND_MS)

/* In rising order of what the user needs to know. */
enum hold {
    HOLD_NONE,
    HOLD_TERMINATING,
    HOLD_BUDGET,
    HOLD_ERROR,
};

/* These would only come back, and they end with the machine. */
static bool belongs_to_node(const json_t *pod)
{
    JSON_EACH(owner, json_at(pod, "metadata.ownerReferences"))
        if (json_bool_at(owner, "controller", false) &&
            text_equal(json_string_at(owner, "kind"), "DaemonSet"))
            return true;
    return json_object_get(json_at(pod, "metadata.annotations"), "kubernetes.io/config.mirror");
}

static enum hold evict(struct kube_client *client, const json_t *pod, struct err *err)
{
    struct kube_ref ref = {
        .resource = &kube_pods,
        .namespace = json_string_at(pod, "metadata.namespace"),
        .name = json_string_at(pod, "metadata.name"),
        .subresource = "eviction",
    };
    /* By now, a StatefulSet may have given the name to a pod on another Node. */
    json_auto_t *eviction =
        json_pack("{s:s, s:s, s:{s:s*, s:s*}, s:{s:{s:s*}}}", "apiVersion", "policy/v1", "kind",
                  "Eviction", "metadata", "name", ref.name, "namespace", ref.namespace,
                  "deleteOptions", "preconditions", "uid", json_string_at(pod, "metadata.uid"));
    /* After a conflict, the next look tells whether the pod is still there. */
    if (kube_create(client, ref, eviction, NULL, err) == 0 || err->kind == ERR_CONFLICT)
        return HOLD_TERMINATING;
    if (err->kind == ERR_NOT_FOUND)
        return HOLD_NONE;
    /* A 429 for one budget, and a 500 for several. Both statuses have other causes too. */
    if (strstr(err->text, "disruption budget") || strstr(err->text, "PodDisruptionBudget"))
        return HOLD_BUDGET;
    /* A namespace that is being deleted takes no evictions, and deletes its pods itself. */
    if (err->kind == ERR_DENIED && strstr(err->text, "being terminated"))
        return HOLD_TERMINATING;
    return HOLD_ERROR;
}

static enum hold release_pod(struct kube_client *client, const json_t *pod, struct err *err)
{
    if (belongs_to_node(pod))
        return HOLD_NONE;
    /* This is the end of the grace period, not the time of the request. */
    int64_t due_ms = timestamp_or_zero(json_string_at(pod, "metadata.deletionTimestamp"));
    if (!due_ms)
        return evict(client, pod, err);
    return clock_wall_ms() < due_ms + TERMINATION_MARGIN_MS ? HOLD_TERMINATING : HOLD_NONE;
}

static char *describe(struct kube_client *client, const json_t *pod, enum hold hold)
{
    AUTO_FREE char *budgets = hold == HOLD_BUDGET ? budget_describe(client, pod) : NULL;
    return xasprintf("pod %s/%s, %s%s", text_or(json_string_at(pod, "metadata.namespace"), ""),
                     text_or(json_string_at(pod, "metadata.name"), ""),
                     budgets ? "under " : "which is shutting down", text_or(budgets, ""));
}

static int evict_all(struct kube_client *client, const char *node, char **held_by, struct err *err)
{
    AUTO_FREE char *on_node = xasprintf("spec.nodeName=%s", node);
    json_auto_t *pods = NULL;
    if (kube_list_all(client, (struct kube_selector){ &kube_pods, .fields = on_node }, &pods, err) <
        0)
        return -1;

    /* One pod that cannot go does not keep the others. */
    enum hold worst = HOLD_NONE;
    const json_t *holder = NULL;
    JSON_EACH(pod, pods) {
        struct err why = { 0 };
        enum hold hold = release_pod(client, pod, &why);
        if (hold > worst) {
            worst = hold;
            holder = pod;
            *err = why;
        }
    }
    if (worst == HOLD_ERROR)
        return -1;
    *held_by = holder ? describe(client, holder, worst) : NULL;
    return 0;
}

int kubernetes_drain(struct join *join, const char *name, char **held_by, struct err *err)
{
    struct kube_client *client = ((struct target *)join)->client;
    json_auto_t *cordon = json_pack("{s:{s:b}}", "spec", "unschedulable", true);
    if (kube_patch(client, node_named(name), cordon, NULL, err) == 0)
        return evict_all(client, name, held_by, err);
    if (err->kind != ERR_NOT_FOUND)
        return -1;
    *held_by = NULL;
    return 0;
}
