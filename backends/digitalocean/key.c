/*
 * The Backend's SSH key. It is found by fingerprint, since a team can hold each key only once. One
 * that the team already had keeps its own name, which has no marks, and so is never removed.
 */
#include "backends/digitalocean/digitalocean.h"

#include "backends/memo.h"
#include "backends/remote/key.h"
#include "base/json.h"

static int read_id(const json_t *reply, enum call_kind kind, json_t **id, struct err *err)
{
    json_t *value = json_at(reply, "ssh_key.id");
    if (!json_is_integer(value))
        return cloud_unreadable(kind, "ssh_key.id", err);
    *id = json_incref(value);
    return 0;
}

static int look_up(struct cloud *c, json_t **id, struct err *err)
{
    AUTO_FREE char *fingerprint = NULL;
    if (ssh_key_fingerprint_md5(c->ssh_public_key, &fingerprint, err) < 0)
        return -1;
    AUTO_FREE char *url = xasprintf("/v2/account/keys/%s", fingerprint);
    json_auto_t *reply = NULL;
    if (cloud_get(c, url, &reply, err) < 0)
        return -1;
    return read_id(reply, CALL_READ, id, err);
}

static int add(struct cloud *c, json_t **id, struct err *err)
{
    AUTO_FREE char *name = marks_part_name(c->stem, "key");
    json_auto_t *key = json_pack("{s:s, s:s}", "name", name, "public_key", c->ssh_public_key);
    json_auto_t *reply = NULL;
    if (cloud_post(c, "/v2/account/keys", key, &reply, err) < 0)
        return -1;
    return read_id(reply, CALL_CREATE, id, err);
}

static int fetch(struct cloud *c, const void *context, json_t **id, struct err *err)
{
    (void)context;
    if (look_up(c, id, err) == 0)
        return 0;
    if (err->kind != ERR_NOT_FOUND)
        return -1;
    if (add(c, id, err) == 0)
        return 0;
    if (err->kind != ERR_INVALID)
        return -1;

    /* Another Backend with the same key may have been quicker. */
    struct err refusal = *err;
    if (look_up(c, id, err) == 0)
        return 0;
    if (err->kind == ERR_NOT_FOUND)
        *err = refusal;
    return -1;
}

static const struct fact key_fact = { .key = "key", .fetch = fetch };

int ocean_key(struct cloud *c, json_t **id, struct err *err)
{
    if (!c->ssh_public_key)
        return err_set(err, ERR_RETRY, "the Backend has no SSH key yet");
    return cloud_recall(c, &key_fact, id, err) < 0 ? err_wrap(err, "register the SSH key") : 0;
}

int ocean_key_refresh(struct cloud *c, json_t **id, struct err *err)
{
    json_auto_t *stale = TAKE(*id);
    cloud_doubt(c, key_fact.key, stale);
    return ocean_key(c, id, err);
}
