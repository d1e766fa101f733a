#include "reconcilers/instance/volumes.h"

#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/common/crds.h"
#include "reconcilers/common/deletion.h"
#include "reconcilers/common/disks.h"
#include "reconcilers/common/volumes.h"

/* A launch that has been retried this often may be waiting for a disk that is gone. */
#define TRIES_BEFORE_DISK_CHECK 3
/*
 * An Instance that this process did not create may come from a backup, and later machines may have
 * written to its disk. So the disk of an incomplete group counts as blank only up to this age.
 */
#define MAX_BLANK_AGE_MS (10 * MINUTE_MS)
/* The ten minutes in which a substitute machine may be deleted, plus time for the deletion. */
#define MAX_SUBSTITUTE_AGE_MS (15 * MINUTE_MS)

static void find_volumes(const struct instance_ctx *ctx, struct kube_object_list *out)
{
    kube_cache_find(ctx->ctl->volumes.cache, VOLUMES_BY_INSTANCE, ctx->instance->object.key, out);
}

static bool is_held(const struct instance_ctx *ctx, const struct volume_object *volume)
{
    return text_equal(volume->status.machine_name, ctx->instance->machine_name);
}

struct volume_object *instance_volume(const struct instance_ctx *ctx, const char *name)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    find_volumes(ctx, &volumes);
    EACH_VOLUME(volume, &volumes)
        if (text_equal(volume->name, name) && is_held(ctx, volume))
            return kube_object_ref(volume);
    return NULL;
}

bool instance_has_lasting_volume(const struct instance_ctx *ctx)
{
    const struct fleet *fleet = ctx->fleet;
    bool is_fleet_deleted = fleet && fleet->object.deleted_wall_ms;
    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    find_volumes(ctx, &volumes);
    EACH_VOLUME(volume, &volumes)
        if (is_held(ctx, volume) &&
            (is_fleet_deleted ? volume_policy(volume, fleet) == RECLAIM_RETAIN
                              : !volume_goes_with_machine(volume, fleet)))
            return true;
    return false;
}

static struct disk disk_named(const struct instance_ctx *ctx, char *name)
{
    const struct offer *offer = &ctx->instance->offer;
    return (struct disk){ .resource = { RESOURCE_DISK, .name = name,
                                        .region = text_or(offer->region, NULL),
                                        .zone = offer->zones } };
}

/* If a launch began with scratch disks named after the machine, it must keep those names. */
static char *new_disk_name(const struct instance_ctx *ctx, const struct volume *wanted)
{
    const struct instance *instance = ctx->instance;
    if (instance->has_volumes && !wanted->keep)
        return naming_numbered_volume(instance->machine_name,
                                      (int)(wanted - ctx->fleet->volumes.items));
    AUTO_FREE char *name_prefix = fleet_name_prefix(ctx->fleet, ctx->ctl->owner);
    return naming_kept_volume(name_prefix, instance->index, wanted->name);
}

/* An error of the API server must not be handled as a rejection by the cloud. */
static int retry_write(struct err *err)
{
    err->kind = ERR_RETRY;
    return -1;
}

static MUST_CHECK int assign_to_machine(struct instance_ctx *ctx,
                                        const struct volume_object *volume, const struct disk *disk,
                                        struct err *err)
{
    struct volume_status status = volume->status;
    status.machine_name = ctx->instance->machine_name;
    status.awaits_replacement = status.is_superseded = false;
    status.mounted_gib = disk->is_attached ? 0 : disk->size_gib;
    volume_status_update(&status, disk);
    return volume_write_status(ctx->ctl, volume, &status, NULL, err) < 0 ? retry_write(err) : 0;
}

/* The machine was rented under another spec, which is not known to have had this volume. */
static bool may_be_added_later(const struct instance_ctx *ctx, const struct volume *wanted)
{
    return ctx->attempt->machine.id && !strlist_has(&ctx->instance->volume_names, wanted->name) &&
           !fleet_has_spec_digest(ctx->fleet, ctx->instance->spec_digest);
}

