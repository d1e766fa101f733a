#include "reconcilers/instance/order.h"

#include <stdlib.h>

#include "base/text.h"
#include "reconcilers/instance/steps.h"
#include "reconcilers/secrets.h"

static int read_secret_value(struct controller *ctl, const struct fleet *fleet,
                             const json_t *reference, json_t **out, struct err *err)
{
    const char *name = text_or(json_string_at(reference, "name"), "");
    const char *key = text_or(json_string_at(reference, "key"), "");
    AUTO(secret) struct secret *secret = NULL;
    if (secrets_get(ctl->secrets, fleet->object.namespace, name, &secret, err) < 0)
        return -1;
    *out = json_incref(json_object_get(secret->values, key));
    if (!*out)
        return err_set(err, ERR_NOT_FOUND, "Secret %s needs the key %s, holding UTF-8 text", name,
                       key);
    return 0;
}

int order_resolve_env(struct controller *ctl, const struct fleet *fleet, json_t **out,
                      struct err *err)
{
    json_auto_t *env = json_object();
    JSON_EACH(variable, json_at(fleet->spec, "env")) {
        const char *name = text_or(json_string_at(variable, "name"), "");
        const json_t *reference = json_at(variable, "secretKeyRef");
        json_t *value =
            reference ? NULL : json_string(text_or(json_string_at(variable, "value"), ""));
        if (reference && read_secret_value(ctl, fleet, reference, &value, err) < 0)
            return err_wrap(err, "env %s", name);
        json_object_set_new(env, name, value);
    }
    *out = TAKE(env);
    return 0;
}

/* Ours come first, for clouds that take only so many, and no tag of the user's replaces one. */
static json_t *tags_of(const struct run *run)
{
    const struct kube_object *fleet = &run->fleet->object;
    json_t *tags = json_pack("{s:s, s:s, s:s}", "gpufleet-owner", run->ctl->owner,
                             "gpufleet-namespace", fleet->namespace, "gpufleet-fleet", fleet->name);
    json_object_update_missing(tags, json_at(run->fleet->spec, "tags"));
    return tags;
}

static void name_volumes(const struct run *run, struct order *order)
{
    EACH(wanted, &run->fleet->volumes) {
        AUTO_FREE char *role = xasprintf("v%zu", order->volumes.len);
        char *name = wanted->keep
                         ? marks_kept_volume_name(order->stem, run->instance->index, wanted->name)
                         : marks_part_name(run->instance->machine_name, role);
        *PUSH(&order->volume_names) = name;
        struct volume *volume = PUSH(&order->volumes);
        *volume = *wanted;
        volume->cloud_name = name;
    }
}

/* The script is kept, so that a create that is repeated is the same create. */
static int admit_to_cluster(struct run *run, struct err *err)
{
    struct attempt *attempt = run->attempt;
    if (!membership_has_join(&run->membership) || attempt->join_script)
        return 0;
    if (!run->membership.join)
        return err_set(err, ERR_RETRY, "Cluster %s is not ready", run->fleet->cluster);
    struct joiner joiner = joiner_of(run);
    if (join_admit(run->membership.join, &joiner, &attempt->join_script, err) < 0)
        return err_wrap(err, "prepare to join Cluster %s", run->fleet->cluster);
    return 0;
}

static void plan_startup(const struct run *run, const struct offer *offer, struct order *order)
{
    const struct fleet *fleet = run->fleet;
    if (run->account.cloud->ssh_public_key)
        strlist_add(&order->ssh_keys, run->account.cloud->ssh_public_key);
    EACH(key, &fleet->ssh_keys)
        strlist_add_once(&order->ssh_keys, *key);

    order->startup = (struct startup_plan){
        .machine_name = run->instance->machine_name,
        .fleet = fleet->object.name,
        .index = run->instance->index,
        .nodes = fleet->nodes,
        .hardware = offer->hardware,
        .ssh_keys = &order->ssh_keys,
        .install_gpu_driver =
            !text_equal(json_string_at(fleet->spec, "gpuDriver.install"), "Never"),
        .gpu_driver_branch = json_string_at(fleet->spec, "gpuDriver.branch"),
        .volumes = &order->volumes,
        .ingress = &fleet->ingress,
        .setup = fleet->setup,
        .env = order->env,
        .join_script = run->attempt->join_script,
        .join_needs_docker = run->membership.join && join_needs_docker(run->membership.join),
    };
}

int order_compose(struct run *run, const struct offer *offer, struct order *order, struct err *err)
{
    const struct fleet *fleet = run->fleet;
    const struct instance *instance = run->instance;
    if (order_resolve_env(run->ctl, fleet, &order->env, err) < 0 || admit_to_cluster(run, err) < 0)
        return -1;
    if (instance->group) {
        order->placed = kube_cache_get(run->ctl->groups.cache, instance->fleet_key);
        if (!order->placed)
            return err_set(err, ERR_RETRY, "its PlacementGroup is missing");
    }
    order->stem = fleet_stem(fleet, run->ctl->owner);
    order->tags = tags_of(run);
    name_volumes(run, order);
    plan_startup(run, offer, order);

    order->launch = (struct launch){
        .name = instance->machine_name,
        .fleet_stem = order->stem,
        .offer = offer,
        .zone = instance->offer.zones,
        .disk_gib = instance->offer.hardware.disk_min_gib,
        .image = fleet->image,
        .reservation = fleet->reservation,
        .tags = order->tags,
        .group = order->placed ? &order->placed->group : NULL,
        .startup = &order->startup,
    };
    return 0;
}

void order_clear(struct order *order)
{
    kube_object_unref(order->placed);
    free(order->stem);
    json_decref(order->tags);
    json_decref(order->env);
    strlist_clear(&order->ssh_keys);
    strlist_clear(&order->volume_names);
    free(order->volumes.items);
}
