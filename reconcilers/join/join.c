#include "reconcilers/join/join.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "reconcilers/join/main.sh.h"
#include "reconcilers/join/method.h"

static const struct join_method *const methods[] = { &gpustack_method, &kubernetes_method };

void join_secret_names(const json_t *spec, struct strlist *out)
{
    static const char *const paths[] = {
        "gpustack.apiKeySecretRef.name",
        "kubernetes.kubeconfigSecretRef.name",
        "kubernetes.tokenSecretRef.name",
    };
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        const char *name = json_string_at(spec, paths[i]);
        if (!text_is_empty(name))
            strlist_add_once(out, name);
    }
}

/* NULL unless the spec names exactly one. */
static const struct join_method *method_of(const json_t *spec)
{
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (json_object_size(spec) == 1 && json_object_get(spec, methods[i]->name))
            return methods[i];
    return NULL;
}

int join_open(const json_t *spec, const json_t *secrets, const struct policy *policy,
              struct join **out, struct err *err)
{
    const struct join_method *method = method_of(spec);
    if (!method)
        return err_set(err, ERR_INVALID, "join must have exactly one of gpustack and kubernetes");

    struct join_settings settings = { json_object_get(spec, method->name), secrets, policy };
    if (method->open(&settings, out, err) < 0)
        return err_wrap(err, "join.%s", method->name);
    (*out)->method = method;
    return 0;
}

void member_report_free(void *report)
{
    struct member_report *member = report;
    if (!member)
        return;
    free(member->message);
    json_decref(member->labels);
    free(member);
}

int join_survey(struct join *join, struct map *reports, struct err *err)
{
    struct map found = { 0 };
    if (join->method->survey(join, &found, err) < 0) {
        map_clear_with(&found, member_report_free);
        return -1;
    }
    MAP_EACH(entry, &found)
        member_report_free(map_put(reports, entry->key, entry->value));
    map_clear(&found);
    return 0;
}

int join_admit(struct join *join, const struct joiner *joiner, char **script, struct err *err)
{
    const struct gpu *gpu = &joiner->hardware.gpu;
    AUTO_CLEAR(buf) struct buf text = { 0 };
    script_set(&text, "machine", joiner->name);
    script_set(&text, "gpu_vendor", gpu->count > 0 ? gpu_vendor_name(gpu->vendor) : NULL);
    if (join->method->admit(join, joiner, &text, err) < 0)
        return -1;
    buf_puts(&text, main_sh);
    *script = buf_take(&text);
    return 0;
}

bool join_needs_docker(const struct join *join)
{
    return join->method->needs_docker;
}

int join_settle(struct join *join, const struct joiner *joiner, struct err *err)
{
    return join->method->settle(join, joiner, err);
}

int join_drain(struct join *join, const char *name, char **held_by, struct err *err)
{
    return join->method->drain(join, name, held_by, err);
}

int join_remove(struct join *join, const char *name, struct err *err)
{
    return join->method->remove(join, name, err);
}
