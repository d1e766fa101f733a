#include "cmd/plan/applied_objects.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/cli/warn.h"
#include "cmd/client/secret_lookup.h"
#include "cmd/client/spend_query.h"
#include "cmd/plan/dry_run.h"
#include "cmd/plan/runs.h"
#include "reconcilers/api/budget.h"
#include "reconcilers/api/cluster.h"
#include "reconcilers/api/env.h"
#include "reconcilers/api/instance.h"
#include "reconcilers/api/names.h"
#include "reconcilers/api/placement_group.h"
#include "reconcilers/api/volume.h"

static MUST_CHECK int read_namespace(struct kube_client *client, const char *namespace,
                                     struct applied_objects *applied, struct err *err)
{
    if (lookup_all(client, &fleet_kind, namespace, NULL, &applied->fleets, err) < 0 ||
        lookup_all(client, &backend_kind, namespace, NULL, &applied->backends, err) < 0 ||
        lookup_all(client, &cluster_kind, namespace, NULL, &applied->clusters, err) < 0 ||
        lookup_all(client, &instance_kind, namespace, NULL, &applied->instances, err) < 0)
        return -1;
    if (lookup_all(client, &volume_kind, namespace, NULL, &applied->volumes, err) < 0)
        return -1;
    return lookup_all(client, &placement_group_kind, namespace, NULL, &applied->groups, err);
}

/* The plan goes on without it: the installation may be older, or the user may not read it. */
static void read_spend(struct kube_client *client, const char *namespace,
                       struct applied_objects *applied)
{
    struct spend_sources sources = { applied->fleets, applied->instances,
                                     .volumes = applied->volumes };
    AUTO_CLEAR(metering) struct metering metering = { 0 };
    struct map_entry *slot = map_entry(&applied->spends, namespace);
    struct err why;
    if (lookup_all(client, &budget_kind, namespace, NULL, &applied->budgets, &why) < 0 ||
        lookup_all(client, &usage_kind, namespace, LABEL_CURRENT, &sources.currents, &why) < 0 ||
        spend_sources_meter(&sources, namespace, applied->read_wall_ms, &metering, &why) < 0) {
        warn_user("the plan leaves out what %s has spent, and so its monthly limits: %s", namespace,
                  why.text);
    } else {
        slot->value = xmalloc(sizeof(struct spend));
        *(struct spend *)slot->value = metering.spend;
    }
    kube_object_list_clear(&sources.currents);
}

/* The plan goes on without them, as it does without what was spent. */
static void read_runs(struct kube_client *client, const char *namespace,
                      struct applied_objects *applied)
{
    struct err why;
    if (lookup_all_if_installed(client, &run_kind, namespace, &applied->all_runs, &why) < 0)
        warn_user("the plan leaves out the Runs of %s: %s", namespace, why.text);
}

/* They are in the controller's namespace, which is not known here. */
static void read_retain_records(struct kube_client *client, struct applied_objects *applied)
{
    struct kube_selector selector = { &kube_config_maps, .labels = LABEL_RETAIN };
    struct err ignored; /* the plan warns where it matters */
    IGNORE_FAILURE(kube_list_all(client, selector, &applied->retain_records, &ignored));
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
        return as_backend(object)->invalid;
    if (object->kind == &run_kind)
        return as_run(object)->invalid;
    if (object->kind != &fleet_kind)
        return NULL;
    /* The schema checks this too, but the dry run may not have been allowed. */
    const struct fleet *fleet = as_fleet(object);
    const json_t *nodes = json_at(fleet->spec, "nodes");
    if (nodes && (!json_is_integer(nodes) || json_integer_value(nodes) < 0 ||
                  json_integer_value(nodes) > FLEET_MAX_NODES))
        return "nodes: must be a whole number from 0 to 5000";
    return fleet->invalid;
}

