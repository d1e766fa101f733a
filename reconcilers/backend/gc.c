/* Garbage collection: removes our unused cloud resources, and orphans if orphanPolicy says so. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "base/text.h"
#include "kube/event.h"
#include "reconcilers/backend/disk_sync.h"
#include "reconcilers/backend/wiring.h"
#include "reconcilers/common/cloud_resources.h"
#include "reconcilers/common/disks.h"
#include "reconcilers/common/orphans.h"
#include "reconcilers/state/account_updates.h"
#include "reconcilers/state/tasks.h"

#define POLLS_PER_LISTING 20
#define MIN_INTERVAL_MS MINUTE_MS
#define STEP_MS (2 * SECOND_MS)
/* A Fleet that is applied this soon after its Backend keeps its requests' places in the queue. */
#define ADOPTION_WAIT_MS MINUTE_MS

struct gc_ctx {
    struct controller *ctl;
    struct account account;
    /* Since when each name has been unwanted: from the last collection, and from this one. */
    struct map was_unwanted, is_unwanted;
    int64_t wanted_mono_ms;
    struct task_result *result;
    bool has_failed, has_changes;
    bool has_collected_unnamed, is_unnamed_collected;
};

static void gc_ctx_clear(struct gc_ctx *ctx)
{
    account_clear(&ctx->account);
    map_clear_with(&ctx->was_unwanted, free);
    map_clear_with(&ctx->is_unwanted, free);
}

static void resource_listing_clear(void *listing)
{
    cloud_resource_list_clear(&((struct resource_listing *)listing)->resources);
    cloud_resource_list_clear(&((struct resource_listing *)listing)->unclaimed_disks);
    cloud_resource_list_clear(&((struct resource_listing *)listing)->foreign_orphans);
}

static void fail(struct gc_ctx *ctx, const struct err *why)
{
    ctx->has_failed = true;
    ctx->result->err = *why;
}

/* Records that a name is unwanted. Returns whether its grace period had ended at `seen_mono_ms`. */
static bool is_overdue(struct gc_ctx *ctx, const char *name, int64_t grace_ms, int64_t seen_mono_ms)
{
    struct map_entry *entry = map_entry(&ctx->is_unwanted, name);
    if (!entry->value)
        entry->value = map_remove(&ctx->was_unwanted, name);
    if (!entry->value) {
        entry->value = xmalloc(sizeof(int64_t));
        *(int64_t *)entry->value = clock_mono_ms();
    }
    int64_t due_mono_ms = *(int64_t *)entry->value + grace_ms;
    if (grace_ms == 0 || seen_mono_ms >= due_mono_ms)
        return true;
    task_again(ctx->result, max64(due_mono_ms - clock_mono_ms(), STEP_MS));
    return false;
}

/*
 * Lists only the regions whose machines were listed, so one failing region does not stop the rest.
 */
static MUST_CHECK int list_resources(struct gc_ctx *ctx, struct err *err)
{
    struct account *account = &ctx->account;
    struct cloud *c = account->cloud;
    AUTO(resource_listing)
    struct resource_listing *listing = shared_new(sizeof(*listing), resource_listing_clear);
    listing->began_mono_ms = clock_mono_ms();
    listing->is_complete = account->inventory->is_complete;
    listing->was_complete = listing->is_complete ||
                            (account->resource_listing && account->resource_listing->was_complete);
    EACH(region, &account->inventory->listed_regions)
        if (c->driver->list_resources(c, *region, &listing->resources, err) < 0)
            return err_wrap(err, "list disks, keys and firewalls");
    /* Keep the known disks of a region that could not be listed. */
    if (account->resource_listing)
        EACH(resource, &account->resource_listing->unclaimed_disks)
            if (resource->region && !listing->is_complete &&
                inventory_lacks_region(account->inventory, resource->region))
                *PUSH(&listing->resources) = cloud_resource_copy(resource);
    shared_unref(account->resource_listing);
    account->resource_listing = TAKE(listing);
    return 0;
}

