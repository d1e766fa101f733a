/* The Backend's SSH key, and a Fleet's firewall ruleset in each region. */
#include "backends/lambda/lambda.h"

#include "backends/launch.h"
#include "backends/memo.h"
#include "base/digest.h"
#include "base/encode.h"
#include "base/text.h"

/* A name for each key text and for each region, since Lambda may not allow one name twice. */
static char *name_for(const char *stem, char letter, const char *subject)
{
    AUTO_FREE char *digest = digest_sha256_hex(subject, strlen(subject));
    AUTO_FREE char *role = xasprintf("%c%.3s", letter, digest);
    return marks_part_name(stem, role);
}

static int fetch_key(struct cloud *c, const void *name, json_t **key, struct err *err)
{
    json_auto_t *body = json_pack("{s:s, s:s}", "name", name, "public_key", c->ssh_public_key);
    return lambda_ensure(c, LAMBDA_KEYS, LAMBDA_KEYS, body, key, err);
}

/* Lambda has no IPv6. */
static json_t *rules_of(const struct ingress *ingress)
{
    json_t *rules = json_array();
    EACH(rule, ingress)
        if (!ingress_is_ipv6(rule))
            json_array_append_new(rules, json_pack("{s:s, s:[i,i], s:s, s:s}", "protocol",
                                                   rule->protocol, "port_range", rule->first_port,
                                                   rule->last_port, "source_network", rule->from,
                                                   "description", "ingress"));
    return rules;
}

static int update_rules(struct cloud *c, const json_t *ruleset, const struct ingress *ingress,
                        struct err *err)
{
    json_auto_t *rules = rules_of(ingress);
    if (json_equal(rules, json_at(ruleset, "rules")))
        return 0;
    json_auto_t *body = json_pack("{s:O}", "rules", rules);
    AUTO_FREE char *url = url_format(LAMBDA_RULESETS "/%s", json_string_at(ruleset, "id"));
    struct call call = { CALL_CHANGE, "PATCH", url, .json = body };
    return cloud_call(c, &call, NULL, err) < 0 && err->kind != ERR_NOT_FOUND ? -1 : 0;
}

static char *ruleset_name(const struct firewall *firewall)
{
    return name_for(firewall->fleet_stem, 'f', text_or(firewall->region, ""));
}

static int fetch_ruleset(struct cloud *c, const void *context, json_t **value, struct err *err)
{
    const struct firewall *firewall = context;
    AUTO_FREE char *name = ruleset_name(firewall);
    json_auto_t *body = json_pack("{s:s, s:s, s:o}", "name", name, "region", firewall->region,
                                  "rules", rules_of(firewall->ingress));
    json_auto_t *ruleset = NULL;
    if (lambda_ensure(c, LAMBDA_RULESETS, LAMBDA_RULESETS, body, &ruleset, err) < 0 ||
        update_rules(c, ruleset, firewall->ingress, err) < 0)
        return -1;
    *value = json_pack("{s:O, s:s}", "id", json_at(ruleset, "id"), "name", name);
    return 0;
}

int lambda_access(struct cloud *c, const struct launch *launch, json_t **access, struct err *err)
{
    /* Given no public key, Lambda would make a pair and send the private half. */
    if (text_is_empty(c->ssh_public_key))
        return err_set(err, ERR_RETRY, "the Backend has no SSH key yet");
    struct firewall firewall = launch_firewall(launch);
    AUTO_FREE char *key_name = name_for(c->stem, 'k', c->ssh_public_key);
    AUTO_FREE char *firewall_name = ruleset_name(&firewall);
    struct fact key_fact = { key_name, fetch_key, .context = key_name };
    struct fact ruleset_fact = { firewall_name, fetch_ruleset, .context = &firewall };

    json_auto_t *key = NULL;
    json_auto_t *ruleset = NULL;
    if (cloud_recall(c, &key_fact, &key, err) < 0 ||
        cloud_recall(c, &ruleset_fact, &ruleset, err) < 0)
        return -1;
    *access = json_pack("{s:O, s:O}", "key", key, "ruleset", ruleset);
    return 0;
}

void lambda_doubt_access(struct cloud *c, const json_t *access)
{
    cloud_doubt(c, json_string_at(access, "key.name"), json_at(access, "key"));
    cloud_doubt(c, json_string_at(access, "ruleset.name"), json_at(access, "ruleset"));
}

int lambda_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err)
{
    AUTO_FREE char *name = ruleset_name(firewall);
    struct listing listing = { LAMBDA_RULESETS, .items = "data" };
    json_auto_t *rulesets = NULL;
    if (cloud_select(c, &listing, "name", name, &rulesets, err) < 0)
        return -1;
    JSON_EACH(ruleset, rulesets) {
        if (!json_string_at(ruleset, "id"))
            return cloud_unreadable(CALL_READ, "id for a ruleset", err);
        if (update_rules(c, ruleset, firewall->ingress, err) < 0)
            return -1;
    }
    return 0;
}