/* A disk that exists already, although no listing showed it, may hold data: it gets no made_for. */
static MUST_CHECK int make_volume(struct instance_ctx *ctx, const struct volume *wanted,
                                  struct err *err)
{
    struct cloud *c = ctx->account.cloud;
    AUTO_CLEAR(disk) struct disk disk = disk_named(ctx, new_disk_name(ctx, wanted));
    if (c->driver->disk_get(c, &disk, err) < 0 && err->kind != ERR_NOT_FOUND)
        return -1;
    if (disk.is_deleting)
        return err_set(err, ERR_RETRY, "its last disk is still being deleted");
    /* A volume that was added after the machine was rented is for its replacement. */
    if (!disk.resource.id && may_be_added_later(ctx, wanted))
        return 0;

    struct volume_template params = {
        .fleet = ctx->fleet,
        .backend = ctx->account.backend->object.name,
        .disk = &disk,
        .name = wanted->name,
        .index = ctx->instance->index,
        .size_gib = wanted->size_gib,
        .policy = fleet_volume_policy(ctx->fleet, wanted->name, RECLAIM_RETAIN),
        .made_for = disk.resource.id ? NULL : ctx->instance->machine_name,
    };
    AUTO(volume_object) struct volume_object *volume = NULL;
    if (volume_create(ctx->ctl, params, &volume, err) < 0)
        return retry_write(err);
    return volume && disk.resource.id ? assign_to_machine(ctx, volume, &disk, err) : 0;
}

/* If the disk is gone, marks the Volume as lost and fails with ERR_NOT_FOUND. */
static MUST_CHECK int read_disk(struct instance_ctx *ctx, const struct volume_object *volume,
                                struct disk *disk, struct err *err)
{
    struct cloud *c = ctx->account.cloud;
    if (c->driver->disk_get(c, disk, err) == 0)
        return 0;
    if (err->kind != ERR_NOT_FOUND)
        return -1;
    if (volume_mark_lost(ctx->ctl, volume, ctx->account.backend, err) < 0)
        return retry_write(err);
    return err_set(err, ERR_NOT_FOUND, "Volume %s is lost", volume->object.name);
}

static bool is_attachable(const struct instance_ctx *ctx, const struct volume_object *volume)
{
    const struct offer *offer = &ctx->instance->offer;
    AUTO(backend) struct backend *backend = cached_backend(ctx->ctl, volume->backend_key);
    return backend && backends_share_account(backend, ctx->account.backend) &&
           (!volume->region || volume->region == offer->region) &&
           (!volume->zone || volume->zone == offer->zones);
}

static MUST_CHECK int claim_existing(struct instance_ctx *ctx, const struct volume_object *volume,
                                     struct err *err)
{
    if (!is_attachable(ctx, volume))
        return err_set(err, ERR_NOT_FOUND, "Volume %s is in another account, region or zone",
                       volume->object.name);
    /* A Volume that has only just been adopted has no conditions yet. */
    if (volume_check_is_free(volume, ctx->ctl->owner, err) < 0) {
        err->kind = volume->conditions.kstatus ? ERR_NOT_FOUND : ERR_RETRY;
        return -1;
    }
    AUTO_CLEAR(disk) struct disk disk = volume_disk(volume);
    return read_disk(ctx, volume, &disk, err) < 0 ? -1 : assign_to_machine(ctx, volume, &disk, err);
}

static MUST_CHECK int claim(struct instance_ctx *ctx, const struct volume *wanted, struct err *err)
{
    AUTO(volume_object) struct volume_object *held = instance_volume(ctx, wanted->name);
    if (held && held->status.provider_id && ctx->attempt->tries >= TRIES_BEFORE_DISK_CHECK) {
        AUTO_CLEAR(disk) struct disk disk = volume_disk(held);
        return read_disk(ctx, held, &disk, err);
    }
    if (held)
        return 0;

    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    find_volumes(ctx, &volumes);
    const struct volume_object *found = NULL;
    EACH_VOLUME(volume, &volumes) {
        if (!text_equal(volume->name, wanted->name) || volume_is_skipped(volume, &volumes))
            continue;
        if (found)
            return err_set(err, ERR_NOT_FOUND, "there are two Volumes for it");
        found = volume;
    }
    if (found && may_be_added_later(ctx, wanted) && !is_attachable(ctx, found))
        return 0;
    return found ? claim_existing(ctx, found, err) : make_volume(ctx, wanted, err);
}

