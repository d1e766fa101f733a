/*
 * Runs any driver without Kubernetes. Each line of input is a JSON object with a "command", and is
 * answered by one line: what the command gave, "error" if it failed, and the "calls" and "effects"
 * that it cost. Fields are named as in the C structs. tests/drivers/drive.py is the other end.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/common/api/cloud.h"
#include "backends/common/api/json_fields.h"
#include "backends/common/sshclient/key.h"
#include "backends/driver.h"
#include "base/money.h"
#include "base/text.h"
#include "http/http.h"
#include "runtime/metrics.h"

static struct cloud *cloud;
static struct offer_list offers; /* the last that were listed; a launch names one by position */
static bool may_change = true;

static const char *const states[] = { "starting", "running", "stopped", "preempted",
                                      "failed",   "ending",  "queued" };
static const char *const resource_kinds[] = {
    "disk", "address", "key", "firewall", "group", "other"
};
static const char *const stocks[] = { "unknown", "available", "none", "no_quota" };

static json_t *run(const json_t *in);

static int ask_may_change(void *context, struct err *err)
{
    (void)context;
    return may_change ? 0 : err_set(err, ERR_RETRY, "changes are forbidden");
}

static int open_cloud(const json_t *in, json_t *out, struct err *err)
{
    const struct driver *driver = driver_find(json_string_at(in, "type"));
    if (!driver)
        return err_set(err, ERR_INVALID, "there is no such driver");
    const char *given_key = json_string_at(in, "ssh_private_key");
    AUTO_SECRET char *private_key = given_key ? xstrdup(given_key) : ssh_key_generate();
    AUTO_FREE char *public_key = NULL;
    if (ssh_key_public(private_key, &public_key, err) < 0)
        return -1;
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    json_strings_at(in, "regions", &regions);

    AUTO(cloud) struct cloud *predecessor = cloud;
    cloud = cloud_new(&(struct cloud_options){
        .driver = driver,
        .owner = json_string_at(in, "owner"),
        .namespace = json_string_at(in, "namespace"),
        .backend = json_string_at(in, "backend"),
        .settings = json_at(in, "settings"),
        .credentials = json_at(in, "credentials"),
        .endpoint = json_string_at(in, "endpoint"),
        .regions = &regions,
        .requests_per_minute = (int)json_int_at(in, "requests_per_minute", -1),
        .ssh_private_key = private_key,
        .ssh_public_key = public_key,
        .predecessor = predecessor,
        .may_change = ask_may_change,
    });
    json_set_text(out, "name_prefix", cloud->name_prefix);
    json_set_text(out, "ssh_private_key", private_key);
    json_set_text(out, "ssh_public_key", public_key);
    return driver->check ? driver->check(cloud, err) : 0;
}

static int set_may_change(const json_t *in, json_t *out, struct err *err)
{
    (void)out, (void)err;
    may_change = json_bool_at(in, "value", true);
    return 0;
}

static int show_metrics(const json_t *in, json_t *out, struct err *err)
{
    (void)in, (void)err;
    AUTO_CLEAR(buf) struct buf text = { 0 };
    metrics_write(&text);
    json_object_set_new(out, "text", json_string(buf_text(&text)));
    return 0;
}

static int make_names(const json_t *in, json_t *out, struct err *err)
{
    (void)err;
    const char *fleet = json_string_at(in, "fleet");
    int index = json_count_at(in, "index");
    struct scope scope = scope_of_fleet(cloud->scope.owner, cloud->namespace, fleet);
    AUTO_FREE char *name_prefix = naming_prefix(&scope, fleet);
    AUTO_FREE char *machine = naming_new_machine(name_prefix, index);
    AUTO_FREE char *kept =
        naming_kept_volume(name_prefix, index, text_or(json_string_at(in, "volume"), "data"));
    json_set_text(out, "name_prefix", name_prefix);
    json_set_text(out, "machine_name", machine);
    json_set_text(out, "kept_volume", kept);
    return 0;
}

static int identify(const json_t *in, json_t *out, struct err *err)
{
    (void)in;
    AUTO_FREE char *account = NULL;
    int result = cloud->driver->identify(cloud, &account, err);
    json_set_text(out, "account", account);
    return result;
}

static json_t *price_to_json(int64_t price)
{
    return price == MONEY_NONE ? json_null() : money_to_json(price);
}

