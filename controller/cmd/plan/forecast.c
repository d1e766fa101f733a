#include "cmd/plan/forecast.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/plan/course.h"
#include "reconcilers/api/names.h"
#include "reconcilers/cluster/colocate.h"
#include "reconcilers/fleet/decide.h"

/* Machines fix a Cluster's place. With none it is chosen afresh. */
static struct place place_of_cluster(const struct forecast *forecast, const struct course *course)
{
    const char *key = course->cluster->object.key;
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    EACH(other, forecast) {
        EACH(member, &other->roster) {
            const struct holding *machine = &other->holdings[member->index];
            if (text_equal(machine->cluster_key, key))
                return (struct place){ machine->backend, machine->offer.region };
        }
        if (other->cluster == course->cluster)
            *PUSH(&fleets) = kube_object_ref(other->fleet);
    }
    return colocate_choose(course->cluster, &fleets, &course->accounts, forecast->owner, NULL);
}

static bool pins_equal(const struct pin *a, const struct pin *b)
{
    return text_equal(a->backend, b->backend) && text_equal(a->region, b->region) &&
           text_equal(a->zone, b->zone) && text_equal(a->instance_type, b->instance_type) &&
           text_equal(a->fabric_name, b->fabric_name);
}

static struct offer_search search_of(const struct course *course)
{
    return (struct offer_search){ .fleet = course->fleet,
                                  .cluster = course->cluster,
                                  .accounts = &course->accounts };
}

static void explain_empty_search(struct course *course, struct offer_search search)
{
    const struct account *absent = NULL;
    bool has_any = false;
    EACH(account, &course->accounts) {
        if (!backend_is_allowed(course->fleet, course->cluster, account->backend->object.name))
            continue;
        has_any = true;
        absent = absent || account->is_usable ? absent : account;
    }
    AUTO_CLEAR(candidate_list) struct candidate_list elsewhere = { 0 };
    search.any_standing = true;
    candidates_find(&search, &elsewhere);

    if (elsewhere.len && elsewhere.items->account->is_usable) {
        hinder(&course->hindrance, REASON_PAUSED, "Backend %s is paused",
               elsewhere.items->account->backend->object.name);
    } else if (absent) {
        hinder(&course->hindrance, REASON_BACKEND_NOT_READY,
               "Backend %s was left out, and no other has a matching offer",
               absent->backend->object.name);
    } else if (!has_any) {
        hinder(&course->hindrance, REASON_BACKEND_NOT_READY, "there is no Backend that it may use");
    } else {
        AUTO_FREE char *why = candidates_explain(&search);
        hinder(&course->hindrance, REASON_NO_MATCHING_OFFER, "%s", why);
    }
}

/* Whether there are candidates. If not, the hindrance says why. */
static bool survey(const struct forecast *forecast, struct course *course)
{
    const struct fleet *fleet = course->fleet;
    const struct cluster *cluster = course->cluster;
    if (fleet->cluster && (!cluster || cluster->object.deleted_ms)) {
        hinder(&course->hindrance, REASON_CLUSTER_NOT_READY, "Cluster %s %s", fleet->cluster,
               cluster ? "is being deleted" : "does not exist");
        return false;
    }

    struct offer_search search = search_of(course);
    bool is_colocated = cluster && cluster->colocate;
    if (fleet->clustered && course->place.backend) {
        search.pin = course->place;
    } else if (is_colocated) {
        struct place place = place_of_cluster(forecast, course);
        search.pin = (struct pin){ .backend = place.backend, .region = place.region };
    }
    if (!course->has_searched || !pins_equal(&search.pin, &course->searched)) {
        candidate_list_clear(&course->candidates);
        candidates_find(&search, &course->candidates);
        course->searched = search.pin;
        course->has_searched = true;
    }

    if (course->candidates.len == 0)
        explain_empty_search(course, search);
    else if (is_colocated && !search.pin.backend)
        hinder(&course->hindrance, REASON_CLUSTER_NOT_READY,
               "Cluster %s has no Backend and region with an offer for each of its Fleets",
               cluster->object.name);
    return !course->hindrance.reason;
}

