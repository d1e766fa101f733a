/* Subnets: the user's, or that of a virtual network which the Backend has in each region. */
#include "backends/azure/azure.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "backends/memo.h"
#include "backends/settings.h"
#include "base/digest.h"
#include "base/encode.h"
#include "base/text.h"

#define OWN_RANGE "10.64.0.0/16"
#define OWN_SUBNET "machines"

/* Names are unique across regions, and a role has no room for more than a hash of one. */
char *azure_regional_name(const char *stem, char role, const char *region)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    struct digest hash = digest_sha256(region, strlen(region));
    char regional_role[5] = { role };
    for (int i = 1; i < 4; i++)
        regional_role[i] = digits[hash.bytes[i] % (sizeof(digits) - 1)];
    return marks_part_name(stem, regional_role);
}

char *azure_configured_subnet(const struct cloud *c, const char *region)
{
    const char *given = json_string_value(settings_for_region(c, "subnets", region));
    AUTO_CLEAR(strlist) struct strlist path = { 0 };
    strlist_split(&path, given, "/");
    if (path.len == 10 && given[0] == '/' && text_equal_nocase(path.items[8], "subnets"))
        return xstrdup(given);
    if (path.len != 2 && path.len != 3)
        return NULL;
    return xasprintf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Network"
                     "/virtualNetworks/%s/subnets/%s",
                     json_string_at(c->settings, "subscriptionID"),
                     path.len == 3 ? path.items[0] : json_string_at(c->settings, "resourceGroup"),
                     path.items[path.len - 2], path.items[path.len - 1]);
}

static int fetch_ranges(struct cloud *c, const void *id, json_t **ranges, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist path = { 0 };
    strlist_split(&path, id, "/");
    AUTO_CLEAR(buf) struct buf url = { 0 };
    EACH(segment, &path) {
        AUTO_FREE char *escaped = url_format("/%s", *segment);
        buf_puts(&url, escaped);
    }
    buf_puts(&url, "?api-version=" AZURE_SUBNET_VERSION);

    json_auto_t *subnet = NULL;
    if (cloud_get(c, buf_text(&url), &subnet, err) < 0)
        return cloud_absence_is(ERR_INVALID, err);
    *ranges = json_pack("[O*]", json_at(subnet, "properties.addressPrefix"));
    json_array_extend(*ranges, json_at(subnet, "properties.addressPrefixes"));
    return 0;
}

/* Whether a CIDR shares an address with 172.16.0.0/16. */
static bool overlaps_rdma_network(const char *cidr)
{
    const char *slash = cidr ? strchr(cidr, '/') : NULL;
    int64_t bits = 0;
    if (!slash || !text_to_int(slash + 1, &bits))
        return false;
    AUTO_FREE char *text = xstrndup(cidr, (size_t)(slash - cidr));
    struct in_addr address;
    if (inet_pton(AF_INET, text, &address) != 1)
        return false;
    uint32_t difference = ntohl(address.s_addr) ^ (172U << 24 | 16U << 16);
    return bits <= 0 || difference >> (32 - (bits < 16 ? bits : 16)) == 0;
}

static int check_for_infiniband(struct cloud *c, const char *id, struct err *err)
{
    json_auto_t *ranges = NULL;
    if (cloud_recall(c, &(struct fact){ id, fetch_ranges, .context = id }, &ranges, err) < 0)
        return -1;
    JSON_EACH(range, ranges)
        if (overlaps_rdma_network(json_string_value(range)))
            return err_set(err, ERR_INVALID, "%s overlaps 172.16.0.0/16, which InfiniBand reserves",
                           json_string_value(range));
    return 0;
}

static int fetch_own_subnet(struct cloud *c, const void *region, json_t **id, struct err *err)
{
    AUTO_FREE char *name = azure_regional_name(c->stem, 'n', region);
    json_auto_t *network = NULL;
    if (azure_find(c, AZURE_NETWORK, name, &network, err) < 0)
        return -1;
    if (!network ||
        text_equal_nocase(json_string_at(network, "properties.provisioningState"), "Failed")) {
        json_decref(TAKE(network));
        json_auto_t *body =
            azure_body(region, NULL,
                       json_pack("{s:{s:[s]}, s:[{s:s, s:{s:s}}]}", "addressSpace",
                                 "addressPrefixes", OWN_RANGE, "subnets", "name", OWN_SUBNET,
                                 "properties", "addressPrefix", OWN_RANGE));
        if (azure_put(c, AZURE_NETWORK, name, body, &network, err) < 0)
            return -1;
    }
    if (azure_check_ready(network, err) < 0)
        return -1;
    AUTO_FREE char *network_id = azure_id(c, AZURE_NETWORK, name);
    *id = json_sprintf("%s/subnets/" OWN_SUBNET, network_id);
    return 0;
}

int azure_subnet(struct cloud *c, const struct launch *launch, char **id, struct err *err)
{
    const char *region = launch->offer->region;
    AUTO_FREE char *configured = azure_configured_subnet(c, region);
    if (configured) {
        if (launch->group && launch->group->fabric && check_for_infiniband(c, configured, err) < 0)
            return err_wrap(err, "azure.subnets.%s", region);
        *id = TAKE(configured);
        return 0;
    }
    if (!settings_public_ips(c))
        return err_set(err, ERR_INVALID, "azure.publicIPs is false, and azure.subnets lacks %s",
                       region);

    AUTO_FREE char *key = xasprintf("network/%s", region);
    json_auto_t *own = NULL;
    if (cloud_recall(c, &(struct fact){ key, fetch_own_subnet, .context = region }, &own, err) < 0)
        return err_wrap(err, "virtual network");
    *id = xstrdup(json_string_value(own));
    return 0;
}
