/* The Backend reconciler: finalizers, credentials and status. It never waits on the cloud. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/credentials.h"
#include "reconcilers/backend/orphans.h"
#include "reconcilers/backend/parts.h"
#include "reconcilers/backend/records.h"
#include "reconcilers/backend/retained.h"
#include "reconcilers/crds.h"
#include "reconcilers/custody.h"
#include "reconcilers/fate.h"
#include "reconcilers/ledger.h"
#include "reconcilers/report.h"
#include "reconcilers/tasks.h"
#include "runtime/metrics.h"

#define MOST_ORPHANS_LISTED 100
#define REFUSED_KEY_RETRY_MS (5 * SECOND_MS)

/* One run's view of the account, with what only this reconciler needs of its state. */
struct review {
    struct controller *ctl;
    struct account account;
    char *identity;
    bool is_successor;
    struct err poll_error, offers_error, sweep_error;
    bool has_cloud;
    int64_t idle_since_ms;
    struct totals totals;
    bool is_in_use;
    bool is_view_stale;         /* so an Instance may use it that the cache lacks */
    struct readiness readiness; /* unreported while this process does not know yet */
};

static void review_clear(struct review *review)
{
    account_clear(&review->account);
    free(review->identity);
    readiness_clear(&review->readiness);
}

static void forget(struct controller *ctl, const char *key)
{
    secrets_subscribe(ctl->secrets, (struct secret_reader){ key, queue_backend }, NULL);
    AUTO_FREE char *namespace = xstrndup(key, strcspn(key, "/"));
    metrics_forget(namespace, "backend", key + strlen(namespace) + 1);
    records_prune(ctl);

    LOCK(&ctl->mutex);
    account_state_free(map_remove(&ctl->accounts, key));
}

static bool has_state(struct controller *ctl, const struct backend *backend)
{
    LOCK(&ctl->mutex);
    return account_state_find(ctl, backend) != NULL;
}

static void add_state(struct controller *ctl, const struct backend *backend)
{
    struct account_state *state = xcalloc(1, sizeof(*state));
    state->uid = xstrdup(backend->object.uid);
    state->born_ms = state->awaited_since_ms = clock_mono_ms();
    state->inventory = records_get_inventory(ctl->options.store, backend);
    state->price_list = records_get_offers(ctl->options.store, backend);

    LOCK(&ctl->mutex);
    account_state_free(map_put(&ctl->accounts, backend->object.key, state));
}

/* Returns whether that changes anything for Fleets. */
static bool update_state(struct review *review, const struct backend *backend, bool is_secured)
{
    LOCK(&review->ctl->mutex);
    struct account_state *state = account_state_find(review->ctl, backend);
    bool has_fault = review->readiness.standing != STANDING_UNREPORTED;
    is_secured &= !has_fault;
    bool is_news = state->is_secured != is_secured || state->has_fault != has_fault;
    state->is_secured = is_secured;
    state->has_fault = has_fault;
    if (review->is_in_use || !backend->object.deleted_ms)
        state->idle_since_ms = 0;
    else if (!state->idle_since_ms)
        state->idle_since_ms = clock_mono_ms();

    review->identity = xstrdup(state->identity);
    review->is_successor = state->identity && state->is_successor;
    review->has_cloud = state->cloud != NULL;
    review->poll_error = state->poll_error;
    review->offers_error = state->offers_error;
    review->sweep_error = state->sweep_error;
    review->idle_since_ms = state->idle_since_ms;
    return is_news;
}

static bool is_other_account(const struct review *review)
{
    const char *stored = review->account.backend->account;
    return review->identity && stored && !text_equal(review->identity, stored) &&
           !review->is_successor;
}

static void judge_error(struct readiness *readiness, const struct err *error)
{
    if (error->kind == ERR_DENIED)
        readiness_set(readiness, STANDING_STALLED, REASON_CREDENTIALS_REJECTED,
                      "%s; check the credentials and their permissions", error->text);
    else if (error->kind == ERR_INVALID)
        readiness_set(readiness, STANDING_STALLED, REASON_INVALID_SPEC, "%s", error->text);
    else
        readiness_set(readiness, STANDING_RECONCILING, REASON_CLOUD_UNREACHABLE,
                      "%s; machines are left as they are until the cloud answers", error->text);
}

