/*
 * A launch. The first step asks for the instance, and the others follow the operation: a lack of
 * stock or quota shows only there. The request can be repeated, since it carries a token and the
 * name is unique in its zone.
 */
#include "backends/gcp/gcp.h"
#include "backends/steps.h"
#include "base/clock.h"
#include "base/text.h"

#include "backends/launch.h"

#define SENT_NOTE "insertSent"
/* After this the launch counts as made, so that the boot timeout applies. `get` takes over. */
#define PATIENCE_MS (3 * MINUTE_MS)

int gcp_insert_check(const struct cloud *c, const json_t *operation, struct err *err)
{
    if (gcp_operation_check(c, operation, err) == 0)
        return 0;
    /* This id will never be a machine, and the same token would only bring the failure back. */
    if (err->kind == ERR_THROTTLED || err->kind == ERR_RETRY)
        err->kind = ERR_NO_CAPACITY;
    else if (err->kind == ERR_DENIED)
        err->kind = ERR_INVALID;
    return -1;
}

static int take_news(const struct cloud *c, const json_t *operation, struct machine *machine,
                     struct err *err)
{
    if (!machine->id)
        machine->id = json_id_at(operation, "targetId");
    step_set_note(machine, GCP_INSERT_NOTE, json_string_at(operation, "name"));
    if (gcp_insert_check(c, operation, err) < 0)
        return -1;

    bool is_done = gcp_operation_is_done(operation);
    if (is_done && !machine->id)
        return cloud_unreadable(CALL_CREATE, "targetId", err);
    if (is_done)
        step_set_note(machine, GCP_INSERT_NOTE, NULL);
    machine->launching =
        !machine->id || (!is_done && step_has_patience(machine, SENT_NOTE, PATIENCE_MS));
    return 0;
}

static int follow(struct cloud *c, struct machine *machine, struct err *err)
{
    const char *name = step_note(machine, GCP_INSERT_NOTE);
    json_auto_t *operation = NULL;
    if ((name ? gcp_operation_get(c, machine->zone, name, &operation, err)
              : gcp_operation_find(c, machine, "insert", &operation, err)) < 0)
        return -1;
    if (operation)
        return take_news(c, operation, machine, err);
    machine->launching = false;
    return 0;
}

/* The cloud has forgotten the token, but an earlier request did make the instance. */
static int adopt(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err)
{
    AUTO_FREE char *url = gcp_zonal(c, launch->zone, "instances", launch->name);
    json_auto_t *instance = NULL;
    if (cloud_get(c, url, &instance, err) < 0) {
        err->kind = ERR_UNKNOWN;
        return err_wrap(err, "the name is taken");
    }
    const char *owner = json_string_at(instance, "labels.gpufleet-owner");
    if (owner && !text_equal(owner, c->scope.owner))
        return err_set(err, ERR_INVALID, "an instance of this name has the owner %s", owner);
    machine->id = json_id_at(instance, "id");
    return machine->id ? 0 : cloud_unreadable(CALL_CREATE, "id for an instance", err);
}

static int insert(struct cloud *c, const struct launch *launch, struct machine *machine,
                  struct err *err)
{
    struct firewall firewall = launch_firewall(launch);
    json_auto_t *instance = NULL;
    if (gcp_describe_instance(c, launch, &instance, err) < 0 ||
        gcp_firewall_ensure(c, &firewall, err) < 0)
        return -1;

    AUTO_FREE char *path = gcp_zonal(c, launch->zone, "instances", NULL);
    AUTO_FREE char *token = step_token(launch->name, "insert");
    AUTO_FREE char *url = xasprintf("%s?requestId=%s", path, token);
    struct call call = { CALL_CREATE, .url = url, .json = instance, .idempotent = true };
    json_auto_t *operation = NULL;
    if (gcp_change(c, &call, &operation, err) < 0)
        return err->kind == ERR_CONFLICT ? adopt(c, launch, machine, err) : -1;
    return take_news(c, operation, machine, err);
}

int gcp_create(struct cloud *c, const struct launch *launch, struct machine *machine,
               struct err *err)
{
    if (!launch->zone || !machine->zone)
        return err_set(err, ERR_INVALID, "an instance needs a zone");
    return machine->id ? follow(c, machine, err) : insert(c, launch, machine, err);
}
