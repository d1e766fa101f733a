/* Removes what an account holds of ours and nothing wants: stray parts, and orphans if so told. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/text.h"
#include "kube/event.h"
#include "reconcilers/backend/orphans.h"
#include "reconcilers/backend/parts.h"
#include "reconcilers/backend/retained.h"
#include "reconcilers/tasks.h"

#define POLLS_PER_LISTING 20
#define SHORTEST_INTERVAL_MS MINUTE_MS
#define STEP_MS (2 * SECOND_MS)

struct sweep {
    struct controller *ctl;
    struct account account;
    /* Since when each thing has been unwanted: as the last sweep left it, and as this one finds. */
    struct map was_unwanted, is_unwanted;
    int64_t wanted_ms;
    struct task_result *result;
    bool has_failed;
    bool has_tidied, is_tidy;
};

static void sweep_clear(struct sweep *sweep)
{
    account_clear(&sweep->account);
    map_clear_with(&sweep->was_unwanted, free);
    map_clear_with(&sweep->is_unwanted, free);
}

static void part_listing_clear(void *listing)
{
    part_list_clear(&((struct part_listing *)listing)->parts);
}

static void begin(struct sweep *sweep)
{
    LOCK(&sweep->ctl->mutex);
    struct account_state *state = account_state_find(sweep->ctl, sweep->account.backend);
    if (!state)
        return;
    sweep->was_unwanted = state->unwanted;
    state->unwanted = (struct map){ 0 };
    sweep->wanted_ms = state->parts_wanted_ms;
}

static void end(struct sweep *sweep)
{
    LOCK(&sweep->ctl->mutex);
    struct account_state *state = account_state_find(sweep->ctl, sweep->account.backend);
    if (!state || state->cloud != sweep->account.cloud)
        return;
    state->unwanted = sweep->is_unwanted;
    sweep->is_unwanted = (struct map){ 0 };
    shared_unref(state->part_listing);
    state->part_listing = shared_ref(sweep->account.part_listing);
    if (!sweep->has_failed)
        state->sweep_error.kind = ERR_NONE;
    else if (state->sweep_error.kind != sweep->result->err.kind)
        state->sweep_error = sweep->result->err;
}

static void fail(struct sweep *sweep, const struct err *why)
{
    sweep->has_failed = true;
    sweep->result->err = *why;
}

/* Notes that a thing is unwanted, and says whether it was so for long enough at `seen_ms`. */
static bool is_overdue(struct sweep *sweep, const char *name, int64_t grace_ms, int64_t seen_ms)
{
    struct map_entry *entry = map_entry(&sweep->is_unwanted, name);
    if (!entry->value)
        entry->value = map_remove(&sweep->was_unwanted, name);
    if (!entry->value) {
        entry->value = xmalloc(sizeof(int64_t));
        *(int64_t *)entry->value = clock_mono_ms();
    }
    int64_t due_ms = *(int64_t *)entry->value + grace_ms;
    if (grace_ms == 0 || seen_ms >= due_ms)
        return true;
    task_again(sweep->result, max64(due_ms - clock_mono_ms(), STEP_MS));
    return false;
}

/* Like machines, the parts of a region that cannot be listed are not held against the others. */
static int list_parts(struct sweep *sweep, struct err *err)
{
    struct account *account = &sweep->account;
    struct cloud *c = account->cloud;
    AUTO(part_listing)
    struct part_listing *listing = shared_new(sizeof(*listing), part_listing_clear);
    listing->began_ms = clock_mono_ms();
    listing->is_complete = account->inventory->is_complete;
    EACH(region, &account->inventory->listed_regions)
        if (c->driver->list_parts(c, *region, &listing->parts, err) < 0)
            return err_wrap(err, "list disks, keys and firewalls");
    shared_unref(account->part_listing);
    account->part_listing = TAKE(listing);
    return 0;
}

static void set_removing(struct sweep *sweep, const char *hashes)
{
    LOCK(&sweep->ctl->mutex);
    struct account_state *state = account_state_find(sweep->ctl, sweep->account.backend);
    if (state)
        snprintf(state->removing, sizeof(state->removing), "%s", hashes);
}

