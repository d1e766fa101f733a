/* Asks a Cluster's server who has joined: one call for all its machines. */
#include "base/clock.h"
#include "reconcilers/cluster/membership.h"
#include "reconcilers/tasks.h"

#define BUSY_INTERVAL_MS SECOND_MS
#define RESTING_INTERVAL_MS (10 * SECOND_MS)

static void survey_clear(void *survey)
{
    map_clear_with(&((struct survey *)survey)->reports, member_report_free);
}

/* `survey` is NULL after a failure. Returns whether that changes the Cluster's standing. */
static bool record(struct controller *ctl, const struct membership *membership,
                   struct survey *survey, const struct err *why)
{
    LOCK(&ctl->mutex);
    struct membership_state *state = membership_state_find(ctl, membership->cluster);
    if (!state || state->join != membership->join)
        return false;

    enum err_kind kind = survey ? ERR_NONE : why->kind;
    bool is_news = state->survey_error.kind != kind || (survey && !state->survey);
    if (is_news)
        state->survey_error = survey ? (struct err){ 0 } : *why;
    shared_unref(state->survey);
    state->survey = shared_ref(survey);
    return is_news;
}

static bool is_any_joining(struct controller *ctl, const char *key)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_CLUSTER, key, &instances);
    bool any = false;
    EACH(object, &instances) {
        const struct instance *instance = (const struct instance *)*object;
        any |= instance->status.phase <= PHASE_PROVISIONING;
        /* Each compares the survey with what it knows, at no cost unless there is news. */
        if (!instance->object.deleted_ms)
            queue_instance(ctl, instance);
    }
    return any;
}

int cluster_survey(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO_CLEAR(membership) struct membership membership = membership_get(ctl, key);
    if (!membership.join)
        return 0;

    AUTO(survey) struct survey *survey = shared_new(sizeof(*survey), survey_clear);
    survey->began_ms = clock_mono_ms();
    int outcome = join_survey(membership.join, &survey->reports, &result->err);
    if (record(ctl, &membership, outcome == 0 ? survey : NULL, &result->err)) {
        queue_cluster(ctl, key, 0);
        queue_fleets_of_cluster(ctl, key);
    }
    if (outcome == 0)
        task_again(result, is_any_joining(ctl, key) ? BUSY_INTERVAL_MS : RESTING_INTERVAL_MS);
    return outcome;
}
