#include "cmd/remote/route.h"

#include <ctype.h>

#include "base/text.h"

/* These words reach ssh's command line, and through the user's ssh_config perhaps a shell. */
static bool is_plain_word(const char *word)
{
    if (text_is_empty(word) || *word == '-')
        return false;
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-:@", *at))
            return false;
    return true;
}

static bool is_sound(const struct ssh_host *host)
{
    return is_plain_word(host->address) && is_plain_word(host->user);
}

/* USER@HOST, or ssh://USER@HOST:PORT with an IPv6 address in brackets. */
static bool parse_destination(const char *destination, struct ssh_host *out)
{
    bool is_url = text_starts_with(destination, "ssh://");
    AUTO_FREE char *user = xstrdup(destination + (is_url ? strlen("ssh://") : 0));
    char *address = strrchr(user, '@');
    if (!address)
        return false;
    *address++ = '\0';

    int64_t port = 0;
    if (is_url) {
        char *colon = strrchr(address, ':');
        if (!colon || !text_to_int(colon + 1, &port) || port < 1 || port > UINT16_MAX)
            return false;
        *colon = '\0';
        if (*address == '[' && colon[-1] == ']') {
            address++;
            colon[-1] = '\0';
        }
    }
    *out = (struct ssh_host){ text_intern(address), (int)port, text_intern(user), NULL };
    return is_sound(out);
}

/* A host that the user already had is listed with its key, which holds before any health check. */
static const char *listed_host_key(const json_t *settings, const struct ssh_host *host)
{
    JSON_EACH(entry, json_at(settings, "hosts")) {
        struct ssh_host listed = ssh_host_from_json(entry);
        if (text_equal(listed.address, host->address) &&
            (listed.port ? listed.port : 22) == (host->port ? host->port : 22))
            return listed.host_key;
    }
    return NULL;
}

int route_to_machine(const struct instance *instance, const struct backend *backend,
                     struct ssh_login *out, struct err *err)
{
    const struct instance_status *status = &instance->status;
    const json_t *settings = backend ? backend->settings : NULL;
    struct ssh_login login = { .jump = ssh_host_from_json(json_at(settings, "proxyJump")) };
    if (backend && backend->driver && backend->driver->traits.runs_on_this_host)
        return err_set(err, ERR_INVALID, "%s is a process on the controller's host, and has no SSH",
                       instance->object.name);
    if (!status->ssh)
        return err_set(err, ERR_RETRY, "%s is %s and has no address; see `gpufleet status`",
                       instance->object.name, phase_name(status->phase));
    if (!parse_destination(status->ssh, &login.host))
        return err_set(err, ERR_INVALID, "status.ssh of %s is not a user and a host",
                       instance->object.name);

    login.host.host_key = text_or(listed_host_key(settings, &login.host), status->host_key);
    login.jump.user = text_or(login.jump.user, login.host.user);
    if (login.jump.address && !is_sound(&login.jump))
        return err_set(err, ERR_INVALID, "proxyJump of Backend %s is not a user and a host",
                       instance->backend_key);
    *out = login;
    return 0;
}
