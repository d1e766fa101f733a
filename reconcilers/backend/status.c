/* A Backend's conditions and status. */
#include <inttypes.h>

#include "base/money.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/context.h"
#include "reconcilers/backend/disk_status.h"
#include "reconcilers/backend/records.h"
#include "reconcilers/backend/restore.h"
#include "reconcilers/common/orphans.h"
#include "reconcilers/common/report.h"
#include "reconcilers/common/retained.h"

#define MAX_ORPHANS_LISTED 100

bool backend_has_other_account(const struct backend_ctx *ctx)
{
    const char *stored = ctx->account.backend->account;
    return ctx->details.identity && stored && !text_equal(ctx->details.identity, stored) &&
           !ctx->details.is_rotated;
}

/* Switching to another account would lose the record of something that is billed. */
static bool is_bound_to_account(const struct backend_ctx *ctx)
{
    return ctx->is_in_use || ctx->account.backend->unmanaged_machines.len;
}

static void evaluate_error(struct conditions *conditions, const struct err *error)
{
    if (error->kind == ERR_DENIED)
        conditions_set(conditions, KSTATUS_STALLED, REASON_CREDENTIALS_REJECTED,
                       "%s; check the credentials and their permissions", error->text);
    else if (error->kind == ERR_INVALID)
        conditions_set(conditions, KSTATUS_STALLED, REASON_INVALID_SPEC, "%s", error->text);
    else
        conditions_set(conditions, KSTATUS_RECONCILING, REASON_CLOUD_UNREACHABLE,
                       "%s; no machine is changed until the cloud is reachable", error->text);
}

/* `what` is a noun in the singular. */
static void append_billing(struct buf *text, const struct unmanaged_totals *totals,
                           const char *what)
{
    buf_printf(text, "%" PRId64 " %s%s still billing, ", totals->count, what,
               totals->count == 1 ? " is" : "s are");
    if (totals->unpriced)
        buf_printf(text, "%" PRId64 " of them at no known price", totals->unpriced);
    else
        buf_printf(text, "at %s an hour in all", money_format(totals->cost).text);
}

static void evaluate_usable(struct backend_ctx *ctx)
{
    const struct account *account = &ctx->account;
    AUTO_CLEAR(buf) struct buf warnings = { 0 };
    if (account->backend->paused)
        buf_puts(&warnings, "; paused, so no machine is launched or deleted");
    if (account->inventory->region_warning)
        buf_printf(&warnings, "; %s", account->inventory->region_warning);
    EACH(warning, &account->price_list->warnings)
        buf_printf(&warnings, "; %s", *warning);
    if (ctx->unpriced)
        buf_printf(&warnings,
                   "; hourlyCost leaves out %" PRId64
                   " machine%s with no known price; see `prices`",
                   ctx->unpriced, plural(ctx->unpriced));
    struct unmanaged_totals others = orphans_other_owner_totals(ctx->ctl, account);
    if (others.count) {
        buf_puts(&warnings, "; under another --owner (see status.otherOwners), ");
        append_billing(&warnings, &others, "machine");
    }
    if (ctx->details.offers_error.kind)
        buf_printf(&warnings, "; using earlier offers, from %s: %s",
                   timestamp_format(account->price_list->priced_wall_ms).text,
                   ctx->details.offers_error.text);
    if (ctx->details.gc_error.kind && ctx->details.gc_error.kind != ERR_CONFLICT)
        buf_printf(&warnings, "; %s", ctx->details.gc_error.text);
    size_t offers = account->price_list->offers.len;
    conditions_set(&ctx->conditions, KSTATUS_READY, REASON_READY, "%zu offer%s%s", offers,
                   plural((int64_t)offers), buf_text(&warnings));
}

char *backend_describe_unmanaged(const struct backend_ctx *ctx)
{
    const struct unmanaged_totals *machines = &ctx->unmanaged, *disks = &ctx->disks_left;
    struct buf text = { 0 };
    if (machines->count)
        append_billing(&text, machines, "retained or orphaned machine");
    if (machines->count && disks->count)
        buf_puts(&text, "; ");
    if (disks->count)
        append_billing(&text, disks, "retained or orphaned disk");
    return buf_take(&text);
}

