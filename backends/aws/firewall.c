/*
 * Security groups. A machine is in its Backend's, whose members reach each other freely, and in its
 * Fleet's, which admits the Fleet's ingress. Neither names the other, so either can be deleted.
 */
#include "backends/aws/aws.h"

#include "backends/launch.h"
#include "backends/memo.h"
#include "backends/settings.h"
#include "base/text.h"

struct wanted_group {
    const char *region, *vpc, *name;
    const struct ingress *ingress;
};

/* EC2 refuses a name that starts with "sg-", as a Fleet's may. The tag has the marks alone. */
static char *name_in_ec2(const struct wanted_group *wanted)
{
    return xasprintf("gpufleet-%s", wanted->name);
}

/* In every VPC of the region, if none is named. */
static int find(struct cloud *c, const struct wanted_group *wanted, json_t **groups,
                struct err *err)
{
    AUTO_FREE char *name = name_in_ec2(wanted);
    struct query query = { wanted->region, "DescribeSecurityGroups",
                           .filters = { { "group-name", name }, { "vpc-id", wanted->vpc } } };
    return aws_select(c, &query, "securityGroupInfo", groups, err);
}

static int find_or_make(struct cloud *c, const struct wanted_group *wanted, json_t **group,
                        struct err *err)
{
    json_auto_t *groups = NULL;
    if (find(c, wanted, &groups, err) < 0)
        return -1;
    if (json_string_at(groups, "0.groupId")) {
        *group = json_incref(json_array_get(groups, 0));
        return 0;
    }

    AUTO_FREE char *name = name_in_ec2(wanted);
    json_auto_t *fields = json_pack("{s:s, s:s, s:s, s:[o]}", "GroupName", name, "GroupDescription",
                                    "gpufleet", "VpcId", wanted->vpc, "TagSpecification",
                                    aws_tags("security-group", wanted->name, NULL));
    struct query query = { wanted->region, "CreateSecurityGroup", CALL_CREATE, fields,
                           .idempotent = true };
    json_auto_t *reply = NULL;
    if (aws_call(c, &query, &reply, err) < 0)
        return -1;
    if (!json_string_at(reply, "groupId"))
        return cloud_unreadable(CALL_CREATE, "groupId", err);
    *group = TAKE(reply);
    return 0;
}

static bool admits_itself(const json_t *group, const char *direction)
{
    const json_t *all = json_find(json_at(group, direction), "ipProtocol", "-1");
    return json_find(json_at(all, "groups"), "groupId", json_string_at(group, "groupId")) != NULL;
}

/* EFA is not IP, so the rule that lets everything out to 0.0.0.0/0 does not cover it. */
static int fetch_backend_group(struct cloud *c, const void *context, json_t **id, struct err *err)
{
    static const char *const directions[][2] = {
        { "ipPermissions", "AuthorizeSecurityGroupIngress" },
        { "ipPermissionsEgress", "AuthorizeSecurityGroupEgress" },
    };
    const struct wanted_group *wanted = context;
    json_auto_t *group = NULL;
    if (find_or_make(c, wanted, &group, err) < 0)
        return -1;

    json_t *self = json_at(group, "groupId");
    json_auto_t *fields = json_pack("{s:O, s:[{s:s, s:[{s:O}]}]}", "GroupId", self, "IpPermissions",
                                    "IpProtocol", "-1", "Groups", "GroupId", self);
    for (size_t i = 0; i < ARRAY_LEN(directions); i++) {
        struct query query = { wanted->region, directions[i][1], CALL_CHANGE, .fields = fields };
        if (!admits_itself(group, directions[i][0]) && aws_call(c, &query, NULL, err) < 0 &&
            err->kind != ERR_CONFLICT)
            return -1;
    }
    *id = json_copy(self);
    return 0;
}

static int fetch_fleet_group(struct cloud *c, const void *context, json_t **out, struct err *err)
{
    const struct wanted_group *wanted = context;
    json_auto_t *group = NULL;
    if (find_or_make(c, wanted, &group, err) < 0 ||
        aws_rules_store(c, wanted->region, group, wanted->ingress, err) < 0)
        return -1;
    *out = json_pack("{s:s, s:o}", "id", json_string_at(group, "groupId"), "ingress",
                     ingress_summary(wanted->ingress));
    return 0;
}

