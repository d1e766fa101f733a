#include "reconcilers/run/placement.h"

#include <stdlib.h>

#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/run/addresses.h"
#include "reconcilers/run/ranks.h"
#include "reconcilers/run/strays.h"
#include "reconcilers/run/wiring.h"
#include "reconcilers/state/runs.h"

struct run_candidate {
    const struct instance *instance;
    struct machine_view *view; /* or NULL */
    int attempt;               /* of this Run, that it was seen to hold; or 0 */
    bool is_silent;            /* it may hold one, and has not answered */
};

struct run_candidates {
    struct run_candidate *items; /* by index */
    size_t len;
    struct kube_object_list instances; /* all of the Fleet's, which the items borrow */
};

static void run_candidates_clear(struct run_candidates *candidates)
{
    EACH(candidate, candidates)
        shared_unref(candidate->view);
    free(candidates->items);
    kube_object_list_clear(&candidates->instances);
}

struct run *next_in_line(struct controller *ctl, const char *fleet_key)
{
    AUTO(fleet) struct fleet *fleet = cached_fleet(ctl, fleet_key);
    AUTO_CLEAR(kube_object_list) struct kube_object_list waiting = { 0 };
    runs_waiting(ctl, fleet_key, &waiting);
    EACH(object, &waiting) {
        const struct run *run = as_run(*object);
        if (run->owns_fleet || (fleet && !fleet->run && run->nodes <= fleet_max_nodes(fleet)))
            return kube_object_ref(run);
    }
    return NULL;
}

static int by_index(const void *a, const void *b)
{
    return ((const struct run_candidate *)a)->instance->index -
           ((const struct run_candidate *)b)->instance->index;
}

static void find_candidates(struct controller *ctl, const struct run *run,
                            struct run_candidates *out)
{
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, run->fleet_key, &out->instances);
    AUTO_CLEAR(run_map) struct map held = { 0 };
    runs_by_machine(ctl, run->fleet_key, &held);
    EACH(object, &out->instances) {
        const struct instance *instance = as_instance(*object);
        if (!instance_is_ours(instance, ctl->owner) ||
            (instance->object.deleted_wall_ms && !instance_may_hold_lost_attempt(ctl, instance)) ||
            instance->status.failure || map_has(&held, instance->machine_name))
            continue;
        struct machine_view *view = machine_view_get(ctl, instance);
        int attempt = view ? run_attempt_on(run, instance, view) : 0;
        *PUSH(out) = (struct run_candidate){ instance, view, .attempt = attempt };
    }
    if (out->len)
        qsort(out->items, out->len, sizeof(*out->items), by_index);
}

static struct run_rank rank_on(const struct instance *instance)
{
    return (struct run_rank){ .instance = xstrdup(instance ? instance->object.name : ""),
                              .machine = xstrdup(instance ? instance->machine_name : "") };
}

/*
 * After a cluster is lost or restored, machines may hold an attempt that the Run has no record of.
 * Marks those that could hold one and have not answered, and returns their number.
 */
static int inspect_for_lost_attempt(struct controller *ctl, const struct run *run,
                                    struct run_candidates *candidates, bool has_found_one,
                                    struct run_placement *out)
{
    int silent = 0;
    EACH(candidate, candidates) {
        const struct instance *instance = candidate->instance;
        const struct machine_view *view = candidate->view;
        bool may_hold = has_found_one ? instance_machine_id(instance) != NULL
                                      : instance->adopted_id && run->status.attempts == 0;
        if (!may_hold || (view && view->report) || (view && !run_may_predate(run, instance)))
            continue;
        candidate->is_silent = true;
        int64_t silent_ms = view && view->error ? clock_mono_ms() - view->failing_since_mono_ms : 0;
        out->silent_ms = silent++ ? min64(out->silent_ms, silent_ms) : silent_ms;
        if (!view)
            queue_run_machine(ctl, instance, 0);
        else if (view->error && !out->obstacle)
            out->obstacle = xasprintf("%s may already run it, and cannot be asked (%s); delete "
                                      "that Instance to go on without it",
                                      instance->object.name, view->error);
    }
    return silent;
}