static void evaluate_unmanaged(struct backend_ctx *ctx)
{
    AUTO_FREE char *left = backend_describe_unmanaged(ctx);
    conditions_set(
        &ctx->conditions, KSTATUS_RECONCILING, REASON_DRAINING,
        "%s; see status.retained and status.orphans. Delete them in the cloud's console, "
        "or annotate this Backend with " ANNOTATION_LEAVE_MACHINES "=true%s%s",
        left, ctx->details.poll_error.kind ? ". The cloud is unreachable: " : "",
        ctx->details.poll_error.kind ? ctx->details.poll_error.text : "");
}

static void evaluate(struct backend_ctx *ctx)
{
    const struct backend *backend = ctx->account.backend;
    struct conditions *conditions = &ctx->conditions;
    if (backend_waits_for_unmanaged(ctx))
        evaluate_unmanaged(ctx);
    if (conditions->kstatus)
        return;

    if (backend_has_other_account(ctx) && is_bound_to_account(ctx))
        conditions_set(
            conditions, KSTATUS_STALLED, REASON_ACCOUNT_CHANGED,
            "the credentials are for account %s, but this Backend's machines or volumes are in %s; "
            "restore the old credentials, and create another Backend for the new account",
            ctx->details.identity, backend->account);
    else if (ctx->details.poll_error.kind)
        evaluate_error(conditions, &ctx->details.poll_error);
    else if (backend->object.deleted_wall_ms && !ctx->totals.count &&
             disks_have_unretained_volumes(ctx->ctl, backend->object.key))
        conditions_set(conditions, KSTATUS_RECONCILING, REASON_DRAINING,
                       "in use by Volumes that are not retained; delete them or their Fleets, or "
                       "set their reclaimPolicy to Retain");
    else if (backend->object.deleted_wall_ms && ctx->is_in_use)
        conditions_set(conditions, KSTATUS_RECONCILING, REASON_DRAINING,
                       "in use by %" PRId64
                       " Instance%s; delete their Fleets, or move the Fleets to another Backend",
                       ctx->totals.count, plural(ctx->totals.count));
    else if (backend->object.deleted_wall_ms && ctx->details.gc_error.kind)
        conditions_set(conditions, KSTATUS_RECONCILING, REASON_DELETE_FAILING, "%s",
                       ctx->details.gc_error.text);
    else if (ctx->account.is_usable)
        evaluate_usable(ctx);
    else if (ctx->details.offers_error.kind && !ctx->account.are_offers_current)
        evaluate_error(conditions, &ctx->details.offers_error);
    else if (!backend->reported.conditions.kstatus)
        conditions_set(conditions, KSTATUS_RECONCILING, REASON_PROVISIONING,
                       "listing the account for the first time");
}

static void set_list(json_t *status, const char *key, json_t *list)
{
    json_object_del(status, key);
    if (json_array_size(list))
        json_object_set(status, key, list);
    json_decref(list);
}

static json_t *describe_orphan(const struct orphan *orphan)
{
    const struct machine *machine = &orphan->listed->machine;
    return json_pack("{s:s, s:s, s:s*, s:s*, s:o*, s:o*}", "id", machine->id, "name", machine->name,
                     "region", machine->region, "zone", machine->zone, "hourlyCost",
                     orphan->price != MONEY_NONE ? money_to_json(orphan->price) : NULL, "queued",
                     machine->state == MACHINE_QUEUED ? json_true() : NULL);
}

static void set_untracked_fields(const struct backend_ctx *ctx, json_t *status)
{
    AUTO_CLEAR(orphan_list) struct orphan_list orphans = { 0 };
    orphans_find(ctx->ctl, &ctx->account, &orphans);
    json_t *list = json_array();
    int64_t cost = 0;
    EACH(orphan, &orphans) {
        cost += orphan->price != MONEY_NONE ? orphan->price : 0;
        if (json_array_size(list) < MAX_ORPHANS_LISTED)
            json_array_append_new(list, describe_orphan(orphan));
    }
    set_list(status, "orphans", list);
    json_object_set_new(status, "orphanCount", json_integer((json_int_t)orphans.len));
    json_object_set_new(status, "orphanHourlyCost", money_to_json(cost));

    disks_describe(ctx->ctl, &ctx->account, MAX_ORPHANS_LISTED, status);
}

