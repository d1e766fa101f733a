/* What a Fleet can be given now, and if nothing, why. */
#include "backends/remote/session.h"
#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fleet/pass.h"
#include "reconcilers/instance/order.h"

#define BUDGET_RECHECK_MS (30 * SECOND_MS)

static void fault(struct pass *pass, enum standing standing, const char *reason,
                  const char *message)
{
    if (!pass->fault.standing)
        readiness_set(&pass->fault, standing, reason, "%s", message);
}

static bool is_cluster_usable(struct pass *pass)
{
    const struct cluster *cluster = pass->membership.cluster;
    if (!pass->fleet->cluster || pass->membership.is_usable)
        return true;
    AUTO_FREE char *message =
        xasprintf("Cluster %s %s", pass->fleet->cluster,
                  !cluster                     ? "does not exist"
                  : cluster->object.deleted_ms ? "is being deleted"
                                               : "is not ready; see `kubectl describe gcluster`");
    fault(pass, STANDING_RECONCILING, REASON_CLUSTER_NOT_READY, message);
    return false;
}

static char *describe_unusable(const struct backend *backend)
{
    const struct readiness *its = &backend->reported.readiness;
    return xasprintf("Backend %s is %s%s", backend->object.name,
                     backend->object.deleted_ms ? "being deleted" : "not ready: ",
                     backend->object.deleted_ms       ? ""
                     : its->standing > STANDING_READY ? text_or(its->message, "")
                                                      : "it is being checked");
}

static bool has_usable_backend(struct pass *pass)
{
    AUTO_FREE char *message = NULL;
    EACH(account, &pass->accounts) {
        if (!pass_may_use(pass, account))
            continue;
        if (account->is_usable)
            return true;
        if (!message)
            message = describe_unusable(account->backend);
    }
    if (!message && pass->fleet->backends.len) {
        AUTO_FREE char *names = strlist_join(&pass->fleet->backends, " or ");
        message = xasprintf("there is no Backend %s that it may use; create one", names);
    }
    fault(pass, STANDING_RECONCILING, REASON_BACKEND_NOT_READY,
          text_or(message, "there is no Backend in this namespace that it may use; create one"));
    return false;
}

/* Otherwise each machine would bill for a whole bootTimeout, and never be ready. */
static bool can_run_checks(struct pass *pass)
{
    if (!pass->fleet->checks)
        return true;
    EACH(account, &pass->accounts) {
        const char *name = account->backend->object.name;
        const char *key = account->cloud ? account->cloud->ssh_private_key : NULL;
        struct err why;
        if (!key || !pass_may_use(pass, account) || ssh_check_private_key(key, &why) == 0)
            continue;
        err_prefix(&why, "health.checks cannot log in with the SSH key of Backend %s", name);
        fault(pass, STANDING_STALLED, REASON_INVALID_SPEC, why.text);
        return false;
    }
    return true;
}

static bool is_env_complete(struct pass *pass)
{
    json_auto_t *env = NULL;
    struct err why;
    if (order_resolve_env(pass->ctl, pass->fleet, &env, &why) == 0)
        return true;
    hinder(&pass->hindrance, REASON_PROVISIONING, "%s", why.text);
    return false;
}

static const struct account *first_without_offers(const struct pass *pass)
{
    EACH(account, &pass->accounts)
        if (!account->price_list && !account->backend->object.deleted_ms &&
            pass_may_use(pass, account))
            return account;
    return NULL;
}

/* A Backend that is away and has a match, or may have, is no reason to call the spec hopeless. */
static void explain_empty_search(struct pass *pass, struct offer_search search)
{
    AUTO_CLEAR(candidate_list) struct candidate_list elsewhere = { 0 };
    search.any_standing = true;
    candidates_find(&search, &elsewhere);
    const struct account *account =
        elsewhere.len ? elsewhere.items[0].account : first_without_offers(pass);
    if (!account) {
        AUTO_FREE char *message = candidates_explain(&search);
        fault(pass, STANDING_STALLED, REASON_NO_MATCHING_OFFER, message);
        return;
    }

    AUTO_FREE char *message = describe_unusable(account->backend);
    if (account->is_usable)
        hinder(&pass->hindrance, REASON_PAUSED, "Backend %s is paused",
               account->backend->object.name);
    else
        hinder(&pass->hindrance, REASON_BACKEND_NOT_READY, "%s", message);
}