/* Returns whether the resource is gone. */
static bool remove_resource(struct gc_ctx *ctx, const struct cloud_resource *resource)
{
    struct cloud *c = ctx->account.cloud;
    struct marks marks;
    marks_parse(resource->name, &marks);

    /*
     * No launch that could use the resource begins after this. Check again for one that has begun.
     */
    account_set_removing(ctx->ctl, &ctx->account, marks.scope.hashes);
    struct err why = { 0 };
    if (resource_grace_ms(ctx->ctl, &ctx->account, resource) != RESOURCE_STAYS) {
        /* A second call often finds that the first has finished, which saves a listing. */
        for (int step = 0; step < 2 && c->driver->destroy_resource(c, resource, &why) == 0; step++)
            why.kind = ERR_NONE;
        cloud_cache_reset(c);
    }
    account_set_removing(ctx->ctl, &ctx->account, "");

    if (why.kind == ERR_NOT_FOUND) {
        log_info("cloud resource removed", "backend", ctx->account.backend->object.key, "name",
                 resource->name);
        return true;
    }
    if (why.kind) {
        err_prefix(&why, "remove %s", resource->name);
        fail(ctx, &why);
    } else {
        task_again(ctx->result, STEP_MS);
    }
    return false;
}

/*
 * Runs the driver's gc_unnamed once, before the first RESOURCE_OTHER is removed. It cannot run
 * earlier, because the resources listed before that one may use what it removes.
 */
static bool is_unnamed_collected_for(struct gc_ctx *ctx, const struct cloud_resource *resource)
{
    struct cloud *c = ctx->account.cloud;
    if (resource->kind != RESOURCE_OTHER || !c->driver->gc_unnamed)
        return true;
    if (!ctx->has_collected_unnamed) {
        struct err why;
        ctx->has_collected_unnamed = true;
        ctx->is_unnamed_collected = c->driver->gc_unnamed(c, &why) == 0;
        if (!ctx->is_unnamed_collected) {
            err_prefix(&why, "remove unused tags");
            fail(ctx, &why);
        }
    }
    return ctx->is_unnamed_collected;
}

/* Replaces the snapshot's listing with one of the resources that remain. */
static void remove_unwanted_resources(struct gc_ctx *ctx, bool is_fresh)
{
    struct account *account = &ctx->account;
    const struct cloud_resource_list *resources = &account->resource_listing->resources;
    struct resource_listing *remaining = shared_new(sizeof(*remaining), resource_listing_clear);
    remaining->began_mono_ms = account->resource_listing->began_mono_ms;
    remaining->is_complete = account->resource_listing->is_complete;
    remaining->was_complete = account->resource_listing->was_complete;
    int64_t seen_mono_ms = min64(remaining->began_mono_ms, account->inventory->began_mono_ms);

    /*
     * Decided before gc_unnamed runs: it would miss what belongs to a resource that is due later.
     */
    AUTO_FREE bool *is_due = xcalloc(resources->len, sizeof(*is_due));
    for (size_t i = 0; i < resources->len; i++) {
        const struct cloud_resource *resource = &resources->items[i];
        int64_t grace_ms = resource_grace_ms(ctx->ctl, account, resource);
        is_due[i] = grace_ms != RESOURCE_STAYS &&
                    is_overdue(ctx, resource->name, grace_ms, seen_mono_ms) && is_fresh;
    }

    for (size_t i = 0; i < resources->len; i++) {
        const struct cloud_resource *resource = &resources->items[i];
        if (is_due[i] && is_unnamed_collected_for(ctx, resource) && remove_resource(ctx, resource))
            continue;
        *PUSH(&remaining->resources) = cloud_resource_copy(resource);
    }
    EACH(resource, &account->resource_listing->foreign_orphans)
        *PUSH(&remaining->foreign_orphans) = cloud_resource_copy(resource);
    shared_unref(account->resource_listing);
    account->resource_listing = remaining;
}

static bool has_resource_past_grace(struct gc_ctx *ctx)
{
    EACH(resource, &ctx->account.resource_listing->resources) {
        int64_t grace_ms = resource_grace_ms(ctx->ctl, &ctx->account, resource);
        const int64_t *since_mono_ms = map_get(&ctx->was_unwanted, resource->name);
        if (grace_ms == 0 || (grace_ms != RESOURCE_STAYS && since_mono_ms &&
                              *since_mono_ms + grace_ms <= ctx->account.inventory->began_mono_ms))
            return true;
    }
    return false;
}