static json_t *offer_to_json(const struct offer *offer)
{
    return json_pack(
        "{s:i, s:s, s:s, s:s?, s:s?, s:s?, s:o, s:b, s:b, s:s, s:i, s:i, s:i, s:i, s:b, s:o}",
        "position", (int)(offer - offers.items), "region", offer->region, "instance_type",
        offer->instance_type, "zones", offer->zones, "fabrics", offer->fabrics, "detail",
        offer->detail, "price", price_to_json(offer->price), "spot", offer->spot, "flex_start",
        offer->flex_start, "stock", stocks[offer->stock], "minimum_minutes", offer->minimum_minutes,
        "increment_minutes", offer->increment_minutes, "monthly_cap_hours",
        offer->monthly_cap_hours, "disk_max_gib", offer->hardware.disk_max_gib,
        "needs_own_gpu_driver", offer->needs_own_gpu_driver, "hardware",
        hardware_to_json(&offer->hardware));
}

static int list_offers(const json_t *in, json_t *out, struct err *err)
{
    (void)in;
    offer_list_clear(&offers);
    AUTO_CLEAR(strlist) struct strlist warnings = { 0 };
    if (cloud->driver->offers(cloud, &offers, &warnings, err) < 0)
        return -1;
    json_t *items = json_array();
    EACH(offer, &offers)
        json_array_append_new(items, offer_to_json(offer));
    json_object_set_new(out, "offers", items);
    json_object_set_new(out, "warnings", json_from_strlist(&warnings));
    return 0;
}

static int named_offer(const json_t *in, struct offer **out, struct err *err)
{
    int64_t position = json_int_at(in, "offer.position", -1);
    if (position < 0 || (size_t)position >= offers.len)
        return err_set(err, ERR_INVALID, "the offer is not one of those last listed");
    *out = &offers.items[position];
    return 0;
}

static int fit_offer(const json_t *in, json_t *out, struct err *err)
{
    struct offer *offer = NULL;
    AUTO_CLEAR(resources) struct resources wanted = { 0 };
    if (named_offer(in, &offer, err) < 0 ||
        resources_parse(json_at(in, "resources"), &wanted, err) < 0)
        return -1;
    struct offer fit_offered = *offer;
    if (cloud->driver->fit_offer)
        cloud->driver->fit_offer(&fit_offered, &wanted);
    *PUSH(&offers) = fit_offered;
    json_object_set_new(out, "offer", offer_to_json(&offers.items[offers.len - 1]));
    return 0;
}

static int list_regions(const json_t *in, json_t *out, struct err *err)
{
    (void)in;
    if (!cloud->driver->regions)
        return 0;
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    int result = cloud->driver->regions(cloud, &regions, err);
    json_object_set_new(out, "regions", json_from_strlist(&regions));
    return result;
}

static json_t *machine_to_json(const struct machine *m)
{
    return json_pack(
        "{s:s?, s:s?, s:s?, s:s?, s:s?, s:o, s:b, s:s, s:s, s:s?, s:s?, s:s?, s:s?, s:i, s:b, s:b,"
        " s:O?, s:I}",
        "id", m->id, "name", m->name, "region", m->region, "zone", m->zone, "instance_type",
        m->instance_type, "price", price_to_json(m->price), "spot", m->spot, "state",
        states[m->state], "failure", err_kind_name(m->failure), "message", m->message,
        "public_address", m->public_address, "private_address", m->private_address, "ssh_user",
        m->ssh_user, "ssh_port", m->ssh_port, "launching", m->launching, "may_have_volumes",
        m->may_have_volumes, "driver_state", m->driver_state, "created_wall_ms",
        (json_int_t)m->created_wall_ms);
}

/* Only what the controller stores of a machine between steps. */
static struct machine machine_from_json(const json_t *json)
{
    return (struct machine){
        .id = json_id_at(json, "id"),
        .name = xstrdup(text_or(json_string_at(json, "name"), "")),
        .region = json_intern_at(json, "region"),
        .zone = json_intern_at(json, "zone"),
        .instance_type = json_intern_at(json, "instance_type"),
        .price = MONEY_NONE,
        .spot = json_bool_at(json, "spot", false),
        .flex_start = json_bool_at(json, "flex_start", false),
        .launching = json_bool_at(json, "launching", false),
        .may_have_volumes = json_bool_at(json, "may_have_volumes", false),
        .driver_state = json_deep_copy(json_at(json, "driver_state")),
    };
}