static char *key_of(const struct wanted_group *wanted)
{
    return xasprintf("group %s %s %s", wanted->region, wanted->vpc, wanted->name);
}

static int add_backend_group(struct cloud *c, const char *region, const char *vpc, json_t *ids,
                             struct err *err)
{
    AUTO_FREE char *name = marks_part_name(c->stem, "net");
    struct wanted_group wanted = { region, vpc, .name = name };
    AUTO_FREE char *key = key_of(&wanted);
    struct fact fact = { key, fetch_backend_group, .context = &wanted };
    json_auto_t *id = NULL;
    if (cloud_recall(c, &fact, &id, err) < 0)
        return -1;
    json_array_append(ids, id);
    return 0;
}

static int add_fleet_group(struct cloud *c, const struct firewall *firewall, const char *vpc,
                           json_t *ids, struct err *err)
{
    AUTO_FREE char *name = marks_part_name(firewall->fleet_stem, "fw");
    struct wanted_group wanted = { firewall->region, vpc, name, firewall->ingress };
    AUTO_FREE char *key = key_of(&wanted);
    struct fact fact = { key, fetch_fleet_group, .context = &wanted };
    json_auto_t *summary = ingress_summary(firewall->ingress);
    json_auto_t *stored = NULL;
    if (cloud_recall_matching(c, &fact, "ingress", summary, &stored, err) < 0)
        return -1;
    json_array_append(ids, json_at(stored, "id"));
    return 0;
}

/* A launch cannot tell a mistyped id from a new group that EC2 does not know yet. */
static int fetch_named_groups(struct cloud *c, const void *context, json_t **out, struct err *err)
{
    const struct wanted_group *wanted = context;
    json_auto_t *ids = json_deep_copy(settings_for_region(c, "securityGroups", wanted->region));
    json_auto_t *fields = json_pack("{s:[{s:s, s:O}]}", "Filter", "Name", "group-id", "Value", ids);
    struct query query = { wanted->region, "DescribeSecurityGroups", .fields = fields };
    json_auto_t *groups = NULL;
    if (aws_select(c, &query, "securityGroupInfo", &groups, err) < 0)
        return -1;
    JSON_EACH(id, ids) {
        const json_t *group = json_find(groups, "groupId", json_string_value(id));
        if (!text_equal(json_string_at(group, "vpcId"), wanted->vpc))
            return err_set(err, ERR_INVALID, "aws.securityGroups.%s: %s has no %s", wanted->region,
                           wanted->vpc, json_string_value(id));
    }
    *out = TAKE(ids);
    return 0;
}

static int named_groups(struct cloud *c, const char *region, const char *vpc, json_t **ids,
                        struct err *err)
{
    if (!settings_for_region(c, "securityGroups", region)) {
        *ids = json_array();
        return 0;
    }
    struct wanted_group wanted = { region, vpc, .name = "named" };
    AUTO_FREE char *key = key_of(&wanted);
    return cloud_recall(c, &(struct fact){ key, fetch_named_groups, .context = &wanted }, ids, err);
}

int aws_security_groups(struct cloud *c, const struct firewall *firewall, const char *vpc,
                        json_t **out, struct err *err)
{
    json_auto_t *ids = NULL;
    if (named_groups(c, firewall->region, vpc, &ids, err) < 0)
        return -1;
    if (add_backend_group(c, firewall->region, vpc, ids, err) < 0 ||
        add_fleet_group(c, firewall, vpc, ids, err) < 0) {
        /* It exists, and will be in the lists soon. */
        if (err->kind == ERR_CONFLICT)
            err->kind = ERR_RETRY;
        return err_wrap(err, "set up the security groups");
    }
    *out = TAKE(ids);
    return 0;
}

int aws_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err)
{
    AUTO_FREE char *name = marks_part_name(firewall->fleet_stem, "fw");
    struct wanted_group wanted = { .region = firewall->region, .name = name };
    json_auto_t *groups = NULL;
    if (find(c, &wanted, &groups, err) < 0)
        return -1;
    JSON_EACH(group, groups) {
        wanted.vpc = text_or(json_string_at(group, "vpcId"), "");
        AUTO_FREE char *key = key_of(&wanted);
        cloud_doubt(c, key, NULL);
        if (aws_rules_store(c, firewall->region, group, firewall->ingress, err) < 0)
            return -1;
    }
    return 0;
}