static const struct candidate *choose(const struct forecast *forecast, struct course *course,
                                      struct choice choice)
{
    choice.candidates = &course->candidates;
    choice.fleet = course->fleet;
    choice.cluster = course->cluster;
    choice.ledger = forecast->ledger;
    return schedule_choose(&choice, &course->hindrance);
}

static bool can_afford_replacement(const struct forecast *forecast, struct course *course)
{
    EACH(member, &course->roster) {
        if (!member->is_outdated || member->is_protected || member->is_ending)
            continue;
        AUTO_FREE char *id = course_ledger_id(course, member->index);
        return choose(forecast, course, (struct choice){ .count = 1, .instead_of = id }) != NULL;
    }
    return true;
}

static struct pin volume_pin(const struct forecast *forecast, const struct course *course,
                             int index)
{
    struct offer_search search = search_of(course);
    return fleet_keeps_volumes(course->fleet) ? pin_of_kept_volumes(&search, forecast->owner, index)
                                              : (struct pin){ 0 };
}

/* All of a group's machines must fit under the ceilings, or none starts. */
static bool settle_place(const struct forecast *forecast, struct course *course, int count)
{
    if (course->is_whole)
        return true;
    struct pin pin = course->place.backend ? course->place : volume_pin(forecast, course, -1);
    const struct candidate *place =
        choose(forecast, course, (struct choice){ .pin = pin, .count = count });
    if (!place)
        return false;
    course->place = (struct pin){ place->account->backend->object.name, place->offer.region,
                                  place->zone, place->offer.instance_type, place->fabric_name };
    return true;
}

/* Returns whether other indexes are worth trying. */
static bool start_at(struct forecast *forecast, struct course *course, int index, int *left)
{
    bool is_grouped = course->fleet->clustered;
    struct pin pin = is_grouped ? course->place : volume_pin(forecast, course, index);
    const struct candidate *candidate =
        choose(forecast, course, (struct choice){ .pin = pin, .count = 1 });
    if (!candidate)
        return pin.backend && !is_grouped;

    struct holding machine = { .index = index,
                               .backend = candidate->account->backend->object.name,
                               .offer = candidate->offer };
    machine.offer.zones = candidate->zone;
    course_start(forecast, course, machine);
    return --*left > 0;
}

/* A replacement takes its predecessor's index. Any other machine takes the lowest that is free. */
static void start_machines(struct forecast *forecast, struct course *course,
                           struct decision decision)
{
    if (course->fleet->clustered && !settle_place(forecast, course, decision.missing))
        return;
    int left = decision.launches;
    MAP_EACH(entry, &course->vacated) {
        int64_t index;
        if (text_to_int(entry->key, &index) && !course_has_index(course, (int)index) &&
            !start_at(forecast, course, (int)index, &left))
            return;
    }
    for (int index = 0; index < course->fleet->nodes + decision.spare; index++)
        if (!course_has_index(course, index) && !start_at(forecast, course, index, &left))
            return;
}

static const char *reason_to_end(const struct course *course, const struct member *member)
{
    static const char *const reasons[] = {
        [REMOVAL_FAILED] = "failed",       [REMOVAL_EXPIRED] = "expired",
        [REMOVAL_SURPLUS] = "surplus",     [REMOVAL_OUTDATED] = "outdated",
        [REMOVAL_UNHEALTHY] = "unhealthy", [REMOVAL_STRANDED] = "stranded",
    };
    if (course->fleet->object.deleted_ms)
        return course->fleet->retains ? NULL : "already ending";
    const struct account *account = course_account_of(course, member);
    if (course->fleet->paused || (account && account->backend->paused))
        return NULL;
    return member->is_ending ? "already ending" : reasons[member->removal];
}

