#include "cmd/status/overview.h"

#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/lookup.h"
#include "reconcilers/api/backend.h"
#include "reconcilers/api/cluster.h"
#include "reconcilers/api/instance.h"

struct objects {
    struct kube_object_list clusters, fleets, instances, backends;
};

static void objects_clear(struct objects *all)
{
    kube_object_list_clear(&all->clusters);
    kube_object_list_clear(&all->fleets);
    kube_object_list_clear(&all->instances);
    kube_object_list_clear(&all->backends);
}

static int read_objects(const struct connection *connection, const char *fleet_name,
                        struct objects *all, struct err *err)
{
    struct kube_client *client = connection->client;
    const char *namespace = connection->namespace;
    if (lookup_all(client, &fleet_kind, namespace, NULL, &all->fleets, err) < 0 ||
        lookup_all(client, &cluster_kind, namespace, NULL, &all->clusters, err) < 0 ||
        (fleet_name
             ? lookup_machines(connection, fleet_name, &all->instances, err)
             : lookup_all(client, &instance_kind, namespace, NULL, &all->instances, err)) < 0)
        return -1;
    /* Fleets make sense without their Backends, which not everyone may see. */
    if (lookup_all(client, &backend_kind, namespace, NULL, &all->backends, err) < 0 &&
        err->kind != ERR_DENIED)
        return -1;
    return 0;
}

static json_t *describe(const struct kube_object *object, const struct reported *reported)
{
    const struct readiness *readiness = &reported->readiness;
    bool is_seen = readiness->standing != STANDING_UNREPORTED &&
                   json_int_at(reported->status, "observedGeneration", -1) >= object->generation;
    bool is_ready = is_seen && readiness->standing == STANDING_READY && !object->deleted_ms;
    const char *reason = is_seen ? readiness->reason : "Pending";
    return json_pack("{s:s, s:s, s:b, s:b, s:s, s:s}", "namespace", object->namespace, "name",
                     object->name, "ready", is_ready, "stalled",
                     is_seen && readiness->standing == STANDING_STALLED, "reason",
                     object->deleted_ms ? "Deleting" : text_or(reason, ""), "message",
                     is_seen ? text_or(readiness->message, "") : "waiting for the controller");
}

static void start_totals(json_t *group, const char *members)
{
    json_object_update_new(group, json_pack("{s:i, s:i, s:i, s:[]}", "wantedNodes", 0, "readyNodes",
                                            0, "hourlyCost", 0, members));
}

static void add_count(json_t *group, const char *key, int64_t count)
{
    json_object_set_new(group, key, json_integer(json_int_at(group, key, 0) + count));
}

static void add_cost(json_t *group, int64_t cost)
{
    if (cost != MONEY_NONE)
        json_object_set_new(group, "hourlyCost",
                            money_to_json(money_from_json(json_at(group, "hourlyCost")) + cost));
}

static void add_totals(json_t *group, const json_t *fleet)
{
    add_count(group, "wantedNodes", json_int_at(fleet, "wantedNodes", 0));
    add_count(group, "readyNodes", json_int_at(fleet, "readyNodes", 0));
    add_cost(group, money_from_json(json_at(fleet, "hourlyCost")));
}

static void add_machine(json_t *fleet, const struct instance *instance)
{
    const struct instance_status *status = &instance->status;
    const struct offer *offer = &instance->offer;
    bool is_ready = status->phase == PHASE_READY && !instance->object.deleted_ms;
    add_count(fleet, "readyNodes", is_ready);
    add_cost(fleet, offer->price);
    json_array_append_new(
        json_at(fleet, "machines"),
        json_pack(
            "{s:s, s:i, s:b, s:s, s:s, s:s, s:s, s:s?, s:s, s:b, s:o?, s:s?, s:i, s:s?, s:s?}",
            "name", instance->object.name, "index", instance->index, "ready", is_ready, "phase",
            phase_name(status->phase), "message", text_or(status->readiness.message, ""), "backend",
            strchr(instance->backend_key, '/') + 1, "region", offer->region, "zone", offer->zones,
            "instanceType", offer->instance_type, "spot", offer->spot, "price",
            offer->price == MONEY_NONE ? NULL : money_to_json(offer->price), "gpuName",
            offer->hardware.gpu.name, "gpuCount", offer->hardware.gpu.count, "publicAddress",
            status->public_address, "privateAddress", status->private_address));
}

