#include "cmd/keyring.h"

#include "backends/remote/key.h"
#include "base/text.h"

int keyring_get(struct keyring keyring, const struct kube_object *reader, const char *name,
                struct secret **out, struct err *err)
{
    AUTO_FREE char *key = neighbour_key(reader, name);
    struct kube_object *found =
        keyring.given ? kube_object_ref(objects_find(keyring.given, key)) : NULL;
    if (!found &&
        lookup_one(keyring.client, &secret_kind, reader->namespace, name, &found, err) < 0)
        return err->kind == ERR_DENIED
                   ? err_set(err, ERR_DENIED, "you may not read Secret %s", name)
                   : -1;
    *out = (struct secret *)found;
    return 0;
}

int keyring_ssh_key(struct keyring keyring, const struct backend *backend, char **out,
                    struct err *err)
{
    AUTO(secret) struct secret *secret = NULL;
    if (keyring_get(keyring, &backend->object, backend->ssh_secret_name, &secret, err) < 0)
        return -1;
    const char *key = json_string_at(secret->values, "ssh-privatekey");
    if (text_is_empty(key))
        return err_set(err, ERR_INVALID, "Secret %s has no key ssh-privatekey",
                       backend->ssh_secret_name);
    *out = ssh_key_clean_private(key);
    return 0;
}
