/* placement: Cluster. One place for all of a Fleet's machines, and all of them or none. */
#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/random.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/pass.h"

char *placement_pool(const char *fleet_key)
{
    return xasprintf("group %s", fleet_key);
}

struct pin placement_pin(const struct placement_group *placed)
{
    const struct group *group = &placed->group;
    return (struct pin){
        strchr(placed->backend_key, '/') + 1,
        group->region,
        group->zone,
        group->instance_type,
        group->fabric_name,
    };
}

static bool is_in_group(const struct pass *pass, const struct member *member)
{
    return text_equal(member->instance->group, pass->placed->group.name);
}

/* Each group has a name of its own, so that it is never mistaken for one that is being removed. */
static char *new_group_name(const struct pass *pass)
{
    unsigned char dice[3];
    random_bytes(dice, sizeof(dice));
    char role[] = { 'g', (char)('0' + dice[0] % 10), (char)('a' + dice[1] % 26),
                    (char)('a' + dice[2] % 26), '\0' };
    AUTO_FREE char *stem = fleet_stem(pass->fleet, pass->ctl->owner);
    return marks_part_name(stem, role);
}

static int create_group(struct pass *pass, const struct candidate *place, const char *name,
                        bool is_taken_back)
{
    const struct kube_object *fleet = &pass->fleet->object;
    json_auto_t *group = json_pack(
        "{s:{s:s, s:s, s:{s:s}, s:[s], s:o}, s:{s:s, s:s, s:s*, s:s, s:b, s:s*, s:s*, s:i, s:s, "
        "s:b}}",
        "metadata", "namespace", fleet->namespace, "name", fleet->name, "labels", LABEL_FLEET,
        fleet->name, "finalizers", FINALIZER, "ownerReferences", kube_owner_references(fleet),
        "spec", "backend", place->account->backend->object.name, "region", place->offer.region,
        "zone", place->zone, "instanceType", place->offer.instance_type, "spot", place->offer.spot,
        "fabric", fabric_name(candidate_fabric(place, pass->fleet)), "fabricName",
        place->fabric_name, "size", pass->fleet->nodes, "groupName", name, "takenBack",
        is_taken_back);
    if (kube_edit_create(pass->ctl->groups, placement_group_kind.resource, group,
                         &pass->result->err) < 0)
        return err_wrap(&pass->result->err, "create PlacementGroup");
    pass->placed = kube_cache_get(pass->ctl->groups.cache, fleet->key);
    return 0;
}

int placement_take_back(struct pass *pass, const struct account *account, const struct offer *offer)
{
    struct scope scope = fleet_scope(pass->fleet, pass->ctl->owner);
    AUTO_FREE char *name = new_group_name(pass);
    struct part_list parts =
        account->part_listing ? account->part_listing->parts : (struct part_list){ 0 };
    EACH(part, &parts) {
        struct marks marks;
        if (part->kind == PART_GROUP && marks_parse(part->name, &marks) &&
            scope_equal(&marks.scope, &scope) && (!part->region || part->region == offer->region))
            text_replace(&name, part->name);
    }
    struct candidate place = { .account = account, .offer = *offer, .zone = offer->zones };
    return create_group(pass, &place, name, true);
}

static int give_up(struct pass *pass, const char *why)
{
    log_info("placement given up", "fleet", pass->fleet->object.key, "why", why);
    if (kube_edit_delete(pass->ctl->groups, &pass->placed->object, &pass->result->err) < 0)
        return -1;
    pass_observe(pass);
    return 0;
}

static int mark_whole(struct pass *pass)
{
    json_t *stored = pass->placed->reported.status;
    json_auto_t *status = stored ? json_copy(stored) : json_object();
    json_object_set_new(status, "wasWhole", json_true());
    if (kube_edit_status(pass->ctl->groups, &pass->placed->object, status, &pass->result->err) < 0)
        return -1;
    pass_observe(pass);
    return 0;
}

static bool is_short(const struct member *member)
{
    enum failure failure = member->instance->status.failure;
    return failure == FAILURE_NO_CAPACITY || failure == FAILURE_QUOTA;
}

static bool has_candidate_there(const struct pass *pass)
{
    struct offer_search search = {
        pass->fleet,
        pass->membership.cluster,
        &pass->accounts,
        .pin = placement_pin(pass->placed),
    };
    AUTO_CLEAR(candidate_list) struct candidate_list there = { 0 };
    candidates_find(&search, &there);
    return there.len > 0;
}

/* Some of its machines bill, while the rest have failed again after the brake came on. */
static bool is_stuck(const struct pass *pass)
{
    return pass->memory->failures >= BRAKE_FAILURES && pass->memory->failed_rounds > 1 &&
           ROSTER_COUNT(&pass->roster, is_in_group(pass, m) && m->has_failed && !m->is_ending) &&
           ROSTER_COUNT(&pass->roster, is_in_group(pass, m) && m->was_ready && !m->has_failed);
}

