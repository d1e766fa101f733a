#include "cmd/convert/ssh_config.h"

#include <stdlib.h>

#include "base/encode.h"
#include "base/text.h"
#include "cmd/checks.h"
#include "cmd/convert/jobs.h"

#define DEFAULT_PORT 22

struct estate {
    struct conversion *c;
    const json_t *config;
    json_t *hosts;
    json_t *jump; /* the first host's, which the others must share; or NULL */
    struct strlist addresses, identity_files, seen;
    size_t private_addresses;
};

static void estate_clear(struct estate *estate)
{
    json_decref(estate->hosts);
    json_decref(estate->jump);
    strlist_clear(&estate->addresses);
    strlist_clear(&estate->identity_files);
    strlist_clear(&estate->seen);
}

static json_t *setting(const json_t *own, const json_t *shared, const char *key)
{
    return conversion_get(own, key) ?: conversion_get(shared, key);
}

static bool is_address(const char *text)
{
    struct err err;
    return text && !strchr(text, '/') && check_endpoint(text, &err) == 0;
}

/* {address, port, user}, from a host or a jump host and what it inherits; NULL if that is wrong. */
static json_t *login_of(struct estate *estate, const char *path, const json_t *own,
                        const json_t *shared)
{
    const char *address = json_string_value(own) ?: json_string_at(own, "hostname");
    const char *user = json_string_value(setting(own, shared, "user"));
    const char *identity_file = json_string_value(setting(own, shared, "identity_file"));
    AUTO_FREE char *port_text = conversion_scalar(setting(own, shared, "port"));
    int64_t port = DEFAULT_PORT;

    if (!is_address(address)) {
        conversion_refuse(estate->c, path, "expected a host name or an address as its hostname");
    } else if (text_is_empty(user) || text_is_empty(identity_file)) {
        conversion_refuse(estate->c, path, "it needs a user and an identity_file");
    } else if (setting(own, shared, "port") &&
               (!text_to_int(port_text, &port) || port < 1 || port > 65535)) {
        conversion_refuse(estate->c, path, "expected a port from 1 to 65535");
    } else {
        strlist_add_once(&estate->addresses, address);
        strlist_add_once(&estate->identity_files, identity_file);
        return json_pack("{s:s, s:i, s:s}", "address", address, "port", (int)port, "user", user);
    }
    return NULL;
}

static json_t *jump_of(struct estate *estate, const char *owner_path, const json_t *owner)
{
    json_t *jump = conversion_get(owner, "proxy_jump");
    AUTO_FREE char *path = xasprintf("%s.proxy_jump", owner_path);
    conversion_check_keys(estate->c, path, jump, "hostname port user identity_file");
    return jump ? login_of(estate, path, jump, NULL) : NULL;
}

static void share_jump(struct estate *estate, const char *path, json_t *jump)
{
    if (json_array_size(estate->hosts) == 0)
        estate->jump = json_incref(jump);
    else if (jump != estate->jump && !json_equal(jump, estate->jump))
        conversion_refuse(estate->c, path,
                          "the hosts of a Backend share one proxy_jump; put those "
                          "behind another in a file of their own");
}

static void add_private_address(struct estate *estate, const char *path, const json_t *item,
                                json_t *host)
{
    json_t *address = conversion_get(item, "internal_ip");
    if (!address)
        return;
    if (!is_address(json_string_value(address)))
        conversion_refuse(estate->c, path, "expected an address as its internal_ip");
    json_object_set(host, "privateAddress", address);
    estate->private_addresses++;
}

