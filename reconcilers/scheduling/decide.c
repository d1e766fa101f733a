#include "reconcilers/scheduling/decide.h"

#include <stdlib.h>

#include "base/minmax.h"

static int compare_use(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/*
 * Instances annotated delete-first go first, then unready ones, empty ones, those whose GPUs are
 * idle, outdated ones, those with less work, and last the highest index.
 */
static int compare_for_removal(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
    if (a->delete_first != b->delete_first)
        return b->delete_first - a->delete_first;
    if (a->is_ready != b->is_ready)
        return a->is_ready - b->is_ready;
    /* One that has never been ready holds nobody's work. */
    if (a->was_ready != b->was_ready)
        return a->was_ready - b->was_ready;

    const struct workload *on_a = &a->workload, *on_b = &b->workload;
    int order = compare_use(on_a->count > 0, on_b->count > 0);
    order = order ? order : compare_use(on_a->gpus > 0, on_b->gpus > 0);
    order = order ? order : b->is_outdated - a->is_outdated;
    order = order ? order : compare_use(on_a->gpus, on_b->gpus);
    order = order ? order : compare_use(on_a->count, on_b->count);
    return order ? order : b->index - a->index;
}

struct removal_queue {
    struct member **items;
    size_t len;
};

static void removal_queue_clear(struct removal_queue *queue)
{
    free(queue->items);
}

static void sort_for_removal(struct member_list *members, struct removal_queue *out)
{
    EACH(member, members)
        if (member_is_active(member) && !member_must_stay(member))
            *PUSH(out) = member;
    if (out->len)
        qsort(out->items, out->len, sizeof(struct member *), compare_for_removal);
}

static bool needs_update(const struct member *member)
{
    return member_is_active(member) && member->is_outdated && !member->is_protected;
}

static void remove_surplus(struct removal_queue *queue, int count)
{
    EACH(member, queue) {
        if (count-- <= 0)
            break;
        (*member)->removal = REMOVAL_SURPLUS;
        (*member)->is_surplus = true;
    }
}

/* When many fail at once the cause is probably elsewhere, and new machines would fail too. */
static void remove_unhealthy(const struct fleet_facts *f, struct member_list *members)
{
    int failing = MEMBERS_COUNT(members, member_is_active(m) && m->unhealthy_ms != NEVER_MS);
    if (f->scaling.replace_after_ms == NEVER_MS || !f->can_replace ||
        (failing > 1 && 3 * failing > MEMBERS_COUNT(members, member_is_active(m))))
        return;
    EACH(member, members)
        if (member_is_active(member) && !member_must_stay(member) &&
            member->unhealthy_ms != NEVER_MS &&
            member->unhealthy_ms >= f->scaling.replace_after_ms && !member->is_unconfirmed)
            member->removal = REMOVAL_UNHEALTHY;
}

static void remove_outdated(const struct fleet_facts *f, struct member_list *members,
                            struct removal_queue *queue)
{
    int active = MEMBERS_COUNT(members, member_is_active(m));
    int ready = MEMBERS_COUNT(members, member_is_active(m) && m->is_ready);
    int rented = MEMBERS_COUNT(members, member_is_active(m) && m->is_rented);
    int unready_outdated = MEMBERS_COUNT(members, needs_update(m) && !m->is_ready);
    int min_ready = f->scaling.nodes - f->scaling.max_unavailable;

    EACH(item, queue) {
        struct member *member = *item;
        /* Removing an unready one loses nothing, but it still counts against maxUnavailable. */
        int counted = member->is_ready ? ready : ready + unready_outdated;
        if (!needs_update(member) || counted <= min_ready)
            continue;
        /* A surge replaces it only once the cloud has accepted that launch. */
        bool has_replacement = active > f->scaling.nodes
                                   ? rented > f->scaling.nodes || !member->is_rented
                                   : f->can_be_replaced(f->context, member);
        if (!has_replacement)
            continue;
        member->removal = REMOVAL_OUTDATED;
        member->is_surplus = active-- > f->scaling.nodes;
        rented -= member->is_rented;
        ready -= member->is_ready;
        unready_outdated -= !member->is_ready;
    }
}

static int surge_of(const struct fleet_facts *f, const struct member_list *members)
{
    return f->scaling.is_rolling
               ? (int)min64(f->scaling.max_surge, MEMBERS_COUNT(members, needs_update(m)))
               : 0;
}

static void choose_removals(const struct fleet_facts *f, struct member_list *members)
{
    EACH(member, members) {
        if (!member_is_active(member))
            continue;
        if (f->scaling.is_expired)
            member->removal = REMOVAL_EXPIRED;
        else if (member->has_failed)
            member->removal = REMOVAL_FAILED;
        else if (member->has_preemption_notice && !member->is_protected)
            member->removal = REMOVAL_PREEMPTED;
        else if (member->must_relocate)
            member->removal = REMOVAL_RELOCATE;
    }
    /* A machine that has not been observed yet would count as unready, and go first. */
    if (MEMBERS_COUNT(members, member_is_active(m) && m->is_unobserved))
        return;

    AUTO_CLEAR(removal_queue) struct removal_queue queue = { 0 };
    int staying = MEMBERS_COUNT(members, member_is_active(m) && !m->is_doomed);
    int surplus = staying - f->scaling.nodes - surge_of(f, members);
    if (surplus > 0 || f->scaling.is_rolling)
        sort_for_removal(members, &queue);
    if (!f->scaling.is_manual)
        remove_surplus(&queue, surplus);
    remove_unhealthy(f, members);
    if (f->scaling.is_rolling && f->can_replace && !(f->scaling.is_manual && surplus > 0))
        remove_outdated(f, members, &queue);
}

static int cap_launches(int wanted, int bound, int used)
{
    return bound ? (int)max64(min64(wanted, bound - used), 0) : wanted;
}

struct decision fleet_decide(const struct fleet_facts *f, struct member_list *members)
{
    choose_removals(f, members);
    if (f->scaling.is_expired)
        return (struct decision){ 0 };

    /* A machine that is to be replaced still counts until it is confirmed gone. */
    int occupied = MEMBERS_COUNT(members, !m->is_surplus);
    int surge = surge_of(f, members);
    int64_t surging = min64(f->scaling.nodes + surge - (int)members->len,
                            f->scaling.nodes - occupied + MEMBERS_COUNT(members, needs_update(m)));
    int missing = (int)max64(max64(f->scaling.nodes - occupied, surge ? surging : 0), 0);

    int starting = MEMBERS_COUNT(members, member_is_active(m) && !m->was_ready);
    int unrented = MEMBERS_COUNT(members, member_is_active(m) && !m->is_rented);
    int launches = cap_launches(missing, f->scaling.batch_size, starting);
    launches = cap_launches(launches, f->max_starting, starting);
    launches = cap_launches(launches, f->max_unrented, unrented);
    return (struct decision){ .missing = missing, .launches = launches, .spare = surge };
}
