/*
 * Each cache lags by a different time. A user who marks an Instance and then lowers `nodes`, or who
 * makes a Budget and then a Fleet, is owed that order. Only fresh reads can keep it.
 */
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/context.h"
#include "reconcilers/state/secrets.h"

static MUST_CHECK int relist_instances(struct controller *ctl, const struct fleet *fleet,
                                       struct err *err)
{
    if (kube_cache_count(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key) == 0)
        return 0;
    AUTO_FREE char *label = xasprintf(LABEL_FLEET "=%s", fleet->object.name);
    struct kube_selector selector = { instance_kind.resource, fleet->object.namespace,
                                      .labels = label };
    return kube_edit_relist(ctl->instances, selector, err);
}

int catch_up_with_limits(struct controller *ctl, const struct fleet *fleet, struct err *err)
{
    const char *namespace = fleet->object.namespace;
    struct kube_selector budgets = { budget_kind.resource, .namespace = namespace };
    struct kube_selector backends = { backend_kind.resource, .namespace = namespace };
    struct kube_selector clusters = { cluster_kind.resource, .namespace = namespace };
    if (kube_edit_relist(ctl->budgets, budgets, err) < 0 ||
        kube_edit_relist(ctl->backends, backends, err) < 0)
        return -1;
    return fleet->cluster ? kube_edit_relist(ctl->clusters, clusters, err) : 0;
}

/* A Secret that is missing or unreadable is reported by the plan, and stops only launches. */
static MUST_CHECK int reread_secrets(struct controller *ctl, const struct fleet *fleet,
                                     struct err *err)
{
    const char *namespace = fleet->object.namespace;
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    fleet_secret_names(fleet, &names);
    EACH(name, &names) {
        AUTO(secret) struct secret *secret = NULL;
        struct err ignored;
        if (secrets_get(ctl->secrets, namespace, *name, &secret, &ignored) < 0)
            continue;
        struct kube_cached_client cached = secrets_client(ctl->secrets, namespace, *name);
        if (kube_edit_reread(cached, &secret->object, err) < 0 && err->kind != ERR_NOT_FOUND &&
            err->kind != ERR_DENIED)
            return err_wrap(err, "read Secret %s", *name);
    }
    return 0;
}

int catch_up_with_spec(struct controller *ctl, const struct fleet *fleet, struct err *err)
{
    struct fleet_state *state = fleet_state_for(ctl, fleet);
    /* Every machine of a deleted Fleet goes, and its CRDs may be going too. */
    if (state->caught_up_generation == fleet->object.generation || fleet->object.deleted_wall_ms)
        return 0;
    if (relist_instances(ctl, fleet, err) < 0 || catch_up_with_limits(ctl, fleet, err) < 0 ||
        reread_secrets(ctl, fleet, err) < 0)
        return -1;
    state->caught_up_generation = fleet->object.generation;
    return 0;
}

int fleet_confirm_unchanged(struct controller *ctl, const struct fleet *fleet, struct err *err)
{
    if (kube_edit_reread(ctl->fleets, &fleet->object, err) < 0)
        return err_wrap(err, "read Fleet %s", fleet->object.name);
    AUTO(fleet) struct fleet *now = cached_fleet(ctl, fleet->object.key);
    if (!now || now->object.version != fleet->object.version)
        return err_set(err, ERR_CONFLICT, "Fleet %s has changed", fleet->object.name);
    return 0;
}