int instance_volumes_claim(struct instance_ctx *ctx, struct err *err)
{
    if (ctx->fleet->volumes.len && !ctx->account.cloud->driver->disk_get)
        return 0; /* `volumes` was added during the launch */
    EACH(wanted, &ctx->fleet->volumes)
        if (claim(ctx, wanted, err) < 0)
            return err_wrap(err, "volume %s", wanted->name);
    return 0;
}

bool instance_needs_volume(const struct instance_ctx *ctx, const struct volume *wanted)
{
    return ctx->account.cloud->driver->disk_get && !may_be_added_later(ctx, wanted);
}

/* Takes ownership of `taken`. */
static MUST_CHECK int keep_disk(struct instance_ctx *ctx, struct disk taken, struct err *err)
{
    struct cloud *c = ctx->account.cloud;
    AUTO_CLEAR(disk) struct disk disk = taken;
    if (!c->driver->disk_keep || !ctx->attempt->machine.id ||
        ctx->attempt->teardown != TEARDOWN_KEEPING_DISKS)
        return 0;
    if (c->driver->disk_get(c, &disk, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    if (c->driver->disk_keep(c, &disk, ctx->instance->machine_name, err) < 0)
        return err_wrap(err, "keep disk %s", disk.resource.name);
    return 0;
}

/* Spares the disks that the Backend's garbage collection has not created Volumes for yet. */
static MUST_CHECK int spare_unclaimed(struct instance_ctx *ctx, const struct fleet *fleet,
                                      struct strlist *spared, struct err *err)
{
    JSON_EACH(wanted, json_at(fleet->spec, "volumes")) {
        AUTO(volume_object)
        struct volume_object *held = instance_volume(ctx, json_string_at(wanted, "name"));
        AUTO_FREE char *name = naming_numbered_volume(ctx->instance->machine_name, (int)wanted_at);
        if (held || reclaim_policy_of(wanted) == RECLAIM_DELETE || strlist_has(spared, name))
            continue;
        strlist_add(spared, name);
        if (ctx->attempt->teardown == TEARDOWN_KEEPING_DISKS)
            disks_expect_unclaimed(ctx->ctl, ctx->instance->backend_key);
        if (keep_disk(ctx, disk_named(ctx, TAKE(name)), err) < 0)
            return -1;
    }
    return 0;
}

int instance_volumes_spare(struct instance_ctx *ctx, struct strlist *spared, struct err *err)
{
    const struct instance *instance = ctx->instance;
    if (!instance->has_volumes || !ctx->account.cloud->driver->disk_get)
        return 0;
    disks_named_after(ctx->ctl, instance->machine_name, spared);
    AUTO(fleet) struct fleet *cached = cached_fleet(ctx->ctl, instance->fleet_key);
    if (!spared->len && !(cached && json_at(cached->spec, "volumes.0")))
        return 0;

    /* The current policy decides, so the Fleet is read from the API server. */
    struct deletion_decision ignored;
    if (ctx->attempt->teardown == TEARDOWN_KEEPING_DISKS &&
        deletion_resolve(ctx->ctl, instance->fleet_key, NULL, &ignored, err) < 0)
        return -1;
    AUTO(fleet) struct fleet *fleet = cached_fleet(ctx->ctl, instance->fleet_key);
    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    find_volumes(ctx, &volumes);
    EACH_VOLUME(volume, &volumes)
        if (text_equal(volume->named_after, instance->machine_name) &&
            volume_policy(volume, fleet) != RECLAIM_DELETE &&
            keep_disk(ctx, volume_disk(volume), err) < 0)
            return -1;
    return fleet ? spare_unclaimed(ctx, fleet, spared, err) : 0;
}

/* Its group never had all its machines, so it did no work. Only a valid Fleet tracks that. */
static bool is_in_incomplete_group(const struct instance_ctx *ctx)
{
    const struct instance *instance = ctx->instance;
    AUTO(placement_group)
    struct placement_group *placement = cached_placement_group(ctx->ctl, instance->fleet_key);
    return ctx->fleet && !ctx->fleet->invalid && ctx->fleet->clustered && placement &&
           !placement->was_whole && text_equal(placement->group.name, instance->group) &&
           (placement->object.deleted_wall_ms || !instance_was_ready(instance));
}

/* A spot machine may have run before it was preempted. */
static bool may_have_written(const struct instance_ctx *ctx)
{
    return ctx->attempt->machine.id && ctx->attempt->was_preempted;
}

/* A CRD's deletion keeps the disks of a group's machines, even if the group is incomplete. */
static MUST_CHECK int check_group_is_unused(const struct instance_ctx *ctx, bool *is_unused,
                                            struct err *err)
{
    bool is_incomplete = is_in_incomplete_group(ctx), crds_deleted = false;
    if (is_incomplete && ctx->attempt->machine.id &&
        crds_are_deleted(ctx->ctl, &crds_deleted, err) < 0)
        return -1;
    *is_unused = is_incomplete && !crds_deleted;
    return 0;
}

static bool is_blank(const struct instance_ctx *ctx, const struct volume_object *volume,
                     bool is_group_unused)
{
    const struct attempt *attempt = ctx->attempt;
    int64_t age_ms = clock_wall_ms() - volume->object.created_wall_ms;
    if (!text_equal(volume->made_for, ctx->instance->machine_name) ||
        (!ctx->state.made_mono_ms && age_ms > MAX_BLANK_AGE_MS))
        return false;
    bool was_rejected = attempt->failure == FAILURE_NO_CAPACITY ||
                        attempt->failure == FAILURE_QUOTA || attempt->failure == FAILURE_REFUSED;
    /* An unconfirmed create may have made a machine that ran and ended without our seeing it. */
    bool had_no_machine = !attempt->machine.id && !attempt->unconfirmed_mono_ms;
    /* Only the process that created the Instance knows that its first launch was rejected. */
    return (ctx->state.made_mono_ms && (had_no_machine || was_rejected) &&
            !instance_was_ready(ctx->instance) && !may_have_written(ctx)) ||
           is_group_unused;
}

/* After a restart it is not known why the Instance was deleted. */
static bool is_to_be_replaced(const struct instance_ctx *ctx)
{
    if (!ctx->fleet || ctx->fleet->object.deleted_wall_ms ||
        ctx->state.delete_reason != DELETE_REASON_NONE)
        return ctx->state.delete_reason == DELETE_REASON_REPLACE;
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctx->ctl->instances.cache, INSTANCES_BY_FLEET, ctx->instance->fleet_key,
                    &instances);
    int staying = 0;
    EACH(instance, &instances)
        staying += !(*instance)->deleted_wall_ms;
    return staying < ctx->fleet->nodes;
}

int instance_volumes_release(struct instance_ctx *ctx, bool has_sent, struct err *err)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list volumes = { 0 };
    find_volumes(ctx, &volumes);
    bool is_group_unused = false;
    if (volumes.len && check_group_is_unused(ctx, &is_group_unused, err) < 0)
        return -1;
    EACH_VOLUME(volume, &volumes) {
        if (!is_held(ctx, volume) || volume->status.discard)
            continue;
        struct volume_status status = volume->status;
        if (is_blank(ctx, volume, is_group_unused)) {
            status.discard = has_sent ? DISCARD_BLANK : DISCARD_NEVER_MADE;
            status.missing_since_wall_ms = status.provider_id ? 0 : clock_wall_ms();
        } else {
            status.awaits_replacement = is_to_be_replaced(ctx);
            status.is_superseded |= volume_is_substitute(
                volume, volume_alternative(volume, &volumes), MAX_SUBSTITUTE_AGE_MS);
        }
        if (volume_write_status(ctx->ctl, volume, &status, NULL, err) < 0 &&
            err->kind != ERR_NOT_FOUND)
            return -1;
    }
    return 0;
}