/* Returns whether the part is gone. */
static bool remove_part(struct sweep *sweep, const struct part *part)
{
    struct cloud *c = sweep->account.cloud;
    struct marks marks;
    marks_parse(part->name, &marks);

    /* From here no launch begins that could use the part, so look once more for one that has. */
    set_removing(sweep, marks.scope.hashes);
    struct err why = { 0 };
    if (part_grace_ms(sweep->ctl, &sweep->account, part) != PART_STAYS) {
        /* A second step often finds the first one finished, which spares a listing. */
        for (int step = 0; step < 2 && c->driver->destroy_part(c, part, &why) == 0; step++)
            why.kind = ERR_NONE;
        cloud_forget(c);
    }
    set_removing(sweep, "");

    if (why.kind == ERR_NOT_FOUND) {
        log_info("part removed", "backend", sweep->account.backend->object.key, "name", part->name);
        return true;
    }
    if (why.kind) {
        err_prefix(&why, "remove %s", part->name);
        fail(sweep, &why);
    } else {
        task_again(sweep->result, STEP_MS);
    }
    return false;
}

/* Done when the first PART_OTHER is to go, since the parts before it may use what it removes. */
static bool is_tidy_for(struct sweep *sweep, const struct part *part)
{
    struct cloud *c = sweep->account.cloud;
    if (part->kind != PART_OTHER || !c->driver->tidy)
        return true;
    if (!sweep->has_tidied) {
        struct err why;
        sweep->has_tidied = true;
        sweep->is_tidy = c->driver->tidy(c, &why) == 0;
        if (!sweep->is_tidy) {
            err_prefix(&why, "remove unused tags");
            fail(sweep, &why);
        }
    }
    return sweep->is_tidy;
}

/* Leaves the account with a listing of what remains. */
static void remove_unwanted_parts(struct sweep *sweep, bool is_fresh)
{
    struct account *account = &sweep->account;
    const struct part_list *parts = &account->part_listing->parts;
    struct part_listing *remaining = shared_new(sizeof(*remaining), part_listing_clear);
    remaining->began_ms = account->part_listing->began_ms;
    remaining->is_complete = account->part_listing->is_complete;
    int64_t seen_ms = min64(remaining->began_ms, account->inventory->began_ms);

    /* Chosen before tidying, which would miss what goes with a part that falls due after it. */
    AUTO_FREE bool *is_due = xcalloc(parts->len, sizeof(*is_due));
    for (size_t i = 0; i < parts->len; i++) {
        const struct part *part = &parts->items[i];
        int64_t grace_ms = part_grace_ms(sweep->ctl, account, part);
        is_due[i] =
            grace_ms != PART_STAYS && is_overdue(sweep, part->name, grace_ms, seen_ms) && is_fresh;
    }

    for (size_t i = 0; i < parts->len; i++) {
        const struct part *part = &parts->items[i];
        if (is_due[i] && is_tidy_for(sweep, part) && remove_part(sweep, part))
            continue;
        struct part *copy = PUSH(&remaining->parts);
        *copy = *part;
        copy->id = xstrdup(part->id);
        copy->name = xstrdup(part->name);
    }
    shared_unref(account->part_listing);
    account->part_listing = remaining;
}

static bool has_part_past_grace(struct sweep *sweep)
{
    EACH(part, &sweep->account.part_listing->parts) {
        int64_t grace_ms = part_grace_ms(sweep->ctl, &sweep->account, part);
        const int64_t *since_ms = map_get(&sweep->was_unwanted, part->name);
        if (grace_ms == 0 || (grace_ms != PART_STAYS && since_ms &&
                              *since_ms + grace_ms <= sweep->account.inventory->began_ms))
            return true;
    }
    return false;
}

static int record_kept_volumes(struct sweep *sweep, struct err *err)
{
    struct controller *ctl = sweep->ctl;
    json_auto_t *entries = json_array();
    EACH(part, &sweep->account.part_listing->parts) {
        struct marks marks;
        if (!marks_parse(part->name, &marks) || marks.form != MARKS_KEPT_VOLUME ||
            !text_equal(marks.scope.owner, ctl->owner) ||
            !scope_same_namespace(&marks.scope, &sweep->account.cloud->scope))
            continue;
        AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
        kube_cache_find(ctl->fleets.cache, FLEETS_BY_HASHES, marks.scope.hashes, &fleets);
        if (fleets.len == 0 || fleets.items[0]->deleted_ms)
            json_array_append_new(entries, retained_volume(part));
    }
    return retained_record(ctl, sweep->account.backend->object.key, entries, err);
}