static void add_host(struct estate *estate, const char *path, const json_t *item,
                     json_t *shared_jump)
{
    conversion_check_keys(estate->c, path, item,
                          "hostname port user identity_file proxy_jump internal_ip blocks");
    json_auto_t *host = login_of(estate, path, item, estate->config);
    json_auto_t *own_jump = jump_of(estate, path, item);
    if (!host)
        return;

    AUTO_FREE char *place =
        xasprintf("%s port %d", json_string_at(host, "address"), (int)json_int_at(host, "port", 0));
    if (strlist_has(&estate->seen, place))
        conversion_refuse(estate->c, path, "%s is listed twice", place);
    strlist_add(&estate->seen, place);

    AUTO_FREE char *blocks_path = xasprintf("%s.blocks", path);
    if (conversion_get(item, "blocks"))
        convert_blocks(estate->c, blocks_path, conversion_get(item, "blocks"));
    add_private_address(estate, path, item, host);
    share_jump(estate, path, own_jump ? own_jump : shared_jump);
    json_array_append(estate->hosts, host);
}

static void check_network(struct estate *estate)
{
    bool has_network = conversion_get(estate->config, "network");
    if (estate->private_addresses &&
        (has_network || estate->private_addresses < json_array_size(estate->hosts)))
        conversion_refuse(estate->c, "ssh_config",
                          "give internal_ip for all hosts or for none, and not beside network");
    else if (has_network)
        conversion_warn(estate->c, "ssh_config.network",
                        "left out; set each host's privateAddress in the Backend");
}

/* A shell expands no ~ in the middle of a word. */
static char *path_for_shell(const char *path)
{
    bool in_home = text_starts_with(path, "~/");
    AUTO_FREE char *quoted = shell_quote(path + in_home);
    return xasprintf("%s%s", in_home ? "\"$HOME\"" : "", quoted);
}

static void advise(struct estate *estate, const char *identity_file, const char *secret)
{
    AUTO_FREE char *key = path_for_shell(identity_file);
    conversion_warn(estate->c, "ssh_config",
                    "put the key in a Secret, in the Backend's namespace: kubectl create secret "
                    "generic %s --type=kubernetes.io/ssh-auth --from-file=ssh-privatekey=%s",
                    secret, key);
    EACH(other, &estate->identity_files)
        if (!text_equal(*other, identity_file))
            conversion_warn(estate->c, "ssh_config",
                            "a Backend has one key, so %s is not used; authorize %s in its place",
                            *other, identity_file);

    AUTO_FREE char *flags = strlist_join(&estate->addresses, " --allow-endpoint ");
    conversion_warn(estate->c, "ssh_config", "run the controller with --allow-endpoint %s", flags);
    conversion_warn(estate->c, "ssh_config",
                    "rename the Backend if the namespace already has one called " SSH_BACKEND_NAME
                    "; for ARM hosts, give the Fleet `resources: {cpu: arm}`");
}

void convert_ssh_config(struct conversion *c, const char *path, json_t *value)
{
    AUTO_CLEAR(estate) struct estate estate = { .c = c, .config = value, .hosts = json_array() };
    json_t *items = conversion_get(value, "hosts");

    conversion_check_keys(c, path, value, "hosts user port identity_file proxy_jump network");
    json_auto_t *shared_jump = jump_of(&estate, path, value);
    if (json_array_size(items) == 0)
        conversion_refuse(c, "ssh_config.hosts", "expected a list of one or more hosts");
    for (size_t i = 0; i < json_array_size(items); i++) {
        AUTO_FREE char *host_path = xasprintf("%s.hosts[%zu]", path, i);
        add_host(&estate, host_path, json_array_get(items, i), shared_jump);
    }
    check_network(&estate);
    if (c->mistakes.len)
        return;

    AUTO_FREE char *secret = xasprintf("%s-ssh-key", c->name);
    advise(&estate, json_string_value(setting(json_array_get(items, 0), value, "identity_file")),
           secret);
    c->backend = json_pack("{s:s, s:{s:s}, s:{s:O, s:O*}}", "type", "ssh", "sshKeySecretRef",
                           "name", secret, "ssh", "hosts", estate.hosts, "proxyJump", estate.jump);
    json_object_set_new(c->fleet, "nodes", json_integer((json_int_t)json_array_size(items)));
    json_object_set_new(c->fleet, "backends", json_pack("[s]", SSH_BACKEND_NAME));
}