static void judge_usable(struct review *review)
{
    const struct account *account = &review->account;
    AUTO_CLEAR(buf) struct buf notes = { 0 };
    if (account->backend->paused)
        buf_puts(&notes, "; paused, so nothing is started or ended");
    if (account->inventory->region_note)
        buf_printf(&notes, "; %s", account->inventory->region_note);
    EACH(note, &account->price_list->notes)
        buf_printf(&notes, "; %s", *note);
    if (review->offers_error.kind)
        buf_printf(&notes, "; using earlier offers: %s", review->offers_error.text);
    if (review->sweep_error.kind && review->sweep_error.kind != ERR_CONFLICT)
        buf_printf(&notes, "; %s", review->sweep_error.text);
    size_t offers = account->price_list->offers.len;
    readiness_set(&review->readiness, STANDING_READY, REASON_READY, "%zu offer%s%s", offers,
                  plural((int64_t)offers), buf_text(&notes));
}

static void judge(struct review *review)
{
    const struct backend *backend = review->account.backend;
    struct readiness *readiness = &review->readiness;
    if (readiness->standing)
        return;

    if (is_other_account(review) && review->is_in_use)
        readiness_set(readiness, STANDING_STALLED, REASON_ACCOUNT_CHANGED,
                      "the credentials are for account %s, but this Backend's machines are in %s; "
                      "restore them, and make another Backend for the new account",
                      review->identity, backend->account);
    else if (review->poll_error.kind)
        judge_error(readiness, &review->poll_error);
    else if (backend->object.deleted_ms && review->is_in_use)
        readiness_set(readiness, STANDING_RECONCILING, REASON_DRAINING,
                      "in use by %" PRId64
                      " Instance%s; delete their Fleets or move them elsewhere",
                      review->totals.count, plural(review->totals.count));
    else if (backend->object.deleted_ms && review->sweep_error.kind)
        readiness_set(readiness, STANDING_RECONCILING, REASON_DELETE_FAILING, "%s",
                      review->sweep_error.text);
    else if (review->account.is_usable)
        judge_usable(review);
    else if (review->offers_error.kind)
        judge_error(readiness, &review->offers_error);
    else if (!backend->reported.readiness.standing)
        readiness_set(readiness, STANDING_RECONCILING, REASON_PROVISIONING,
                      "listing the account for the first time");
}

static void set_list(json_t *status, const char *key, json_t *list)
{
    json_object_del(status, key);
    if (json_array_size(list))
        json_object_set(status, key, list);
    json_decref(list);
}

static void describe_strays(const struct review *review, json_t *status)
{
    AUTO_CLEAR(orphan_list) struct orphan_list orphans = { 0 };
    orphans_find(review->ctl, &review->account, &orphans);
    json_t *list = json_array();
    int64_t cost = 0;
    EACH(orphan, &orphans) {
        const struct machine *machine = &orphan->sighting->machine;
        bool is_priced = orphan->price != MONEY_NONE;
        cost += is_priced ? orphan->price : 0;
        if (json_array_size(list) < MOST_ORPHANS_LISTED)
            json_array_append_new(list, json_pack("{s:s, s:s, s:o*}", "id", machine->id, "name",
                                                  machine->name, "hourlyCost",
                                                  is_priced ? money_to_json(orphan->price) : NULL));
    }
    set_list(status, "orphans", list);
    json_object_set_new(status, "orphanCount", json_integer((json_int_t)orphans.len));
    json_object_set_new(status, "orphanHourlyCost", money_to_json(cost));

    AUTO_CLEAR(strlist) struct strlist owners = { 0 };
    orphans_other_owners(review->ctl, &review->account, &owners);
    set_list(status, "otherOwners", json_from_strlist(&owners));
}

/* Nothing that was learnt of the last account holds for the next. */
static json_t *status_for_new_account(const struct review *review)
{
    LOCK(&review->ctl->mutex);
    struct account_state *state = account_state_find(review->ctl, review->account.backend);
    state->was_polled = false;
    shared_unref(TAKE(state->inventory));
    shared_unref(TAKE(state->part_listing));
    /* A status that names none may have been restored, and the lost Instances' machines be here. */
    if (review->account.backend->account)
        map_clear_with(&state->strays, free);
    return json_pack("{s:s}", "account", review->identity);
}

/* What this process cannot know yet stays as it was stored. */
static json_t *describe(const struct review *review, const struct custody *custody)
{
    const struct account *account = &review->account;
    json_t *stored = account->backend->reported.status;
    json_t *status;
    if (review->identity && !account->cloud && !review->is_successor &&
        !(is_other_account(review) && (review->is_in_use || review->is_view_stale))) {
        status = status_for_new_account(review);
    } else {
        status = stored ? json_copy(stored) : json_object();
        if (review->is_successor)
            json_set_text(status, "account", review->identity);
        json_object_set_new(status, "firstListing", orphans_first_listing(review->ctl, account));
        set_list(status, "retained", retained_remaining(review->ctl, account));
        if (account->inventory)
            describe_strays(review, status);
        if (account->price_list)
            json_object_set_new(status, "offers",
                                json_integer((json_int_t)account->price_list->offers.len));
    }
    json_object_set_new(status, "instances", json_integer(review->totals.count));
    json_object_set_new(status, "hourlyCost", money_to_json(review->totals.cost));
    set_list(status, "secrets", json_from_strlist(&custody->to_record));
    return status;
}

