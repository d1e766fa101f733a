#include "reconcilers/scheduling/run_demand.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/api/volume.h"

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* Creation times are whole seconds, so the name breaks a tie. */
static int by_turn(const void *left, const void *right)
{
    const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;
    int order = compare(b->priority, a->priority);
    order = order ? order : compare(a->object.created_wall_ms, b->object.created_wall_ms);
    return order ? order : strverscmp(a->object.name, b->object.name);
}

bool run_goes_before(const struct run *a, const struct run *b)
{
    return by_turn(&a, &b) < 0;
}

void runs_sort_by_turn(struct kube_object_list *runs)
{
    if (runs->len)
        qsort(runs->items, runs->len, sizeof(struct kube_object *), by_turn);
}

static bool is_given(const struct instance *instance, const char *name,
                     const struct kube_object_list *volumes)
{
    if (strlist_has(&instance->volume_names, name))
        return true;
    /* The Instance of an adopted machine records no names. */
    EACH_VOLUME(volume, volumes)
        if (text_equal(volume->name, name) &&
            text_equal(volume->status.machine_name, instance->machine_name))
            return true;
    return false;
}

const struct volume *volume_missing_from(const struct fleet *fleet, const struct instance *instance,
                                         const struct kube_object_list *volumes)
{
    if (fleet->invalid || fleet_has_spec_digest(fleet, instance->spec_digest))
        return NULL;
    EACH(wanted, &fleet->volumes)
        if (!is_given(instance, wanted->name, volumes))
            return wanted;
    return NULL;
}

static bool is_taken(const struct member *member)
{
    return member->run && !member->is_run_presumed;
}

/* So does one that is starting, or whose setup has failed: another would do no better. */
static bool answers_runs(const struct member *member)
{
    return member_is_active(member) && !member->has_failed && !is_taken(member) &&
           !member->is_silent && !member->lacks_volume &&
           (member->is_ready || !member->was_ready || member->is_unobserved);
}

/* One that only autoscale.min keeps is released as soon as another has been rented. */
static bool takes_up_room(const struct fleet *fleet, const struct member *member)
{
    if (is_taken(member) || member->is_silent)
        return true;
    if (!member->lacks_volume)
        return false;
    int64_t idle_since_wall_ms = member->instance->idle_since_wall_ms;
    return member->is_protected || fleet->manual_scale_down || !idle_since_wall_ms ||
           clock_wall_ms() < idle_since_wall_ms + fleet->autoscale.idle_after_ms;
}

static bool is_out_of_offers(const struct conditions *reported)
{
    return fleet_cannot_launch(reported) ||
           text_equal(reported->reason, REASON_BACKEND_NOT_READY) ||
           text_equal(reported->reason, REASON_VOLUME_NOT_READY);
}

/* Runs start in turn, and whole. So none is rented for until all of it fits under autoscale.max. */
struct run_demand run_demand_of(const struct fleet *fleet, const struct kube_object_list *waiting,
                                const char *paused_uid, const struct kube_object_list *volumes,
                                struct member_list *members)
{
    EACH(member, members)
        member->lacks_volume =
            member->instance && volume_missing_from(fleet, member->instance, volumes);
    const struct conditions *reported = &fleet->reported.conditions;
    int max = fleet->autoscale.max;
    int room = max - MEMBERS_COUNT(members, takes_up_room(fleet, m));
    int vacant = MEMBERS_COUNT(members, answers_runs(m));
    int rented = MEMBERS_COUNT(members, answers_runs(m) && m->is_rented);
    int wanted = 0, answered = 0, fitting = 0;
    struct run_demand demand = { 0 };
    EACH(object, waiting) {
        const struct run *run = as_run(*object);
        if (run->owns_fleet || run->nodes > max || run_needs_other_image(run, fleet))
            continue;
        demand.runs++;
        wanted = (int)min64(wanted + run->nodes, max + 1);
        if (wanted <= rented) {
            answered = fitting = wanted;
            continue;
        }
        if (!demand.lacking) {
            demand.lacking = run;
            demand.is_short = wanted <= room && is_out_of_offers(reported);
        }
        if (text_equal(run->object.uid, paused_uid))
            room = 0;
        if (wanted <= room)
            fitting = wanted;
        if (wanted <= room && wanted > vacant)
            *PUSH(&demand.steps) = demand.machines = wanted - vacant;
    }

    /* No machine is kept for a Run whose others cannot be had, or are forbidden by a limit. */
    bool is_at_limit = text_equal(reported->reason, REASON_BUDGET_EXCEEDED);
    int awaited = demand.is_short || is_at_limit ? answered : fitting;
    EACH(member, members)
        member->is_awaited = answers_runs(member) && member->is_rented && awaited-- > 0;
    return demand;
}

void run_demand_clear(struct run_demand *demand)
{
    free(demand->steps.items);
    *demand = (struct run_demand){ 0 };
}

int run_demand_round_up(const struct run_demand *demand, int count)
{
    EACH(step, &demand->steps)
        if (count > 0 && *step >= count)
            return *step;
    return count;
}

int run_demand_round_down(const struct run_demand *demand, int count)
{
    int whole = 0;
    EACH(step, &demand->steps)
        if (*step <= count)
            whole = *step;
    return count > demand->machines ? count : whole;
}
