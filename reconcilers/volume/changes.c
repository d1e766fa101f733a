/* What an edit of a Volume's size or policy needs done in the cloud. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/configuration/file_systems.h"
#include "reconcilers/volume/context.h"

/* A request that has had no effect for this long is sent again. */
#define GROWTH_TIMEOUT_MS (2 * MINUTE_MS)

static void report_failure(struct volume_ctx *ctx, const char *what, const struct err *why)
{
    bool is_rejected =
        why->kind == ERR_INVALID || why->kind == ERR_DENIED || why->kind == ERR_QUOTA;
    conditions_set(&ctx->conditions, is_rejected ? KSTATUS_STALLED : KSTATUS_RECONCILING,
                   is_rejected ? REASON_VOLUME_NOT_READY : REASON_UPDATING, "%s: %s", what,
                   why->text);
    const struct conditions *before = &ctx->volume->conditions;
    if (is_rejected)
        task_again(ctx->result, MINUTE_MS);
    else
        volume_ctx_again(ctx, before->kstatus == KSTATUS_RECONCILING ? before->kstatus_since_wall_ms
                                                                     : clock_wall_ms());
}

/* This is done at once, because a spot machine may be preempted at any moment. */
static void outlive_machine(struct volume_ctx *ctx)
{
    const struct volume_object *volume = ctx->volume;
    const struct backend *backend = ctx->account.backend;
    if (volume->policy == RECLAIM_DELETE || ctx->status.outlives_machine || !volume->named_after ||
        !text_equal(volume->named_after, ctx->status.machine_name) || !backend ||
        !backend->driver || !backend->driver->disk_keep)
        return;
    struct err why;
    if (volume_ctx_read_disk(ctx, &why) < 0 ||
        backend->driver->disk_keep(ctx->account.cloud, &ctx->disk, volume->named_after, &why) < 0)
        report_failure(ctx, "its disk would still be deleted with its machine", &why);
    else
        ctx->status.outlives_machine = true;
}

/* The cloud's setting may stay with the disk, so a later spot machine endangers it too. */
static bool may_go_at_preemption(const struct volume_ctx *ctx)
{
    const struct backend *backend = ctx->account.backend;
    const char *machine_name = ctx->status.machine_name;
    if (ctx->volume->policy == RECLAIM_DELETE || !ctx->volume->named_after || !machine_name ||
        !backend || !backend->driver || !backend->driver->traits.preempts_disks)
        return false;
    if (ctx->holder)
        return ctx->holder->offer.spot;
    struct listed_machines listed = inventory_named(ctx->account.inventory, machine_name);
    return listed.len && listed.items[0].machine.spot;
}

static bool is_too_small(const struct volume_ctx *ctx)
{
    return ctx->status.size_gib && ctx->status.size_gib < ctx->volume->size_gib;
}

static MUST_CHECK int request_growth(struct volume_ctx *ctx, struct err *err)
{
    struct cloud *c = ctx->account.cloud;
    int64_t *requested_wall_ms = &ctx->status.growth_requested_wall_ms;
    int64_t age_ms = clock_wall_ms() - *requested_wall_ms;
    if (*requested_wall_ms && age_ms >= 0 && age_ms < GROWTH_TIMEOUT_MS)
        return 0;
    if (c->driver->disk_grow(c, &ctx->disk, ctx->volume->size_gib, err) < 0)
        return -1;
    log_info("growing a volume", "volume", ctx->volume->object.key);
    *requested_wall_ms = clock_wall_ms();
    return 0;
}

static void await_growth_by_hand(struct volume_ctx *ctx)
{
    struct err ignored;
    if (volume_ctx_read_disk(ctx, &ignored) == 0 && !is_too_small(ctx))
        return;
    conditions_set(&ctx->conditions, KSTATUS_STALLED, REASON_VOLUME_NOT_READY,
                   "a Backend of type %s cannot grow a disk; grow %s to %dGB in the cloud's "
                   "console, or set the size back to %dGB",
                   ctx->account.backend->driver->name, ctx->volume->disk_name,
                   ctx->volume->size_gib, ctx->status.size_gib);
    task_again(ctx->result, MINUTE_MS);
}