static const struct run_candidate *holder_of(const struct run_candidates *candidates, int attempt,
                                             int rank)
{
    const struct run_candidate *found = NULL;
    EACH(candidate, candidates)
        if (candidate->attempt == attempt && candidate->view->report->rank == rank)
            found = candidate;
    return found;
}

/* Whether no answer of the silent machines could make it wrong to go on with that attempt. */
static bool needs_no_answer(const struct run *run, const struct run_candidates *candidates,
                            int attempt, int silent)
{
    int missing = 0, sound = 0;
    for (int rank = 0; rank < run->nodes; rank++) {
        const struct run_candidate *holder = holder_of(candidates, attempt, rank);
        missing += !holder;
        sound += holder && rank_is_sound(holder->view->report);
    }
    if (sound == run->nodes)
        return true;
    /* They could hold a whole attempt by themselves. */
    if (silent >= run->nodes)
        return false;
    /* With too few of them the attempt is lost. On a shared Fleet, they may hold other Runs. */
    return missing == 0 || silent < missing || (silent == missing && run->owns_fleet);
}

/*
 * On the Run's own Fleet, the silent machines get the ranks that are not found, in the order in
 * which take() gives them out. Any other rank has no machine, and so counts as lost.
 */
static void adopt(const struct run *run, const struct run_candidates *candidates, int attempt,
                  struct run_placement *out)
{
    out->attempt = attempt;
    size_t next = 0;
    for (int rank = 0; rank < run->nodes; rank++) {
        const struct run_candidate *holder = holder_of(candidates, attempt, rank);
        out->is_adopted |= holder != NULL;
        for (; !holder && run->owns_fleet && next < candidates->len; next++)
            holder = candidates->items[next].is_silent ? &candidates->items[next] : NULL;
        *PUSH(&out->ranks) = rank_on(holder ? holder->instance : NULL);
    }
}

static bool is_free(struct controller *ctl, const struct fleet *fleet,
                    const struct run_candidate *candidate, struct run_placement *out)
{
    const struct instance *instance = candidate->instance;
    const struct machine_view *view = candidate->view;
    if (instance->status.phase != PHASE_READY || instance->object.deleted_wall_ms ||
        instance->is_idle_cordoned || instance->is_displaced)
        return false;
    /* A group that is not whole yet may still be released to try another place. */
    AUTO(placement_group)
    struct placement_group *group =
        instance->group ? cached_placement_group(ctl, instance->fleet_key) : NULL;
    if (group && !group->was_whole)
        return false;

    const struct rank_report *report = view ? view->report : NULL;
    bool is_occupied = report && report->state != RANK_ABSENT && !view->is_leftover;
    if (is_occupied && !out->obstacle)
        out->obstacle =
            xasprintf("%s holds an earlier Run (%s): apply that Run again, wait for it, "
                      "or stop the unit gpufleet-run there",
                      instance->object.name, report->claim);
    if (view && view->error && !out->obstacle)
        out->obstacle = xasprintf("%s cannot be reached: %s", instance->object.name, view->error);
    const struct volume *missing = instance_missing_volume(ctl, fleet, instance);
    if (missing && !out->obstacle)
        out->obstacle = xasprintf("%s has no volume at %s, which was added after it was rented; "
                                  "delete that Instance to replace it",
                                  instance->object.name, missing->mount_path);
    return !is_occupied && !(view && view->error) && !missing;
}

/* In the order in which the machines of a shared Fleet are taken. */
enum reachability {
    REACHABILITY_SHOWN,
    REACHABILITY_UNTRIED,
    REACHABILITY_DOUBTFUL,
    REACHABILITY_COUNT,
};

static enum reachability reachability_of(const struct run_candidate *candidate)
{
    if (candidate->view && candidate->view->report)
        return REACHABILITY_SHOWN;
    return candidate->instance->status.verification == VERIFICATION_UNREACHABLE
               ? REACHABILITY_DOUBTFUL
               : REACHABILITY_UNTRIED;
}

