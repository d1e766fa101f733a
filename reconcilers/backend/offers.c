/* Refreshes a Backend's offers in the background. */
#include "base/clock.h"
#include "base/minmax.h"
#include "reconcilers/backend/records.h"
#include "reconcilers/tasks.h"

#define POLLS_PER_REFRESH 10
#define SHORTEST_INTERVAL_MS (10 * SECOND_MS)
#define LONGEST_INTERVAL_MS HOUR_MS

/* How long until the offers are due. */
static int64_t time_left_ms(struct controller *ctl, const struct account *account,
                            int64_t interval_ms)
{
    LOCK(&ctl->mutex);
    const struct account_state *state = account_state_find(ctl, account->backend);
    if (!state || !state->are_offers_current || state->offers_error.kind)
        return 0;
    return state->price_list->fetched_ms + interval_ms - clock_mono_ms();
}

/* `list` is NULL after a failure, which leaves the last offers in use. */
static void record(struct controller *ctl, const struct account *account, struct price_list *list,
                   const struct err *why)
{
    LOCK(&ctl->mutex);
    struct account_state *state = account_state_find(ctl, account->backend);
    if (!state || state->cloud != account->cloud)
        return;
    if (!list) {
        if (state->offers_error.kind != why->kind)
            state->offers_error = *why;
        return;
    }
    shared_unref(state->price_list);
    state->price_list = shared_ref(list);
    state->offers_error.kind = ERR_NONE;
    state->are_offers_current = true;
}

int backend_refresh_offers(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO_CLEAR(account) struct account account = account_get(ctl, key);
    const struct backend *backend = account.backend;
    if (!account.cloud || backend->object.deleted_ms)
        return 0;

    int64_t interval_ms = POLLS_PER_REFRESH * backend->poll_ms;
    interval_ms = min64(max64(interval_ms, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    int64_t wait_ms = time_left_ms(ctl, &account, interval_ms);
    if (wait_ms > 0) {
        task_again(result, wait_ms);
        return 0;
    }

    AUTO(price_list) struct price_list *list = NULL;
    int outcome =
        price_list_fetch(backend, account.cloud, ctl->options.policy, &list, &result->err);
    record(ctl, &account, list, &result->err);
    if (list) {
        records_put_offers(ctl->options.store, backend, list);
        task_again(result, interval_ms);
    }
    if (account.is_usable) {
        queue_backend(ctl, key, 0);
        queue_fleets_in(ctl, backend->object.namespace);
        queue_clusters_in(ctl, backend->object.namespace);
    } else if (list) {
        account_announce(ctl, &backend->object);
    } else {
        queue_backend(ctl, key, 0);
    }
    return outcome;
}
