/* The Secrets that a command may use: those in its manifests, then those that its user may read. */
#pragma once

#include "cmd/lookup.h"
#include "reconcilers/api/backend.h"
#include "reconcilers/api/secret.h"

struct keyring {
    struct kube_client *client;
    const struct kube_object_list *given; /* or NULL */
};

/* The Secret of this name in the namespace of `reader`. */
int keyring_get(struct keyring keyring, const struct kube_object *reader, const char *name,
                struct secret **out, struct err *err);
/* The key that the controller logs in with. Free it with secret_free. */
int keyring_ssh_key(struct keyring keyring, const struct backend *backend, char **out,
                    struct err *err);