static int write_status(struct review *review, const struct custody *custody, struct err *err)
{
    const struct backend *backend = review->account.backend;
    json_auto_t *status = describe(review, custody);
    judge(review);
    if (review->readiness.standing) {
        struct report report = {
            review->ctl->backends, &backend->object, &backend->reported, &review->readiness, status,
        };
        return report_write(&report, err);
    }
    /* With no verdict yet, the conditions and their generation stay. */
    for (const char *const *key = (const char *const[]){ "conditions", "observedGeneration", NULL };
         *key; key++)
        json_object_set(status, *key, json_at(backend->reported.status, *key));
    if (json_equal(status, backend->reported.status))
        return 0;
    return kube_edit_status(review->ctl->backends, &backend->object, status, err);
}

/* Whether a deleted Backend has removed all that it can from its account. */
static int is_finished(const struct review *review, bool *finished, struct err *err)
{
    const struct account *account = &review->account;
    *finished = false;
    if (review->is_in_use)
        return 0;

    /* Keys and firewalls cost nothing: they are no reason to wait for credentials. */
    bool cannot_clean = !account->backend->was_listed || !review->has_cloud ||
                        is_other_account(review) || review->poll_error.kind == ERR_DENIED ||
                        account->is_sweep_denied;
    if (cannot_clean || (account->is_reachable &&
                         account_has_parts_since(review->ctl, account, review->idle_since_ms) &&
                         !parts_are_due(review->ctl, account, NULL))) {
        *finished = true;
        return 0;
    }
    return crds_are_going(review->ctl->options.client, finished, err);
}

static int release(struct controller *ctl, const struct backend *backend, struct custody *custody,
                   struct task_result *result)
{
    strlist_clear(&custody->wanted);
    strlist_clear(&custody->to_record);
    if (custody_keep(ctl, custody, result) < 0)
        return -1;
    if (custody->to_record.len)
        return 0;
    log_info("backend removed", "backend", backend->object.key);
    return kube_edit_remove_finalizer(ctl->backends, &backend->object, FINALIZER, &result->err);
}

int backend_reconcile(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(backend) struct backend *backend = kube_cache_get(ctl->backends.cache, key);
    if (!backend) {
        forget(ctl, key);
        return 0;
    }
    if (!strlist_has(&backend->object.finalizers, FINALIZER))
        return backend->object.deleted_ms ? 0
                                          : kube_edit_add_finalizer(ctl->backends, &backend->object,
                                                                    FINALIZER, &result->err);
    if (backend->object.deleted_ms && !may_finalize(ctl, result))
        return 0;
    if (!has_state(ctl, backend))
        add_state(ctl, backend);

    AUTO_CLEAR(custody)
    struct custody custody = { &backend->object, .reader = { key, queue_backend } };
    credentials_secret_names(backend, &custody.wanted);
    json_strings_at(backend->reported.status, "secrets", &custody.recorded);
    AUTO_CLEAR(review) struct review review = { .ctl = ctl };
    bool is_known;
    if (custody_keep(ctl, &custody, result) < 0 ||
        credentials_apply(ctl, backend, &review.readiness, &is_known, &result->err) < 0)
        return -1;
    if (!is_known)
        return 0;
    /* No watch says when a quota or a policy that refused its SSH key is lifted. */
    if (text_equal(review.readiness.reason, REASON_CREDENTIALS_MISSING))
        task_again(result, REFUSED_KEY_RETRY_MS);
    custody_judge(&custody, &review.readiness);

    struct err ignored;
    review.is_view_stale = controller_may_act(ctl, &ignored) < 0;
    review.totals = ledger_totals(ctl->ledger, LEVEL_BACKEND, key);
    review.is_in_use = kube_cache_count(ctl->instances.cache, INSTANCES_BY_BACKEND, key) > 0 ||
                       kube_cache_count(ctl->groups.cache, GROUPS_BY_BACKEND, key) > 0;
    if (update_state(&review, backend, custody.is_complete))
        account_announce(ctl, &backend->object);
    review.account = account_get(ctl, key);
    if (review.account.backend != backend)
        return 0; /* it has changed, and is queued again */
    if (review.is_view_stale && is_other_account(&review))
        task_again(result, SECOND_MS);

    if (backend->object.deleted_ms) {
        bool finished;
        if (is_finished(&review, &finished, &result->err) < 0)
            return -1;
        if (finished)
            return release(ctl, backend, &custody, result);
        task_again(result, 5 * SECOND_MS);
    }
    return write_status(&review, &custody, &result->err);
}