static const char *reason_to_release_members(struct pass *pass)
{
    if (pass->placed->was_whole)
        return NULL;
    if (ROSTER_COUNT(&pass->roster, is_in_group(pass, m) && is_short(m)))
        return "the place ran short";
    /* The group itself may be what is wrong, and with no machine in it a new one costs nothing. */
    if (ROSTER_COUNT(&pass->roster,
                     is_in_group(pass, m) && m->instance->status.failure == FAILURE_REFUSED) &&
        !ROSTER_COUNT(&pass->roster, is_in_group(pass, m) && !m->has_failed))
        return "all its launches were refused";
    if (!is_stuck(pass))
        return NULL;
    pass->memory->needs_whole_group = true;
    return "its other launches keep failing";
}

/* Why the group should go, or NULL. */
static const char *reason_to_give_up(struct pass *pass)
{
    const struct placement_group *placed = pass->placed;
    const struct readiness *its = &placed->reported.readiness;
    if (ROSTER_COUNT(&pass->roster, is_in_group(pass, m)))
        return reason_to_release_members(pass);

    if (text_equal(its->reason, REASON_LAUNCH_FAILING))
        fleet_memory_notice_failure(pass->memory, FAILURE_REFUSED, its->message, clock_mono_ms());
    if (its->standing > STANDING_READY && !text_equal(its->reason, REASON_PROVISIONING))
        return its->message;
    bool is_wanted = pass->fleet->clustered && pass->fleet->nodes > 0 &&
                     !fleet_is_expired(pass->fleet, clock_wall_ms());
    return placed->was_whole || !is_wanted || !has_candidate_there(pass) ? "it holds no machine"
                                                                         : NULL;
}

/* A protected machine holds its group as firmly as being whole does. */
static bool has_become_whole(const struct pass *pass)
{
    int arrived =
        ROSTER_COUNT(&pass->roster, is_in_group(pass, m) && m->was_ready && !m->is_ending);
    int others =
        ROSTER_COUNT(&pass->roster, !is_in_group(pass, m) && m->was_ready && !m->is_ending);
    return (arrived > 0 && arrived + others >= pass->fleet->nodes) ||
           ROSTER_COUNT(&pass->roster, is_in_group(pass, m) && m->is_protected && m->is_rented);
}

int placement_review(struct pass *pass)
{
    if (pass->placed && !pass->placed->object.deleted_ms && !pass->placed->was_whole &&
        has_become_whole(pass) && mark_whole(pass) < 0)
        return -1;
    if (pass->fleet->paused)
        return 0;

    if (pass->placed && !pass->placed->object.deleted_ms) {
        AUTO_FREE char *why = xstrdup(reason_to_give_up(pass));
        if (why && give_up(pass, why) < 0)
            return -1;
    }

    const struct placement_group *placed = pass->placed;
    if (!placed || placed->was_whole || placed->object.deleted_ms) {
        AUTO_FREE char *pool = placement_pool(pass->fleet->object.key);
        ledger_cancel(pass->ctl->ledger, pool);
    }
    /* The deletion of the group is the stored record that its machines are to go. */
    if (placed && placed->object.deleted_ms && !placed->was_whole)
        EACH(member, &pass->roster)
            member->is_stranded |= is_in_group(pass, member);
    return 0;
}

/* Room for every machine that the group still lacks is held at once, or none of them starts. */
static bool hold_room(struct pass *pass, const struct candidate *place, int count)
{
    AUTO_FREE char *pool = placement_pool(pass->fleet->object.key);
    struct charge charge = candidate_charge(place, pass->fleet, count);
    struct ceilings ceilings =
        ceilings_of(pass->fleet, place->account->backend, pass->membership.cluster);
    struct err ignored;
    if (ledger_reserve(pass->ctl->ledger, pool, &charge, &ceilings, &ignored) == 0)
        return true;
    task_again(pass->result, 1); /* another Fleet was quicker */
    return false;
}

/* The group's place has no more to give. */
static int handle_no_choice(struct pass *pass)
{
    bool has_members = ROSTER_COUNT(&pass->roster, is_in_group(pass, m)) > 0;
    bool is_over_budget = text_equal(pass->hindrance.reason, REASON_BUDGET_EXCEEDED);
    /* Lowering a ceiling destroys nothing. */
    if (has_members && is_over_budget)
        return 0;
    return give_up(pass, pass->hindrance.why.text);
}

int placement_prepare(struct pass *pass, bool *is_ready)
{
    const struct placement_group *placed = pass->placed;
    *is_ready = false;
    if (placed && placed->object.deleted_ms &&
        !(placed->was_whole && ROSTER_COUNT(&pass->roster, is_in_group(pass, m) && !m->is_ending)))
        return 0;

    if (!placed || !placed->was_whole) {
        struct pin pin = placed                             ? placement_pin(placed)
                         : fleet_keeps_volumes(pass->fleet) ? launch_pin_of_volumes(pass, -1)
                                                            : (struct pin){ 0 };
        int count = (int)max64(pass->decision.missing, 1);
        const struct candidate *place = supply_choose(pass, pin, count);
        if (!place)
            return placed ? handle_no_choice(pass) : 0;
        if (!hold_room(pass, place, count))
            return 0;
        if (!placed) {
            AUTO_FREE char *name = new_group_name(pass);
            return create_group(pass, place, name, false);
        }
    }
    *is_ready = placed->reported.readiness.standing == STANDING_READY;
    if (!*is_ready)
        hinder(&pass->hindrance, REASON_PROVISIONING, "preparing the place: %s",
               text_or(placed->reported.readiness.message, "asking the cloud"));
    return 0;
}
