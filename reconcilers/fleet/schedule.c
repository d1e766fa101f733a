#include "reconcilers/fleet/schedule.h"

#include <stdlib.h>

#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"

enum {
    RANK_NO_FABRIC = 1,
    RANK_NO_STOCK = 2
};

bool backend_is_allowed(const struct fleet *fleet, const struct cluster *cluster, const char *name)
{
    return strlist_allows(&fleet->backends, name) &&
           (!cluster || strlist_allows(&cluster->backends, name));
}

static bool holds(const char *pinned, const char *value)
{
    return !pinned || text_equal(pinned, value);
}

static bool is_searched(const struct offer_search *search, const struct account *account)
{
    const struct backend *backend = account->backend;
    return account->price_list && backend->driver &&
           (search->any_standing || (account->is_usable && !backend->paused)) &&
           backend_is_allowed(search->fleet, search->cluster, backend->object.name) &&
           holds(search->pin.backend, backend->object.name);
}

/* The field of the Fleet that this cloud cannot honour, or NULL. */
static const char *unsupported_field(const struct fleet *fleet, const struct driver *driver)
{
    if (fleet->volumes.len && !driver->traits.volumes)
        return "volumes";
    if (fleet->reservation && !driver->traits.reservations)
        return "reservation";
    if (fleet->clustered && !driver->traits.private_network)
        return "placement: Cluster";
    return NULL;
}

/* Whether the offer is in the searched place. If so it is given as the Fleet would buy it. */
static bool take_offer(const struct offer_search *search, const struct driver *driver,
                       const struct offer *offer, struct offer *out)
{
    if (!holds(search->pin.region, offer->region) ||
        (search->cluster && !strlist_allows(&search->cluster->regions, offer->region)) ||
        (search->fleet->reservation && offer->spot))
        return false;
    *out = *offer;
    if (driver->tailor)
        driver->tailor(out, &search->fleet->demand.resources);
    return holds(search->pin.instance_type, out->instance_type);
}

enum fabric candidate_fabric(const struct candidate *candidate, const struct fleet *fleet)
{
    bool wants_one = fleet->clustered && fleet->interconnect != INTERCONNECT_NONE;
    return wants_one ? candidate->offer.hardware.fabric : FABRIC_NONE;
}

static void split_or_one_null(struct strlist *out, const char *names)
{
    strlist_split(out, names, ",");
    if (out->len == 0)
        strlist_add(out, NULL);
}

static void add_candidates(const struct offer_search *search, struct candidate candidate,
                           struct candidate_list *out)
{
    const struct fleet *fleet = search->fleet;
    bool has_fabric = candidate_fabric(&candidate, fleet) != FABRIC_NONE;
    candidate.rank = (candidate.offer.stock >= STOCK_NONE ? RANK_NO_STOCK : 0) +
                     (has_fabric ? 0 : RANK_NO_FABRIC);

    AUTO_CLEAR(strlist) struct strlist zones = { 0 };
    AUTO_CLEAR(strlist) struct strlist fabrics = { 0 };
    split_or_one_null(&zones, candidate.offer.zones);
    split_or_one_null(&fabrics, has_fabric ? candidate.offer.fabrics : NULL);
    EACH(zone, &zones) {
        if ((fleet->demand.zones.len && !strlist_has(&fleet->demand.zones, *zone)) ||
            !holds(search->pin.zone, *zone))
            continue;
        EACH(fabric, &fabrics) {
            candidate.zone = text_intern(*zone);
            candidate.fabric_name = text_intern(*fabric);
            candidate.order++;
            *PUSH(out) = candidate;
        }
    }
}

static int compare(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank - b->rank;
    if (a->offer.price != b->offer.price)
        return a->offer.price < b->offer.price ? -1 : 1;
    int order = strcmp(a->account->backend->object.name, b->account->backend->object.name);
    order = order ? order : strcmp(a->offer.region, b->offer.region);
    order = order ? order : strcmp(a->offer.instance_type, b->offer.instance_type);
    order = order ? order : a->offer.spot - b->offer.spot;
    order = order ? order : (int)a->order - (int)b->order;
    return order ? order : strcmp(text_or(a->zone, ""), text_or(b->zone, ""));
}

void candidates_find(const struct offer_search *search, struct candidate_list *out)
{
    EACH(account, search->accounts) {
        const struct driver *driver = account->backend->driver;
        if (!is_searched(search, account) || unsupported_field(search->fleet, driver))
            continue;
        EACH(offer, &account->price_list->offers) {
            struct candidate candidate = { .account = account };
            if (take_offer(search, driver, offer, &candidate.offer) &&
                demand_accepts(&search->fleet->demand, &candidate.offer))
                add_candidates(search, candidate, out);
        }
    }
    if (out->len)
        qsort(out->items, out->len, sizeof(*out->items), compare);
}

void candidate_list_clear(struct candidate_list *list)
{
    free(list->items);
    *list = (struct candidate_list){ 0 };
}

