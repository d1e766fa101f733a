#include "reconcilers/api/secret.h"

#include "base/encode.h"
#include "base/text.h"

static void decode(struct kube_object *object, const json_t *json)
{
    struct secret *secret = (struct secret *)object;
    secret->values = json_object();

    const char *key;
    json_t *value;
    json_object_foreach(json_at(json, "data"), key, value) {
        AUTO_CLEAR(buf) struct buf bytes = { 0 };
        struct err ignored;
        if (base64_decode(text_or(json_string_value(value), ""), &bytes, &ignored) == 0 &&
            strlen(buf_text(&bytes)) == bytes.len)
            json_object_set_new(secret->values, key, json_string(buf_text(&bytes)));
    }
    /* Only a manifest that was never stored has these. */
    json_object_update(secret->values, json_at(json, "stringData"));
}

static void clear(struct kube_object *object)
{
    json_decref(((struct secret *)object)->values);
}

const struct kube_kind secret_kind = {
    .resource = &kube_secrets,
    .size = sizeof(struct secret),
    .decode = decode,
    .clear = clear,
};

json_t *secret_trimmed_values(const struct secret *secret)
{
    json_t *trimmed = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(secret->values, key, value) {
        AUTO_SECRET char *text = text_trimmed(text_or(json_string_value(value), ""));
        json_set_text(trimmed, key, text);
    }
    return trimmed;
}
