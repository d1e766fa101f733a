/*
 * A launch. The first step tries all that can be refused and then calls RunInstances, under a token
 * that makes a repeat harmless. Later steps give the running machine its Elastic IP and volumes.
 */
#include "backends/aws/aws.h"

#include "backends/aws/find_volume.sh.h"
#include "backends/launch.h"
#include "backends/settings.h"
#include "backends/startup/render.h"
#include "backends/steps.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/minmax.h"
#include "base/text.h"

#define USER_DATA_LIMIT ((size_t)16 << 10)
/* The newest image may change between two tries, and a repeat must ask for the same. */
#define IMAGE_NOTE "image"

static const struct rate launches = { "launches", 4, 2 * SECOND_MS };

static int add_user_data(const struct cloud *c, const struct launch *launch, const json_t *image,
                         json_t *fields, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist devices = { 0 };
    if (aws_volume_devices(launch, image, &devices, err) < 0)
        return -1;
    struct startup_options options = {
        .size_limit = USER_DATA_LIMIT,
        .login_user = c->driver->ssh_user,
        .volume_devices = &devices,
        .volume_finder = devices.len ? find_volume_sh : NULL,
        .first_step = devices.len ? "have nvme || install_packages nvme-cli\n" : NULL,
    };
    AUTO_SECRET char *user_data = NULL;
    if (startup_render(launch->startup, &options, &user_data, err) < 0)
        return -1;
    AUTO_SECRET char *encoded = base64_encode(user_data, strlen(user_data));
    json_set_text(fields, "UserData", encoded);
    return 0;
}

static int add_image(struct cloud *c, const struct launch *launch, struct machine *machine,
                     json_t *fields, struct err *err)
{
    json_auto_t *image = NULL;
    if (aws_image(c, launch->offer, text_or(step_note(machine, IMAGE_NOTE), launch->image), &image,
                  err) < 0)
        return -1;
    step_set_note(machine, IMAGE_NOTE, json_string_at(image, "id"));

    int disk_gib = (int)max64(launch->disk_gib, json_count_at(image, "rootGiB"));
    json_set_text(fields, "ImageId", json_string_at(image, "id"));
    json_object_set_new(fields, "BlockDeviceMapping",
                        json_pack("[{s:s, s:{s:i, s:s, s:b}}]", "DeviceName",
                                  json_string_at(image, "rootDevice"), "Ebs", "VolumeSize",
                                  disk_gib, "VolumeType", "gp3", "DeleteOnTermination", true));
    return add_user_data(c, launch, image, fields, err);
}

/* The subnet fixes the zone, and with it the scope of the token. */
static int add_network(struct cloud *c, const struct launch *launch, json_t *interfaces,
                       json_t *fields, struct err *err)
{
    json_auto_t *by_zone = NULL;
    if (aws_subnets(c, launch->offer->region, &by_zone, err) < 0)
        return -1;
    const json_t *place = json_object_get(by_zone, launch->zone);
    if (!place)
        return err_set(err, ERR_NO_CAPACITY, "%s has no subnet that can be used", launch->zone);

    struct firewall firewall = launch_firewall(launch);
    json_auto_t *groups = NULL;
    if (aws_security_groups(c, &firewall, json_string_at(place, "vpc"), &groups, err) < 0)
        return -1;

    json_auto_t *common = json_pack("{s:s, s:O, s:b}", "SubnetId", json_string_at(place, "subnet"),
                                    "SecurityGroupId", groups, "DeleteOnTermination", true);
    if (json_array_size(interfaces) == 1)
        json_object_set_new(common, "AssociatePublicIpAddress",
                            json_boolean(settings_public_ips(c)));
    JSON_EACH(interface, interfaces)
        json_object_update(interface, common);
    json_object_set(fields, "NetworkInterface", interfaces);
    return 0;
}

static json_t *basic_fields(const struct cloud *c, const struct launch *launch)
{
    AUTO_FREE char *token = step_token(launch->name, "instance");
    AUTO_FREE char *disk = marks_part_name(launch->name, "disk");
    AUTO_FREE char *interface = marks_part_name(launch->name, "nic");
    json_t *fields = json_pack("{s:s, s:i, s:i, s:s, s:{s:s}, s:[o, o, o]}", "InstanceType",
                               launch->offer->instance_type, "MinCount", 1, "MaxCount", 1,
                               "ClientToken", token, "MetadataOptions", "HttpTokens", "required",
                               "TagSpecification", aws_tags("instance", launch->name, launch->tags),
                               aws_tags("volume", disk, launch->tags),
                               aws_tags("network-interface", interface, launch->tags));

    const char *profile = json_string_at(c->settings, "instanceProfile");
    if (profile)
        json_object_set_new(
            fields, "IamInstanceProfile",
            json_pack("{s:s}", text_starts_with(profile, "arn:") ? "Arn" : "Name", profile));
    return fields;
}