static int list_machines(const json_t *in, json_t *out, struct err *err)
{
    AUTO_CLEAR(machine_list) struct machine_list machines = { 0 };
    if (cloud->driver->list(cloud, json_string_at(in, "region"), &machines, err) < 0)
        return -1;
    json_t *items = json_array();
    EACH(machine, &machines)
        json_array_append_new(items, machine_to_json(machine));
    json_object_set_new(out, "machines", items);
    return 0;
}

static int get_or_destroy(const json_t *in, json_t *out, struct err *err)
{
    AUTO_CLEAR(machine) struct machine machine = machine_from_json(json_at(in, "machine"));
    AUTO_CLEAR(strlist) struct strlist spared = { 0 };
    json_strings_at(in, "machine.spared_disks", &spared);
    machine.spared_disks = &spared;
    bool is_get = text_equal(json_string_at(in, "command"), "get");
    int result = (is_get ? cloud->driver->get : cloud->driver->destroy)(cloud, &machine, err);
    json_object_set_new(out, "machine", machine_to_json(&machine));
    return result;
}

static void ingress_clear(struct ingress *ingress)
{
    free(ingress->items);
}

static struct ingress ingress_from_json(json_t *rules)
{
    struct ingress ingress = { 0 };
    JSON_EACH(rule, rules)
        *PUSH(&ingress) = (struct ingress_rule){
            .protocol = json_string_at(rule, "protocol"),
            .first_port = json_count_at(rule, "first_port"),
            .last_port = json_count_at(rule, "last_port"),
            .from = json_string_at(rule, "from"),
        };
    return ingress;
}

static void volume_list_clear(struct volume_list *volumes)
{
    free(volumes->items);
}

static struct volume_list volumes_from_json(json_t *items)
{
    struct volume_list volumes = { 0 };
    JSON_EACH(item, items)
        *PUSH(&volumes) = (struct volume){
            .name = json_string_at(item, "name"),
            .cloud_name = json_string_at(item, "cloud_name"),
            .size_gib = json_count_at(item, "size_gib"),
            .format = json_string_at(item, "format"),
            .mount_path = json_string_at(item, "mount_path"),
            .keep = json_bool_at(item, "keep", false),
            .exists = json_bool_at(item, "exists", false),
        };
    return volumes;
}

static struct cloud_group group_from_json(const json_t *json)
{
    const json_t *fabric = json_at(json, "fabric");
    json_auto_t *hardware = json_pack("{s:O*}", "fabric", fabric);
    return (struct cloud_group){
        .name = json_string_at(json, "name"),
        .region = json_string_at(json, "region"),
        .zone = json_string_at(json, "zone"),
        .instance_type = json_string_at(json, "instance_type"),
        .fabric = hardware_from_json(hardware).fabric,
        .fabric_name = json_string_at(json, "fabric_name"),
        .size = json_count_at(json, "size"),
        .id = json_string_at(json, "id"),
    };
}

static int create_with_plan(const json_t *in, const struct offer *offer,
                            const struct startup_plan *plan, json_t *out, struct err *err)
{
    const json_t *json = json_at(in, "launch");
    struct cloud_group group = group_from_json(json_at(json, "group"));
    bool found_firewall = false;
    struct launch launch = {
        .name = plan->machine_name,
        .fleet_name_prefix = json_string_at(json, "fleet_name_prefix"),
        .offer = offer,
        .zone = json_string_at(json, "zone"),
        .disk_gib = json_count_at(json, "disk_gib"),
        .image = json_string_at(json, "image"),
        .container_image = json_string_at(json, "container_image"),
        .registry_login = json_at(json, "registry_login"),
        .reservation = json_string_at(json, "reservation"),
        .flex_start = { json_int_at(json, "max_run_ms", 0), json_int_at(json, "max_wait_ms", 0) },
        .tags = json_at(json, "tags"),
        .group = group.name ? &group : NULL,
        .startup = plan,
        .found_firewall = &found_firewall,
    };
    AUTO_CLEAR(machine) struct machine machine = machine_from_json(json_at(in, "machine"));
    int result = cloud->driver->create(cloud, &launch, &machine, err);
    json_object_set_new(out, "found_firewall", json_boolean(found_firewall));
    json_object_set_new(out, "machine", machine_to_json(&machine));
    return result;
}

