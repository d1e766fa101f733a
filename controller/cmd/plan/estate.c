#include "cmd/plan/estate.h"

#include <stdio.h>

#include "base/text.h"
#include "cmd/keyring.h"
#include "cmd/plan/rehearsal.h"
#include "cmd/warn.h"
#include "reconcilers/api/cluster.h"
#include "reconcilers/api/group.h"
#include "reconcilers/api/instance.h"

static int read_namespace(struct kube_client *client, const char *namespace, struct estate *estate,
                          struct err *err)
{
    if (lookup_all(client, &fleet_kind, namespace, NULL, &estate->fleets, err) < 0 ||
        lookup_all(client, &backend_kind, namespace, NULL, &estate->backends, err) < 0 ||
        lookup_all(client, &cluster_kind, namespace, NULL, &estate->clusters, err) < 0 ||
        lookup_all(client, &instance_kind, namespace, NULL, &estate->instances, err) < 0)
        return -1;
    return lookup_all(client, &placement_group_kind, namespace, NULL, &estate->groups, err);
}

static void put(struct kube_object_list *list, struct kube_object *object)
{
    EACH(slot, list) {
        if (text_equal((*slot)->key, object->key)) {
            kube_object_unref(*slot);
            *slot = object;
            return;
        }
    }
    *PUSH(list) = object;
    objects_sort(list);
}

/* What the controller would call InvalidSpec. */
static const char *fault_of(const struct kube_object *object)
{
    if (object->kind == &backend_kind)
        return ((const struct backend *)object)->invalid;
    if (object->kind != &fleet_kind)
        return NULL;
    /* The schema says so too, but it may not have been asked. */
    const struct fleet *fleet = (const struct fleet *)object;
    const json_t *nodes = json_at(fleet->spec, "nodes");
    if (nodes && (!json_is_integer(nodes) || json_integer_value(nodes) < 0 ||
                  json_integer_value(nodes) > FLEET_MOST_NODES))
        return "nodes: must be a whole number from 0 to 5000";
    return fleet->invalid;
}

static int apply(struct kube_client *client, const struct manifest *manifest, struct estate *estate,
                 struct err *err)
{
    /* A Secret is sent nowhere but to its cloud. */
    if (manifest->kind == &secret_kind) {
        put(&estate->secrets, kube_object_decode(&secret_kind, manifest->json));
        return 0;
    }
    AUTO(kube_object) struct kube_object *object = NULL;
    if (rehearse(client, manifest, &object, err) < 0)
        return -1;
    if (fault_of(object))
        return err_set(err, ERR_INVALID, "%s", fault_of(object));

    if (manifest->kind == &fleet_kind)
        map_entry(&estate->named_fleets, object->key);
    put(manifest->kind == &fleet_kind     ? &estate->fleets
        : manifest->kind == &backend_kind ? &estate->backends
                                          : &estate->clusters,
        TAKE(object));
    return 0;
}

static void warn_of_missing_secrets(struct keyring keyring, const struct fleet *fleet)
{
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    fleet_secret_names(fleet, &names);
    EACH(name, &names) {
        AUTO(secret) struct secret *secret = NULL;
        struct err why;
        if (keyring_get(keyring, &fleet->object, *name, &secret, &why) < 0 &&
            why.kind == ERR_NOT_FOUND)
            warn_user("Fleet %s starts nothing while %s", fleet->object.name, why.text);
    }
}

int estate_read(struct kube_client *client, const struct manifest_list *manifests,
                struct estate *out, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist namespaces = { 0 };
    EACH(manifest, manifests)
        strlist_add_once(&namespaces, json_string_at(manifest->json, "metadata.namespace"));
    EACH(namespace, &namespaces)
        if (read_namespace(client, *namespace, out, err) < 0)
            return -1;

    size_t refused = 0;
    EACH(manifest, manifests) {
        if (apply(client, manifest, out, err) == 0)
            continue;
        err_prefix(err, "%s", manifest->origin);
        if (err->kind != ERR_INVALID)
            return -1;
        fprintf(stderr, "%s\n", err->text);
        refused++;
    }
    if (refused)
        return err_set(err, ERR_INVALID, "%zu manifest%s invalid", refused,
                       refused == 1 ? " is" : "s are");

    EACH(fleet, &out->fleets)
        warn_of_missing_secrets((struct keyring){ client, &out->secrets },
                                (const struct fleet *)*fleet);
    return 0;
}

void estate_clear(struct estate *estate)
{
    kube_object_list_clear(&estate->backends);
    kube_object_list_clear(&estate->clusters);
    kube_object_list_clear(&estate->fleets);
    kube_object_list_clear(&estate->instances);
    kube_object_list_clear(&estate->groups);
    kube_object_list_clear(&estate->secrets);
    map_clear(&estate->named_fleets);
}
