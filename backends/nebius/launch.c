/*
 * A launch. One request makes the VM with its disks and addresses. The later steps follow its
 * operation to the end, since a lack of capacity shows only there, minutes later.
 */
#include "backends/nebius/nebius.h"

#include "backends/memo.h"
#include "backends/settings.h"
#include "backends/startup/render.h"
#include "backends/steps.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/text.h"

#define USER_DATA_LIMIT 32768
#define CREATION_NOTE "creation"
#define CREATION_PATIENCE_MS (10 * MINUTE_MS)

static const json_t *choose_subnet(json_t *subnets)
{
    JSON_EACH(subnet, subnets)
        if (text_starts_with(json_string_at(subnet, "metadata.name"), "default-subnet"))
            return subnet;
    return json_array_size(subnets) == 1 ? json_array_get(subnets, 0) : NULL;
}

/* Gives its `id`, and its private `ranges` as startup_options takes them. */
static int fetch_subnet(struct cloud *c, const void *context, json_t **value, struct err *err)
{
    const char *project = context;
    AUTO_FREE char *url = url_format("/vpc/v1/subnets?parentId=%s", project);
    json_auto_t *subnets = NULL;
    if (cloud_select(c, &(struct listing){ url, .items = "items" }, NULL, NULL, &subnets, err) < 0)
        return -1;
    const json_t *subnet = choose_subnet(subnets);
    if (!json_string_at(subnet, "metadata.id"))
        return err_set(err, ERR_INVALID, "%s has %zu subnets, and none is named default-subnet",
                       project, json_array_size(subnets));

    AUTO_CLEAR(strlist) struct strlist cidrs = { 0 };
    JSON_EACH(pool, json_at(subnet, "status.ipv4PrivatePools"))
        json_strings_at(pool, "cidrs", &cidrs);
    AUTO_FREE char *ranges = strlist_join(&cidrs, " ");
    *value = json_pack("{s:s, s:s}", "id", json_string_at(subnet, "metadata.id"), "ranges",
                       text_or(ranges, STARTUP_PRIVATE_RANGES));
    return 0;
}

/* The network's default security group admits everything, so the machine must filter. */
static int add_user_data(const struct cloud *c, const struct startup_plan *plan,
                         const json_t *subnet, json_t *spec, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist devices = { 0 };
    nebius_volume_devices(plan, &devices);
    struct startup_options options = {
        .size_limit = USER_DATA_LIMIT,
        .login_user = c->driver->ssh_user,
        .volume_devices = &devices,
        .ingress = STARTUP_INGRESS_ON_MACHINE,
        .private_ranges = json_string_at(subnet, "ranges"),
    };
    AUTO_SECRET char *user_data = NULL;
    if (startup_render(plan, &options, &user_data, err) < 0)
        return -1;
    json_set_text(spec, "cloudInitUserData", user_data);
    return 0;
}

static void add_network(const struct cloud *c, const struct launch *launch, const json_t *subnet,
                        json_t *spec)
{
    json_t *interface = json_pack("{s:s, s:s, s:{}}", "name", "eth0", "subnetId",
                                  json_string_at(subnet, "id"), "ipAddress");
    if (settings_public_ips(c))
        json_object_set_new(interface, "publicIpAddress", json_pack("{s:b}", "static", true));
    json_object_set_new(spec, "networkInterfaces", json_pack("[o]", interface));
    json_set_text(spec, "hostname", launch->name);
    if (launch->group && launch->group->id)
        json_object_set_new(spec, "gpuCluster", json_pack("{s:s}", "id", launch->group->id));
}

/* The default would use up capacity blocks that were bought for something else. */
static json_t *reservation_policy(const char *reservation)
{
    if (!reservation)
        return json_pack("{s:s}", "policy", "FORBID");
    return json_pack("{s:s, s:[s]}", "policy", "STRICT", "reservationIds", reservation);
}

