/* Observing and removing instances. They are addressed by id, since a name can be used again. */
#include "backends/gcp/gcp.h"
#include "backends/steps.h"
#include "base/money.h"
#include "base/text.h"

#include "backends/meanings.h"
#include "backends/removal.h"

#define DELETE_NOTE "delete"
/* Above all, not the metadata: it is large, and holds the Fleet's env. */
#define FIELDS                                                                                     \
    "id,name,zone,status,statusMessage,machineType,guestAccelerators,scheduling,networkInterfaces"

/* One that is being deleted passes through STOPPING too, and looks no different. */
static const struct state_name states[] = {
    { "RUNNING", MACHINE_RUNNING },
    { "STOPPING", MACHINE_STOPPED },
    { "STOPPED", MACHINE_STOPPED },
    { "SUSPENDING", MACHINE_STOPPED },
    { "SUSPENDED", MACHINE_STOPPED },
    { "TERMINATED", MACHINE_STOPPED },
    { "DEPROVISIONING", MACHINE_STOPPED },
    { "REPAIRING", MACHINE_STOPPED },
    { 0 },
};

static const char *instance_type_of(const json_t *instance)
{
    const char *machine_type = gcp_name_at(instance, "machineType");
    if (!machine_type)
        return NULL;
    return gcp_shape_name(&(struct gcp_shape){
        .machine_type = text_intern(machine_type),
        .added = gcp_gpu_model(gcp_name_at(instance, "guestAccelerators.0.acceleratorType")),
        .added_count = json_count_at(instance, "guestAccelerators.0.acceleratorCount"),
    });
}

static int read_instance(const json_t *instance, struct machine *out, struct err *err)
{
    const char *zone = gcp_name_at(instance, "zone");
    AUTO_FREE char *id = json_id_at(instance, "id");
    if (!id || !zone)
        return cloud_unreadable(CALL_READ, "id and zone for an instance", err);

    const char *status = json_string_at(instance, "status");
    const json_t *interface = json_at(instance, "networkInterfaces.0");
    *out = (struct machine){
        .id = TAKE(id),
        .name = xstrdup(text_or(json_string_at(instance, "name"), "")),
        .region = gcp_region_of(zone),
        .zone = text_intern(zone),
        .instance_type = instance_type_of(instance),
        .price = MONEY_NONE,
        .spot = text_equal(json_string_at(instance, "scheduling.provisioningModel"), "SPOT") ||
                json_bool_at(instance, "scheduling.preemptible", false),
        .state = state_named(states, status),
        .public_address = xstrdup(json_string_at(interface, "accessConfigs.0.natIP")),
        .private_address = xstrdup(json_string_at(interface, "networkIP")),
    };
    if (out->state == MACHINE_STOPPED)
        out->message = xasprintf(
            "the instance is %s: %s", status,
            text_or(json_string_at(instance, "statusMessage"), "its disks are still billed"));
    return 0;
}

/* Zone by zone, so that one which cannot be read spoils the list of its own region only. */
int gcp_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist zones = { 0 };
    if (gcp_zones(c, region, &zones, err) < 0)
        return -1;
    EACH(zone, &zones) {
        AUTO_FREE char *path = gcp_zonal(c, *zone, "instances", NULL);
        AUTO_FREE char *url = xasprintf("%s?fields=nextPageToken,items(" FIELDS ")", path);
        struct listing listing = { .url = url, .items = "items" };
        if (cloud_list_machines(c, &listing, read_instance, out, err) < 0)
            return -1;
    }
    return 0;
}

/* A record of a machine may lack its zone. ERR_NOT_FOUND if no zone has the id. */
static int locate(struct cloud *c, struct machine *machine, struct err *err)
{
    if (machine->zone)
        return 0;
    AUTO_FREE char *path = gcp_aggregated(c, "instances");
    json_auto_t *found = NULL;
    if (gcp_search(c, path, &found, err, "id = %s", machine->id) < 0)
        return -1;
    const char *zone = gcp_name_at(json_find(found, "id", machine->id), "zone");
    if (!zone)
        return err_set(err, json_array_size(found) ? ERR_RETRY : ERR_NOT_FOUND,
                       "no zone that can be read has the instance %s", machine->id);
    machine->zone = text_intern(zone);
    return 0;
}