/*
 * The token has been used with other parameters, such as the join token from before a restart. So
 * the machine exists, though it may not be in the lists yet.
 */
static int find_earlier(struct cloud *c, const struct launch *launch, struct machine *machine,
                        struct err *err)
{
    struct query query = { launch->offer->region, "DescribeInstances",
                           .filters = { { "tag:" AWS_NAME_TAG, launch->name } } };
    json_auto_t *reservations = NULL;
    if (aws_select(c, &query, "reservationSet", &reservations, err) < 0) {
        err->kind = ERR_UNKNOWN;
        return -1;
    }
    machine->id = json_id_at(reservations, "0.instancesSet.0.instanceId");
    if (!machine->id)
        return err_set(err, ERR_UNKNOWN, "an earlier try made a machine that is not listed yet");
    return 0;
}

static int run_instance(struct cloud *c, const struct launch *launch, const json_t *fields,
                        struct machine *machine, struct err *err)
{
    struct query query = { launch->offer->region,
                           "RunInstances",
                           CALL_CREATE,
                           fields,
                           .absent = "InvalidGroup.NotFound",
                           .rate = &launches,
                           .idempotent = true };
    json_auto_t *reply = NULL;
    if (aws_call(c, &query, &reply, err) == 0) {
        machine->id = json_id_at(reply, "instancesSet.0.instanceId");
        return machine->id ? 0 : cloud_unreadable(CALL_CREATE, "instanceId", err);
    }
    if (err->kind == ERR_CONFLICT)
        return find_earlier(c, launch, machine, err);
    /* A security group is too new to be known, or has been deleted and must be made again. */
    if (err->kind == ERR_NOT_FOUND) {
        cloud_forget(c);
        err->kind = ERR_RETRY;
    }
    return -1;
}

static int start(struct cloud *c, const struct launch *launch, json_t *interfaces,
                 struct machine *machine, struct err *err)
{
    json_auto_t *fields = basic_fields(c, launch);
    if (aws_place(c, launch, fields, err) < 0 || aws_volumes_check(c, launch, err) < 0 ||
        add_image(c, launch, machine, fields, err) < 0 ||
        add_network(c, launch, interfaces, fields, err) < 0)
        return -1;
    /* An account starts with a quota of five, which is better found out before the machine bills.
     */
    if (aws_needs_address(c, interfaces) && aws_address_allocate(c, launch, machine, err) < 0)
        return -1;
    return run_instance(c, launch, fields, machine, err);
}

static int equip(struct cloud *c, const struct launch *launch, bool needs_address,
                 struct machine *machine, struct err *err)
{
    json_auto_t *instance = NULL;
    if (aws_describe(c, machine, &instance, err) < 0)
        return cloud_absence_is(ERR_RETRY, err);
    const char *state = json_string_at(instance, "instanceState.name");
    /* One that is ending needs nothing more, and `get` will say what became of it. */
    bool done = text_equal(state, "shutting-down") || text_equal(state, "terminated");
    if (!done && !text_equal(state, "pending")) {
        if (needs_address && aws_address_associate(c, launch, instance, machine, err) < 0)
            return -1;
        done = launch_volumes(launch)->len == 0;
        if (!done && aws_volumes_attach(c, launch, instance, &done, err) < 0)
            return -1;
    }
    machine->launching = !done;
    return 0;
}

int aws_create(struct cloud *c, const struct launch *launch, struct machine *machine,
               struct err *err)
{
    if (!launch->zone)
        return err_set(err, ERR_INVALID, "a launch on AWS needs a zone");
    json_auto_t *interfaces = NULL;
    if (aws_interfaces(c, launch, &interfaces, err) < 0)
        return -1;

    bool needs_address = aws_needs_address(c, interfaces);
    bool needs_more = needs_address || launch_volumes(launch)->len > 0;
    if (machine->id && needs_more)
        return equip(c, launch, needs_address, machine, err);
    if (!machine->id && start(c, launch, interfaces, machine, err) < 0)
        return -1;
    machine->launching = needs_more;
    return 0;
}
