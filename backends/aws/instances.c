/* Listing, reading and terminating instances. */
#include "backends/aws/aws.h"

#include "backends/meanings.h"
#include "backends/removal.h"
#include "backends/steps.h"
#include "base/map.h"
#include "base/money.h"
#include "base/text.h"

#define NO_SUCH_INSTANCE "InvalidInstanceID.NotFound"

static const struct state_name states[] = {
    { "running", MACHINE_RUNNING },   { "stopping", MACHINE_STOPPED },
    { "stopped", MACHINE_STOPPED },   { "shutting-down", MACHINE_ENDING },
    { "terminated", MACHINE_ENDING }, { 0 },
};

/* Why an instance is ending, where nobody asked for that. */
static const struct {
    const char *code;
    enum machine_state state;
    enum err_kind failure;
} endings[] = {
    { "Server.SpotInstanceTermination", MACHINE_PREEMPTED, ERR_NONE },
    { "Server.SpotInstanceShutdown", MACHINE_PREEMPTED, ERR_NONE },
    { "Server.InsufficientInstanceCapacity", MACHINE_FAILED, ERR_NO_CAPACITY },
    { "Server.InternalError", MACHINE_FAILED, ERR_NO_CAPACITY },
    { "Client.VolumeLimitExceeded", MACHINE_FAILED, ERR_QUOTA },
    { "Client.InternalError", MACHINE_FAILED, ERR_INVALID },
    { "Client.InvalidKMSKey.InvalidState", MACHINE_FAILED, ERR_INVALID },
    { "Client.InvalidSnapshot.NotFound", MACHINE_FAILED, ERR_INVALID },
};

/* Such an instance stays in the lists for about an hour. */
static bool is_terminated(const json_t *instance)
{
    return text_equal(json_string_at(instance, "instanceState.name"), "terminated");
}

static void read_state(const json_t *instance, struct machine *machine)
{
    machine->state = state_named(states, json_string_at(instance, "instanceState.name"));
    /* A stopped machine that could not be started again has such a reason too, and its disk. */
    if (machine->state != MACHINE_ENDING)
        return;
    for (size_t i = 0; i < ARRAY_LEN(endings); i++)
        if (text_equal(json_string_at(instance, "stateReason.code"), endings[i].code)) {
            machine->state = endings[i].state;
            machine->failure = endings[i].failure;
        }
}

static struct machine machine_of(const json_t *instance, const char *region)
{
    const char *name = text_or(aws_tag(instance, AWS_NAME_TAG), aws_tag(instance, "Name"));
    struct machine machine = {
        .id = json_id_at(instance, "instanceId"),
        .name = xstrdup(text_or(name, "")),
        .region = text_intern(region),
        .zone = json_intern_at(instance, "placement.availabilityZone"),
        .instance_type = json_intern_at(instance, "instanceType"),
        .price = MONEY_NONE,
        .spot = text_equal(json_string_at(instance, "instanceLifecycle"), "spot"),
        .message = json_dup_at(instance, "stateReason.message"),
        .public_address = json_dup_at(instance, "ipAddress"),
        .private_address = json_dup_at(instance, "privateIpAddress"),
    };
    read_state(instance, &machine);
    return machine;
}

struct census {
    const char *region;
    struct machine_list *machines;
    struct map ids; /* pages shift, and a machine that was seen twice would pass for a twin */
};

static int add_reservation(const json_t *reservation, void *context, struct err *err)
{
    struct census *census = context;
    if (!json_is_array(json_at(reservation, "instancesSet")))
        return cloud_unreadable(CALL_READ, "instancesSet", err);
    JSON_EACH(instance, json_at(reservation, "instancesSet")) {
        const char *id = json_string_at(instance, "instanceId");
        if (!id)
            return cloud_unreadable(CALL_READ, "instanceId", err);
        if (is_terminated(instance) || map_has(&census->ids, id))
            continue;
        map_entry(&census->ids, id);
        *PUSH(census->machines) = machine_of(instance, census->region);
    }
    return 0;
}

int aws_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err)
{
    json_auto_t *fields = json_pack("{s:i}", "MaxResults", 500);
    struct query query = { region, "DescribeInstances", .fields = fields };
    struct census census = { region, .machines = out };
    int result = aws_each(c, &query, "reservationSet", add_reservation, &census, err);
    map_clear(&census.ids);
    return result;
}

/* One id to a call: an unknown one fails the call for all. */
static int call_on(struct cloud *c, const struct machine *machine, const char *action,
                   enum call_kind kind, json_t **reply, struct err *err)
{
    json_auto_t *fields = json_pack("{s:[s]}", "InstanceId", machine->id);
    if (!fields)
        return err_set(err, ERR_INVALID, "%s needs a machine's id", action);
    struct query query = { machine->region, action, kind, fields, .absent = NO_SUCH_INSTANCE };
    return aws_call(c, &query, reply, err);
}

int aws_describe(struct cloud *c, const struct machine *machine, json_t **instance, struct err *err)
{
    json_auto_t *reply = NULL;
    if (call_on(c, machine, "DescribeInstances", CALL_READ, &reply, err) < 0)
        return -1;
    /* The answer for an id whose record has been dropped, but which is still remembered. */
    if (json_is_null(json_object_get(reply, "reservationSet")))
        return err_set(err, ERR_NOT_FOUND, "EC2 has no record of %s", machine->id);

    json_t *found =
        json_find(json_at(reply, "reservationSet.0.instancesSet"), "instanceId", machine->id);
    if (!found)
        return cloud_unreadable(CALL_READ, "record of the instance", err);
    *instance = json_incref(found);
    return 0;
}

int aws_get(struct cloud *c, struct machine *machine, struct err *err)
{
    json_auto_t *instance = NULL;
    if (aws_describe(c, machine, &instance, err) < 0)
        return -1;
    AUTO_CLEAR(machine) struct machine seen = machine_of(instance, machine->region);
    if (is_terminated(instance) && seen.state == MACHINE_ENDING)
        return err_set(err, ERR_NOT_FOUND, "%s is terminated", machine->id);
    machine_update(machine, &seen);
    return 0;
}

/* Repeated until ERR_NOT_FOUND. */
static int terminate_step(struct cloud *c, struct machine *machine, struct err *err)
{
    json_auto_t *reply = NULL;
    const char *state = NULL;
    if (step_delete_is_pending(machine)) {
        if (aws_describe(c, machine, &reply, err) < 0)
            return -1;
        state = json_string_at(reply, "instanceState.name");
    } else {
        if (call_on(c, machine, "TerminateInstances", CALL_DELETE, &reply, err) < 0)
            return -1;
        step_delete_accepted(machine);
        state = json_string_at(reply, "instancesSet.0.currentState.name");
    }
    if (text_equal(state, "terminated"))
        return err_set(err, ERR_NOT_FOUND, "%s is terminated", machine->id);
    return 0;
}

int aws_destroy(struct cloud *c, struct machine *machine, struct err *err)
{
    static const struct removal removal = { terminate_step, aws_destroy_leftovers,
                                            .only_volumes = false };
    return removal_step(c, &removal, machine, err);
}
