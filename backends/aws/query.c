#include "backends/aws/query.h"

#include <stdlib.h>

#include "backends/aws/sigv4.h"
#include "backends/shapes.h"
#include "base/clock.h"
#include "base/text.h"

static const struct service {
    const char *host, *signing_name;
    const char *version;       /* of a service that takes forms */
    const char *target_prefix; /* of one that takes JSON */
} services[] = {
    [AWS_EC2] = { "ec2", "ec2", .version = "2016-11-15" },
    [AWS_STS] = { "sts", "sts", .version = "2011-06-15" },
    [AWS_PRICING] = { "api.pricing", "pricing", .target_prefix = "AWSPriceListService" },
    [AWS_QUOTAS] = { "servicequotas", "servicequotas", .target_prefix = "ServiceQuotasV20190624" },
};

static const struct paging form_paging = { PAGING_TOKEN, "NextToken", .next = "nextToken" };
static const struct paging json_paging = { PAGING_TOKEN, "NextToken", .next = "NextToken" };

/* A call, and what it points to. */
struct prepared {
    struct call call;
    char *url;
    json_t *form;
};

static void prepared_clear(struct prepared *prepared)
{
    free(prepared->url);
    json_decref(prepared->form);
}

static void flatten(json_t *form, const char *path, json_t *value)
{
    if (json_is_object(value)) {
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach(value, key, member) {
            AUTO_FREE char *longer = xasprintf("%s%s%s", path, *path ? "." : "", key);
            flatten(form, longer, member);
        }
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            AUTO_FREE char *longer = xasprintf("%s.%zu", path, i + 1);
            flatten(form, longer, json_array_get(value, i));
        }
    } else if (value) {
        json_object_set_new(form, path, json_copy(value));
    }
}

static json_t *form_of(const struct query *query, const char *version)
{
    json_t *form = json_pack("{s:s, s:s}", "Action", query->action, "Version", version);
    json_auto_t *filters = json_array();
    for (size_t i = 0; i < ARRAY_LEN(query->filters); i++)
        if (query->filters[i].value)
            json_array_append_new(filters, json_pack("{s:s, s:[s]}", "Name", query->filters[i].name,
                                                     "Value", query->filters[i].value));
    flatten(form, "Filter", filters);
    flatten(form, "", (json_t *)query->fields);
    return form;
}

static int prepare(const struct query *query, struct prepared *out, struct err *err)
{
    /* A region becomes part of a host's name. */
    if (!text_is_slug(query->region))
        return err_set(err, ERR_INVALID, "that is not the name of a region");

    const struct service *service = &services[query->service];
    out->url = xasprintf("https://%s.%s.amazonaws.com/", service->host, query->region);
    out->form = service->version ? form_of(query, service->version) : NULL;
    out->call = (struct call){
        .kind = query->kind,
        .method = "POST",
        .url = out->url,
        .form = out->form,
        .json = out->form ? NULL : query->fields,
        .content_type = out->form ? "application/x-www-form-urlencoded; charset=utf-8"
                                  : "application/x-amz-json-1.1",
        .rate = query->rate,
        .idempotent = query->idempotent,
        .anonymous = query->anonymous,
        .context = query,
    };
    return 0;
}

static int failed(const struct query *query, struct err *err)
{
    return err_wrap(err, "%s in %s", query->action, text_or(query->region, "no region"));
}

int aws_call(struct cloud *c, const struct query *query, json_t **reply, struct err *err)
{
    AUTO_CLEAR(prepared) struct prepared prepared = { 0 };
    if (prepare(query, &prepared, err) < 0 || cloud_call(c, &prepared.call, reply, err) < 0)
        return failed(query, err);
    return 0;
}

int aws_each(struct cloud *c, const struct query *query, const char *set,
             int (*visit)(const json_t *item, void *context, struct err *err), void *context,
             struct err *err)
{
    AUTO_CLEAR(prepared) struct prepared prepared = { 0 };
    if (prepare(query, &prepared, err) < 0)
        return failed(query, err);
    struct listing listing = {
        .call = &prepared.call,
        .items = set,
        .paging = prepared.form ? &form_paging : &json_paging,
    };
    return cloud_each(c, &listing, visit, context, err) < 0 ? failed(query, err) : 0;
}

static int collect(const json_t *item, void *items, struct err *err)
{
    (void)err;
    json_array_append(items, (json_t *)item);
    return 0;
}

int aws_select(struct cloud *c, const struct query *query, const char *set, json_t **items,
               struct err *err)
{
    json_auto_t *collected = json_array();
    if (aws_each(c, query, set, collect, collected, err) < 0)
        return -1;
    *items = TAKE(collected);
    return 0;
}

int aws_authorize(struct cloud *c, const struct outgoing *request, struct err *err)
{
    const struct query *query = request->call->context;
    const struct service *service = &services[query->service];
    /* The pod's credentials come as a token with the same keys as the Secret. */
    const json_t *keys = request->token ? request->token : c->credentials;
    AUTO_FREE char *target =
        service->target_prefix ? xasprintf("%s.%s", service->target_prefix, query->action) : NULL;

    struct sigv4 signing = {
        .key_id = json_string_at(keys, "accessKeyID"),
        .secret = json_string_at(keys, "secretAccessKey"),
        .session_token = json_string_at(keys, "sessionToken"),
        .region = query->region,
        .service = service->signing_name,
        .wall_ms = clock_wall_ms(),
        .host = request->host,
        .content_type = request->content_type,
        .body = request->body,
        .target = target,
    };
    if (text_is_empty(signing.key_id) || text_is_empty(signing.secret))
        return err_set(err, ERR_DENIED, "the Secret needs accessKeyID and secretAccessKey");
    sigv4_sign(&signing, request->headers);
    return 0;
}

const char *aws_home_region(const struct cloud *c)
{
    /* GovCloud has accounts of its own, which the other regions do not know. */
    bool is_government = c->regions.len && text_starts_with(c->regions.items[0], "us-gov-");
    return is_government ? "us-gov-west-1" : "us-east-1";
}