/* Time passes: those that were chosen go, and those that were starting become ready. */
static bool advance(struct forecast *forecast, struct course *course)
{
    bool is_news = false, has_group = false;
    size_t kept = 0;
    EACH(member, &course->roster) {
        const char *why = reason_to_end(course, member);
        if (why) {
            char index[16];
            snprintf(index, sizeof(index), "%d", member->index);
            if (!member->is_surplus)
                map_entry(&course->vacated, index);
            course_end(forecast, course, member, why);
            continue;
        }
        if ((!member->was_ready || member->is_unobserved) && !member->has_failed) {
            member->is_ready = member->was_ready = member->is_rented = true;
            member->is_unobserved = false;
            is_news = true;
        }
        member->removal = REMOVAL_NONE;
        member->is_surplus = false;
        has_group |= course->holdings[member->index].is_grouped;
        course->roster.items[kept++] = *member;
    }
    course->roster.len = kept;
    course->is_whole = has_group && (course->is_whole || (int)kept >= course->fleet->nodes);
    if (!has_group)
        course->place = (struct pin){ 0 };
    return is_news;
}

static void decide(struct forecast *forecast, struct course *course)
{
    const struct fleet *fleet = course->fleet;
    if (!course->is_blocked)
        course->hindrance.reason = NULL;
    if (fleet->invalid)
        hinder(&course->hindrance, REASON_INVALID_SPEC, "%s", fleet->invalid);
    if (fleet->invalid && !fleet_is_expired(fleet, clock_wall_ms()))
        return;

    struct fleet_facts facts = fleet_facts_of(fleet);
    facts.batch_size = 0; /* it sets the pace, not the outcome */
    facts.can_replace = !course->hindrance.reason && survey(forecast, course);
    facts.can_afford_replacement =
        facts.can_replace && (!facts.is_rolling || can_afford_replacement(forecast, course));
    struct decision decision = fleet_decide(&facts, &course->roster);
    course->missing = decision.missing;
    if (decision.missing == 0)
        map_clear(&course->vacated);

    if (fleet->paused)
        hinder(&course->hindrance, REASON_PAUSED, "it starts and ends nothing while it is paused");
    else if (facts.can_replace && decision.launches > 0)
        start_machines(forecast, course, decision);
}

/* Returns whether anything happened. */
static bool play_round(struct forecast *forecast, struct course *course)
{
    size_t changes = course->changes.len;
    if (!course->fleet->object.deleted_ms)
        decide(forecast, course);
    return advance(forecast, course) || course->changes.len != changes;
}

static void conclude(struct course *course)
{
    const struct fleet *fleet = course->fleet;
    course->outdated = ROSTER_COUNT(&course->roster, m->is_outdated);
    int replaceable = ROSTER_COUNT(&course->roster, m->is_outdated && !m->is_protected);
    int surplus = (int)course->roster.len - fleet->nodes;
    if (!course->missing && !(fleet->rolling && replaceable) && !fleet->paused && !fleet->invalid)
        course->hindrance.reason = NULL;
    if (fleet->paused || fleet->object.deleted_ms)
        return;

    if (course->outdated)
        strlist_addf(&course->notes, "%d would stay outdated: %s", course->outdated,
                     !fleet->rolling ? "update.strategy is OnDelete"
                     : replaceable   ? "the update goes on as soon as they can be replaced"
                                     : "they are protected");
    if (surplus > 0)
        strlist_addf(&course->notes, "%d more than `nodes` would stay: %s", surplus,
                     fleet->manual_scale_down ? "scaleDown is Manual"
                                              : "they are protected, or their Backend is paused");
}

void forecast_run(struct forecast *forecast, const struct account_list *accounts)
{
    forecast->ledger = ledger_new();
    EACH(fleet, &forecast->estate->fleets)
        PUSH(forecast)->fleet = (const struct fleet *)*fleet;
    EACH(course, forecast)
        course_begin(forecast, course, accounts);

    /* What one Fleet gives up may be room under a ceiling for another. */
    for (bool is_moving = true; is_moving;) {
        is_moving = false;
        EACH(course, forecast)
            is_moving |= play_round(forecast, course);
    }
    EACH(course, forecast)
        conclude(course);
}

void forecast_clear(struct forecast *forecast)
{
    EACH(course, forecast)
        course_clear(course);
    free(forecast->items);
    ledger_free(forecast->ledger);
}
