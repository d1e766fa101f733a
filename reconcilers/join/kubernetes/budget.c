#include "reconcilers/join/kubernetes/budget.h"

#include "base/json.h"
#include "base/text.h"
#include "kube/api.h"

static const struct kube_resource budgets = { "policy/v1", "PodDisruptionBudget",
                                              "poddisruptionbudgets" };

static bool meets(const json_t *labels, const json_t *expression)
{
    const char *key = text_or(json_string_at(expression, "key"), "");
    const char *test = json_string_at(expression, "operator");
    const json_t *label = json_object_get(labels, key);
    bool is_listed = false;
    JSON_EACH(value, json_at(expression, "values"))
        is_listed |= json_equal(value, label);

    if (text_equal(test, "In"))
        return is_listed;
    if (text_equal(test, "NotIn"))
        return !is_listed;
    return text_equal(test, label ? "Exists" : "DoesNotExist");
}

/* An empty selector selects every pod, and a missing one none. */
static bool selects(const json_t *selector, const json_t *labels)
{
    const char *key;
    const json_t *value;
    json_object_foreach(json_at(selector, "matchLabels"), key, value)
        if (!json_equal(value, json_object_get(labels, key)))
            return false;
    JSON_EACH(expression, json_at(selector, "matchExpressions"))
        if (!meets(labels, expression))
            return false;
    return json_is_object(selector);
}

char *budget_describe(struct kube_client *client, const json_t *pod)
{
    struct kube_selector nearby = { &budgets,
                                    .namespace = json_string_at(pod, "metadata.namespace") };
    json_auto_t *all = NULL;
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    struct err ignored;
    if (kube_list_all(client, nearby, &all, &ignored) == 0)
        JSON_EACH(budget, all)
            if (selects(json_at(budget, "spec.selector"), json_at(pod, "metadata.labels")))
                strlist_add(&names, text_or(json_string_at(budget, "metadata.name"), ""));

    if (names.len == 0)
        return xstrdup("a disruption budget");
    AUTO_FREE char *list = strlist_join(&names, " and ");
    if (names.len == 1)
        return xasprintf("disruption budget %s", list);
    return xasprintf("disruption budgets %s (a pod with more than one cannot be evicted)", list);
}
