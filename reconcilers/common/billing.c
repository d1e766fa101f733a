#include "reconcilers/common/billing.h"

#include <stdlib.h>

#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "reconcilers/api/usage_codec.h"
#include "reconcilers/common/deletion.h"
#include "reconcilers/state/account_state.h"
#include "reconcilers/state/tombstones.h"

#define RECHECK_MS (5 * SECOND_MS)

struct billing_ctx {
    struct controller *ctl;
    const char *namespace;
    struct metering *metering;
    int64_t now_wall_ms;
    bool is_releasing;
    struct account_list accounts;
    struct map awaited_disks; /* the Backends whose listing of disks is out of date */
};

static void billing_ctx_clear(struct billing_ctx *ctx)
{
    account_list_clear(&ctx->accounts);
    map_clear(&ctx->awaited_disks);
}

/* A new reference, or NULL. `fleet` may be NULL. */
static struct run *run_of(const struct billing_ctx *ctx, const struct fleet *fleet)
{
    AUTO_FREE char *key = fleet ? neighbour_key(&fleet->object, fleet->run) : NULL;
    return key ? cached_run(ctx->ctl, key) : NULL;
}

/* What is known of an Instance's machine besides what the Instance says. It may be all zero. */
struct machine_sighting {
    const struct machine *machine;
    int64_t end_wall_ms;
    bool is_cost_unknown;
};

static void add_instance(struct billing_ctx *ctx, const struct instance *instance,
                         struct machine_sighting sighting)
{
    const struct machine *machine = sighting.machine;
    const struct account *account = account_list_find(&ctx->accounts, instance->backend_key);
    const char *id = machine ? machine->id : instance_machine_id(instance);
    const struct listed_machine *listed =
        account && id ? inventory_find(account->inventory, instance->machine_name, id) : NULL;
    if (!instance->status.queued && listed && listed->machine.state == MACHINE_QUEUED)
        return;
    if (listed && listed->machine.created_wall_ms)
        machine = &listed->machine;

    AUTO(fleet)
    struct fleet *fleet = instance->fleet_key ? cached_fleet(ctx->ctl, instance->fleet_key) : NULL;
    struct billed_item item = billed_instance(instance, fleet, machine, ctx->now_wall_ms);
    AUTO(run) struct run *run = run_of(ctx, fleet);
    billed_to_run(&item, run);
    if (sighting.end_wall_ms)
        item.end_wall_ms = sighting.end_wall_ms;
    if (sighting.is_cost_unknown)
        item.meter.price = MONEY_NONE;
    /* A pause is expected to end, so it must not bring a release forward. */
    item.is_releasable &= instance_is_ours(instance, ctx->ctl->owner) && account &&
                          !(account->backend->paused && ctx->is_releasing);
    metering_add(ctx->metering, &item);
}

static void add_volume(struct billing_ctx *ctx, const struct volume_object *volume,
                       int64_t end_wall_ms)
{
    AUTO(fleet)
    struct fleet *fleet = volume->fleet_key ? cached_fleet(ctx->ctl, volume->fleet_key) : NULL;
    struct billed_item item = billed_volume(volume, fleet, ctx->now_wall_ms);
    AUTO(run) struct run *run = run_of(ctx, fleet);
    billed_to_run(&item, run);
    if (end_wall_ms)
        item.end_wall_ms = end_wall_ms;
    metering_add(ctx->metering, &item);
}

static void add_loans(struct billing_ctx *ctx, const struct run *run, int64_t end_wall_ms)
{
    if (run->owns_fleet || !run->status.stage)
        return;
    AUTO(fleet) struct fleet *fleet = cached_fleet(ctx->ctl, run->fleet_key);
    EACH(rank, &run->status.ranks) {
        AUTO_FREE char *key = kube_key(ctx->namespace, rank->instance);
        AUTO(instance) struct instance *instance = cached_instance(ctx->ctl, key);
        if (instance && text_equal(instance->machine_name, rank->machine))
            metering_add_loan(ctx->metering, run, instance, fleet, end_wall_ms);
    }
}

