/* Kubernetes' Secret. */
#pragma once

#include "reconcilers/api/fields.h"

struct secret {
    struct kube_object object;
    json_t *values; /* keys to decoded strings, without those that are not text */
};

extern const struct kube_kind secret_kind;
DEFINE_AUTO(secret, kube_object_unref)

/* A new object of the values, each without a byte order mark and surrounding white space. */
json_t *secret_trimmed_values(const struct secret *secret);