/* Until a Cluster has a machine, the place in its status may date from before this Fleet. */
static bool is_place_open(const struct pass *pass)
{
    const struct cluster *cluster = pass->membership.cluster;
    return !cluster->backend || kube_cache_count(pass->ctl->instances.cache, INSTANCES_BY_CLUSTER,
                                                 cluster->object.key) == 0;
}

static void find_candidates(struct pass *pass)
{
    const struct cluster *cluster = pass->membership.cluster;
    struct offer_search search = { .fleet = pass->fleet,
                                   .cluster = cluster,
                                   .accounts = &pass->accounts };
    bool is_colocated = cluster && cluster->colocate;
    if (pass->placed && pass->fleet->clustered && pass->roster.len)
        search.pin = placement_pin(pass->placed);
    else if (is_colocated)
        search.pin = (struct pin){ .backend = cluster->backend, .region = cluster->region };

    candidates_find(&search, &pass->candidates);
    bool lacks_place = is_colocated && !cluster->backend;
    if (pass->candidates.len == 0 && is_colocated && is_place_open(pass)) {
        lacks_place = true;
        search.pin = (struct pin){ 0 };
        candidates_find(&search, &pass->candidates);
    }

    if (pass->candidates.len == 0) {
        explain_empty_search(pass, search);
    } else if (lacks_place) {
        candidate_list_clear(&pass->candidates);
        hinder(&pass->hindrance, REASON_CLUSTER_NOT_READY,
               "Cluster %s has yet to find a Backend and region with an offer for each of its "
               "Fleets",
               cluster->object.name);
        queue_cluster(pass->ctl, cluster->object.key, 0);
    }
}

void supply_survey(struct pass *pass)
{
    if (is_cluster_usable(pass) && has_usable_backend(pass) && can_run_checks(pass))
        find_candidates(pass);
    if (pass->candidates.len && !is_env_complete(pass))
        candidate_list_clear(&pass->candidates);
}

static void wait_for_budget(struct pass *pass)
{
    task_again(pass->result, BUDGET_RECHECK_MS);
    LOCK(&pass->ctl->mutex);
    map_entry(&pass->ctl->over_budget, pass->fleet->object.key);
}

const struct candidate *supply_choose(struct pass *pass, struct pin pin, int count)
{
    struct fleet_memory *memory = pass->memory;
    if (memory->next_round_ms && clock_mono_ms() >= memory->next_round_ms) {
        memory->forgiven_ms = clock_mono_ms();
        memory->next_round_ms = 0;
    }
    AUTO_FREE char *pool = placement_pool(pass->fleet->object.key);
    struct choice choice = {
        .candidates = &pass->candidates,
        .fleet = pass->fleet,
        .cluster = pass->membership.cluster,
        .pin = pin,
        .count = count,
        .ledger = pass->ctl->ledger,
        .instead_of = pool,
        .refusals = pass->ctl->refusals,
        .refused_since_ms = memory->forgiven_ms,
    };
    const struct candidate *chosen = schedule_choose(&choice, &pass->hindrance);
    if (chosen)
        return chosen;

    /* Room may come free under any ceiling; asking again after signing up leaves no gap. */
    wait_for_budget(pass);
    if (schedule_choose(&choice, &pass->hindrance)) {
        task_again(pass->result, 1);
    } else if (text_equal(pass->hindrance.reason, REASON_BUDGET_EXCEEDED)) {
        fleet_memory_end_shortage(memory);
    } else {
        fleet_memory_notice_shortage(memory, &pass->hindrance);
        pass->hindrance = memory->shortage;
        task_again(pass->result, memory->next_round_ms - clock_mono_ms());
        queue_cluster(pass->ctl, pass->fleet->cluster_key, 0);
    }
    return NULL;
}