static void remove_orphaned_disk(struct gc_ctx *ctx, const struct cloud_resource *resource)
{
    struct cloud *c = ctx->account.cloud;
    const struct kube_object *backend = &ctx->account.backend->object;
    struct err why;
    if (c->driver->destroy_resource(c, resource, &why) < 0 && why.kind != ERR_NOT_FOUND) {
        err_prefix(&why, "delete the orphan %s", resource->name);
        fail(ctx, &why);
        return;
    }
    AUTO_FREE char *message =
        xasprintf("deleting the disk %s (%s), which has had no Volume and no Fleet "
                  "for the whole orphanGracePeriod",
                  resource->name, resource->id);
    log_warn("deleting an orphan", "backend", backend->key, "disk", resource->name);
    kube_event(ctx->ctl->options.client, backend, EVENT_WARNING, "OrphanDeleted", message);
    task_again(ctx->result, STEP_MS);
}

/* The caller removes an orphaned disk only on a fresh listing, as for any other resource. */
static bool is_orphaned_disk_due(struct gc_ctx *ctx, const struct cloud_resource *resource)
{
    const struct backend *backend = ctx->account.backend;
    return disk_may_be_deleted(ctx->ctl, &ctx->account, resource) &&
           is_overdue(ctx, resource->name, backend->orphan_grace_ms + 1, clock_mono_ms()) &&
           backend->deletes_orphans;
}

static bool has_orphaned_disk_due(struct gc_ctx *ctx)
{
    bool is_due = false;
    EACH(resource, &ctx->account.resource_listing->unclaimed_disks)
        is_due |= is_orphaned_disk_due(ctx, resource);
    return is_due;
}

static void gc_disks(struct gc_ctx *ctx, bool is_fresh, bool may_remove)
{
    struct resource_listing *listing = ctx->account.resource_listing;
    if (disks_sync(ctx->ctl, &ctx->account, listing, is_fresh, &ctx->has_changes, ctx->result) < 0)
        ctx->has_failed = true;
    EACH(resource, &listing->unclaimed_disks)
        if (is_orphaned_disk_due(ctx, resource) && is_fresh && may_remove)
            remove_orphaned_disk(ctx, resource);
}

/* Returns whether the resources were listed again. */
static bool gc_resources(struct gc_ctx *ctx, bool may_remove)
{
    struct account *account = &ctx->account;
    int64_t interval_ms = max64(POLLS_PER_LISTING * account->backend->poll_ms, MIN_INTERVAL_MS);
    const struct resource_listing *last = account->resource_listing;
    bool must_list = !last || last->began_mono_ms <= ctx->wanted_mono_ms ||
                     last->began_mono_ms + interval_ms <= clock_mono_ms() ||
                     (!last->is_complete && account->inventory->is_complete) ||
                     (may_remove && (has_resource_past_grace(ctx) || has_orphaned_disk_due(ctx)));

    struct err why;
    bool is_fresh = must_list && list_resources(ctx, &why) == 0;
    if (must_list && !is_fresh)
        fail(ctx, &why);
    if (!account->resource_listing)
        return false;
    remove_unwanted_resources(ctx, is_fresh && may_remove);
    gc_disks(ctx, is_fresh, may_remove);

    int64_t began_mono_ms = account->resource_listing->began_mono_ms;
    if (!ctx->has_failed)
        task_again(ctx->result, began_mono_ms <= ctx->wanted_mono_ms
                                    ? 1
                                    : began_mono_ms + interval_ms - clock_mono_ms());
    return is_fresh;
}

/* Returns whether the cloud has accepted. The next polls show whether the machine is gone. */
static bool destroy_orphan(struct gc_ctx *ctx, const struct listed_machine *listed)
{
    struct cloud *c = ctx->account.cloud;
    AUTO_CLEAR(machine) struct machine machine = machine_copy(&listed->machine);
    AUTO_CLEAR(strlist) struct strlist spared = { 0 };
    disks_named_after(ctx->ctl, machine.name, &spared);
    machine.may_have_volumes = true;
    machine.spared_disks = &spared;

    struct err why;
    if (c->driver->destroy(c, &machine, &why) < 0 && why.kind != ERR_NOT_FOUND) {
        err_prefix(&why, "delete the orphan %s", listed->machine.name);
        fail(ctx, &why);
        return false;
    }
    queue_poll(ctx->ctl, ctx->account.backend->object.key, STEP_MS);
    return true;
}