static void set_other_owner_fields(const struct backend_ctx *ctx, json_t *status)
{
    AUTO_CLEAR(strlist) struct strlist owners = { 0 };
    orphans_other_owners(ctx->ctl, &ctx->account, &owners);
    set_list(status, "otherOwners", json_from_strlist(&owners));

    struct unmanaged_totals totals = orphans_other_owner_totals(ctx->ctl, &ctx->account);
    json_object_del(status, "otherOwnerMachines");
    json_object_del(status, "otherOwnerHourlyCost");
    if (totals.count)
        json_object_set_new(status, "otherOwnerMachines", json_integer(totals.count));
    if (totals.count > totals.unpriced)
        json_object_set_new(status, "otherOwnerHourlyCost", money_to_json(totals.cost));
}

bool backend_switches_account(const struct backend_ctx *ctx)
{
    return ctx->details.identity && !ctx->account.cloud && !ctx->details.is_rotated &&
           !(backend_has_other_account(ctx) && (is_bound_to_account(ctx) || ctx->is_view_stale));
}

/*
 * Returns the new status.retained. A restore of etcd can remove entries, which would make orphans
 * of their machines and disks. So a copy is kept in the store.
 */
static json_t *update_retained(const struct backend_ctx *ctx)
{
    struct store *store = ctx->ctl->options.store;
    const struct backend *backend = ctx->account.backend;
    json_auto_t *remembered = records_get_retained(store, backend);
    json_t *list = retained_remaining(ctx->ctl, &ctx->account, remembered);
    if (json_array_size(list) || json_array_size(remembered))
        records_put_retained(store, backend, list);
    return list;
}

/* Without the right credentials, one whose Fleet returns cannot be adopted, and has no other
 * record. */
static bool must_keep_orphans(const struct account *account)
{
    return !account->cloud && json_at(account->backend->reported.status, "orphans");
}

/* Fields that this process does not know yet keep their stored values. */
static json_t *build_status(const struct backend_ctx *ctx,
                            const struct secret_finalizers *finalizers)
{
    const struct account *account = &ctx->account;
    json_t *stored = account->backend->reported.status;
    json_t *status;
    if (backend_switches_account(ctx)) {
        status = json_pack("{s:s}", "account", ctx->details.identity);
    } else {
        status = stored ? json_copy(stored) : json_object();
        if (ctx->details.is_rotated)
            json_set_text(status, "account", ctx->details.identity);
        json_object_set_new(status, "firstListing", orphans_first_listing(ctx->ctl, account));
        set_list(status, "retained", update_retained(ctx));
        if (account->inventory && !must_keep_orphans(account)) {
            set_untracked_fields(ctx, status);
            set_other_owner_fields(ctx, status);
        }
        restore_describe(ctx->ctl, account, status);
        if (account->price_list)
            json_object_set_new(status, "offers",
                                json_integer((json_int_t)account->price_list->offers.len));
    }
    json_object_set_new(status, "instances", json_integer(ctx->totals.count));
    const struct unmanaged_totals *unmanaged = &ctx->unmanaged;
    struct disk_cost of_disks = disks_cost(ctx->ctl, account);
    status_set_cost(status, ctx->totals.cost + unmanaged->cost, of_disks);
    json_object_del(status, "volumeHourlyCost");
    if (of_disks.known)
        json_object_set_new(status, "volumeHourlyCost", money_to_json(of_disks.known));
    json_object_set_new(status, "retainedCount", json_integer(unmanaged->retained_count));
    json_object_set_new(status, "retainedHourlyCost", money_to_json(unmanaged->retained_cost));
    set_list(status, "secrets", json_from_strlist(&finalizers->to_record));
    return status;
}

int backend_write_status(struct backend_ctx *ctx, const struct secret_finalizers *finalizers,
                         struct task_result *result)
{
    const struct backend *backend = ctx->account.backend;
    json_auto_t *status = build_status(ctx, finalizers);
    evaluate(ctx);
    if (ctx->conditions.kstatus) {
        struct report report = {
            ctx->ctl->backends, &backend->object, &backend->reported, &ctx->conditions, status,
        };
        report_allow_startup(&report, result);
        return report_write(&report, &result->err);
    }
    /* Until the state is known, the stored conditions and observedGeneration are kept. */
    for (const char *const *key = (const char *const[]){ "conditions", "observedGeneration", NULL };
         *key; key++)
        json_object_set(status, *key, json_at(backend->reported.status, *key));
    if (json_equal(status, backend->reported.status))
        return 0;
    return kube_edit_status(ctx->ctl->backends, &backend->object, status, &result->err);
}