/* Returns whether the parts were listed afresh. */
static bool sweep_parts(struct sweep *sweep, bool may_remove)
{
    struct account *account = &sweep->account;
    int64_t interval_ms =
        max64(POLLS_PER_LISTING * account->backend->poll_ms, SHORTEST_INTERVAL_MS);
    const struct part_listing *last = account->part_listing;
    bool must_list = !last || last->began_ms <= sweep->wanted_ms ||
                     last->began_ms + interval_ms <= clock_mono_ms() ||
                     (!last->is_complete && account->inventory->is_complete) ||
                     (may_remove && has_part_past_grace(sweep));

    struct err why;
    bool is_fresh = must_list && list_parts(sweep, &why) == 0;
    if (must_list && !is_fresh)
        fail(sweep, &why);
    if (!account->part_listing)
        return false;
    remove_unwanted_parts(sweep, is_fresh && may_remove);
    if (record_kept_volumes(sweep, &why) < 0)
        fail(sweep, &why);

    int64_t began_ms = account->part_listing->began_ms;
    if (!sweep->has_failed)
        task_again(sweep->result,
                   began_ms <= sweep->wanted_ms ? 1 : began_ms + interval_ms - clock_mono_ms());
    return is_fresh;
}

static void remove_orphan(struct sweep *sweep, const struct sighting *sighting)
{
    struct cloud *c = sweep->account.cloud;
    const struct kube_object *backend = &sweep->account.backend->object;
    AUTO_CLEAR(machine) struct machine machine = machine_copy(&sighting->machine);
    machine.may_have_volumes = true;

    struct err why;
    if (c->driver->destroy(c, &machine, &why) < 0 && why.kind != ERR_NOT_FOUND) {
        err_prefix(&why, "delete the orphan %s", sighting->machine.name);
        fail(sweep, &why);
        return;
    }
    /* The next polls show whether it went. Whatever it leaves is a stray part. */
    AUTO_FREE char *message = xasprintf("deleting %s (%s), which has had no Fleet for the whole "
                                        "orphanGracePeriod",
                                        sighting->machine.name, sighting->machine.id);
    log_warn("deleting an orphan", "backend", backend->key, "machine", sighting->machine.name);
    kube_event(sweep->ctl->options.client, backend, EVENT_WARNING, "OrphanDeleted", message);
    queue_poll(sweep->ctl, backend->key, STEP_MS);
}

static void sweep_orphans(struct sweep *sweep, bool may_remove)
{
    const struct account *account = &sweep->account;
    AUTO_CLEAR(orphan_list) struct orphan_list orphans = { 0 };
    orphans_find(sweep->ctl, account, &orphans);
    EACH(orphan, &orphans) {
        const struct sighting *sighting = orphan->sighting;
        if (orphan->may_be_deleted &&
            is_overdue(sweep, sighting->machine.name, account->backend->orphan_grace_ms + 1,
                       sighting->seen_ms) &&
            may_remove && account->backend->deletes_orphans)
            remove_orphan(sweep, sighting);
    }
}

int backend_sweep(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO_CLEAR(sweep) struct sweep sweep = { ctl, account_get(ctl, key), .result = result };
    const struct backend *backend = sweep.account.backend;
    if (!sweep.account.is_reachable)
        return 0;
    /* Caches that are not live might lack the very object that wants a part. */
    struct err ignored;
    if (controller_may_act(ctl, &ignored) < 0) {
        task_again(result, SECOND_MS);
        return 0;
    }

    begin(&sweep);
    bool may_remove = !backend->paused || backend->object.deleted_ms;
    bool has_news = backend->driver->list_parts && sweep_parts(&sweep, may_remove);
    sweep_orphans(&sweep, !backend->paused);
    end(&sweep);

    if (has_news || sweep.has_failed) {
        queue_backend(ctl, key, 0);
        queue_fleets_in(ctl, backend->object.namespace);
        queue_clusters_in(ctl, backend->object.namespace);
    }
    return sweep.has_failed ? -1 : 0;
}
