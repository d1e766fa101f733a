#include "reconcilers/api/fields.h"

#include "base/digest.h"
#include "base/duration.h"
#include "base/text.h"

struct reported reported_decode(const json_t *json)
{
    return (struct reported){
        .status = json_incref(json_at(json, "status")),
        .readiness = readiness_decode(json_at(json, "status.conditions")),
    };
}

void reported_clear(struct reported *reported)
{
    json_decref(reported->status);
    readiness_clear(&reported->readiness);
}

bool annotation_is_true(const json_t *json, const char *name)
{
    const json_t *value = json_object_get(json_at(json, "metadata.annotations"), name);
    return text_equal_nocase(json_string_value(value), "true");
}

int field_duration(const json_t *spec, const char *path, int64_t *duration_ms, struct err *err)
{
    const char *text = json_string_at(spec, path);
    if (text && duration_parse(text, duration_ms, err) < 0)
        return err_wrap(err, "%s", path);
    return 0;
}

char *neighbour_key(const struct kube_object *neighbour, const char *name)
{
    return text_is_empty(name) ? NULL : xasprintf("%s/%s", neighbour->namespace, name);
}

char *fields_digest(const json_t *value)
{
    AUTO_SECRET char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    const char *hashed = text_or(text, "null");
    AUTO_FREE char *hex = digest_sha256_hex(hashed, strlen(hashed));
    return xasprintf("v1:%.16s", hex);
}

const char *index_by_namespace(const struct kube_object *object)
{
    return object->namespace;
}
