#include "reconcilers/fleet/roster.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/fleet/schedule.h"

static bool is_outdated(const struct fleet *fleet, const struct cluster *cluster,
                        const struct instance *instance)
{
    if (fleet->invalid)
        return false;
    if (!text_equal(instance->shape, fleet->shape))
        return true;

    const char *backend = strchr(instance->backend_key, '/') + 1;
    if (cluster && !(strlist_allows(&cluster->backends, backend) &&
                     strlist_allows(&cluster->regions, instance->offer.region)))
        return true;
    /* Unless the user has changed what is asked for, it fits: no release may judge otherwise. */
    if (text_equal(instance->selection, fleet->selection))
        return false;
    bool is_described = instance->offer.hardware.cpus > 0;
    return !backend_is_allowed(fleet, cluster, backend) ||
           (is_described && !demand_still_fits(&fleet->demand, &instance->offer));
}

static struct member member_of(const struct fleet *fleet, const struct cluster *cluster,
                               const struct instance *instance)
{
    const struct instance_status *status = &instance->status;
    /* The stored time is rounded down to a second. */
    int64_t unready_ms = max64(clock_wall_ms() - status->readiness.ready_since_ms - SECOND_MS, 0);
    return (struct member){
        .instance = instance,
        .index = instance->index,
        .is_ending = instance->object.deleted_ms != 0,
        .has_failed = status->failure != FAILURE_NONE,
        .is_ready = status->phase == PHASE_READY && !instance->object.deleted_ms,
        .was_ready = instance_was_ready(instance),
        .is_rented = instance_machine_id(instance) != NULL,
        .is_unobserved = instance->taken_back_id && status->phase <= PHASE_PROVISIONING,
        .is_outdated = is_outdated(fleet, cluster, instance),
        .is_protected = instance->protected,
        .goes_first = instance->delete_first,
        .unhealthy_ms = status->phase == PHASE_NOT_READY ? unready_ms : NEVER_MS,
    };
}

static int by_index(const void *a, const void *b)
{
    return ((const struct member *)a)->index - ((const struct member *)b)->index;
}

void roster_build(const struct fleet *fleet, const struct cluster *cluster, const char *owner,
                  const struct kube_object_list *instances, struct roster *out)
{
    EACH(object, instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (instance_is_ours(instance, owner))
            *PUSH(out) = member_of(fleet, cluster, instance);
    }
    if (out->len)
        qsort(out->items, out->len, sizeof(*out->items), by_index);
}

void roster_clear(struct roster *roster)
{
    free(roster->items);
    *roster = (struct roster){ 0 };
}

bool member_is_active(const struct member *member)
{
    return !member->is_ending && member->removal == REMOVAL_NONE;
}
