/* Oracle Cloud Infrastructure: how its API is spoken to, its settings, and the driver's table. */
#include "backends/oci/oci.h"

#include "backends/meanings.h"
#include "backends/settings.h"
#include "backends/shapes.h"
#include "base/clock.h"
#include "base/text.h"

static const struct verdict verdicts[] = {
    { "LimitExceeded", ERR_QUOTA },
    { "QuotaExceeded", ERR_QUOTA },
    { "RelatedResourceNotAuthorizedOrNotFound", ERR_NOT_FOUND },
    { "IncorrectState", ERR_RETRY },
    { "LockConflict", ERR_RETRY },
    { "ExternalServerIncorrectState", ERR_RETRY },
    { 0 },
};

/* One 404 stands for "gone" and for "not allowed". A list cannot be gone; for the rest, ask one. */
static enum err_kind kind_of_404(const struct refusal *refusal, const char *code)
{
    if (!code)
        return ERR_RETRY; /* from a proxy on the way */
    bool is_list = refusal->call->kind == CALL_READ && strchr(refusal->call->url, '?');
    return is_list ? ERR_DENIED : ERR_NOT_FOUND;
}

static void classify(struct refusal *refusal)
{
    const char *code = json_string_at(refusal->body, "code");
    if (refusal->reply->status == 404)
        refusal->kind = kind_of_404(refusal, code);
    if (refusal->reply->status == 501)
        refusal->kind = ERR_INVALID;
    refusal->kind = verdict_on_code(verdicts, code, refusal->kind);
    /* It comes as a 500, which would otherwise be asked again for ever. */
    if (text_contains_nocase(refusal->message, "Out of host capacity"))
        refusal->kind = ERR_NO_CAPACITY;

    if (code) {
        AUTO_SECRET char *message =
            xasprintf("%s: %s (opc-request-id %.40s)", code, text_or(refusal->message, ""),
                      text_or(http_reply_header(refusal->reply, "opc-request-id"), "none"));
        text_replace(&refusal->message, message);
    }
}

static const struct paging paging = {
    .style = PAGING_TOKEN,
    .parameter = "page",
    .next_header = "opc-next-page",
};

static const struct cloud_protocol protocol = {
    .paging = &paging,
    .fetch_token = oci_fetch_token,
    .authorize = oci_authorize,
    .classify = classify,
};

static bool is_ocid(const json_t *value)
{
    return text_starts_with(json_string_value(value), "ocid1.");
}

static int check_map(const struct cloud *c, const char *name, struct err *err)
{
    json_t *map = json_at(c->settings, name);
    if (map && !json_is_object(map))
        return err_set(err, ERR_INVALID, "oci.%s must map regions to OCIDs", name);
    const char *region = NULL;
    json_t *id = NULL;
    json_object_foreach(map, region, id)
        if (!text_is_slug(region) || !is_ocid(id))
            return err_set(err, ERR_INVALID, "oci.%s.%s must be a region's name with an OCID", name,
                           region);
    return 0;
}

static int check(const struct cloud *c, struct err *err)
{
    const json_t *compartment = json_at(c->settings, "compartmentID");
    if (compartment && !is_ocid(compartment))
        return err_set(err, ERR_INVALID, "oci.compartmentID must be an OCID, which starts ocid1.");
    const json_t *region = json_at(c->settings, "region");
    if (region && !text_is_slug(json_string_value(region)))
        return err_set(err, ERR_INVALID,
                       "oci.region must be a region's name, such as us-ashburn-1");
    if (settings_check_public_ips(c, err) < 0)
        return -1;
    if (check_map(c, "subnets", err) < 0 || check_map(c, "gpuImages", err) < 0)
        return -1;
    return oci_check_identity(c, err);
}

const struct driver oci_driver = {
    .name = "oci",
    .secret_keys = (const char *const[]){ "tenancy", "user", "privateKey", NULL },
    .ssh_user = "ubuntu",
    /* Oracle publishes no figure. */
    .requests_per_minute = 600,
    .settle_ms = MINUTE_MS,
    .traits = { .repeatable_create = true,
                .private_network = true,
                .volumes = true,
                .reservations = true,
                .regional_quota = true,
                .ambient_credentials = true },
    .protocol = &protocol,

    .check = check,
    .identify = oci_identify,
    .offers = oci_offers,
    .tailor = oci_tailor,
    .regions = oci_regions,
    .list = oci_list,
    .create = oci_create,
    .get = oci_get,
    .destroy = oci_destroy,
    .list_parts = oci_list_parts,
    .destroy_part = oci_destroy_part,
    .group_create = oci_group_create,
    .firewall_update = oci_firewall_update,
};
