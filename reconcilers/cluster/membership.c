#include "reconcilers/cluster/membership.h"

#include <stdlib.h>

#include "base/text.h"

struct membership_state *membership_state_find(struct controller *ctl,
                                               const struct cluster *cluster)
{
    struct membership_state *state = map_get(&ctl->memberships, cluster->object.key);
    return state && text_equal(state->uid, cluster->object.uid) ? state : NULL;
}

void membership_state_free(void *value)
{
    struct membership_state *state = value;
    if (!state)
        return;
    free(state->uid);
    shared_unref(state->join);
    free(state->join_digest);
    json_decref(state->good_secrets);
    shared_unref(state->survey);
    free(state);
}

struct membership membership_get(struct controller *ctl, const char *cluster_key)
{
    struct cluster *cluster = cluster_key ? kube_cache_get(ctl->clusters.cache, cluster_key) : NULL;
    struct membership membership = { .cluster = cluster, .is_starting = cluster != NULL };
    if (!cluster)
        return membership;

    LOCK(&ctl->mutex);
    const struct membership_state *state = membership_state_find(ctl, cluster);
    if (!state)
        return membership;
    membership.join = shared_ref(state->join);
    membership.survey = shared_ref(state->survey);
    membership.is_usable =
        state->is_secured && !cluster->object.deleted_ms && (!cluster->join || state->survey);
    membership.is_starting = !membership.is_usable && !cluster->object.deleted_ms &&
                             !state->has_fault && !state->survey_error.kind;
    return membership;
}

void membership_clear(struct membership *membership)
{
    kube_object_unref(membership->cluster);
    shared_unref(membership->join);
    shared_unref(membership->survey);
    *membership = (struct membership){ 0 };
}

bool membership_has_join(const struct membership *membership)
{
    return membership->cluster && membership->cluster->join;
}
