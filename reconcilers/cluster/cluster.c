/* The Cluster reconciler: the join settings, the shared place and the totals. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/cluster/colocate.h"
#include "reconcilers/cluster/membership.h"
#include "reconcilers/custody.h"
#include "reconcilers/fate.h"
#include "reconcilers/ledger.h"
#include "reconcilers/report.h"
#include "reconcilers/tasks.h"

/* Time for the rest of one `kubectl apply` to arrive. Creation times are rounded down. */
#define POOLS_GATHER_MS (3 * SECOND_MS)

struct review {
    struct controller *ctl;
    struct task_result *result;
    const struct cluster *cluster;
    struct kube_object_list fleets, instances;
    struct account_list accounts;
    struct err survey_error;
    bool is_surveyed;
    struct readiness readiness;
};

static void review_clear(struct review *review)
{
    kube_object_list_clear(&review->fleets);
    kube_object_list_clear(&review->instances);
    account_list_clear(&review->accounts);
    readiness_clear(&review->readiness);
}

static void forget(struct controller *ctl, const char *key)
{
    secrets_subscribe(ctl->secrets, (struct secret_reader){ key, queue_cluster }, NULL);
    LOCK(&ctl->mutex);
    membership_state_free(map_remove(&ctl->memberships, key));
}

/* Returns false while a Secret is yet to be read. */
static bool gather_secrets(struct review *review, const struct strlist *names, json_t *secrets)
{
    EACH(name, names) {
        AUTO(secret) struct secret *secret = NULL;
        struct err why;
        if (secrets_get(review->ctl->secrets, review->cluster->object.namespace, *name, &secret,
                        &why) == 0)
            json_object_set(secrets, *name, secret->values);
        else if (why.kind == ERR_RETRY)
            return false;
        else
            readiness_set(&review->readiness, STANDING_RECONCILING, REASON_CREDENTIALS_MISSING,
                          "%s", why.text);
    }
    return true;
}

static void judge_open_failure(struct readiness *readiness, const struct err *why)
{
    if (why->kind == ERR_NOT_FOUND)
        readiness_set(readiness, STANDING_RECONCILING, REASON_CREDENTIALS_MISSING, "%s", why->text);
    else
        readiness_set(readiness, STANDING_STALLED,
                      why->kind == ERR_DENIED ? REASON_ENDPOINT_NOT_ALLOWED : REASON_INVALID_SPEC,
                      "%s", why->text);
}

/* Needs the mutex. A Secret that has gone leaves the last good values in use. */
static bool open_join(struct review *review, struct membership_state *state, json_t *secrets)
{
    const json_t *spec = review->cluster->join;
    json_object_update_missing(secrets, state->good_secrets);
    json_auto_t *inputs = json_pack("[O?, O]", spec, secrets);
    AUTO_FREE char *digest = fields_digest(inputs);
    if (text_equal(digest, state->join_digest))
        return false;

    AUTO(join) struct join *join = NULL;
    struct err why;
    bool is_open = !spec || join_open(spec, secrets, review->ctl->options.policy, &join, &why) == 0;
    if (!is_open && !review->readiness.standing)
        judge_open_failure(&review->readiness, &why);
    if (is_open) {
        json_decref(state->good_secrets);
        state->good_secrets = json_incref(secrets);
    }

    bool is_news = join || state->join;
    shared_unref(state->join);
    state->join = TAKE(join);
    text_replace(&state->join_digest, is_open ? digest : NULL);
    shared_unref(TAKE(state->survey));
    state->survey_error.kind = ERR_NONE;
    return is_news;
}

/* Returns whether anything changed for the Cluster's Fleets. */
static bool update_state(struct review *review, json_t *secrets, bool is_secured)
{
    const struct kube_object *object = &review->cluster->object;
    LOCK(&review->ctl->mutex);
    struct membership_state *state = membership_state_find(review->ctl, review->cluster);
    if (!state) {
        state = xcalloc(1, sizeof(*state));
        state->uid = xstrdup(object->uid);
        membership_state_free(map_put(&review->ctl->memberships, object->key, state));
    }

    bool is_news = open_join(review, state, secrets);
    bool has_fault = review->readiness.standing != STANDING_UNREPORTED;
    is_secured &= !has_fault;
    is_news |= state->is_secured != is_secured || state->has_fault != has_fault;
    state->is_secured = is_secured;
    state->has_fault = has_fault;
    review->survey_error = state->survey_error;
    review->is_surveyed = state->survey != NULL;
    return is_news;
}

static bool is_any_account_starting(const struct review *review)
{
    EACH(account, &review->accounts)
        if (account->is_starting)
            return true;
    return false;
}

/* The first launch fixes the place, which must also suit the pools that are a moment behind. */
static bool are_pools_arriving(const struct review *review)
{
    EACH(fleet, &review->fleets) {
        int64_t left_ms = (*fleet)->created_ms + POOLS_GATHER_MS - clock_wall_ms();
        /* Much more than the whole wait shows that the API server's clock is ahead of ours. */
        if (left_ms > 0 && left_ms <= 2 * POOLS_GATHER_MS) {
            task_again(review->result, left_ms);
            return true;
        }
    }
    return false;
}

/* Machines fix the place. With none it is chosen afresh, and so moves on from one that is short. */
static struct place settle_place(struct review *review)
{
    const struct cluster *cluster = review->cluster;
    if (!cluster->colocate)
        return (struct place){ 0 };
    if (review->instances.len) {
        const struct instance *first = (const struct instance *)review->instances.items[0];
        return (struct place){ strchr(first->backend_key, '/') + 1, first->offer.region };
    }
    if (are_pools_arriving(review))
        return (struct place){ 0 };
    accounts_in(review->ctl, cluster->object.namespace, &review->accounts);
    if (is_any_account_starting(review))
        return (struct place){ cluster->backend, cluster->region };
    return colocate_choose(cluster, &review->fleets, &review->accounts, review->ctl->owner,
                           review->ctl->refusals);
}