/* Resources that it leaves are collected later. */
static void remove_orphan(struct gc_ctx *ctx, const struct listed_machine *listed)
{
    const struct kube_object *backend = &ctx->account.backend->object;
    if (!destroy_orphan(ctx, listed))
        return;
    AUTO_FREE char *message = xasprintf("deleting %s (%s), which has had no Fleet for the whole "
                                        "orphanGracePeriod",
                                        listed->machine.name, listed->machine.id);
    log_warn("deleting an orphan", "backend", backend->key, "machine", listed->machine.name);
    kube_event(ctx->ctl->options.client, backend, EVENT_WARNING, "OrphanDeleted", message);
}

/* Asks the cloud first, because the request may have started since it was listed. */
static void withdraw_request(struct gc_ctx *ctx, const struct listed_machine *listed)
{
    struct cloud *c = ctx->account.cloud;
    const struct kube_object *backend = &ctx->account.backend->object;
    AUTO_CLEAR(machine) struct machine machine = machine_copy(&listed->machine);
    struct err why;
    if (c->driver->get(c, &machine, &why) < 0) {
        err_prefix(&why, "withdraw the request %s", listed->machine.name);
        if (why.kind != ERR_NOT_FOUND)
            fail(ctx, &why);
        return;
    }
    if (machine.state != MACHINE_QUEUED || !destroy_orphan(ctx, listed))
        return;
    AUTO_FREE char *message =
        xasprintf("withdrawing the queued request %s (%s), which no Fleet has adopted",
                  listed->machine.name, listed->machine.id);
    log_warn("withdrawing a queued request", "backend", backend->key, "machine",
             listed->machine.name);
    kube_event(ctx->ctl->options.client, backend, EVENT_WARNING, "RequestWithdrawn", message);
}

static void gc_orphans(struct gc_ctx *ctx, bool may_remove)
{
    const struct account *account = &ctx->account;
    AUTO_CLEAR(orphan_list) struct orphan_list orphans = { 0 };
    orphans_find(ctx->ctl, account, &orphans);
    EACH(orphan, &orphans) {
        const struct listed_machine *listed = orphan->listed;
        const char *name = listed->machine.name;
        if (orphan->must_be_withdrawn) {
            if (is_overdue(ctx, name, ADOPTION_WAIT_MS, clock_mono_ms()))
                withdraw_request(ctx, listed);
        } else if (orphan->may_be_deleted &&
                   is_overdue(ctx, name, account->backend->orphan_grace_ms + 1,
                              listed->seen_mono_ms) &&
                   may_remove && account->backend->deletes_orphans) {
            remove_orphan(ctx, listed);
        }
    }
}

int backend_collect_garbage(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO_CLEAR(gc_ctx) struct gc_ctx ctx = { ctl, account_get(ctl, key), .result = result };
    const struct backend *backend = ctx.account.backend;
    if (!ctx.account.is_reachable)
        return 0;
    /* A stale cache might lack the object that uses a resource. */
    struct err ignored;
    if (controller_may_act(ctl, backend->object.namespace, &ignored) < 0) {
        task_again(result, SECOND_MS);
        return 0;
    }

    ctx.wanted_mono_ms = account_begin_gc(ctl, &ctx.account, &ctx.was_unwanted);
    bool may_remove = !backend->paused || backend->object.deleted_wall_ms;
    bool has_changes = backend->driver->list_resources && gc_resources(&ctx, may_remove);
    gc_orphans(&ctx, !backend->paused);
    account_end_gc(ctl, &ctx.account, &ctx.is_unwanted, ctx.has_failed ? &result->err : NULL);

    if (has_changes || ctx.has_changes || ctx.has_failed) {
        queue_backend(ctl, key, 0);
        queue_fleets_in(ctl, backend->object.namespace);
        queue_clusters_in(ctl, backend->object.namespace);
    }
    return ctx.has_failed ? -1 : 0;
}
