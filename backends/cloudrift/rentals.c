/*
 * Observing and ending rentals. Any list may be short without saying so, and an ended rental stays
 * listed by its id: so it is the status, not absence, that usually says that one is gone.
 */
#include "backends/cloudrift/cloudrift.h"

#include "base/text.h"

#define SSH_PORT 22
/* There is no second page, so a list of this length may be incomplete. */
#define LIST_LIMIT 10000

static bool has_status(const json_t *rental, const char *status)
{
    return text_equal(json_string_at(rental, "status"), status);
}

/* Deactivating can last indefinitely, but its billing has stopped. */
bool rift_has_ended(const json_t *rental)
{
    return has_status(rental, "Inactive") || has_status(rental, "Deactivating");
}

char *rift_explain(const struct cloud *c, const json_t *rental)
{
    AUTO_FREE char *words =
        xasprintf("the rental is %s: %s", text_or(json_string_at(rental, "status"), "unknown"),
                  text_or(json_string_at(rental, "failure.user_message"), "no reason was given"));
    return cloud_redact(c, words);
}

static int select_rentals(struct cloud *c, json_t *selector, json_t **rentals, struct err *err)
{
    json_auto_t *data = json_pack("{s:O, s:{s:b, s:b}}", "selector", selector, "mask",
                                  "with_connection_info", true, "with_usage_info", true);
    return rift_read(c, "/instances/list", data, "instances", rentals, err);
}

static int select_live(struct cloud *c, json_t **rentals, struct err *err)
{
    const char *team = json_string_at(c->settings, "teamID");
    json_auto_t *scope = team ? json_pack("{s:[s]}", "Teams", team) : json_string("All");
    json_auto_t *selector =
        json_pack("{s:{s:[s, s, s], s:O, s:i}}", "ByStatus", "statuses", "Initializing", "Active",
                  "Failed", "scope", scope, "limit", LIST_LIMIT);
    json_auto_t *found = NULL;
    if (select_rentals(c, selector, &found, err) < 0)
        return -1;
    if (json_array_size(found) >= LIST_LIMIT)
        return err_set(err, ERR_RETRY, "CloudRift cannot list more than %d rentals",
                       LIST_LIMIT - 1);
    *rentals = TAKE(found);
    return 0;
}

/* The name goes both as a name and as a tag, since neither is sure to come back. */
static const char *name_of(const json_t *rental)
{
    struct marks marks;
    JSON_EACH(tag, json_at(rental, "tags"))
        if (marks_parse(json_string_value(tag), &marks) && marks.form == MARKS_MACHINE)
            return json_string_value(tag);
    return text_or(json_string_at(rental, "instance_name"), "");
}

int rift_find_by_id(struct cloud *c, const char *id, json_t **rental, struct err *err)
{
    json_auto_t *selector = json_pack("{s:[s]}", "ById", id);
    json_auto_t *found = NULL;
    if (select_rentals(c, selector, &found, err) < 0)
        return -1;
    *rental = json_incref(json_find(found, "id", id));
    return 0;
}

int rift_find_by_name(struct cloud *c, const char *name, json_t **rental, struct err *err)
{
    json_auto_t *selector = json_pack("{s:{s:[s], s:[]}}", "ByTags", "all", name, "any");
    json_auto_t *found = NULL;
    bool is_tagged = select_rentals(c, selector, &found, err) == 0;
    if (!is_tagged && (err->kind != ERR_INVALID || select_live(c, &found, err) < 0))
        return -1;

    json_t *best = NULL;
    JSON_EACH(each, found)
        if ((is_tagged || text_equal(name_of(each), name)) && (!best || rift_has_ended(best)))
            best = each;
    *rental = json_incref(best);
    return 0;
}

static bool is_powered_off(const json_t *rental)
{
    static const char *const states[] = { "Paused", "Shutdown", "Shutoff", "Crashed",
                                          "PMSuspended" };
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        if (text_equal(json_string_at(rental, "virtual_machines.0.state"), states[i]))
            return true;
    return false;
}

/* "Active" comes before the address and the ports do. */
static bool is_reachable(const json_t *rental)
{
    return json_bool_at(rental, "virtual_machines.0.ready", false) &&
           !text_is_empty(json_string_at(rental, "host_address")) &&
           json_is_array(json_at(rental, "port_mappings"));
}

static void read_state(const struct cloud *c, const json_t *rental, struct machine *out)
{
    const char *host = text_or(json_string_at(rental, "node_status"), "Ready");
    if (has_status(rental, "Failed")) {
        out->state = MACHINE_FAILED;
        out->failure = ERR_NO_CAPACITY;
        out->message = rift_explain(c, rental);
    } else if (!text_equal(host, "Ready")) {
        out->state = has_status(rental, "Active") ? MACHINE_STOPPED : MACHINE_STARTING;
        out->message = xasprintf("the VM's host is %s", host);
    } else if (has_status(rental, "Active") && is_powered_off(rental)) {
        out->state = MACHINE_STOPPED;
        out->message = xstrdup("the VM is not running, but CloudRift may bill it in full");
    } else if (has_status(rental, "Active") && is_reachable(rental)) {
        out->state = MACHINE_RUNNING;
    }
}

