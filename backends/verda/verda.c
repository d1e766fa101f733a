/* Verda, formerly DataCrunch: signing in, and the driver's table. */
#include "backends/verda/verda.h"

#include "backends/common/lifecycle/launch.h"
#include "backends/common/lifecycle/settings.h"
#include "base/clock.h"

/* There is a refresh token too, but signing in again does as well. */
static MUST_CHECK int fetch_token(struct cloud *c, json_t **token, struct err *err)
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
 * No call names the account, so the client identifies it. Treating one account as two only delays
 * work, but treating two as one would make every machine look gone.
 */
static MUST_CHECK int identify(struct cloud *c, char **account, struct err *err)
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
    .requests_per_minute = 500,
    .settle_ms = 2 * MINUTE_MS,
    /*
     * Verda documents no limit. This keeps the request within what web frameworks accept by
     * default.
     */
    .user_data_limit = 90 << 10,
    .traits = { .volumes = true, .preempts_disks = true },
    .protocol = &protocol,

    .identify = identify,
    .offers = verda_offers,
    .list = verda_list,
    .check_launch = verda_check_launch,
    .create = verda_create,
    .get = verda_get,
    .destroy = verda_destroy,
    .list_resources = verda_list_resources,
    .destroy_resource = verda_destroy_resource,
    .disk_get = verda_disk_get,
    .disk_grow = verda_disk_grow,
    .machine_ingress = machine_enforces_ingress,
};