/* A restore of etcd can bring back the Instance that launched a machine, and knows its start. */
static bool has_older_instance(const struct billing_ctx *ctx, const struct instance *instance)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list named = { 0 };
    kube_cache_find(ctx->ctl->instances.cache, INSTANCES_BY_MACHINE, instance->machine_name,
                    &named);
    EACH(other, &named)
        if ((*other)->created_wall_ms < instance->object.created_wall_ms &&
            text_equal(instance_machine_id(as_instance(*other)), instance_machine_id(instance)))
            return true;
    return false;
}

static void add_departure(struct billing_ctx *ctx, const struct departure *departure)
{
    if (departure->object->kind == &run_kind) {
        add_loans(ctx, as_run(departure->object),
                  departure->end_wall_ms ? departure->end_wall_ms : ctx->now_wall_ms);
        return;
    }
    if (departure->object->kind == &volume_kind) {
        add_volume(ctx, as_volume(departure->object), departure->end_wall_ms);
        return;
    }
    if (!departure->end_wall_ms && has_older_instance(ctx, as_instance(departure->object)))
        return;
    struct machine machine = { .id = departure->provider_id,
                               .created_wall_ms = departure->created_wall_ms };
    add_instance(ctx, as_instance(departure->object),
                 (struct machine_sighting){ machine.id ? &machine : NULL, departure->end_wall_ms,
                                            departure->is_cost_unknown });
}

/* The caches have no index by namespace, and an object may outlive its Backend. */
static void add_objects(struct billing_ctx *ctx, const struct kube_object_list *objects)
{
    EACH(object, objects) {
        if (!text_equal((*object)->namespace, ctx->namespace))
            continue;
        if ((*object)->kind == &run_kind)
            add_loans(ctx, as_run(*object), 0);
        else if ((*object)->kind == &volume_kind)
            add_volume(ctx, as_volume(*object), 0);
        else
            add_instance(ctx, as_instance(*object), (struct machine_sighting){ 0 });
    }
}

/* With no Fleet to ask, its name is as much of it as fitted into the marks. */
static void add_unowned(struct billing_ctx *ctx, struct billed_item item, const struct scope *scope)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    kube_cache_find(ctx->ctl->fleets.cache, FLEETS_BY_HASHES, scope->hashes, &fleets);
    AUTO_FREE char *marks = xasprintf("-%s-%s", scope->owner, scope->hashes);
    const char *end = strstr(item.name, marks);
    AUTO_FREE char *fleet_name = end ? xstrndup(item.name, (size_t)(end - item.name)) : NULL;
    item.meter.subject.fleet = fleet_name;
    billed_to_fleet(&item, fleets.len ? as_fleet(fleets.items[0]) : NULL);
    metering_add(ctx->metering, &item);
}

static bool is_early(const struct account *account)
{
    return account->is_starting ||
           (account->is_reachable && !account->price_list && !account->did_offers_fail);
}

static void add_untracked(struct billing_ctx *ctx, const struct account *account,
                          const struct listed_machine *listed, int64_t end_wall_ms)
{
    const struct machine *machine = &listed->machine;
    struct offer offer = offer_as_rented(account, machine);
    bool is_doubtful = listed->missing || !listed->seen_mono_ms || is_early(account) ||
                       end_wall_ms || machine->state == MACHINE_ENDING;
    struct billed_item item = {
        .name = machine->name,
        .provider_id = machine->id,
        .meter = {
            .subject = { BILLED_MACHINE, .backend = account->backend->object.name,
                         .gpu = offer.hardware.gpu.name },
            .price = offer.price,
            .gpus = offer.hardware.gpu.count,
            .increment_ms = offer.increment_minutes * MINUTE_MS,
        },
        .evidence = is_doubtful ? EVIDENCE_DOUBTFUL : EVIDENCE_LISTED,
        .start_wall_ms = machine->created_wall_ms ? machine->created_wall_ms : ctx->now_wall_ms,
        .end_wall_ms = end_wall_ms,
        .minimum_ms = machine->created_wall_ms ? offer.minimum_minutes * MINUTE_MS : 0,
    };
    item.cap = (struct monthly_cap){ offer.monthly_cap_hours * HOUR_MS, item.start_wall_ms };
    add_unowned(ctx, item, &listed->scope);
}