/* By key. */
static json_t *describe_fleets(const struct objects *all, const char *fleet_name)
{
    json_t *fleets = json_object();
    EACH(object, &all->fleets) {
        const struct fleet *fleet = (const struct fleet *)*object;
        if (fleet_name && !text_equal(fleet_name, fleet->object.name))
            continue;
        json_t *described = describe(*object, &fleet->reported);
        add_count(described, "outdatedNodes",
                  json_int_at(fleet->reported.status, "outdatedNodes", 0));
        start_totals(described, "machines");
        bool wants_none = fleet->object.deleted_ms || fleet_is_expired(fleet, clock_wall_ms());
        add_count(described, "wantedNodes", wants_none ? 0 : fleet->nodes);
        json_object_set_new(fleets, fleet->object.key, described);
    }
    EACH(object, &all->instances) {
        const struct instance *instance = (const struct instance *)*object;
        json_t *fleet = *instance->owner ? json_object_get(fleets, instance->fleet_key) : NULL;
        if (fleet)
            add_machine(fleet, instance);
    }
    return fleets;
}

/* Moves the Cluster's members out of `fleets`. */
static json_t *describe_cluster(const struct objects *all, const struct cluster *cluster,
                                json_t *fleets)
{
    json_t *described = describe(&cluster->object, &cluster->reported);
    json_object_update_new(described, json_pack("{s:s?, s:s?}", "backend", cluster->backend,
                                                "region", cluster->region));
    start_totals(described, "fleets");
    EACH(object, &all->fleets) {
        json_t *member = json_object_get(fleets, (*object)->key);
        if (!member || !text_equal(((struct fleet *)*object)->cluster_key, cluster->object.key))
            continue;
        add_totals(described, member);
        json_array_append(json_at(described, "fleets"), member);
        json_object_del(fleets, (*object)->key);
    }
    return described;
}

static json_t *describe_backend(const struct backend *backend)
{
    json_t *described = describe(&backend->object, &backend->reported);
    add_count(described, "orphans",
              (int64_t)json_array_size(json_at(backend->reported.status, "orphans")));
    return described;
}

static bool is_in_use(const struct objects *all, const struct kube_object *backend)
{
    EACH(instance, &all->instances)
        if (text_equal(((struct instance *)*instance)->backend_key, backend->key))
            return true;
    return false;
}

int overview_take(const struct connection *connection, const char *fleet_name, json_t **out,
                  struct err *err)
{
    AUTO_CLEAR(objects) struct objects all = { 0 };
    if (read_objects(connection, fleet_name, &all, err) < 0)
        return -1;

    json_t *overview = json_pack("{s:[], s:[]}", "backends", "clusters");
    start_totals(overview, "fleets");
    json_auto_t *fleets = describe_fleets(&all, fleet_name);
    const char *key;
    json_t *fleet;
    json_object_foreach(fleets, key, fleet)
        add_totals(overview, fleet);
    EACH(object, &all.clusters) {
        json_auto_t *cluster = describe_cluster(&all, (const struct cluster *)*object, fleets);
        if (!fleet_name || json_at(cluster, "fleets.0"))
            json_array_append(json_at(overview, "clusters"), cluster);
    }
    json_object_foreach(fleets, key, fleet)
        json_array_append(json_at(overview, "fleets"), fleet);
    EACH(object, &all.backends)
        if (!fleet_name || is_in_use(&all, *object))
            json_array_append_new(json_at(overview, "backends"),
                                  describe_backend((const struct backend *)*object));
    *out = overview;
    return 0;
}
