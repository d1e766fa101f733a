/* Keeps the ConfigMap <fleet>-hosts equal to the Fleet's ready machines. */
#include "reconcilers/api/hosts.h"

#include "base/log.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/pass.h"

static struct host_list *stored_list(const struct pass *pass)
{
    AUTO_FREE char *key = xasprintf("%s-hosts", pass->fleet->object.key);
    return kube_cache_get(pass->ctl->host_lists.cache, key);
}

bool hosts_are_current(const struct pass *pass, json_t **files)
{
    if (pass->fleet->object.deleted_ms)
        return true;
    *files = host_list_files(&pass->instances);
    AUTO_FREE char *digest = fields_digest(*files);
    AUTO(host_list) struct host_list *stored = stored_list(pass);
    return stored && text_equal(stored->digest, digest) && pass_controls(pass, &stored->object);
}

int hosts_write(struct pass *pass, json_t *files)
{
    const struct kube_object *fleet = &pass->fleet->object;
    struct kube_table table = pass->ctl->host_lists;
    struct err *err = &pass->result->err;
    AUTO_FREE char *name = xasprintf("%s-hosts", fleet->name);
    AUTO(host_list) struct host_list *stored = stored_list(pass);
    json_auto_t *list = json_pack("{s:s, s:s, s:{s:s, s:s, s:{s:s}, s:o}, s:O}", "apiVersion", "v1",
                                  "kind", "ConfigMap", "metadata", "namespace", fleet->namespace,
                                  "name", name, "labels", LABEL_FLEET, fleet->name,
                                  "ownerReferences", kube_owner_references(fleet), "data", files);
    struct kube_ref ref = { &kube_config_maps, fleet->namespace, name, NULL };
    json_auto_t *reply = NULL;
    if (stored)
        json_set_text(json_at(list, "metadata"), "uid", stored->object.uid);
    if ((stored ? kube_patch : kube_create)(table.client, ref, list, &reply, err) == 0) {
        kube_cache_offer(table.cache, reply);
        return 0;
    }
    if (err->kind == ERR_RETRY || err->kind == ERR_UNKNOWN || err->kind == ERR_THROTTLED)
        return err_wrap(err, "write ConfigMap %s", name);
    /* It is someone else's, or the namespace is going. Neither is a reason to hold the status back.
     */
    log_warn("cannot write the host list", "fleet", fleet->key, "error", err->text);
    return 0;
}
