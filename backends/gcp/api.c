#include "backends/gcp/api.h"

#include "backends/gcp/gcp.h"
#include "base/encode.h"
#include "base/text.h"

const char *gcp_project(const struct cloud *c)
{
    const char *configured = json_string_at(c->settings, "projectID");
    return configured ? configured : gcp_credentials_project(c);
}

const char *gcp_vpc_project(const struct cloud *c)
{
    const char *host = json_string_at(c->settings, "vpcProjectID");
    return host ? host : gcp_project(c);
}

static char *path_of(const struct cloud *c, const char *scope, const char *collection,
                     const char *name)
{
    AUTO_FREE char *last = name ? url_format("/%s", name) : NULL;
    return xasprintf("/projects/%s/%s/%s%s", gcp_project(c), scope, collection, text_or(last, ""));
}

char *gcp_zonal(const struct cloud *c, const char *zone, const char *collection, const char *name)
{
    AUTO_FREE char *scope = url_format("zones/%s", zone);
    return path_of(c, scope, collection, name);
}

char *gcp_regional(const struct cloud *c, const char *region, const char *collection,
                   const char *name)
{
    AUTO_FREE char *scope = url_format("regions/%s", region);
    return path_of(c, scope, collection, name);
}

char *gcp_global(const struct cloud *c, const char *collection, const char *name)
{
    return path_of(c, "global", collection, name);
}

char *gcp_aggregated(const struct cloud *c, const char *collection)
{
    return xasprintf("/projects/%s/aggregated/%s?returnPartialSuccess=true", gcp_project(c),
                     collection);
}

const char *gcp_name_at(const json_t *root, const char *path)
{
    const char *url = json_string_at(root, path);
    const char *slash = url ? strrchr(url, '/') : NULL;
    return text_or(slash ? slash + 1 : url, NULL);
}

const char *gcp_region_of(const char *zone)
{
    if (!zone)
        return NULL;
    const char *hyphen = strrchr(zone, '-');
    AUTO_FREE char *region = xstrndup(zone, hyphen ? (size_t)(hyphen - zone) : strlen(zone));
    return text_intern(region);
}

int gcp_search(struct cloud *c, const char *path, json_t **items, struct err *err,
               const char *filter, ...)
{
    va_list args;
    va_start(args, filter);
    AUTO_FREE char *expression = xvasprintf(filter, args);
    va_end(args);

    AUTO_FREE char *escaped = url_escape(expression);
    AUTO_FREE char *url = xasprintf("%s%cfilter=%s", path, strchr(path, '?') ? '&' : '?', escaped);
    return cloud_select(c, &(struct listing){ .url = url, .items = "items" }, NULL, NULL, items,
                        err);
}

/* Each scope holds an array that is named after the collection, or else a warning. */
static json_t *flatten(json_t *scopes)
{
    json_t *items = json_array();
    const char *key = NULL;
    json_t *scope = NULL;
    json_object_foreach(scopes, key, scope) {
        const char *collection = NULL;
        json_t *members = NULL;
        json_object_foreach(scope, collection, members)
            if (json_is_array(members))
                json_array_extend(items, members);
    }
    return items;
}

int gcp_decode(const struct http_reply *reply, json_t **body, struct err *err)
{
    json_t *page = NULL;
    if (json_parse(buf_text(&reply->body), reply->body.len, &page, err) < 0)
        return -1;

    json_t *unreachables = json_at(page, "unreachables");
    json_t *items = json_at(page, "items");
    if (json_is_object(items) || (unreachables && !items))
        json_object_set_new(page, "items", flatten(items));
    JSON_EACH(scope, unreachables)
        json_array_append_new(json_at(page, "items"), json_pack("{s:O}", "unreachable", scope));
    *body = page;
    return 0;
}
