#include "reconcilers/join/kubernetes/labels.h"

#include "base/json.h"
#include "base/text.h"

#define APPLIED_LABELS "gpufleet.dev/labels"
#define APPLIED_TAINTS "gpufleet.dev/taints"

static bool is_under(const char *key, const char *domain)
{
    AUTO_FREE char *prefix = xstrndup(key, strcspn(key, "/"));
    AUTO_FREE char *suffix = xasprintf(".%s", domain);
    return strchr(key, '/') && (text_equal(prefix, domain) || text_ends_with(prefix, suffix));
}

/* A few more are allowed, by name. They can wait for the patch. */
static bool may_kubelet_set(const char *key)
{
    if (is_under(key, "node.kubernetes.io") || is_under(key, "kubelet.kubernetes.io"))
        return true;
    return !is_under(key, "kubernetes.io") && !is_under(key, "k8s.io");
}

void labels_for_kubelet(const json_t *labels, struct strlist *out)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)labels, key, value) {
        AUTO_FREE char *pair = xasprintf("%s=%s", key, text_or(json_string_value(value), ""));
        /* The kubelet splits its option at commas, and no valid label has one. */
        if (may_kubelet_set(key) && !strchr(pair, ','))
            strlist_add(out, pair);
    }
}

/* A Node has at most one taint of a key and an effect. */
static char *taint_identity(const json_t *taint)
{
    return xasprintf("%s:%s", text_or(json_string_at(taint, "key"), ""),
                     text_or(json_string_at(taint, "effect"), ""));
}

static void record_list(json_t *annotations, const char *key, struct strlist *list)
{
    strlist_sort(list);
    AUTO_FREE char *text = strlist_join(list, ",");
    json_set_text(annotations, key, text);
}

json_t *labels_record(const struct joiner *joiner)
{
    AUTO_CLEAR(strlist) struct strlist labels = { 0 };
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)joiner->labels, key, value)
        strlist_add(&labels, key);

    AUTO_CLEAR(strlist) struct strlist taints = { 0 };
    JSON_EACH(taint, (json_t *)joiner->taints) {
        AUTO_FREE char *identity = taint_identity(taint);
        strlist_add(&taints, identity);
    }

    json_t *annotations = json_object();
    record_list(annotations, APPLIED_LABELS, &labels);
    record_list(annotations, APPLIED_TAINTS, &taints);
    return annotations;
}

/* Everything that is or was ours, by the records in an array of annotations. */
static void read_records(json_t *records, const char *key, struct strlist *out)
{
    JSON_EACH(annotations, records)
        strlist_split(out, json_string_value(json_object_get(annotations, key)), ",");
}

/* The merge patch that makes each of `keys` in `present` what it is in `wanted`. */
static json_t *difference(const json_t *present, const json_t *wanted, const struct strlist *keys)
{
    json_t *patch = json_object();
    EACH(key, keys) {
        const json_t *now = json_object_get(present, *key);
        const json_t *then = json_object_get(wanted, *key);
        if ((now || then) && !json_equal(now, then))
            json_object_set_new(patch, *key, then ? json_deep_copy(then) : json_null());
    }
    return patch;
}

static bool has_taint(json_t *taints, const json_t *wanted)
{
    AUTO_FREE char *identity = taint_identity(wanted);
    JSON_EACH(taint, taints) {
        AUTO_FREE char *other = taint_identity(taint);
        if (text_equal(identity, other) && text_equal(text_or(json_string_at(taint, "value"), ""),
                                                      text_or(json_string_at(wanted, "value"), "")))
            return true;
    }
    return false;
}

/* The whole new list, or NULL if it would not change. One that stays keeps its timeAdded. */
static json_t *retaint(json_t *present, json_t *wanted, const struct strlist *ours)
{
    json_auto_t *taints = json_array();
    JSON_EACH(taint, present) {
        AUTO_FREE char *identity = taint_identity(taint);
        if (!strlist_has(ours, identity) || has_taint(wanted, taint))
            json_array_append(taints, taint);
    }
    bool is_changed = json_array_size(taints) != json_array_size(present);
    JSON_EACH(taint, wanted) {
        if (has_taint(taints, taint))
            continue;
        json_array_append_new(taints, json_deep_copy(taint));
        is_changed = true;
    }
    return is_changed ? TAKE(taints) : NULL;
}

json_t *labels_patch(const json_t *node, const json_t *token, const struct joiner *joiner)
{
    json_t *recorded = json_at(node, "metadata.annotations");
    json_auto_t *record = labels_record(joiner);
    json_auto_t *records =
        json_pack("[O, O?, O?]", record, recorded, json_at(token, "metadata.annotations"));
    AUTO_CLEAR(strlist) struct strlist our_labels = { 0 };
    AUTO_CLEAR(strlist) struct strlist our_taints = { 0 };
    AUTO_CLEAR(strlist) struct strlist our_annotations = { 0 };
    read_records(records, APPLIED_LABELS, &our_labels);
    read_records(records, APPLIED_TAINTS, &our_taints);
    strlist_split(&our_annotations, APPLIED_LABELS " " APPLIED_TAINTS, " ");

    json_auto_t *annotations = difference(recorded, record, &our_annotations);
    json_auto_t *labels = difference(json_at(node, "metadata.labels"), joiner->labels, &our_labels);
    json_auto_t *taints =
        retaint(json_at(node, "spec.taints"), (json_t *)joiner->taints, &our_taints);
    if (json_object_size(annotations) == 0 && json_object_size(labels) == 0 && !taints)
        return NULL;

    /* A merge patch replaces the list of taints whole, so it must be the list that was read. */
    const char *version = taints ? json_string_at(node, "metadata.resourceVersion") : NULL;
    return json_pack("{s:{s:s*, s:O, s:O}, s:{s:O*}}", "metadata", "resourceVersion", version,
                     "annotations", annotations, "labels", labels, "spec", "taints", taints);
}