/* Pairs are [guest, outside]. With none, the ports are the VM's own. */
static int ssh_port_of(const json_t *rental)
{
    JSON_EACH(pair, json_at(rental, "port_mappings"))
        if (json_count_at(pair, "0") == SSH_PORT && json_count_at(pair, "1") <= UINT16_MAX)
            return json_count_at(pair, "1");
    return 0;
}

/* The object has one key, which names the way of logging in. It may hold a password too. */
static const char *ssh_user_of(const json_t *rental)
{
    void *only = json_object_iter(json_at(rental, "virtual_machines.0.login_info"));
    return json_intern_at(json_object_iter_value(only), "username");
}

static struct machine machine_of(const struct cloud *c, const json_t *rental)
{
    struct machine machine = {
        .id = json_id_at(rental, "id"),
        .name = xstrdup(name_of(rental)),
        .instance_type = json_intern_at(rental, "resource_info.instance_type"),
        .price = json_cents_at(rental, "resource_info.cost_per_hour"),
        .public_address = json_dup_at(rental, "host_address"),
        .private_address = json_dup_at(rental, "internal_host_address"),
        .ssh_user = ssh_user_of(rental),
        .ssh_port = ssh_port_of(rental),
    };
    read_state(c, rental, &machine);
    return machine;
}

/* A rental does not name its datacenter, but its provider and variant seldom leave a doubt. */
static const char *datacenter_of(const json_t *datacenters, const json_t *rental)
{
    const char *provider = text_or(json_string_at(rental, "resource_info.provider_name"), "");
    const char *variant = text_or(json_string_at(rental, "resource_info.instance_type"), "");
    const json_t *name = json_object_get(json_object_get(datacenters, provider), variant);
    return json_is_string(name) ? text_intern(json_string_value(name)) : NULL;
}

int rift_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err)
{
    (void)region;
    json_auto_t *rentals = NULL;
    json_auto_t *datacenters = NULL;
    struct err ignored; /* to know the machines matters more than to know where they are */
    if (select_live(c, &rentals, err) < 0)
        return -1;
    if (json_array_size(rentals))
        (void)rift_datacenters(c, &datacenters, &ignored);

    JSON_EACH(rental, rentals) {
        if (text_is_empty(json_string_at(rental, "id")))
            return cloud_unreadable(CALL_READ, "id for a rental", err);
        if (rift_has_ended(rental))
            continue;
        struct machine machine = machine_of(c, rental);
        machine.region = datacenter_of(datacenters, rental);
        *PUSH(out) = machine;
    }
    return 0;
}

/* An id is also left out of a reply on an error, so absence counts only after three lists. */
static int find_live(struct cloud *c, const char *id, json_t **out, struct err *err)
{
    json_auto_t *rental = NULL;
    json_auto_t *live = NULL;
    if (rift_find_by_id(c, id, &rental, err) < 0 || (!rental && select_live(c, &live, err) < 0))
        return -1;
    if (!rental)
        rental = json_incref(json_find(live, "id", id));
    if (!rental && rift_find_by_id(c, id, &rental, err) < 0)
        return -1;

    if (!rental || rift_has_ended(rental))
        return err_set(err, ERR_NOT_FOUND, "rental %s %s", id, rental ? "has ended" : "is unknown");
    *out = TAKE(rental);
    return 0;
}

int rift_get(struct cloud *c, struct machine *machine, struct err *err)
{
    json_auto_t *rental = NULL;
    if (find_live(c, machine->id, &rental, err) < 0)
        return -1;
    AUTO_CLEAR(machine) struct machine seen = machine_of(c, rental);
    seen.region = machine->region;
    machine_update(machine, &seen);
    return 0;
}

int rift_destroy(struct cloud *c, struct machine *machine, struct err *err)
{
    if (!machine->id)
        return err_set(err, ERR_NOT_FOUND, "nothing was rented");

    /* Only ever by id: this call takes every selector of a list, and ends all that match. */
    json_auto_t *data = json_pack("{s:{s:[s]}}", "selector", "ById", machine->id);
    struct err refusal = { 0 };
    bool is_heard = rift_call(c, CALL_CHANGE, "/instances/terminate", data, NULL, &refusal) == 0 ||
                    refusal.kind == ERR_NOT_FOUND;

    /* The reply is empty for a rental that had ended already, so only a list can tell. */
    json_auto_t *rental = NULL;
    if (is_heard)
        return find_live(c, machine->id, &rental, err);
    if (rift_find_by_id(c, machine->id, &rental, err) == 0 && rift_has_ended(rental))
        return err_set(err, ERR_NOT_FOUND, "rental %s has ended", machine->id);
    *err = refusal;
    return -1;
}
