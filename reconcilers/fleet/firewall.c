/* Carries a change of `ingress` to the firewalls that a Fleet's launches have made. */
#include <stdlib.h>

#include "base/text.h"
#include "reconcilers/fleet/pass.h"

static char *applied_digest(const struct pass *pass)
{
    LOCK(&pass->ctl->mutex);
    const char *noted = map_get(&pass->ctl->firewalls, pass->fleet->object.key);
    return xstrdup(text_or(noted, json_string_at(pass->fleet->reported.status, "ingressDigest")));
}

static void note_applied(struct controller *ctl, const struct fleet *fleet)
{
    LOCK(&ctl->mutex);
    free(map_put(&ctl->firewalls, fleet->object.key, xstrdup(fleet->ingress_digest)));
}

char *firewall_digest(struct pass *pass)
{
    const struct fleet *fleet = pass->fleet;
    AUTO_FREE char *applied = applied_digest(pass);
    if (text_equal(applied, fleet->ingress_digest) || fleet->invalid || fleet->object.deleted_ms)
        return TAKE(applied);

    /* The first launch makes the firewall; a machine that is taken back keeps the one it has. */
    if (applied) {
        queue_firewall(pass->ctl, fleet->object.key);
        return TAKE(applied);
    }
    note_applied(pass->ctl, fleet);
    return xstrdup(fleet->ingress_digest);
}

static void find_regions(struct controller *ctl, const struct fleet *fleet,
                         const struct account *account, struct strlist *out)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->object.key, &instances);
    EACH(object, &instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (text_equal(instance->backend_key, account->backend->object.key))
            strlist_add_once(out, instance->offer.region);
    }

    /* A Fleet that is scaled to zero still has its firewalls. */
    struct scope scope = fleet_scope(fleet, ctl->owner);
    struct part_list parts =
        account->part_listing ? account->part_listing->parts : (struct part_list){ 0 };
    EACH(part, &parts) {
        struct marks marks;
        if (part->kind == PART_FIREWALL && marks_parse(part->name, &marks) &&
            scope_equal(&marks.scope, &scope) && (part->region || out->len == 0))
            strlist_add_once(out, text_or(part->region, ""));
    }
}

static int update_account(struct controller *ctl, const struct fleet *fleet,
                          const struct account *account, struct err *err)
{
    const struct backend *backend = account->backend;
    if (!backend->driver || !backend->driver->firewall_update)
        return 0;
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    find_regions(ctl, fleet, account, &regions);
    if (regions.len && (!account->cloud || backend->paused))
        return err_set(err, ERR_RETRY, "Backend %s is paused or not ready", backend->object.name);

    AUTO_FREE char *stem = fleet_stem(fleet, ctl->owner);
    EACH(region, &regions) {
        struct firewall firewall = { stem, *region, &fleet->ingress };
        if (backend->driver->firewall_update(account->cloud, &firewall, err) < 0)
            return err_wrap(err, "update the firewall on Backend %s", backend->object.name);
    }
    return 0;
}

int fleet_update_firewalls(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(fleet) struct fleet *fleet = kube_cache_get(ctl->fleets.cache, key);
    if (!fleet || fleet->invalid || fleet->paused || fleet->object.deleted_ms)
        return 0;

    AUTO_CLEAR(account_list) struct account_list accounts = { 0 };
    accounts_in(ctl, fleet->object.namespace, &accounts);
    int outcome = 0;
    EACH(account, &accounts) {
        struct err why;
        if (update_account(ctl, fleet, account, &why) < 0) {
            result->err = why;
            outcome = -1;
        }
    }
    if (outcome == 0) {
        note_applied(ctl, fleet);
        queue_fleet(ctl, key, 0);
    }
    return outcome;
}