static MUST_CHECK int apply(struct kube_client *client, const struct manifest *manifest,
                            struct applied_objects *applied, struct err *err)
{
    if (manifest->kind->resource == &kube_config_maps)
        return 0;
    /* A Secret is sent nowhere but to its cloud. */
    if (manifest->kind == &secret_kind) {
        put(&applied->secrets, kube_object_decode(&secret_kind, manifest->json));
        return 0;
    }
    AUTO(kube_object) struct kube_object *object = NULL;
    if (dry_run_apply(client, manifest, &object, err) < 0)
        return -1;
    if (fault_of(object))
        return err_set(err, ERR_INVALID, "%s", fault_of(object));

    if (manifest->kind == &run_kind) {
        AUTO_CLEAR(manifest) struct manifest fleet = { 0 };
        bool has_fleet = planned_run_fleet(as_run(object), &fleet);
        put(&applied->all_runs, kube_object_ref(object));
        put(&applied->runs, TAKE(object));
        return has_fleet ? apply(client, &fleet, applied, err) : 0;
    }
    if (manifest->kind == &fleet_kind)
        map_entry(&applied->named_fleets, object->key);
    put(manifest->kind == &fleet_kind     ? &applied->fleets
        : manifest->kind == &budget_kind  ? &applied->budgets
        : manifest->kind == &backend_kind ? &applied->backends
                                          : &applied->clusters,
        TAKE(object));
    return 0;
}

static MUST_CHECK int get_secret(void *lookup, const struct fleet *fleet, const char *name,
                                 struct secret **out, struct err *err)
{
    return secret_lookup_get(*(struct secret_lookup *)lookup, &fleet->object, name, out, err);
}

/* The plan goes on without a Secret, since another program may be about to make it. */
static void read_env(struct secret_lookup lookup, const struct fleet *fleet, json_t *envs)
{
    json_t *env = NULL;
    struct err why;
    if (env_resolve(fleet, get_secret, &lookup, &env, &why) == 0)
        json_object_set_new(envs, fleet->object.key, env);
    else if (why.kind == ERR_NOT_FOUND)
        warn_user("Fleet %s starts and replaces nothing until this is fixed: %s",
                  fleet->object.name, why.text);
}

int applied_objects_read(struct kube_client *client, const struct manifest_list *manifests,
                         struct applied_objects *out, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist namespaces = { 0 };
    EACH(manifest, manifests)
        strlist_add_once(&namespaces, json_string_at(manifest->json, "metadata.namespace"));
    EACH(namespace, &namespaces)
        if (read_namespace(client, *namespace, out, err) < 0)
            return -1;
    out->read_wall_ms = clock_wall_ms();
    EACH(namespace, &namespaces) {
        read_spend(client, *namespace, out);
        read_runs(client, *namespace, out);
    }
    read_retain_records(client, out);

    size_t invalid = 0;
    EACH(manifest, manifests) {
        if (apply(client, manifest, out, err) == 0)
            continue;
        err_prefix(err, "%s", manifest->origin);
        if (err->kind != ERR_INVALID)
            return -1;
        fprintf(stderr, "%s\n", err->text);
        invalid++;
    }
    if (invalid)
        return err_set(err, ERR_INVALID, "%zu manifest%s invalid", invalid,
                       invalid == 1 ? " is" : "s are");

    EACH(run, &out->runs)
        planned_run_check_secrets(client, out, as_run(*run));
    out->envs = json_object();
    EACH(fleet, &out->fleets)
        read_env((struct secret_lookup){ client, &out->secrets }, as_fleet(*fleet), out->envs);
    return 0;
}

void applied_objects_clear(struct applied_objects *applied)
{
    kube_object_list_clear(&applied->backends);
    kube_object_list_clear(&applied->clusters);
    kube_object_list_clear(&applied->fleets);
    kube_object_list_clear(&applied->instances);
    kube_object_list_clear(&applied->volumes);
    kube_object_list_clear(&applied->groups);
    kube_object_list_clear(&applied->secrets);
    kube_object_list_clear(&applied->runs);
    kube_object_list_clear(&applied->all_runs);
    kube_object_list_clear(&applied->budgets);
    map_clear_with(&applied->spends, free);
    map_clear(&applied->named_fleets);
    json_decref(applied->envs);
    json_decref(applied->retain_records);
}