static int create(const json_t *in, json_t *out, struct err *err)
{
    const json_t *json = json_at(in, "launch");
    struct offer *offer = NULL;
    if (named_offer(json, &offer, err) < 0)
        return -1;

    AUTO_CLEAR(strlist) struct strlist keys = { 0 };
    strlist_add(&keys, cloud->ssh_public_key);
    json_strings_at(json, "ssh_keys", &keys);
    AUTO_CLEAR(volume_list) struct volume_list disks = volumes_from_json(json_at(json, "volumes"));
    AUTO_CLEAR(ingress) struct ingress ingress = ingress_from_json(json_at(json, "ingress"));
    struct startup_plan plan = {
        .machine_name = json_string_at(json, "name"),
        .fleet = json_string_at(json, "fleet"),
        .index = json_count_at(json, "index"),
        .nodes = json_count_at(json, "nodes"),
        .hardware = offer->hardware,
        .ssh_keys = &keys,
        .install_gpu_driver = json_bool_at(json, "install_gpu_driver", true),
        .volumes = &disks,
        .ingress = &ingress,
        .setup = json_string_at(json, "setup"),
        .env = json_at(json, "env"),
        .join_script = json_string_at(json, "join_script"),
        .join_needs_docker = json_bool_at(json, "join_needs_docker", false),
    };
    return create_with_plan(in, offer, &plan, out, err);
}

static int list_resources(const json_t *in, json_t *out, struct err *err)
{
    AUTO_CLEAR(cloud_resource_list) struct cloud_resource_list resources = { 0 };
    if (cloud->driver->list_resources &&
        cloud->driver->list_resources(cloud, json_string_at(in, "region"), &resources, err) < 0)
        return -1;
    json_t *items = json_array();
    EACH(resource, &resources)
        json_array_append_new(items, json_pack("{s:s, s:s, s:s, s:s?, s:s?, s:s?}", "kind",
                                               resource_kinds[resource->kind], "id", resource->id,
                                               "name", resource->name, "region", resource->region,
                                               "zone", resource->zone, "detail", resource->detail));
    json_object_set_new(out, "resources", items);
    return 0;
}

static int destroy_resource(const json_t *in, json_t *out, struct err *err)
{
    (void)out;
    AUTO_CLEAR(cloud_resource)
    struct cloud_resource resource = {
        .id = json_id_at(in, "resource.id"),
        .name = xstrdup(json_string_at(in, "resource.name")),
        .region = json_intern_at(in, "resource.region"),
        .zone = json_intern_at(in, "resource.zone"),
        .detail = json_intern_at(in, "resource.detail"),
    };
    while (resource.kind < RESOURCE_OTHER &&
           !text_equal(resource_kinds[resource.kind], json_string_at(in, "resource.kind")))
        resource.kind++;
    if (resource.kind == RESOURCE_OTHER && cloud->driver->gc_unnamed &&
        cloud->driver->gc_unnamed(cloud, err) < 0)
        return -1;
    int result = cloud->driver->destroy_resource(cloud, &resource, err);
    cloud_cache_reset(cloud);
    return result;
}

/* Reads the disk, and then grows it to `size_gib` or keeps it from `machine_name`, if given. */
static int use_disk(const json_t *in, json_t *out, struct err *err)
{
    const struct driver *driver = cloud->driver;
    AUTO_CLEAR(disk)
    struct disk disk = { .resource = {
                             .id = json_id_at(in, "disk.id"),
                             .name = xstrdup(json_string_at(in, "disk.name")),
                             .region = json_intern_at(in, "disk.region"),
                             .zone = json_intern_at(in, "disk.zone"),
                         } };
    if (driver->disk_get(cloud, &disk, err) < 0)
        return -1;
    const struct cloud_resource *resource = &disk.resource;
    json_object_set_new(out, "disk",
                        json_pack("{s:s, s:s, s:s, s:s?, s:s?, s:s?, s:i, s:o, s:b}", "kind",
                                  resource_kinds[resource->kind], "id", resource->id, "name",
                                  resource->name, "region", resource->region, "zone",
                                  resource->zone, "detail", resource->detail, "size_gib",
                                  disk.size_gib, "price", price_to_json(disk.price), "is_attached",
                                  disk.is_attached));

    int size_gib = json_count_at(in, "size_gib");
    const char *machine_name = json_string_at(in, "machine_name");
    if (size_gib && !driver->disk_grow)
        return err_set(err, ERR_INVALID, "the driver has no disk_grow");
    if (size_gib)
        return driver->disk_grow(cloud, &disk, size_gib, err);
    return machine_name && driver->disk_keep ? driver->disk_keep(cloud, &disk, machine_name, err)
                                             : 0;
}