/* Takes the first machines that share a network with `first`, or any if that is NULL. */
static bool take(const struct run *run, const struct kube_object_list *vacant,
                 const struct instance *first, struct run_ranks *ranks)
{
    EACH(object, vacant)
        if (ranks->len < (size_t)run->nodes &&
            (!first || machines_share_network(first, as_instance(*object))))
            *PUSH(ranks) = rank_on(as_instance(*object));
    if (ranks->len < (size_t)run->nodes)
        run_ranks_clear(ranks);
    return ranks->len > 0;
}

static void choose(struct controller *ctl, const struct run *run, const struct fleet *fleet,
                   const struct run_candidates *candidates, struct run_placement *out)
{
    out->obstacle = run_await_strays(ctl, run);
    out->awaits_stray = out->obstacle != NULL;
    if (out->awaits_stray)
        return;
    AUTO_CLEAR(kube_object_list) struct kube_object_list vacant = { 0 };
    for (enum reachability turn = 0; turn < REACHABILITY_COUNT; turn++)
        EACH(candidate, candidates)
            if (turn == (run->owns_fleet ? 0 : reachability_of(candidate)) &&
                is_free(ctl, fleet, candidate, out))
                *PUSH(&vacant) = kube_object_ref(candidate->instance);
    if (vacant.len < (size_t)run->nodes)
        return;
    out->attempt = run->status.attempts + 1;
    for (size_t i = 0; run->nodes > 1 && i < vacant.len; i++)
        if (take(run, &vacant, as_instance(vacant.items[i]), &out->ranks))
            return;
    take(run, &vacant, NULL, &out->ranks);
}

static char *explain_unusable(const struct run *run, const struct fleet *fleet)
{
    if (!fleet)
        return xstrdup("it does not exist");
    if (fleet->object.deleted_wall_ms)
        return xstrdup("it is being deleted");
    if (fleet->run && !run->owns_fleet)
        return xasprintf("it belongs to Run %s", fleet->run);
    return NULL;
}

void run_place(struct controller *ctl, const struct run *run, const struct fleet *fleet,
               struct run_placement *out)
{
    out->obstacle = explain_unusable(run, fleet);
    if (!fleet || out->obstacle)
        return;
    /* Until then, the Fleet may have more machines to adopt. */
    out->may_adopt = !json_bool_at(fleet->reported.status, "mayLaunch", false);
    if (out->may_adopt)
        return;

    AUTO_CLEAR(run_candidates) struct run_candidates candidates = { 0 };
    find_candidates(ctl, run, &candidates);
    int latest = 0;
    EACH(candidate, &candidates)
        latest = (int)max64(latest, candidate->attempt);
    bool has_found_one = latest > run->status.attempts;
    int attempt = has_found_one ? latest : run->status.attempts + 1;

    int silent = inspect_for_lost_attempt(ctl, run, &candidates, has_found_one, out);
    out->may_adopt = silent > 0 && (out->silent_ms < ANSWER_TIMEOUT_MS ||
                                    !needs_no_answer(run, &candidates, attempt, silent));
    if (out->may_adopt)
        return;
    text_replace(&out->obstacle, NULL);
    AUTO(run) struct run *next = next_in_line(ctl, run->fleet_key);
    /* Only the end of an attempt has the Run's own silent machines replaced. */
    if (has_found_one || (silent > 0 && run->owns_fleet))
        adopt(run, &candidates, attempt, out);
    else if (next && text_equal(next->object.uid, run->object.uid))
        choose(ctl, run, fleet, &candidates, out);
    else if (!run->owns_fleet && run->nodes > fleet_max_nodes(fleet))
        out->obstacle = xasprintf("it has at most %d", fleet_max_nodes(fleet));
}

size_t run_count_free_machines(struct controller *ctl, const struct run *run,
                               const struct fleet *fleet)
{
    AUTO_CLEAR(run_placement)
    struct run_placement trial = { .obstacle = explain_unusable(run, fleet) };
    if (trial.obstacle)
        return 0;
    AUTO_CLEAR(run_candidates) struct run_candidates candidates = { 0 };
    find_candidates(ctl, run, &candidates);
    size_t count = 0;
    EACH(candidate, &candidates)
        count += is_free(ctl, fleet, candidate, &trial);
    return count;
}

void run_placement_clear(struct run_placement *placement)
{
    run_ranks_clear(&placement->ranks);
    free(placement->obstacle);
}
