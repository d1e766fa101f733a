/* Hot Aisle: how its API is spoken to, the team, the SSH key, and the driver's table. */
#include "backends/hotaisle/hotaisle.h"

#include "backends/remote/session.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/text.h"

#define KEYS_PATH "/user/ssh_keys/"

static void classify(struct refusal *refusal)
{
    if (refusal->call->kind != CALL_CREATE)
        return;
    if (refusal->reply->status == 401)
        refusal->kind = ERR_QUOTA; /* or a bad key: launch.c finds out */
    else if (refusal->reply->status == 404)
        refusal->kind = ERR_NO_CAPACITY;
}

static int ask_for_json(struct cloud *c, const struct outgoing *request, struct err *err)
{
    (void)c, (void)err;
    strlist_add(request->headers, "Accept: application/json");
    return 0;
}

static const struct cloud_protocol protocol = {
    .base_url = "https://admin.hotaisle.app/api",
    .key_header = "Authorization: Token ",
    .key_name = "apiKey",
    .authorize = ask_for_json,
    .classify = classify,
};

static const char *team_of(const struct cloud *c)
{
    return json_string_at(c->settings, "team");
}

char *aisle_team_path(const struct cloud *c, const char *rest)
{
    AUTO_FREE char *team = url_escape(team_of(c));
    return xasprintf("/teams/%s/%s", team, rest);
}

char *aisle_vm_path(const struct cloud *c, const char *id, const char *rest)
{
    AUTO_FREE char *path = url_format("/teams/%s/virtual_machines/%s/", team_of(c), id);
    return xasprintf("%s%s", path, rest);
}

int aisle_require_role(struct cloud *c, const char *role, struct err *err)
{
    json_auto_t *teams = NULL;
    struct listing listing = { .url = "/user/", .items = "teams" };
    if (cloud_select(c, &listing, "handle", team_of(c), &teams, err) < 0)
        return -1;
    if (json_array_size(teams) == 0 || json_bool_at(teams, "0.invitation", false))
        return err_set(err, ERR_DENIED,
                       "the key's user is not a member of the team %s: check hotaisle.team, and "
                       "accept any invitation",
                       team_of(c));

    AUTO_CLEAR(strlist) struct strlist roles = { 0 };
    json_strings_at(teams, "0.effective_roles", &roles);
    if (!strlist_has(&roles, role))
        return err_set(err, ERR_DENIED, "the key's user needs the role \"%s\" in the team %s", role,
                       team_of(c));
    return 0;
}

int aisle_register_key(struct cloud *c, struct err *err)
{
    AUTO_FREE char *name = marks_part_name(c->stem, "key");
    json_auto_t *body = json_pack("{s:s++}", "authorized_key", c->ssh_public_key, " ", name);
    struct call call = { CALL_CHANGE, .url = KEYS_PATH, .json = body };
    if (cloud_call(c, &call, NULL, err) == 0 || err->kind == ERR_CONFLICT)
        return 0;
    /* Whatever became of the key, no VM is in doubt. */
    if (err->kind == ERR_UNKNOWN)
        err->kind = ERR_RETRY;
    return err_wrap(err, "register the SSH key");
}

static int list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    (void)region;
    static const struct listing listing = { .url = KEYS_PATH, .items = "" };
    static const struct part_layout layout = { PART_KEY, .id = "fingerprint", .name = "comment" };
    return cloud_list_parts(c, &listing, &layout, out, err);
}

static int destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    AUTO_FREE char *path = url_format(KEYS_PATH "%s/", part->id);
    return cloud_delete(c, path, err);
}

static int check(const struct cloud *c, struct err *err)
{
    if (text_is_empty(team_of(c)))
        return err_set(err, ERR_INVALID, "hotaisle.team must be the handle of a team");
    if (c->ssh_private_key && ssh_check_private_key(c->ssh_private_key, err) < 0)
        return err_wrap(err, "sshKeySecretRef");
    return 0;
}

static int identify(struct cloud *c, char **account, struct err *err)
{
    if (aisle_require_role(c, "operator", err) < 0)
        return -1;
    *account = xstrdup(team_of(c));
    return 0;
}

const struct driver hotaisle_driver = {
    .name = "hotaisle",
    .secret_keys = (const char *const[]){ "apiKey", NULL },
    .ssh_user = "hotaisle",
    .settle_ms = 5 * MINUTE_MS,
    /* A create that is called again looks for its VM, and does its own waiting: see trail.c. */
    .traits = { .serial_launches = true, .repeatable_create = true, .needs_keys_kept = true },
    .protocol = &protocol,

    .check = check,
    .identify = identify,
    .offers = aisle_offers,
    .list = aisle_list,
    .create = aisle_create,
    .get = aisle_get,
    .destroy = aisle_destroy,
    .list_parts = list_parts,
    .destroy_part = destroy_part,
};
