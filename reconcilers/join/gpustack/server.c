#include "reconcilers/join/gpustack/server.h"

#include <inttypes.h>

#include "backends/redact.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"
#include "http/http.h"

#define PAGE_SIZE 100
#define MOST_PAGES 1000
#define LIST_TRIES 3

static enum err_kind kind_of_status(int status)
{
    if (status == 401 || status == 403)
        return ERR_DENIED;
    if (status == 404)
        return ERR_NOT_FOUND;
    if (status == 429)
        return ERR_THROTTLED;
    return status >= 500 || status == 408 || status == 409 ? ERR_UNKNOWN : ERR_INVALID;
}

static int read_reply(const struct gpustack *server, const struct http_reply *reply, json_t **out,
                      struct err *err)
{
    json_auto_t *document = NULL;
    bool is_json = json_parse(buf_text(&reply->body), reply->body.len, &document, err) == 0;
    if (reply->status / 100 != 2) {
        AUTO_CLEAR(strlist) struct strlist secrets = { 0 };
        secrets_add(&secrets, server->api_key);
        AUTO_FREE char *message =
            secrets_redact(&secrets, text_or(json_string_at(document, "message"), "no message"));
        err_format(err, kind_of_status(reply->status), "%d: %s", reply->status, message);
        err->retry_after_ms = http_reply_retry_after_ms(reply);
        return -1;
    }
    if (out && !is_json)
        return err_set(err, ERR_UNKNOWN, "the reply is not JSON; check serverURL");
    if (out)
        *out = TAKE(document);
    return 0;
}

int gpustack_call(const struct gpustack *server, const char *method, const char *path,
                  const json_t *body, json_t **reply, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist headers = { 0 };
    strlist_add(&headers, "Accept: application/json");
    strlist_addf(&headers, "Authorization: Bearer %s", server->api_key);
    if (body)
        strlist_add(&headers, "Content-Type: application/json");

    AUTO_FREE char *url = xasprintf("%s/v2%s", server->server_url, path);
    AUTO_FREE char *text = body ? json_text(body) : NULL;
    struct http_request request = {
        .method = method,
        .url = url,
        .headers = &headers,
        .body = text,
        .body_len = text ? strlen(text) : 0,
    };
    AUTO_CLEAR(http_reply) struct http_reply http = { 0 };
    if (http_send(&request, &http, err) < 0)
        return err_wrap(err, "cannot reach GPUStack at %s", server->server_url);
    if (read_reply(server, &http, reply, err) < 0)
        return err_wrap(err, "GPUStack: %s /v2%.*s", method, (int)strcspn(path, "?"), path);
    return 0;
}

static int get_page(const struct gpustack *server, const char *path, int number, json_t **out,
                    struct err *err)
{
    AUTO_FREE char *paged =
        xasprintf("%s%cpage=%d&perPage=%d", path, strchr(path, '?') ? '&' : '?', number, PAGE_SIZE);
    json_auto_t *page = NULL;
    if (gpustack_call(server, "GET", paged, NULL, &page, err) < 0) {
        if (err->kind != ERR_NOT_FOUND)
            return -1;
        err->kind = ERR_INVALID;
        return err_wrap(err, "serverURL does not lead to a GPUStack 2 server");
    }
    if (!json_is_array(json_at(page, "items")) || json_int_at(page, "pagination.total", -1) < 0)
        return err_set(err, ERR_UNKNOWN, "GPUStack: the reply is not a list; check serverURL");
    *out = TAKE(page);
    return 0;
}

/* Leaves *items alone if the pages do not add up. */
static int read_pages(const struct gpustack *server, const char *path, json_t **items,
                      struct err *err)
{
    json_auto_t *all = json_array();
    AUTO_CLEAR(map) struct map ids = { 0 };
    int64_t total = 0;
    for (int number = 1; number <= MOST_PAGES; number++) {
        json_auto_t *page = NULL;
        if (get_page(server, path, number, &page, err) < 0)
            return -1;
        JSON_EACH(item, json_at(page, "items")) {
            AUTO_FREE char *id = xasprintf("%" PRId64, json_int_at(item, "id", -1));
            if (!map_put(&ids, id, all))
                json_array_append(all, item);
        }

        /* Pages go by position, so a change between two of them can hide an item. */
        if (number > 1 && total != json_int_at(page, "pagination.total", -1))
            break;
        total = json_int_at(page, "pagination.total", -1);
        if ((int64_t)json_array_size(all) >= total) {
            *items = TAKE(all);
            return 0;
        }
        if (number >= json_int_at(page, "pagination.totalPage", 0))
            break;
    }
    return 0;
}

/* Every page, as one array, or a failure. `path` may have a query. */
static int list_all(const struct gpustack *server, const char *path, json_t **items,
                    struct err *err)
{
    json_t *whole = NULL;
    for (int tries = 0; !whole && tries < LIST_TRIES; tries++)
        if (read_pages(server, path, &whole, err) < 0)
            return -1;
    if (!whole)
        return err_set(err, ERR_RETRY, "GPUStack: a list keeps changing while it is being read");
    *items = whole;
    return 0;
}

static int find_by_name(const struct gpustack *server, const char *collection, const char *name,
                        json_t **out, struct err *err)
{
    AUTO_FREE char *path = url_format("/%s?name=%s", collection, name);
    json_auto_t *items = NULL;
    if (list_all(server, path, &items, err) < 0)
        return -1;
    json_t *found = NULL;
    JSON_EACH(item, items)
        if (text_equal(json_string_at(item, "name"), name))
            found = item;
    if (found && json_int_at(found, "id", -1) < 0)
        return err_set(err, ERR_UNKNOWN, "GPUStack: %s has no id", name);
    *out = json_incref(found);
    return 0;
}

int gpustack_find_cluster(const struct gpustack *server, int64_t *id, struct err *err)
{
    json_auto_t *cluster = NULL;
    if (find_by_name(server, "clusters", server->cluster_name, &cluster, err) < 0)
        return -1;
    if (!cluster)
        return err_set(err, ERR_INVALID,
                       "GPUStack has no cluster named \"%s\"; create it, or correct clusterName",
                       server->cluster_name);
    *id = json_int_at(cluster, "id", -1);
    return 0;
}

int gpustack_list_in_cluster(const struct gpustack *server, const char *collection, json_t **items,
                             struct err *err)
{
    int64_t id;
    if (gpustack_find_cluster(server, &id, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("/%s?cluster_id=%" PRId64, collection, id);
    return list_all(server, path, items, err);
}

int gpustack_find_worker(const struct gpustack *server, const char *name, json_t **worker,
                         struct err *err)
{
    return find_by_name(server, "workers", name, worker, err);
}

int gpustack_put_worker(const struct gpustack *server, const json_t *worker, struct err *err)
{
    /* The server erases whichever of these is left out. */
    json_auto_t *body =
        json_pack("{s:O, s:O*, s:O*}", "name", json_at(worker, "name"), "labels",
                  json_at(worker, "labels"), "maintenance", json_at(worker, "maintenance"));
    AUTO_FREE char *path = xasprintf("/workers/%" PRId64, json_int_at(worker, "id", -1));
    return gpustack_call(server, "PUT", path, body, NULL, err);
}

int gpustack_delete(const struct gpustack *server, const char *collection, const json_t *item,
                    struct err *err)
{
    AUTO_FREE char *path = xasprintf("/%s/%" PRId64, collection, json_int_at(item, "id", -1));
    if (gpustack_call(server, "DELETE", path, NULL, NULL, err) < 0 && err->kind != ERR_NOT_FOUND)
        return -1;
    return 0;
}
