/*
 * A launch. The first step rents. The next ones wait until the rental has a VM, because one that
 * finds no room just turns Inactive, and later that would look like a machine that has gone.
 */
#include "backends/cloudrift/cloudrift.h"

#include "backends/cloudrift/clock.sh.h"
#include "backends/startup/render.h"
#include "backends/steps.h"
#include "base/clock.h"
#include "base/text.h"

#define MOST_FORWARDED_PORTS 100
#define LONGEST_WITHOUT_VM_MS (3 * MINUTE_MS)

static bool shares_address(const struct launch *launch)
{
    return text_equal(launch->offer->detail, RIFT_SHARED_ADDRESS);
}

/* CloudRift takes no ranges. */
static int list_ports(const struct ingress *ingress, struct strlist *ports, struct err *err)
{
    EACH(rule, ingress) {
        for (int port = rule->first_port; port <= rule->last_port; port++) {
            AUTO_FREE char *text = xasprintf("%d", port);
            strlist_add_once(ports, text);
            if (ports->len > MOST_FORWARDED_PORTS)
                return err_set(err, ERR_INVALID,
                               "ingress has more than %d ports, and this datacenter must forward "
                               "each one; open fewer, or choose another region",
                               MOST_FORWARDED_PORTS);
        }
    }
    return 0;
}

static int render_script(const struct cloud *c, const struct launch *launch, char **script,
                         struct err *err)
{
    /* No private range is let in: the neighbours on a host are other people's. */
    struct startup_options options = {
        .form = STARTUP_SCRIPT,
        .login_user = c->driver->ssh_user,
        .ingress = STARTUP_INGRESS_ON_MACHINE,
        .first_step = clock_sh,
    };
    return startup_render(launch->startup, &options, script, err);
}

static int describe_vm(struct cloud *c, const struct launch *launch, json_t **out, struct err *err)
{
    const struct startup_plan *plan = launch->startup;
    if (plan->volumes && plan->volumes->len)
        return err_set(err, ERR_INVALID, "no volume is made on CloudRift, which cannot delete one");

    AUTO_CLEAR(strlist) struct strlist ports = { 0 };
    AUTO_SECRET char *script = NULL;
    json_auto_t *vm = NULL;
    if ((shares_address(launch) && plan->ingress && list_ports(plan->ingress, &ports, err) < 0) ||
        render_script(c, launch, &script, err) < 0 || rift_image(c, launch, &vm, err) < 0)
        return -1;

    json_set_text(vm, "cloudinit_commands", script);
    json_object_set_new(vm, "ssh_key", json_pack("{s:[s]}", "PublicKeys", c->ssh_public_key));
    if (ports.len)
        json_object_set_new(vm, "ports", json_from_strlist(&ports));
    *out = TAKE(vm);
    return 0;
}

static json_t *tags_of(const struct launch *launch)
{
    json_t *tags = json_pack("[s]", launch->name);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)launch->tags, name, value)
        json_array_append_new(tags,
                              json_sprintf("%s=%s", name, text_or(json_string_value(value), "")));
    return tags;
}

static int rent(struct cloud *c, const struct launch *launch, json_t *vm, struct machine *machine,
                struct err *err)
{
    json_auto_t *tags = tags_of(launch);
    json_auto_t *selector =
        json_pack("{s:{s:s, s:[s]}}", "ByInstanceTypeAndLocation", "instance_type",
                  launch->offer->instance_type, "datacenters", launch->offer->region);
    json_auto_t *data =
        json_pack("{s:O, s:b, s:s, s:O, s:{s:O}, s:s*}", "selector", selector, "with_public_ip",
                  !shares_address(launch), "name", launch->name, "tags", tags, "config",
                  "VirtualMachine", vm, "team_id", json_string_at(c->settings, "teamID"));
    json_auto_t *reply = NULL;
    if (rift_call(c, CALL_CREATE, "/instances/rent", data, &reply, err) < 0)
        return -1;

    const json_t *ids = json_at(reply, "instance_ids");
    if (json_is_array(ids) && json_array_size(ids) == 0)
        return err_set(err, ERR_NO_CAPACITY, "CloudRift accepted the request but rented nothing");
    machine->id = json_id_at(ids, "0");
    return machine->id ? 0 : cloud_unreadable(CALL_CREATE, "instance_ids", err);
}

static int begin(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err)
{
    /* A rent has no idempotency token, and a search by tag finds what a list by name may not. */
    json_auto_t *vm = NULL;
    json_auto_t *earlier = NULL;
    if (describe_vm(c, launch, &vm, err) < 0 ||
        rift_find_by_name(c, launch->name, &earlier, err) < 0)
        return -1;
    machine->id = json_id_at(earlier, "id");
    return machine->id ? 0 : rent(c, launch, vm, machine, err);
}

static int await_vm(struct cloud *c, struct machine *machine, struct err *err)
{
    json_auto_t *rental = NULL;
    if (rift_find_by_id(c, machine->id, &rental, err) < 0)
        return -1;
    if (rift_has_ended(rental) || text_equal(json_string_at(rental, "status"), "Failed")) {
        AUTO_FREE char *why = rift_explain(c, rental);
        return err_set(err, ERR_NO_CAPACITY, "it never started; %s", why);
    }
    machine->launching = !json_at(rental, "virtual_machines.0") &&
                         step_has_patience(machine, "waitingSince", LONGEST_WITHOUT_VM_MS);
    return 0;
}

int rift_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                struct err *err)
{
    return machine->id ? await_vm(c, machine, err) : begin(c, launch, machine, err);
}
