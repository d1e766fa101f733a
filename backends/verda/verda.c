/* Verda, formerly DataCrunch: signing in, and the driver's table. */
#include "backends/verda/verda.h"

#include "backends/settings.h"
#include "base/clock.h"

/* There is a refresh token too, but signing in again does as well. */
static int fetch_token(struct cloud *c, json_t **token, struct err *err)
{
    json_auto_t *body = json_pack("{s:s}", "grant_type", "client_credentials");
    json_set_text(body, "client_id", cloud_secret(c, "clientID"));
    json_set_text(body, "client_secret", cloud_secret(c, "clientSecret"));
    struct call call = { CALL_READ, .url = "/oauth2/token", .json = body, .anonymous = true };
    return cloud_call(c, &call, token, err);
}

static const struct cloud_protocol protocol = {
    .base_url = "https://api.verda.com/v1",
    .fetch_token = fetch_token,
    .classify = verda_classify,
};

/*
 * No call names the account, so the client stands for it. Taking one account for two only holds
 * work up, whereas taking two for one would make every machine seem gone.
 */
static int identify(struct cloud *c, char **account, struct err *err)
{
    json_auto_t *balance = NULL;
    if (cloud_get(c, "/balance", &balance, err) < 0)
        return -1;
    *account = account_named_by_secret(c, "client", "clientID");
    return 0;
}

const struct driver verda_driver = {
    .name = "verda",
    .alias = "datacrunch",
    .secret_keys = (const char *const[]){ "clientID", "clientSecret", NULL },
    .ssh_user = "root",
    .settle_ms = 2 * MINUTE_MS,
    .traits = { .volumes = true },
    .protocol = &protocol,

    .identify = identify,
    .offers = verda_offers,
    .list = verda_list,
    .create = verda_create,
    .get = verda_get,
    .destroy = verda_destroy,
    .list_parts = verda_list_parts,
    .destroy_part = verda_destroy_part,
};
