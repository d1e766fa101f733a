#include "reconcilers/common/retain_record.h"

#include "base/digest.h"
#include "base/text.h"
#include "kube/api.h"
#include "reconcilers/api/names.h"

/* Two disks may have the same name, and an id may hold any character. */
static char *name_of(const struct cloud_resource *disk)
{
    AUTO_FREE char *identity = xasprintf("%s/%s", disk->name, disk->id);
    AUTO_FREE char *hash = digest_sha256_hex(identity, strlen(identity));
    return xasprintf("gpufleet-retain-%.20s", hash);
}

static struct kube_ref ref_of(const struct controller *ctl, const char *name)
{
    return (struct kube_ref){ &kube_config_maps, ctl->options.home_namespace, name, NULL };
}

int retain_record_create(struct controller *ctl, const struct cloud_resource *disk, struct err *err)
{
    AUTO_FREE char *name = name_of(disk);
    struct kube_ref ref = ref_of(ctl, name);
    json_auto_t *config_map =
        json_pack("{s:s, s:s, s:{s:s, s:s, s:{s:s}}, s:{s:s, s:s}}", "apiVersion", "v1", "kind",
                  "ConfigMap", "metadata", "namespace", ref.namespace, "name", name, "labels",
                  LABEL_RETAIN, "true", "data", "diskName", disk->name, "providerID", disk->id);
    if (kube_create(ctl->options.client, ref, config_map, NULL, err) < 0 &&
        err->kind != ERR_CONFLICT)
        return err_wrap(err, "create ConfigMap %s/%s", ref.namespace, name);
    return 0;
}

int retain_record_delete(struct controller *ctl, const struct cloud_resource *disk, struct err *err)
{
    AUTO_FREE char *name = name_of(disk);
    struct kube_ref ref = ref_of(ctl, name);
    if (kube_delete(ctl->options.client, ref, NULL, NULL, err) < 0 && err->kind != ERR_NOT_FOUND)
        return err_wrap(err, "delete ConfigMap %s/%s", ref.namespace, name);
    return 0;
}

int retain_record_find(struct controller *ctl, const struct cloud_resource *disk, bool *exists,
                       struct err *err)
{
    AUTO_FREE char *name = name_of(disk);
    struct kube_ref ref = ref_of(ctl, name);
    *exists = kube_get_metadata(ctl->options.client, ref, NULL, err) == 0;
    /* A controller that has no rights there has written no record. */
    if (!*exists && err->kind != ERR_NOT_FOUND && err->kind != ERR_DENIED)
        return err_wrap(err, "read ConfigMap %s/%s", ref.namespace, name);
    return 0;
}