static int notice_preemption(struct cloud *c, struct machine *machine, struct err *err)
{
    json_auto_t *evidence = NULL;
    if (gcp_operation_find(c, machine, "compute.instances.preempted", &evidence, err) < 0)
        return -1;
    if (evidence) {
        machine->state = MACHINE_PREEMPTED;
        text_replace(&machine->message, "Compute Engine preempted the instance");
    }
    return 0;
}

/* Until its insert has ended, an instance may be missing or may vanish. Only that says why. */
static int explain_absence(struct cloud *c, struct machine *machine, struct err *err)
{
    json_auto_t *insert = NULL;
    struct err why;
    if (gcp_operation_find(c, machine, "insert", &insert, &why) < 0) {
        *err = why;
        return -1;
    }
    if (insert && !gcp_operation_is_done(insert)) {
        machine->state = MACHINE_STARTING;
        return 0;
    }
    if (!step_note(machine, GCP_INSERT_NOTE) || gcp_insert_check(c, insert, &why) == 0)
        return -1;
    machine->state = MACHINE_FAILED;
    machine->failure = why.kind;
    text_replace(&machine->message, why.text);
    return 0;
}

int gcp_get(struct cloud *c, struct machine *machine, struct err *err)
{
    if (locate(c, machine, err) < 0)
        return -1;
    AUTO_FREE char *path = gcp_zonal(c, machine->zone, "instances", machine->id);
    AUTO_FREE char *url = xasprintf("%s?fields=" FIELDS, path);
    json_auto_t *instance = NULL;
    if (cloud_get(c, url, &instance, err) < 0)
        return err->kind == ERR_NOT_FOUND ? explain_absence(c, machine, err) : -1;

    AUTO_CLEAR(machine) struct machine seen = { 0 };
    if (read_instance(instance, &seen, err) < 0 ||
        (seen.spot && seen.state == MACHINE_STOPPED && notice_preemption(c, &seen, err) < 0))
        return -1;
    machine_update(machine, &seen);
    return 0;
}

/* A 404 is not final while the insert is running. */
static int confirm_absence(struct cloud *c, const struct machine *machine, struct err *err)
{
    json_auto_t *insert = NULL;
    if (gcp_operation_find(c, machine, "insert", &insert, err) < 0)
        return -1;
    if (insert && !gcp_operation_is_done(insert))
        return 0;
    return err_set(err, ERR_NOT_FOUND, "the instance is gone");
}

/* The delete has no token, with which one that failed could never be tried again. */
static int send_delete(struct cloud *c, struct machine *machine, struct err *err)
{
    AUTO_FREE char *url = gcp_zonal(c, machine->zone, "instances", machine->id);
    json_auto_t *operation = NULL;
    if (gcp_change(c, &(struct call){ CALL_DELETE, .url = url }, &operation, err) < 0)
        return err->kind == ERR_NOT_FOUND ? confirm_absence(c, machine, err) : -1;
    step_set_note(machine, DELETE_NOTE, json_string_at(operation, "name"));
    return 0;
}

static int destroy_instance(struct cloud *c, struct machine *machine, struct err *err)
{
    const char *name = step_note(machine, DELETE_NOTE);
    json_auto_t *operation = NULL;
    if (locate(c, machine, err) < 0 ||
        (name && gcp_operation_get(c, machine->zone, name, &operation, err) < 0))
        return -1;
    if (!operation)
        return send_delete(c, machine, err);
    if (!gcp_operation_is_done(operation))
        return 0;
    if (gcp_operation_check(c, operation, err) == 0)
        return err_set(err, ERR_NOT_FOUND, "the instance is gone");
    step_set_note(machine, DELETE_NOTE, NULL);
    return err_wrap(err, "delete");
}

int gcp_destroy(struct cloud *c, struct machine *machine, struct err *err)
{
    static const struct removal removal = { destroy_instance, gcp_disks_destroy,
                                            .only_volumes = false };
    return removal_step(c, &removal, machine, err);
}
