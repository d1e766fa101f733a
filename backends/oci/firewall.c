/*
 * Network security groups. The Backend's lets its machines reach each other and the world; a
 * Fleet's admits its ingress.
 */
#include "backends/oci/oci.h"

#include "backends/launch.h"
#include "backends/memo.h"
#include "base/text.h"

#define GROUPS "networkSecurityGroups"
#define FLEET_ROLE "fw"
#define RULES_PER_CALL 25

struct wish {
    const struct oci_place *place;
    const char *name, *network;
    const struct ingress *ingress; /* NULL for the Backend's group */
};

static json_t *peer_rules(const char *group)
{
    return json_pack("[{s:s, s:s, s:s, s:s}, {s:s, s:s, s:s, s:s}]", "direction", "INGRESS",
                     "protocol", "all", "sourceType", "NETWORK_SECURITY_GROUP", "source", group,
                     "direction", "EGRESS", "protocol", "all", "destinationType", "CIDR_BLOCK",
                     "destination", "0.0.0.0/0");
}

static json_t *ingress_rules(const struct ingress *ingress)
{
    json_t *rules = json_array();
    EACH(rule, ingress) {
        /* Machines get no IPv6 address, and a network without IPv6 refuses such a rule. */
        if (ingress_is_ipv6(rule))
            continue;
        bool is_udp = text_equal(rule->protocol, "udp");
        json_array_append_new(
            rules,
            json_pack("{s:s, s:s, s:s, s:s, s:{s:{s:i, s:i}}}", "direction", "INGRESS", "protocol",
                      is_udp ? "17" : "6", "sourceType", "CIDR_BLOCK", "source", rule->from,
                      is_udp ? "udpOptions" : "tcpOptions", "destinationPortRange", "min",
                      rule->first_port, "max", rule->last_port));
    }
    return rules;
}

/* The same for two rules that admit the same traffic. To free. */
static char *essence_of(const json_t *rule)
{
    json_auto_t *essence =
        json_pack("[s?, s?, s?, s?, i, i, i, i]", json_string_at(rule, "direction"),
                  json_string_at(rule, "protocol"), json_string_at(rule, "source"),
                  json_string_at(rule, "destination"),
                  json_count_at(rule, "tcpOptions.destinationPortRange.min"),
                  json_count_at(rule, "tcpOptions.destinationPortRange.max"),
                  json_count_at(rule, "udpOptions.destinationPortRange.min"),
                  json_count_at(rule, "udpOptions.destinationPortRange.max"));
    return json_text(essence);
}

static int send_in_batches(const struct oci_place *place, const char *group, const char *action,
                           const char *field, const json_t *items, struct err *err)
{
    AUTO_FREE char *url = oci_item_url(place, GROUPS, group, action);
    for (size_t first = 0; first < json_array_size(items); first += RULES_PER_CALL) {
        json_t *batch = json_array();
        for (size_t i = first; i < first + RULES_PER_CALL && i < json_array_size(items); i++)
            json_array_append(batch, json_array_get(items, i));
        json_auto_t *body = json_pack("{s:o}", field, batch);
        /* A rule that arrives twice admits nothing more, and the next update removes the copy. */
        if (cloud_call(place->cloud, &(struct call){ CALL_CHANGE, .url = url, .json = body }, NULL,
                       err) < 0)
            return -1;
    }
    return 0;
}

static int set_rules(const struct oci_place *place, const char *group, json_t *wanted,
                     struct err *err)
{
    AUTO_FREE char *url = oci_item_url(place, GROUPS, group, "/securityRules");
    json_auto_t *present = NULL;
    struct listing listing = { .url = url, .items = "" };
    if (cloud_select(place->cloud, &listing, NULL, NULL, &present, err) < 0)
        return -1;

    json_auto_t *missing = json_object();
    JSON_EACH(rule, wanted) {
        AUTO_FREE char *essence = essence_of(rule);
        json_object_set(missing, essence, rule);
    }
    json_auto_t *surplus = json_array();
    JSON_EACH(rule, present) {
        AUTO_FREE char *essence = essence_of(rule);
        if (json_object_del(missing, essence) < 0)
            json_array_append(surplus, json_at(rule, "id"));
    }
    json_auto_t *additions = json_array();
    const char *essence = NULL;
    json_t *rule = NULL;
    json_object_foreach(missing, essence, rule)
        json_array_append(additions, rule);

    if (send_in_batches(place, group, "/actions/removeSecurityRules", "securityRuleIds", surplus,
                        err) < 0)
        return -1;
    return send_in_batches(place, group, "/actions/addSecurityRules", "securityRules", additions,
                           err);
}

static int fetch_group(struct cloud *c, const void *context, json_t **value, struct err *err)
{
    (void)c;
    const struct wish *wish = context;
    json_auto_t *group = NULL;
    json_t *body = json_pack("{s:s, s:s}", "displayName", wish->name, "vcnId", wish->network);
    if (oci_ensure(wish->place, GROUPS, body, &group, err) < 0)
        return -1;
    const char *id = json_string_at(group, "id");
    json_auto_t *rules = wish->ingress ? ingress_rules(wish->ingress) : peer_rules(id);
    if (set_rules(wish->place, id, rules, err) < 0)
        return -1;
    *value = json_pack("{s:s, s:O}", "id", id, "rules", rules);
    return 0;
}

static char *memo_key(const char *region, const char *name)
{
    return xasprintf("%s/%s", region, name);
}

static int ensure(const struct wish *wish, json_t *ids, struct err *err)
{
    struct cloud *c = wish->place->cloud;
    AUTO_FREE char *key = memo_key(wish->place->region, wish->name);
    struct fact fact = { key, fetch_group, .context = wish };
    json_auto_t *wanted = wish->ingress ? ingress_rules(wish->ingress) : NULL;
    json_auto_t *known = NULL;
    if ((wanted ? cloud_recall_matching(c, &fact, "rules", wanted, &known, err)
                : cloud_recall(c, &fact, &known, err)) < 0)
        return -1;
    json_array_append(ids, json_at(known, "id"));
    return 0;
}

int oci_firewalls_ensure(const struct oci_place *place, const struct launch *launch,
                         const char *network, json_t *ids, struct err *err)
{
    static const struct ingress closed = { 0 };
    const struct ingress *ingress = launch->startup->ingress ? launch->startup->ingress : &closed;
    AUTO_FREE char *backends = marks_part_name(place->cloud->stem, "peer");
    AUTO_FREE char *fleets = marks_part_name(launch->fleet_stem, FLEET_ROLE);
    if (ensure(&(struct wish){ place, backends, network, NULL }, ids, err) < 0 ||
        ensure(&(struct wish){ place, fleets, network, ingress }, ids, err) < 0)
        return err_wrap(err, "security group");
    return 0;
}

int oci_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err)
{
    AUTO_FREE char *name = marks_part_name(firewall->fleet_stem, FLEET_ROLE);
    AUTO_CLEAR(oci_place) struct oci_place place = { 0 };
    json_auto_t *groups = NULL;
    if (oci_place_init(&place, c, firewall->region, err) < 0 ||
        oci_namesakes(&place, GROUPS, name, &groups, err) < 0)
        return -1;
    AUTO_FREE char *key = memo_key(place.region, name);
    cloud_doubt(c, key, NULL);

    json_auto_t *rules = ingress_rules(firewall->ingress);
    JSON_EACH(group, groups)
        if (!oci_is_gone_or_going(group) &&
            set_rules(&place, json_string_at(group, "id"), rules, err) < 0)
            return -1;
    return 0;
}
