#include "reconcilers/fate.h"

#include "base/clock.h"
#include "base/text.h"

#include "reconcilers/crds.h"

int object_is_going(struct controller *ctl, struct kube_ref ref, bool *going, struct err *err)
{
    json_auto_t *json = NULL;
    if (kube_get_metadata(ctl->options.client, ref, &json, err) < 0 && err->kind != ERR_NOT_FOUND)
        return err_wrap(err, "read %s %s", ref.resource->kind, ref.name);
    *going = !json || json_at(json, "metadata.deletionTimestamp");
    return 0;
}

int namespace_is_going(struct controller *ctl, const char *namespace, bool *going, struct err *err)
{
    struct kube_ref ref = { .resource = &kube_namespaces, .name = namespace };
    return object_is_going(ctl, ref, going, err);
}

/* Leaves *out NULL if there is no such Fleet. */
static int read_fleet(struct controller *ctl, const char *namespace, const char *name,
                      struct fleet **out, struct err *err)
{
    struct kube_ref ref = { .resource = fleet_kind.resource, .namespace = namespace, .name = name };
    json_auto_t *json = NULL;
    if (kube_get(ctl->options.client, ref, &json, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : err_wrap(err, "read Fleet %s", name);
    kube_cache_offer(ctl->fleets.cache, json);
    *out = kube_object_decode(&fleet_kind, json);
    return 0;
}

int fate_read(struct controller *ctl, const char *fleet_key, const char *controller_uid,
              struct verdict *out, struct err *err)
{
    AUTO_FREE char *namespace = xstrndup(fleet_key, strcspn(fleet_key, "/"));
    AUTO(fleet) struct fleet *fleet = NULL;
    if (read_fleet(ctl, namespace, fleet_key + strlen(namespace) + 1, &fleet, err) < 0)
        return -1;

    bool going = fleet && fleet->object.deleted_ms, crds_going;
    if (!going && namespace_is_going(ctl, namespace, &going, err) < 0)
        return -1;
    /* Last, because the deletion of a CRD comes before the deletions that it causes. */
    if (crds_are_going(ctl->options.client, &crds_going, err) < 0)
        return -1;

    *out = (struct verdict){ .fate = FATE_DESTROY, .overrides_pause = going };
    if (crds_going || (going && fleet && fleet->retains))
        out->fate = FATE_RETAIN;
    else if (controller_uid && !(fleet && text_equal(fleet->object.uid, controller_uid)))
        out->fate = FATE_ABANDON;
    return 0;
}

bool may_finalize(struct controller *ctl, struct task_result *result)
{
    struct err why;
    bool crds_going;
    if (controller_may_act(ctl, &why) == 0 ||
        (crds_are_going(ctl->options.client, &crds_going, &why) == 0 && crds_going))
        return true;
    task_again(result, SECOND_MS);
    return false;
}