static const struct fleet *first_unready_fleet(const struct review *review)
{
    const struct fleet *unready = NULL;
    EACH(object, &review->fleets) {
        const struct fleet *fleet = (const struct fleet *)*object;
        bool is_ready = fleet->reported.readiness.standing == STANDING_READY &&
                        json_int_at(fleet->reported.status, "observedGeneration", -1) ==
                            fleet->object.generation;
        if (!is_ready && (!unready || strcmp(fleet->object.name, unready->object.name) < 0))
            unready = fleet;
    }
    return unready;
}

static void judge_fleets(struct review *review)
{
    const struct fleet *unready = first_unready_fleet(review);
    if (!unready) {
        readiness_set(&review->readiness, STANDING_READY, REASON_READY, "%zu Fleet%s ready",
                      review->fleets.len, review->fleets.len == 1 ? " is" : "s are");
        return;
    }
    const struct readiness *its = &unready->reported.readiness;
    bool has_reason =
        its->standing > STANDING_READY && !text_equal(its->reason, REASON_CLUSTER_NOT_READY);
    readiness_set(&review->readiness, has_reason ? its->standing : STANDING_RECONCILING,
                  has_reason ? its->reason : REASON_PROVISIONING,
                  "Fleet %s is not ready; see `kubectl describe gfleet %s`", unready->object.name,
                  unready->object.name);
}

static void judge(struct review *review)
{
    struct readiness *readiness = &review->readiness;
    const struct err *error = &review->survey_error;
    if (readiness->standing)
        return;

    if (review->cluster->object.deleted_ms)
        readiness_set(readiness, STANDING_RECONCILING, REASON_DRAINING,
                      "it stays until its Fleets and their machines are gone");
    else if (error->kind == ERR_DENIED)
        readiness_set(readiness, STANDING_STALLED, REASON_CREDENTIALS_REJECTED, "%s", error->text);
    else if (error->kind == ERR_INVALID)
        readiness_set(readiness, STANDING_STALLED, REASON_INVALID_SPEC, "%s", error->text);
    else if (error->kind)
        readiness_set(readiness, STANDING_RECONCILING, REASON_CLOUD_UNREACHABLE, "%s", error->text);
    else if (!review->cluster->join || review->is_surveyed)
        judge_fleets(review);
    else if (!review->cluster->reported.readiness.standing)
        readiness_set(readiness, STANDING_RECONCILING, REASON_PROVISIONING, "asking the server");
}

static int write_status(struct review *review, const struct custody *custody, struct err *err)
{
    const struct cluster *cluster = review->cluster;
    judge(review);
    if (!review->readiness.standing)
        return 0;

    int64_t ready = 0;
    EACH(fleet, &review->fleets)
        ready += json_int_at(((const struct fleet *)*fleet)->reported.status, "readyNodes", 0);
    struct totals totals = ledger_totals(review->ctl->ledger, LEVEL_CLUSTER, cluster->object.key);
    struct place place = settle_place(review);
    json_auto_t *status = json_pack(
        "{s:I, s:I, s:I, s:o, s:s*, s:s*, s:o*}", "fleets", (json_int_t)review->fleets.len, "nodes",
        (json_int_t)totals.count, "readyNodes", (json_int_t)ready, "hourlyCost",
        money_to_json(totals.cost), "backend", place.backend, "region", place.region, "secrets",
        custody->to_record.len ? json_from_strlist(&custody->to_record) : NULL);
    struct report report = {
        review->ctl->clusters, &cluster->object, &cluster->reported, &review->readiness, status,
    };
    return report_write(&report, err);
}

int cluster_reconcile(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(cluster) struct cluster *cluster = kube_cache_get(ctl->clusters.cache, key);
    if (!cluster) {
        forget(ctl, key);
        return 0;
    }
    const struct kube_object *object = &cluster->object;
    if (!strlist_has(&object->finalizers, FINALIZER))
        return object->deleted_ms
                   ? 0
                   : kube_edit_add_finalizer(ctl->clusters, object, FINALIZER, &result->err);

    if (object->deleted_ms && !may_finalize(ctl, result))
        return 0;

    AUTO_CLEAR(review) struct review review = { .ctl = ctl, .result = result, .cluster = cluster };
    kube_cache_find(ctl->fleets.cache, FLEETS_BY_CLUSTER, key, &review.fleets);
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_CLUSTER, key, &review.instances);
    bool is_finished = object->deleted_ms && review.fleets.len == 0 && review.instances.len == 0;

    AUTO_CLEAR(custody) struct custody custody = { object, .reader = { key, queue_cluster } };
    if (cluster->join && !is_finished)
        join_secret_names(cluster->join, &custody.wanted);
    json_strings_at(cluster->reported.status, "secrets", &custody.recorded);
    if (custody_keep(ctl, &custody, result) < 0)
        return -1;
    if (is_finished)
        return custody.to_record.len
                   ? 0
                   : kube_edit_remove_finalizer(ctl->clusters, object, FINALIZER, &result->err);

    json_auto_t *secrets = json_object();
    if (!gather_secrets(&review, &custody.wanted, secrets))
        return 0;
    custody_judge(&custody, &review.readiness);
    if (update_state(&review, secrets, custody.is_complete)) {
        queue_survey(ctl, key, 0);
        queue_fleets_of_cluster(ctl, key);
        queue_instances_by(ctl, INSTANCES_BY_CLUSTER, key);
    }
    return write_status(&review, &custody, &result->err);
}
