/* Making, finding and removing what is not a VM: disks, and the GPU clusters that give InfiniBand.
 */
#include "backends/nebius/nebius.h"

#include "backends/memo.h"
#include "base/encode.h"
#include "base/text.h"

#define LABEL_MAX 63

static bool is_label_text(const char *text)
{
    size_t len = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return text[len] == '\0' && len <= LABEL_MAX;
}

json_t *nebius_metadata(const char *project, const char *name, const json_t *tags)
{
    json_t *labels = json_object();
    const char *key = NULL;
    json_t *tag = NULL;
    json_object_foreach((json_t *)tags, key, tag) {
        const char *value = json_string_value(tag);
        if (value && key[0] >= 'a' && is_label_text(key) && is_label_text(value))
            json_object_set_new(labels, key, json_string(value));
    }
    return json_pack("{s:s*, s:s, s:o}", "parentId", project, "name", name, "labels", labels);
}

struct request {
    const char *collection;
    const json_t *body;
};

static int send_request(struct cloud *c, const void *context, json_t **operation, struct err *err)
{
    const struct request *request = context;
    return cloud_post(c, request->collection, request->body, operation, err);
}

/* Brings an operation up to date. One that cannot be read is taken to be over. */
static void refresh(struct cloud *c, const char *collection, json_t **operation)
{
    if (nebius_operation_is_finished(*operation))
        return;
    json_auto_t *old = TAKE(*operation);
    struct err ignored;
    if (json_string_at(old, "id"))
        (void)nebius_operation_get(c, collection, json_string_at(old, "id"), operation, &ignored);
}

/* The operation is remembered between calls: a refusal for quota may show only at its end. */
int nebius_make(struct cloud *c, const char *collection, const char *region, const json_t *body,
                json_t **item, struct err *err)
{
    const char *name = json_string_at(body, "metadata.name");
    AUTO_FREE char *key = json_text(body);
    struct fact fact = { key, send_request, .context = &(struct request){ collection, body } };
    json_auto_t *operation = NULL;
    if (cloud_recall(c, &fact, &operation, err) < 0 && err->kind != ERR_CONFLICT)
        return -1;

    refresh(c, collection, &operation);
    if (!operation || nebius_operation_is_finished(operation))
        cloud_doubt(c, key, NULL);
    json_t *found = NULL;
    if (nebius_operation_check(c, operation, err) < 0 ||
        nebius_find(c, collection, region, name, &found, err) < 0)
        return -1;
    if (!found)
        return err_set(err, ERR_RETRY, "%s is being made", name);
    *item = found;
    return 0;
}

static int make_cluster(struct cloud *c, const struct group *group, json_t **cluster,
                        struct err *err)
{
    AUTO_FREE char *project = NULL;
    if (nebius_project_in(c, group->region, &project, err) < 0)
        return -1;
    json_auto_t *tags = json_pack("{s:s}", "gpufleet-owner", c->scope.owner);
    json_auto_t *body =
        json_pack("{s:o, s:{s:s}}", "metadata", nebius_metadata(project, group->name, tags), "spec",
                  "infinibandFabric", group->fabric_name);
    return nebius_make(c, NEBIUS_CLUSTERS, group->region, body, cluster, err);
}

/* What Nebius does with the delete of something in use is not documented, so it is not sent. */
static int delete_if_unused(struct cloud *c, const char *collection, const char *id,
                            struct err *err)
{
    AUTO_FREE char *escaped = url_escape(id);
    AUTO_FREE char *url = xasprintf("%s/%s", collection, escaped);
    json_auto_t *item = NULL;
    if (cloud_get(c, url, &item, err) < 0)
        return -1;
    if (text_equal(json_string_at(item, "status.state"), "DELETING"))
        return 0;
    const char *user = text_or(json_string_at(item, "status.readWriteAttachment"),
                               json_string_at(item, "status.instances.0"));
    if (!text_is_empty(user))
        return err_set(err, ERR_RETRY, "%s is still used by %s", id, user);

    json_auto_t *deletion = NULL;
    int result = cloud_call(c, &(struct call){ CALL_DELETE, .url = url }, &deletion, err);
    cloud_forget(c);
    return result < 0 ? -1 : nebius_operation_check(c, deletion, err);
}

int nebius_group_create(struct cloud *c, const struct group *group, char **id, struct err *err)
{
    if (group->fabric == FABRIC_NONE || !group->fabric_name) {
        *id = NULL;
        return 0;
    }
    json_auto_t *cluster = NULL;
    if (nebius_find(c, NEBIUS_CLUSTERS, group->region, group->name, &cluster, err) < 0 ||
        (!cluster && make_cluster(c, group, &cluster, err) < 0))
        return -1;

    /* One that is left from an earlier place has the name, and a fabric cannot be changed. */
    const char *found = json_string_at(cluster, "metadata.id");
    const char *fabric = json_string_at(cluster, "spec.infinibandFabric");
    if (!text_equal(fabric, group->fabric_name)) {
        if (delete_if_unused(c, NEBIUS_CLUSTERS, found, err) < 0 && err->kind != ERR_NOT_FOUND)
            return -1;
        return err_set(err, ERR_RETRY, "the GPU cluster on %s is being removed first",
                       text_or(fabric, "another fabric"));
    }
    if (json_bool_at(cluster, "status.reconciling", false))
        return err_set(err, ERR_RETRY, "the GPU cluster is not ready yet");
    *id = xstrdup(found);
    return 0;
}

struct gathering {
    struct part_layout layout;
    struct part_list *out;
};

static int gather(struct cloud *c, const struct listing *listing, const char *region, void *context,
                  struct err *err)
{
    struct gathering *gathering = context;
    gathering->layout.in_region = region;
    return cloud_list_parts(c, listing, &gathering->layout, gathering->out, err);
}

static const char *collection_of(enum part_kind kind)
{
    return kind == PART_GROUP ? NEBIUS_CLUSTERS : NEBIUS_DISKS;
}

static int list_kind(struct cloud *c, enum part_kind kind, const char *detail, const char *region,
                     struct part_list *out, struct err *err)
{
    struct gathering gathering = { { kind, detail, "metadata.id", .name = "metadata.name" }, out };
    struct nebius_search search = { collection_of(kind), region, gather, &gathering };
    return nebius_search(c, &search, err);
}

int nebius_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    if (list_kind(c, PART_DISK, "disk", region, out, err) < 0)
        return -1;
    return list_kind(c, PART_GROUP, "GPU cluster", region, out, err);
}

int nebius_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    return delete_if_unused(c, collection_of(part->kind), part->id, err);
}