static int group_create(const json_t *in, json_t *out, struct err *err)
{
    if (!cloud->driver->group_create)
        return 0;
    struct cloud_group group = group_from_json(json_at(in, "group"));
    AUTO_FREE char *id = NULL;
    int result = cloud->driver->group_create(cloud, &group, &id, err);
    json_set_text(out, "id", id);
    return result;
}

static int firewall_update(const json_t *in, json_t *out, struct err *err)
{
    (void)out;
    if (!cloud->driver->firewall_update)
        return err_set(err, ERR_INVALID, "the driver has no firewall_update");
    AUTO_CLEAR(ingress) struct ingress ingress = ingress_from_json(json_at(in, "ingress"));
    struct firewall firewall = { json_string_at(in, "fleet_name_prefix"),
                                 json_string_at(in, "region"), .ingress = &ingress };
    return cloud->driver->firewall_update(cloud, &firewall, err);
}

static void *run_on_thread(void *in)
{
    return run(in);
}

/* Each command gets a thread, so none may be one that changes this program's own state. */
static int together(const json_t *in, json_t *out, struct err *err)
{
    (void)err;
    const json_t *commands = json_at(in, "commands");
    size_t count = json_array_size(commands);
    AUTO_FREE pthread_t *threads = xcalloc(count + 1, sizeof(*threads));
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_on_thread, json_array_get(commands, i)) != 0)
            abort();

    json_t *results = json_array();
    for (size_t i = 0; i < count; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        json_array_append_new(results, result);
    }
    json_object_set_new(out, "results", results);
    return 0;
}

static const struct {
    const char *name;
    int (*run)(const json_t *in, json_t *out, struct err *err);
} commands[] = {
    { "open", open_cloud },
    { "may_change", set_may_change },
    { "metrics", show_metrics },
    { "names", make_names },
    { "together", together },
    { "identify", identify },
    { "offers", list_offers },
    { "fit_offer", fit_offer },
    { "regions", list_regions },
    { "list", list_machines },
    { "create", create },
    { "get", get_or_destroy },
    { "destroy", get_or_destroy },
    { "list_resources", list_resources },
    { "destroy_resource", destroy_resource },
    { "disk", use_disk },
    { "group_create", group_create },
    { "firewall_update", firewall_update },
};

static int dispatch(const json_t *in, json_t *out, struct err *err)
{
    const char *name = json_string_at(in, "command");
    if (!cloud && !text_equal(name, "open"))
        return err_set(err, ERR_INVALID, "the first command must be \"open\"");
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        if (text_equal(name, commands[i].name))
            return commands[i].run(in, out, err);
    return err_set(err, ERR_INVALID, "there is no such command");
}

static json_t *run(const json_t *in)
{
    json_t *out = json_object();
    struct cloud_call_stats before = cloud_call_stats();
    struct err err = { 0 };
    if (dispatch(in, out, &err) < 0)
        json_object_set_new(out, "error",
                            json_pack("{s:s, s:s, s:I}", "kind", err_kind_name(err.kind), "text",
                                      err.text, "retry_after_ms", (json_int_t)err.retry_after_ms));
    struct cloud_call_stats after = cloud_call_stats();
    json_object_set_new(out, "calls", json_integer((json_int_t)(after.calls - before.calls)));
    json_object_set_new(out, "effects", json_integer((json_int_t)(after.effects - before.effects)));
    return out;
}

int main(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    http_init();
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        json_auto_t *in = json_loads(line, 0, NULL);
        json_auto_t *out = run(in);
        AUTO_FREE char *text = json_text(out);
        if (puts(text) < 0 || fflush(stdout) != 0)
            return 1;
    }
    offer_list_clear(&offers);
    cloud_unref(cloud);
    return 0;
}
