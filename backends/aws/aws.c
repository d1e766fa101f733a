/* Amazon EC2: its settings, the account and its regions, and the driver's table. */
#include "backends/aws/aws.h"

#include "backends/memo.h"
#include "backends/settings.h"
#include "base/clock.h"
#include "base/text.h"

static bool is_text(const json_t *value, const char *prefix)
{
    return json_string_length(value) && text_starts_with(json_string_value(value), prefix);
}

static bool is_list(json_t *value, const char *prefix)
{
    JSON_EACH(item, value)
        if (!is_text(item, prefix))
            return false;
    return json_array_size(value) > 0;
}

/* `id_prefix` is that of the ids in each region's list, or NULL if a region has one string. */
static int check_map(const struct cloud *c, const char *name, const char *id_prefix,
                     struct err *err)
{
    json_t *map = json_at(c->settings, name);
    if (map && !json_is_object(map))
        return err_set(err, ERR_INVALID, "aws.%s must be a map with a key for each region", name);
    const char *region = NULL;
    json_t *value = NULL;
    json_object_foreach(map, region, value) {
        if (id_prefix && !is_list(value, id_prefix))
            return err_set(err, ERR_INVALID, "aws.%s.%s must list ids that start with %s", name,
                           region, id_prefix);
        if (!id_prefix && !is_text(value, ""))
            return err_set(err, ERR_INVALID, "aws.%s.%s must be an id or a name", name, region);
    }
    return 0;
}

static int check_secret(const struct cloud *c, struct err *err)
{
    static const char *const keys[] = { "accessKeyID", "secretAccessKey", "sessionToken" };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (strpbrk(text_or(cloud_secret(c, keys[i]), ""), " \t\r\n"))
            return err_set(err, ERR_DENIED, "\"%s\" in the Secret must be one word", keys[i]);
    return 0;
}

static int check(const struct cloud *c, struct err *err)
{
    if (settings_check_public_ips(c, err) < 0)
        return -1;
    const json_t *profile = json_at(c->settings, "instanceProfile");
    if (profile && !is_text(profile, ""))
        return err_set(err, ERR_INVALID, "aws.instanceProfile must be a name or an ARN");
    json_t *types = json_at(c->settings, "extraInstanceTypes");
    if (types && (!json_is_array(types) || (json_array_size(types) && !is_list(types, ""))))
        return err_set(err, ERR_INVALID, "aws.extraInstanceTypes must list names or patterns");

    if (check_map(c, "vpcs", NULL, err) < 0 || check_map(c, "subnets", "subnet-", err) < 0 ||
        check_map(c, "securityGroups", "sg-", err) < 0)
        return -1;
    return check_secret(c, err);
}

static int identify(struct cloud *c, char **account, struct err *err)
{
    struct query query = { aws_home_region(c), "GetCallerIdentity", .service = AWS_STS };
    json_auto_t *reply = NULL;
    if (aws_call(c, &query, &reply, err) < 0)
        return -1;
    char *id = json_id_at(reply, "GetCallerIdentityResult.Account");
    if (!id)
        return cloud_unreadable(CALL_READ, "Account", err);
    *account = id;
    return 0;
}

static int add_region(const json_t *region, void *names, struct err *err)
{
    json_t *name = json_at(region, "regionName");
    if (!json_is_string(name))
        return cloud_unreadable(CALL_READ, "regionName", err);
    if (!text_equal(json_string_at(region, "optInStatus"), "not-opted-in"))
        json_array_append(names, name);
    return 0;
}

static int ask_for_regions(struct cloud *c, const char *asked, json_t **out, struct err *err)
{
    json_auto_t *names = json_array();
    struct query query = { .region = asked, .action = "DescribeRegions" };
    if (aws_each(c, &query, "regionInfo", add_region, names, err) < 0)
        return -1;
    *out = TAKE(names);
    return 0;
}

/* Any region can answer, and the usual one may be down or closed by an organization's policy. */
static int fetch_regions(struct cloud *c, const void *context, json_t **names, struct err *err)
{
    (void)context;
    const char *home = aws_home_region(c);
    if (ask_for_regions(c, home, names, err) == 0)
        return 0;
    if (err->kind == ERR_THROTTLED)
        return -1;
    struct err ignored;
    EACH(region, &c->regions)
        if (!text_equal(*region, home) && ask_for_regions(c, *region, names, &ignored) == 0)
            return 0;
    return -1;
}

int aws_regions(struct cloud *c, struct strlist *out, struct err *err)
{
    struct fact fact = { "regions", fetch_regions, .lifetime_ms = HOUR_MS };
    json_auto_t *names = NULL;
    if (cloud_recall(c, &fact, &names, err) < 0)
        return -1;
    JSON_EACH(name, names)
        if (strlist_allows(&c->regions, json_string_value(name)))
            strlist_add(out, json_string_value(name));
    return 0;
}

static const struct cloud_protocol protocol = {
    .fetch_token = aws_fetch_credentials,
    .authorize = aws_authorize,
    .classify = aws_classify,
    .decode = aws_decode,
};

const struct driver aws_driver = {
    .name = "aws",
    .secret_keys = (const char *const[]){ "accessKeyID", "secretAccessKey", NULL },
    .ssh_user = "ubuntu",
    .requests_per_minute = 1200,
    .settle_ms = 2 * MINUTE_MS,
    .traits = { .repeatable_create = true,
                .private_network = true,
                .volumes = true,
                .reservations = true,
                .regional_quota = true,
                .ambient_credentials = true },
    .protocol = &protocol,

    .check = check,
    .identify = identify,
    .offers = aws_offers,
    .regions = aws_regions,
    .list = aws_list,
    .create = aws_create,
    .get = aws_get,
    .destroy = aws_destroy,
    .list_parts = aws_list_parts,
    .destroy_part = aws_destroy_part,
    .group_create = aws_group_create,
    .firewall_update = aws_firewall_update,
};
