/* Subnets: the user's, or that of a network which the Backend has in each region. */
#include "backends/oci/oci.h"

#include "backends/memo.h"
#include "backends/settings.h"
#include "base/text.h"

#define OWN_RANGE "10.64.0.0/16"

/* A Backend that changes `publicIPs` gets the other kind beside the first. */
static const struct layout {
    const char *gateways, *gateway_role, *routes_role, *subnet_role, *range;
    bool is_private;
} public_layout = { "internetGateways", "igw", "rt", "sub", "10.64.0.0/17", false },
  private_layout = { "natGateways", "nat", "prt", "psub", "10.64.128.0/17", true };

/* Takes `body`. `network` is NULL for the network itself. */
static int ensure(const struct oci_place *place, const char *collection, const char *role,
                  const json_t *network, json_t *body, json_t **item, struct err *err)
{
    AUTO_FREE char *name = marks_part_name(place->cloud->stem, role);
    json_set_text(body, "displayName", name);
    json_set_text(body, "vcnId", json_string_at(network, "id"));
    return oci_ensure(place, collection, body, item, err);
}

static int ensure_way_out(const struct oci_place *place, const struct layout *layout,
                          const json_t *network, json_t **routes, struct err *err)
{
    json_auto_t *gateway = NULL;
    json_t *body = layout->is_private ? json_object() : json_pack("{s:b}", "isEnabled", true);
    if (ensure(place, layout->gateways, layout->gateway_role, network, body, &gateway, err) < 0)
        return -1;
    body = json_pack("{s:[{s:s, s:s, s:O}]}", "routeRules", "destination", "0.0.0.0/0",
                     "destinationType", "CIDR_BLOCK", "networkEntityId", json_at(gateway, "id"));
    return ensure(place, "routeTables", layout->routes_role, network, body, routes, err);
}

/* In place of the default list, which admits SSH from anywhere: only "fragmentation needed". */
static json_t *closed_security_list(void)
{
    return json_pack("{s:[], s:[{s:s, s:s, s:{s:i, s:i}}]}", "egressSecurityRules",
                     "ingressSecurityRules", "protocol", "1", "source", "0.0.0.0/0", "icmpOptions",
                     "type", 3, "code", 4);
}

static int ensure_own_subnet(const struct oci_place *place, json_t **subnet, struct err *err)
{
    const struct layout *layout =
        settings_public_ips(place->cloud) ? &public_layout : &private_layout;
    json_auto_t *network = NULL;
    json_auto_t *routes = NULL;
    json_auto_t *list = NULL;
    if (ensure(place, "vcns", "net", NULL, json_pack("{s:[s]}", "cidrBlocks", OWN_RANGE), &network,
               err) < 0 ||
        ensure_way_out(place, layout, network, &routes, err) < 0 ||
        ensure(place, "securityLists", "sl", network, closed_security_list(), &list, err) < 0)
        return -1;
    json_t *body = json_pack("{s:s, s:O, s:[O], s:b}", "cidrBlock", layout->range, "routeTableId",
                             json_at(routes, "id"), "securityListIds", json_at(list, "id"),
                             "prohibitPublicIpOnVnic", layout->is_private);
    return ensure(place, "subnets", layout->subnet_role, network, body, subnet, err);
}

static int fetch_subnet(struct cloud *c, const void *context, json_t **subnet, struct err *err)
{
    (void)c;
    const struct oci_place *place = context;
    const char *configured = oci_setting(place, "subnets");
    if (!configured)
        return ensure_own_subnet(place, subnet, err);
    if (oci_read(place, "subnets", configured, subnet, err) == 0)
        return 0;
    if (err->kind == ERR_NOT_FOUND)
        err->kind = ERR_INVALID;
    return err_wrap(err, "oci.subnets.%s", place->region);
}

int oci_describe_interface(const struct oci_place *place, const struct launch *launch, json_t **out,
                           struct err *err)
{
    AUTO_FREE char *key = xasprintf("subnet/%s", place->region);
    json_auto_t *subnet = NULL;
    if (cloud_recall(place->cloud, &(struct fact){ key, fetch_subnet, .context = place }, &subnet,
                     err) < 0)
        return -1;
    if (!json_string_at(subnet, "id") || !json_string_at(subnet, "vcnId"))
        return cloud_unreadable(CALL_READ, "id for the subnet or its network", err);
    const char *zone = json_string_at(subnet, "availabilityDomain");
    if (zone && !text_equal(zone, launch->zone))
        return err_set(err, ERR_NO_CAPACITY, "oci.subnets.%s serves only %s", place->region, zone);

    json_auto_t *groups = json_array();
    if (oci_firewalls_ensure(place, launch, json_string_at(subnet, "vcnId"), groups, err) < 0)
        return -1;
    bool is_public =
        settings_public_ips(place->cloud) && !json_bool_at(subnet, "prohibitPublicIpOnVnic", false);
    *out = json_pack("{s:O, s:O, s:b}", "subnetId", json_at(subnet, "id"), "nsgIds", groups,
                     "assignPublicIp", is_public);
    return 0;
}