/* The machines that no Instance records: duplicates, lost replies, retained ones and orphans. */
static void add_listed(struct billing_ctx *ctx, const struct account *account)
{
    struct controller *ctl = ctx->ctl;
    struct scope ours = scope_of_backend(ctl->owner, ctx->namespace, "");
    EACH(listed, &account->inventory->machines) {
        const struct machine *machine = &listed->machine;
        if (!scope_same_namespace(&listed->scope, &ours) || machine->state == MACHINE_QUEUED)
            continue;
        AUTO_CLEAR(kube_object_list) struct kube_object_list named = { 0 };
        kube_cache_find(ctl->instances.cache, INSTANCES_BY_MACHINE, machine->name, &named);
        const struct instance *instance = named.len ? as_instance(named.items[0]) : NULL;
        if (instance && text_equal(instance_machine_id(instance), machine->id))
            continue;
        int64_t end_wall_ms = tombstone_has(ctl, machine->name, machine->id) ? ctx->now_wall_ms : 0;
        if (instance && listed->seen_mono_ms && !listed->missing)
            add_instance(ctx, instance,
                         (struct machine_sighting){ machine, .end_wall_ms = end_wall_ms });
        else if (text_equal(listed->scope.owner, ctl->owner) ||
                 map_has(&account->backend->retained, machine->name))
            add_untracked(ctx, account, listed, end_wall_ms);
    }
}

/* One that was retained just after its launch is in no listing yet, and must not count as gone. */
static void add_retained(struct billing_ctx *ctx, const struct account *account)
{
    MAP_EACH(entry, &account->backend->retained) {
        struct billed_item item = {
            .name = entry->key,
            .provider_id = json_string_at(entry->value, "id"),
            .meter.price = MONEY_NONE,
            .evidence = EVIDENCE_DOUBTFUL,
        };
        if (item.provider_id && text_equal(json_string_at(entry->value, "kind"), "Machine") &&
            !tombstone_has(ctx->ctl, item.name, item.provider_id))
            metering_add(ctx->metering, &item);
    }
}

static void add_unclaimed_disks(struct billing_ctx *ctx, const struct account *account)
{
    EACH(disk, &account->resource_listing->unclaimed_disks) {
        struct marks marks;
        struct billed_item item = {
            .name = disk->name,
            .provider_id = disk->id,
            .meter = { .subject = { BILLED_VOLUME, .backend = account->backend->object.name },
                       .price = disk->price ? disk->price : MONEY_NONE },
            .evidence = EVIDENCE_LISTED,
            .start_wall_ms = ctx->now_wall_ms,
        };
        if (marks_parse(disk->name, &marks))
            add_unowned(ctx, item, &marks.scope);
    }
}

/* Without its Backend nothing can be known of it, until another Backend finds it again. */
static bool is_absent(const struct usage_meter *meter, void *context)
{
    const struct billing_ctx *ctx = context;
    AUTO_FREE char *key = kube_key(ctx->namespace, text_or(meter->subject.backend, "-"));
    const struct account *account = account_list_find(&ctx->accounts, key);
    if (!account || billed_kind_is_transfer(meter->subject.kind))
        return true;
    if (meter->subject.kind == BILLED_MACHINE)
        return account->inventory && account->inventory->began_mono_ms &&
               !account_awaits_untracked(ctx->ctl, account->backend);
    return account->resource_listing && !map_has(&ctx->awaited_disks, key);
}

/* A Run's total stays until the Run has ended, and shows all of it. */
static void drop_unused_totals(struct billing_ctx *ctx, const struct kube_object_list *objects)
{
    struct usage_record *record = &ctx->metering->record;
    AUTO_CLEAR(map) struct map used = { 0 };
    EACH(account, &ctx->accounts)
        map_entry(&used, account->backend->object.name);
    MAP_EACH(entry, &record->running)
        map_entry(&used, text_or(((const struct usage_meter *)entry->value)->run_uid, ""));
    EACH(object, objects) {
        const int64_t *total =
            (*object)->kind == &run_kind ? map_get(&record->totals, (*object)->uid) : NULL;
        const struct run_status *status = total ? &as_run(*object)->status : NULL;
        if (status && (!run_phase_is_final(status->phase) || status->cost < *total))
            map_entry(&used, (*object)->uid);
    }
    MAP_EACH(entry, &record->totals)
        if (!map_has(&used, entry->key))
            free(map_remove(&record->totals, entry->key));
}