static int post_vm(struct cloud *c, const struct launch *launch, const char *project, json_t *spec,
                   json_t **creation, struct err *err)
{
    json_auto_t *body =
        json_pack("{s:o, s:O}", "metadata", nebius_metadata(project, launch->name, launch->tags),
                  "spec", spec);
    AUTO_FREE char *token = step_token(launch->name, "create");
    AUTO_FREE char *header = xasprintf("X-Idempotency-Key: %s", token);
    struct call call = {
        .kind = CALL_CREATE,
        .url = NEBIUS_INSTANCES,
        .headers = (const char *const[]){ header, NULL },
        .json = body,
    };
    return cloud_call(c, &call, creation, err);
}

static int request_vm(struct cloud *c, const struct launch *launch, json_t **creation,
                      struct err *err)
{
    AUTO_FREE char *project = NULL;
    if (nebius_project_in(c, launch->offer->region, &project, err) < 0)
        return -1;
    AUTO_FREE char *key = xasprintf("subnet/%s", project);
    json_auto_t *subnet = NULL;
    if (cloud_recall(c, &(struct fact){ key, fetch_subnet, .context = project }, &subnet, err) < 0)
        return -1;

    json_auto_t *spec = nebius_spec_of(launch->offer);
    json_object_set_new(spec, "reservationPolicy", reservation_policy(launch->reservation));
    add_network(c, launch, subnet, spec);
    if (add_user_data(c, launch->startup, subnet, spec, err) < 0 ||
        nebius_add_disks(c, launch, project, spec, err) < 0)
        return -1;
    if (post_vm(c, launch, project, spec, creation, err) == 0)
        return 0;
    if (err->kind == ERR_INVALID)
        cloud_doubt(c, key, subnet);
    return -1;
}

/* The name is taken, or a kept volume is: most likely by the VM of a request whose reply was lost.
 */
static int adopt_namesake(struct cloud *c, const struct launch *launch, struct machine *machine,
                          struct err *err)
{
    struct err conflict = *err;
    json_auto_t *vm = NULL;
    if (nebius_find(c, NEBIUS_INSTANCES, launch->offer->region, launch->name, &vm, err) < 0) {
        /* No verdict on the launch may come of this, while a VM may exist. */
        if (err->kind != ERR_THROTTLED)
            err->kind = ERR_RETRY;
        return -1;
    }
    if (!vm)
        return err_set(err, ERR_RETRY, "%s", conflict.text);
    machine->id = json_id_at(vm, "metadata.id");
    return 0;
}

static int judge_creation(const struct cloud *c, const json_t *creation, struct machine *machine,
                          struct err *err)
{
    if (nebius_operation_check(c, creation, err) < 0)
        return -1;
    machine->launching = creation && !nebius_operation_is_finished(creation);
    step_set_note(machine, CREATION_NOTE,
                  machine->launching ? json_string_at(creation, "id") : NULL);
    return 0;
}

/* Where the operation cannot be had or never ends, the VM's own state has to tell. */
static int follow_creation(struct cloud *c, struct machine *machine, struct err *err)
{
    if (!step_has_patience(machine, "following", CREATION_PATIENCE_MS))
        return judge_creation(c, NULL, machine, err);

    const char *id = step_note(machine, CREATION_NOTE);
    json_auto_t *creation = NULL;
    int result = id ? nebius_operation_get(c, NEBIUS_INSTANCES, id, &creation, err)
                    : nebius_creation_of(c, machine->id, &creation, err);
    if (result == 0)
        return judge_creation(c, creation, machine, err);
    /* That a question was refused must not end the launch. */
    if (err->kind == ERR_INVALID)
        return judge_creation(c, NULL, machine, err);
    return -1;
}

int nebius_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                  struct err *err)
{
    if (machine->id)
        return follow_creation(c, machine, err);

    json_auto_t *creation = NULL;
    if (request_vm(c, launch, &creation, err) < 0)
        return err->kind == ERR_CONFLICT ? adopt_namesake(c, launch, machine, err) : -1;
    machine->id = json_id_at(creation, "resourceId");
    if (judge_creation(c, creation, machine, err) < 0)
        return -1;
    if (machine->id)
        return 0;
    machine->launching = true;
    return cloud_unreadable(CALL_CREATE, "resourceId", err);
}
