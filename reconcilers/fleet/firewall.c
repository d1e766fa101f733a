/* Carries a change of `ingress` to the firewalls that a Fleet's launches have made. */
#include <stdio.h>

#include "base/text.h"
#include "reconcilers/fleet/pass.h"

static void set_digest(struct firewalls *firewalls, const char *digest)
{
    snprintf(firewalls->digest, sizeof(firewalls->digest), "%s", digest);
}

/* Needs the mutex. The first launch makes a firewall, so a new Fleet has none that is behind. */
static struct firewalls *firewalls_of(struct controller *ctl, const struct fleet *fleet)
{
    struct map_entry *entry = map_entry(&ctl->firewalls, fleet->object.key);
    if (!entry->value) {
        entry->value = xcalloc(1, sizeof(struct firewalls));
        set_digest(entry->value, text_or(json_string_at(fleet->reported.status, "ingressDigest"),
                                         fleet->ingress_digest));
    }
    return entry->value;
}

struct firewalls firewalls_review(struct pass *pass)
{
    const struct fleet *fleet = pass->fleet;
    LOCK(&pass->ctl->mutex);
    struct firewalls firewalls = *firewalls_of(pass->ctl, fleet);
    firewalls.are_behind = !text_equal(firewalls.digest, fleet->ingress_digest) &&
                           !fleet->invalid && !fleet->object.deleted_ms;
    if (firewalls.are_behind)
        queue_firewall(pass->ctl, fleet->object.key);
    return firewalls;
}

void firewalls_doubt(struct pass *pass)
{
    LOCK(&pass->ctl->mutex);
    set_digest(firewalls_of(pass->ctl, pass->fleet), "unknown");
}

/* Returns whether that is news. The first text stays: a request id would rewrite the status. */
static bool record(struct controller *ctl, const struct fleet *fleet, const struct err *error)
{
    LOCK(&ctl->mutex);
    struct firewalls *firewalls = map_get(&ctl->firewalls, fleet->object.key);
    if (!firewalls || (error->kind && error->kind == firewalls->error.kind))
        return false;
    firewalls->error = *error;
    if (!error->kind)
        set_digest(firewalls, fleet->ingress_digest);
    return true;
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
    EACH(account, &accounts) {
        struct err why;
        if (update_account(ctl, fleet, account, &why) < 0 && !result->err.kind)
            result->err = why;
    }
    if (record(ctl, fleet, &result->err))
        queue_fleet(ctl, key, 0);
    return result->err.kind ? -1 : 0;
}