static void grow_disk(struct volume_ctx *ctx)
{
    const struct backend *backend = ctx->account.backend;
    int size_gib = ctx->volume->size_gib;
    AUTO_FREE char *what =
        xasprintf("its disk has not grown from %dGB to %dGB", ctx->status.size_gib, size_gib);
    /* Its file system is no larger than this, so it will be seen to need growing. */
    if (!ctx->status.mounted_gib && ctx->status.machine_name)
        ctx->status.mounted_gib = ctx->status.size_gib;
    struct err why;
    if (backend && backend->driver && !backend->driver->disk_grow) {
        await_growth_by_hand(ctx);
    } else if (volume_ctx_is_paused(ctx)) {
        conditions_set(&ctx->conditions, KSTATUS_RECONCILING, REASON_PAUSED,
                       "%s: its Fleet or Backend is paused", what);
    } else if (ctx->status.mounted_gib != ctx->volume->status.mounted_gib) {
        /* Once the disk has grown, only the stored size tells that its file system has not. */
        conditions_set(&ctx->conditions, KSTATUS_RECONCILING, REASON_UPDATING, "%s", what);
        volume_ctx_again(ctx, clock_wall_ms());
    } else if (volume_ctx_read_disk(ctx, &why) < 0 ||
               (is_too_small(ctx) && request_growth(ctx, &why) < 0)) {
        report_failure(ctx, what, &why);
    } else if (is_too_small(ctx)) {
        conditions_set(&ctx->conditions, KSTATUS_RECONCILING, REASON_UPDATING,
                       "its disk is growing to %dGB", size_gib);
        volume_ctx_again(ctx, ctx->status.growth_requested_wall_ms);
    }
}

/* The configure task grows it once the larger size is stored. So does a machine's start-up. */
static bool is_file_system_behind(const struct volume_ctx *ctx)
{
    const struct volume_status *status = &ctx->status;
    if (!ctx->holder || !ctx->fleet || !ctx->account.backend || !status->mounted_gib ||
        status->size_gib <= status->mounted_gib)
        return false;
    struct configuration_subject subject =
        configuration_subject_of(ctx->ctl, ctx->fleet, &ctx->account, ctx->holder);
    return status->size_gib != ctx->volume->status.size_gib ||
           !configuration_is_confirmed(&subject, &file_systems_part);
}

/* The wait ends at the first failure, because the key that opens the machine may be lost. */
static bool awaits_file_system_check(const struct volume_ctx *ctx)
{
    const struct volume_object *volume = ctx->volume;
    const struct instance *holder = ctx->holder;
    if (!ctx->fleet || !ctx->account.backend || !volumes_find(&ctx->fleet->volumes, volume->name) ||
        !volume_mounted_size_is_unknown(volume, &ctx->status))
        return false;
    if (!holder) {
        /* Its machine is about to be adopted, unless another machine has the index. */
        AUTO(instance) struct instance *at_index = cached_instance(ctx->ctl, volume->instance_key);
        return !at_index;
    }
    if (!holder->configuration || holder->status.configuration_error)
        return false;
    struct configuration_subject subject =
        configuration_subject_of(ctx->ctl, ctx->fleet, &ctx->account, holder);
    /* The configure task goes by the stored status. */
    return !volume_mounted_size_is_unknown(volume, &volume->status) ||
           !configuration_is_confirmed(&subject, &file_systems_part);
}

void volume_apply_changes(struct volume_ctx *ctx)
{
    struct volume_status *status = &ctx->status;
    /* A launch may be looking for the disk by its size. */
    if (status->phase != VOLUME_ATTACHED && status->machine_name)
        return;
    outlive_machine(ctx);
    if (ctx->conditions.kstatus)
        return;
    if (!ctx->volume->size_gib)
        conditions_set(&ctx->conditions, KSTATUS_STALLED, REASON_INVALID_SPEC,
                       "size: write one size from 1GB up, like 500GB or 2TB");
    else if (is_too_small(ctx) && ctx->holder && !instance_was_ready(ctx->holder))
        conditions_set(&ctx->conditions, KSTATUS_RECONCILING, REASON_UPDATING,
                       "its disk will grow once its machine is ready");
    else if (is_too_small(ctx))
        grow_disk(ctx);
    if (!is_too_small(ctx))
        status->growth_requested_wall_ms = 0;
    if (!ctx->conditions.kstatus && is_file_system_behind(ctx))
        conditions_set(
            &ctx->conditions, KSTATUS_RECONCILING, REASON_UPDATING,
            "its disk has %dGB, but its file system has not grown yet. That needs an SSH "
            "login to %s, or a new machine",
            status->size_gib, ctx->holder->object.name);
    if (!ctx->conditions.kstatus && awaits_file_system_check(ctx))
        conditions_set(&ctx->conditions, KSTATUS_RECONCILING, REASON_PROVISIONING,
                       "waiting for an SSH login to check that its file system fills the disk");
    if (!ctx->conditions.kstatus && may_go_at_preemption(ctx))
        conditions_set(&ctx->conditions, KSTATUS_STALLED, REASON_VOLUME_NOT_READY,
                       "the cloud may still delete its disk if its spot machine is preempted, "
                       "because the disk was made under reclaimPolicy: Delete. Copy the data "
                       "elsewhere, or set spotPolicy: OnDemand and replace the machine");
}
