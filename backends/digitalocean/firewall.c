/*
 * Firewalls, each of which covers a tag in every region. A Droplet with none is open on every port,
 * so the Backend has one that admits only its own machines and exists before the first Droplet
 * does. A Fleet's adds its ingress, and so may follow the Droplet without leaving it open.
 */
#include "backends/digitalocean/digitalocean.h"

#include "backends/launch.h"
#include "backends/memo.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"

const struct call ocean_firewall_read = {
    CALL_READ,
    .unread = (const char *const[]){ "inbound_rules", "outbound_rules", "tags", "droplet_ids",
                                     "pending_changes", NULL },
};

/* `side` is "sources" or "destinations". */
static json_t *rules_for_all_traffic(const char *side, json_t *peers)
{
    return json_pack("[{s:s, s:s, s:O}, {s:s, s:s, s:O}, {s:s, s:O}]", "protocol", "tcp", "ports",
                     "0", side, peers, "protocol", "udp", "ports", "0", side, peers, "protocol",
                     "icmp", side, peers);
}

/* Rules that differ only in their source become one, since a firewall takes few rules. */
static void add_rule(json_t *rules, const struct ingress_rule *wanted)
{
    struct ports_text ports = ingress_ports(wanted);
    AUTO_FREE char *key = xasprintf("%s/%s", wanted->protocol, ports.text);
    if (!json_object_get(rules, key))
        json_object_set_new(rules, key,
                            json_pack("{s:s, s:s, s:{s:[]}}", "protocol", wanted->protocol, "ports",
                                      ports.text, "sources", "addresses"));
    json_array_append_new(json_at(json_object_get(rules, key), "sources.addresses"),
                          json_string(wanted->from));
}

static json_t *inbound_rules(const struct ingress *ingress, json_t *neighbours)
{
    json_auto_t *by_ports = json_object();
    if (ingress)
        EACH(wanted, ingress)
            add_rule(by_ports, wanted);

    json_t *rules = rules_for_all_traffic("sources", neighbours);
    const char *key = NULL;
    json_t *rule = NULL;
    json_object_foreach(by_ports, key, rule)
        json_array_append(rules, rule);
    return rules;
}

static json_t *describe(const struct cloud *c, const struct firewall *firewall)
{
    AUTO_FREE char *name = marks_part_name(firewall->fleet_stem, "fw");
    AUTO_FREE char *fleet_tag = ocean_member_tag(firewall->fleet_stem);
    AUTO_FREE char *backend_tag = ocean_member_tag(c->stem);
    json_auto_t *neighbours = json_pack("{s:[s, s*]}", "tags", fleet_tag,
                                        text_equal(fleet_tag, backend_tag) ? NULL : backend_tag);
    json_auto_t *anywhere = json_pack("{s:[s, s]}", "addresses", "0.0.0.0/0", "::/0");
    json_auto_t *inbound = inbound_rules(firewall->ingress, neighbours);
    /* What no rule allows is dropped on the way out too. */
    json_auto_t *outbound = rules_for_all_traffic("destinations", anywhere);
    return json_pack("{s:s, s:[s], s:O, s:O}", "name", name, "tags", fleet_tag, "inbound_rules",
                     inbound, "outbound_rules", outbound);
}

/* A firewall may name only tags that exist. Making one that does is no error. */
static int make_tags(struct cloud *c, const json_t *wanted, struct err *err)
{
    JSON_EACH(name, json_at(wanted, "inbound_rules.0.sources.tags")) {
        json_auto_t *tag = json_pack("{s:O}", "name", name);
        struct call call = { CALL_CHANGE, .url = "/v2/tags", .json = tag };
        if (cloud_call(c, &call, NULL, err) < 0)
            return -1;
    }
    return 0;
}

/* Names need not be unique, so a lost reply may have left more than one. */
static int find(struct cloud *c, const json_t *wanted, json_t **found, struct err *err)
{
    static const struct listing firewalls = { "/v2/firewalls", "firewalls",
                                              .call = &ocean_firewall_read };
    return cloud_select(c, &firewalls, "name", json_string_at(wanted, "name"), found, err);
}

static int store(struct cloud *c, const json_t *wanted, json_t *found, struct err *err)
{
    if (make_tags(c, wanted, err) < 0)
        return -1;
    if (json_array_size(found) == 0)
        return cloud_post(c, "/v2/firewalls", wanted, NULL, err);

    JSON_EACH(firewall, found) {
        AUTO_FREE char *id = json_id_at(firewall, "id");
        if (!id)
            return cloud_unreadable(CALL_READ, "id for a firewall", err);
        AUTO_FREE char *url = url_format("/v2/firewalls/%s", id);
        if (cloud_put(c, url, wanted, err) < 0)
            return -1;
    }
    return 0;
}

static int fetch(struct cloud *c, const void *context, json_t **stored, struct err *err)
{
    const struct firewall *firewall = context;
    json_auto_t *wanted = describe(c, firewall);
    json_auto_t *found = NULL;
    if (find(c, wanted, &found, err) < 0 || store(c, wanted, found, err) < 0)
        return -1;
    *stored = ingress_summary(firewall->ingress);
    return 0;
}

static int failed(struct err *err)
{
    /* It was deleted between the list and the change. */
    if (err->kind == ERR_NOT_FOUND)
        err->kind = ERR_RETRY;
    return err_wrap(err, "set up the firewall");
}

int ocean_firewall_ensure(struct cloud *c, const struct firewall *firewall, struct err *err)
{
    json_auto_t *wanted = ingress_summary(firewall->ingress);
    struct fact fact = { .key = firewall->fleet_stem, .fetch = fetch, .context = firewall };
    return cloud_recall_matching(c, &fact, "", wanted, NULL, err) < 0 ? failed(err) : 0;
}

int ocean_firewall_ensure_closed(struct cloud *c, struct err *err)
{
    return ocean_firewall_ensure(c, &(struct firewall){ .fleet_stem = c->stem }, err);
}

int ocean_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err)
{
    json_auto_t *wanted = describe(c, firewall);
    cloud_doubt(c, firewall->fleet_stem, NULL);
    json_auto_t *found = NULL;
    if (find(c, wanted, &found, err) < 0)
        return failed(err);
    return json_array_size(found) && store(c, wanted, found, err) < 0 ? failed(err) : 0;
}