char *candidates_explain(const struct offer_search *search)
{
    AUTO_CLEAR(offer_list) struct offer_list offers = { 0 };
    AUTO_CLEAR(strlist) struct strlist reasons = { 0 };
    EACH(account, search->accounts) {
        const struct backend *backend = account->backend;
        if (!is_searched(search, account))
            continue;
        const char *field = unsupported_field(search->fleet, backend->driver);
        if (field) {
            strlist_addf(&reasons, "Backend %s is of type %s, which does not support %s",
                         backend->object.name, backend->driver->name, field);
            continue;
        }
        EACH(offer, &account->price_list->offers) {
            struct offer taken;
            if (take_offer(search, backend->driver, offer, &taken))
                *PUSH(&offers) = taken;
        }
    }

    if (offers.len || reasons.len == 0)
        *PUSH(&reasons) = demand_explain(&search->fleet->demand, &offers);
    if (search->pin.backend)
        strlist_addf(&reasons, "its machines are bound to %s on Backend %s",
                     text_or(search->pin.zone, search->pin.region), search->pin.backend);
    else if (search->cluster && search->cluster->regions.len)
        strlist_addf(&reasons, "only the regions of Cluster %s count",
                     search->cluster->object.name);
    return strlist_join(&reasons, "; ");
}

struct request_for candidate_request(const struct candidate *candidate, const struct fleet *fleet)
{
    return (struct request_for){
        candidate->account->backend, &candidate->offer,  candidate->zone,
        candidate->fabric_name,      fleet->reservation,
    };
}

struct charge candidate_charge(const struct candidate *candidate, const struct fleet *fleet,
                               int count)
{
    return (struct charge){
        .keys = { fleet->object.key, candidate->account->backend->object.key, fleet->cluster_key },
        .region = candidate->offer.region,
        .price = candidate->offer.price,
        .count = count,
    };
}

struct ceilings ceilings_of(const struct fleet *fleet, const struct backend *backend,
                            const struct cluster *cluster)
{
    return (struct ceilings){
        .cost = {
            [LEVEL_FLEET] = fleet->max_hourly_cost,
            [LEVEL_BACKEND] = backend->max_hourly_cost,
            [LEVEL_CLUSTER] = cluster ? cluster->max_hourly_cost : MONEY_NONE,
        },
        .backend_instances = backend->max_instances,
        .colocate = cluster && cluster->colocate,
    };
}

static bool is_pinned_to(const struct pin *pin, const struct candidate *candidate)
{
    return holds(pin->backend, candidate->account->backend->object.name) &&
           holds(pin->region, candidate->offer.region) &&
           (!candidate->zone || holds(pin->zone, candidate->zone)) &&
           holds(pin->instance_type, candidate->offer.instance_type) &&
           (!candidate->fabric_name || holds(pin->fabric_name, candidate->fabric_name));
}

const struct candidate *schedule_choose(const struct choice *choice, struct hindrance *hindrance)
{
    /* Of each kind of hindrance the first is kept, since it is about the best candidate. */
    struct err over_budget = { 0 }, refused = { 0 }, why;
    EACH(candidate, choice->candidates) {
        if (!is_pinned_to(&choice->pin, candidate))
            continue;
        struct charge charge = candidate_charge(candidate, choice->fleet, choice->count);
        struct ceilings ceilings =
            ceilings_of(choice->fleet, candidate->account->backend, choice->cluster);
        struct request_for request = candidate_request(candidate, choice->fleet);
        if (ledger_check(choice->ledger, &charge, &ceilings, choice->instead_of, &why) < 0)
            over_budget = over_budget.kind ? over_budget : why;
        else if (choice->refusals &&
                 refusals_check(choice->refusals, &request, choice->refused_since_ms, &why) < 0)
            refused = refused.kind ? refused : why;
        else
            return candidate;
    }

    if (refused.kind) {
        hindrance->reason = refused.kind == ERR_QUOTA ? REASON_QUOTA_EXCEEDED : REASON_NO_CAPACITY;
        err_format(&hindrance->why, refused.kind,
                   "every matching offer was refused, and will be tried again; the best: %s",
                   refused.text);
    } else if (over_budget.kind) {
        hindrance->reason = REASON_BUDGET_EXCEEDED;
        err_format(&hindrance->why, ERR_QUOTA, "%s; raise it, or ask for less", over_budget.text);
    } else {
        hindrance->reason = REASON_NO_CAPACITY;
        err_format(&hindrance->why, ERR_NO_CAPACITY,
                   "the machine must be in %s on Backend %s, where no matching offer is to be had",
                   text_or(choice->pin.zone, text_or(choice->pin.region, "one place")),
                   text_or(choice->pin.backend, "?"));
    }
    return NULL;
}

struct pin pin_of_kept_volumes(const struct offer_search *search, const char *owner, int index)
{
    const struct fleet *fleet = search->fleet;
    struct scope scope = fleet_scope(fleet, owner);
    EACH(account, search->accounts) {
        if (!account->part_listing ||
            !backend_is_allowed(fleet, search->cluster, account->backend->object.name))
            continue;
        EACH(part, &account->part_listing->parts) {
            struct marks marks;
            if (marks_parse(part->name, &marks) && marks.form == MARKS_KEPT_VOLUME &&
                scope_equal(&marks.scope, &scope) && (index < 0 || marks.index == index))
                return (struct pin){ .backend = account->backend->object.name,
                                     .region = part->region,
                                     .zone = part->zone };
        }
    }
    return (struct pin){ 0 };
}

void hinder(struct hindrance *hindrance, const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    hindrance->reason = reason;
    err_format(&hindrance->why, ERR_RETRY, "%s", message);
}