int billing_measure(struct controller *ctl, const char *namespace, struct billing *out,
                    struct err *err)
{
    AUTO_CLEAR(billing_ctx) struct billing_ctx ctx = { ctl, namespace, .metering = &out->metering };
    /*
     * An object becomes a departure, and then a part of the record. Reading them in that order
     * misses none, and what is found twice counts once.
     */
    AUTO_CLEAR(kube_object_list) struct kube_object_list objects = { 0 };
    kube_cache_all(ctl->instances.cache, &objects);
    kube_cache_all(ctl->volumes.cache, &objects);
    kube_cache_all(ctl->runs.cache, &objects);
    kube_cache_wait_for_handler(ctl->instances.cache);
    kube_cache_wait_for_handler(ctl->volumes.cache);
    kube_cache_wait_for_handler(ctl->runs.cache);
    departures_get(ctl, namespace, &out->departures);
    AUTO_FREE char *key = kube_key(namespace, USAGE_CURRENT);
    out->current = cached_usage(ctl, key);

    ctx.now_wall_ms = clock_wall_ms();
    if (metering_begin(&out->metering, out->current, ctx.now_wall_ms, err) < 0)
        return -1;
    metering_follow_clock(&out->metering, spending_clock_step_ms(ctl, namespace));
    ctx.is_releasing = budgets_released_wall_ms(ctl, namespace) != 0;
    accounts_in(ctl, namespace, &ctx.accounts);
    EACH(departure, &out->departures)
        add_departure(&ctx, departure);
    add_objects(&ctx, &objects);
    EACH(account, &ctx.accounts) {
        out->is_early |= is_early(account);
        if (account->inventory)
            add_listed(&ctx, account);
        if (account->resource_listing)
            add_unclaimed_disks(&ctx, account);
        if (disks_are_awaited(ctl, account))
            map_entry(&ctx.awaited_disks, account->backend->object.key);
    }
    EACH(account, &ctx.accounts)
        add_retained(&ctx, account);
    metering_end(&out->metering, is_absent, &ctx);
    drop_unused_totals(&ctx, &objects);
    return 0;
}

void billing_clear(struct billing *billing)
{
    kube_object_unref(billing->current);
    metering_clear(&billing->metering);
    departure_list_clear(&billing->departures);
}

bool billing_lets_go(struct controller *ctl, const struct departure *departure,
                     struct task_result *result)
{
    if (departure_is_recorded(ctl, departure))
        return true;
    /* Once the CRDs are being deleted, the record may never be written again. */
    const char *namespace = departure->object->namespace;
    struct err ignored;
    if (controller_may_act(ctl, namespace, &ignored) < 0 && may_finalize(ctl, namespace, result) &&
        controller_may_act(ctl, namespace, &ignored) < 0)
        return true;
    task_again(result, RECHECK_MS);
    return false;
}

static int64_t measure_run(struct controller *ctl, const struct run *run)
{
    AUTO_CLEAR(billing) struct billing billing = { 0 };
    struct err ignored;
    if (billing_measure(ctl, run->object.namespace, &billing, &ignored) < 0)
        return MONEY_NONE;
    const int64_t *total = map_get(&billing.metering.record.totals, run->object.uid);
    return total ? *total : MONEY_NONE;
}

bool billing_updates_run(struct controller *ctl, const struct run *run, struct run_status *status,
                         struct task_result *result)
{
    bool gives_back = run->status.stage && !status->stage;
    struct departure departure = { .object = &run->object, .end_wall_ms = clock_wall_ms() };
    if (gives_back && !run->owns_fleet && !billing_lets_go(ctl, &departure, result))
        return false;

    /* The stored total never rises by itself, so a Run at rest is not written again and again. */
    AUTO_FREE char *key = neighbour_key(&run->object, USAGE_CURRENT);
    AUTO(usage) struct usage *current = cached_usage(ctl, key);
    status->cost = max64(status->cost, usage_total(current, run->object.uid));
    if (run_phase_is_final(status->phase) && !run_phase_is_final(run->status.phase))
        status->cost = max64(status->cost, measure_run(ctl, run));
    return true;
}
