#include "reconcilers/fleet/pass.h"

#include "base/text.h"
#include "reconcilers/notes.h"

void pass_observe(struct pass *pass)
{
    struct controller *ctl = pass->ctl;
    const char *key = pass->fleet->object.key;
    roster_clear(&pass->roster);
    kube_object_list_clear(&pass->instances);
    kube_object_unref(pass->placed);

    pass->placed = kube_cache_get(ctl->groups.cache, key);
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, key, &pass->instances);
    roster_build(pass->fleet, pass->membership.cluster, ctl->owner, &pass->instances,
                 &pass->roster);
    EACH(member, &pass->roster)
        if (member->is_ending)
            member->is_surplus = note_get(ctl, member->instance).sentence == SENTENCE_SURPLUS;
}

void pass_clear(struct pass *pass)
{
    roster_clear(&pass->roster);
    kube_object_list_clear(&pass->instances);
    candidate_list_clear(&pass->candidates);
    account_list_clear(&pass->accounts);
    membership_clear(&pass->membership);
    kube_object_unref(pass->placed);
    readiness_clear(&pass->fault);
}

bool pass_controls(const struct pass *pass, const struct kube_object *object)
{
    return text_equal(object->controller_uid, pass->fleet->object.uid);
}

bool pass_may_use(const struct pass *pass, const struct account *account)
{
    return backend_is_allowed(pass->fleet, pass->membership.cluster, account->backend->object.name);
}

bool pass_is_index_free(const struct pass *pass, int index)
{
    AUTO_FREE char *key = xasprintf("%s-%d", pass->fleet->object.key, index);
    AUTO(instance) struct instance *instance = kube_cache_get(pass->ctl->instances.cache, key);
    return !instance;
}
