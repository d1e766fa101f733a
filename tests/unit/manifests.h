/* Objects for unit tests, from the YAML of their spec. */
#pragma once

#include "base/yaml.h"
#include "kube/object.h"
#include "unit.h"

/* An object in the namespace "ns". `spec` is the inside of a flow mapping: "nodes: 2, image: x". */
static inline void *object_from(const struct kube_kind *kind, const char *name, const char *spec)
{
    AUTO_FREE char *text =
        xasprintf("{metadata: {namespace: ns, name: %s}, spec: {%s}}", name, spec);
    json_auto_t *json = NULL;
    struct err err;
    if (yaml_parse(text, strlen(text), &json, &err) < 0)
        fail_msg("%s: %s", spec, err.text);
    return kube_object_decode(kind, json);
}
