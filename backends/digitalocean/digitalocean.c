/* DigitalOcean: how its API is spoken to, its settings, and the driver's table. */
#include "backends/digitalocean/digitalocean.h"

#include "backends/meanings.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

/* Lack of stock, lack of quota and a wrong request all come as 422. Only the words differ. */
static const struct verdict unprocessable[] = {
    { "not available in this region", ERR_NO_CAPACITY },
    { "size is unavailable", ERR_NO_CAPACITY },
    { "will exceed your", ERR_QUOTA },
    { "already has a pending event", ERR_RETRY },
    { 0 },
};

/* The hourly limit sends no Retry-After, but the time at which the oldest call stops counting. */
static int64_t until_reset_ms(const struct http_reply *reply)
{
    int64_t reset_s = 0;
    if (!text_to_int(text_or(http_reply_header(reply, "ratelimit-reset"), ""), &reset_s) ||
        reset_s < 0 || reset_s > INT64_MAX / SECOND_MS)
        return 0;
    return reset_s * SECOND_MS - clock_wall_ms();
}

static void classify(struct refusal *refusal)
{
    int status = refusal->reply->status;
    if (status == 422)
        refusal->kind = verdict_on_text(unprocessable, refusal->message, refusal->kind);

    /* A 404 from a proxy on the way is no word that a Droplet is gone. */
    if (status == 404 && !text_equal(json_string_at(refusal->body, "id"), "not_found"))
        refusal->kind = ERR_RETRY;
    if (status == 429 && !refusal->retry_after_ms)
        refusal->retry_after_ms = until_reset_ms(refusal->reply);
}

static const struct paging paging = {
    .style = PAGING_NUMBER,
    .parameter = "page",
    .next = "links.pages.next",
    .size_parameter = "per_page",
    .size = 200,
};

static const struct cloud_protocol protocol = {
    .base_url = "https://api.digitalocean.com",
    .paging = &paging,
    .key_header = "Authorization: Bearer ",
    .key_name = "token",
    .classify = classify,
};

static int check(const struct cloud *c, struct err *err)
{
    const json_t *project = json_at(c->settings, "project");
    if (project && text_is_empty(json_string_value(project)))
        return err_set(err, ERR_INVALID, "digitalocean.project must be a project's name or id");

    json_t *vpcs = json_at(c->settings, "vpcs");
    if (vpcs && !json_is_object(vpcs))
        return err_set(err, ERR_INVALID, "digitalocean.vpcs must map regions to VPC ids");
    const char *region = NULL;
    json_t *id = NULL;
    json_object_foreach(vpcs, region, id)
        if (text_is_empty(json_string_value(id)))
            return err_set(err, ERR_INVALID, "digitalocean.vpcs.%s must be a VPC's id", region);
    return 0;
}

static int identify(struct cloud *c, char **account, struct err *err)
{
    json_auto_t *reply = NULL;
    if (cloud_get(c, "/v2/account", &reply, err) < 0)
        return -1;
    if (text_equal(json_string_at(reply, "account.status"), "locked"))
        return err_set(err, ERR_DENIED, "DigitalOcean has locked the account; see its console");

    /* Droplets belong to the team, whichever member's token this is. */
    const char *id =
        text_or(json_string_at(reply, "account.team.uuid"), json_string_at(reply, "account.uuid"));
    if (text_is_empty(id))
        return cloud_unreadable(CALL_READ, "account.uuid", err);
    *account = xstrdup(id);
    return 0;
}

const struct driver digitalocean_driver = {
    .name = "digitalocean",
    .secret_keys = (const char *const[]){ "token", NULL },
    .ssh_user = "root",
    .requests_per_minute = 250,
    .requests_per_hour = 5000,
    .settle_ms = MINUTE_MS,
    /* Droplets of one region share its VPC, so a placement group needs no object. */
    .traits = { .private_network = true, .volumes = true },
    .protocol = &protocol,

    .check = check,
    .identify = identify,
    .offers = ocean_offers,
    .list = ocean_list,
    .create = ocean_create,
    .get = ocean_get,
    .destroy = ocean_destroy,
    .list_parts = ocean_list_parts,
    .destroy_part = ocean_destroy_part,
    .tidy = ocean_tidy,
    .firewall_update = ocean_firewall_update,
};
