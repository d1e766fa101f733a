#include "reconcilers/scheduling/metering.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/month.h"
#include "base/text.h"
#include "reconcilers/api/usage_codec.h"
#include "reconcilers/api/usage_pages.h"

#define ID_DIGITS 12
/* For as long as a delayed listing may still show what is gone. */
#define GONE_KEPT_MS (10 * MINUTE_MS)
#define MAX_REMEMBERED_IDS 5000
/* A Budget is evaluated every hour, so it sees a longer minimum term end in time. */
#define LONG_TERM_MS (2 * HOUR_MS)

struct billed_id {
    char text[ID_DIGITS + 1];
};

static struct billed_id id_of(const struct billed_item *item)
{
    AUTO_FREE char *text = xasprintf("%s %s", item->name, item->provider_id);
    AUTO_FREE char *hex = digest_sha256_hex(text, strlen(text));
    struct billed_id id;
    snprintf(id.text, sizeof(id.text), "%s", hex);
    return id;
}

int64_t cost_over(int64_t price, int64_t duration_ms)
{
    return llround((double)price * (double)duration_ms / HOUR_MS);
}

/* `free_ms` is the part of the duration that costs nothing. */
static void charge(struct usage_record *record, const struct usage_meter *meter, int month,
                   int64_t duration_ms, int64_t free_ms)
{
    if (duration_ms <= 0)
        return;
    int64_t cost = meter->price == MONEY_NONE ? 0 : cost_over(meter->price, duration_ms - free_ms);
    struct usage_amounts *amounts = usage_record_line(record, month, &meter->subject);
    amounts->cost += cost;
    amounts->billed_ms += duration_ms;
    amounts->gpu_ms += meter->gpus * duration_ms;
    amounts->unpriced_ms += meter->price == MONEY_NONE ? duration_ms : 0;
    if (meter->subject.backend && !billed_kind_is_transfer(meter->subject.kind))
        *usage_number(&record->totals, meter->subject.backend) += cost;
    if (meter->run_uid && meter->price != MONEY_NONE)
        *usage_number(&record->totals, meter->run_uid) += cost;
}

/* `from_wall_ms` is the start of an increment. Returns the first such instant that is not early. */
static int64_t round_up(const struct usage_meter *meter, int64_t from_wall_ms, int64_t wall_ms)
{
    int64_t step_ms = max64(meter->increment_ms, 1);
    return from_wall_ms + (max64(wall_ms - from_wall_ms, 0) + step_ms - 1) / step_ms * step_ms;
}

/* When the cap is reached in that month. It may be after the month's end. */
static int64_t capped_wall_ms(const struct usage_meter *meter, struct monthly_cap cap, int month)
{
    if (!cap.length_ms)
        return INT64_MAX;
    return round_up(meter, cap.start_wall_ms, month_start_wall_ms(month)) + cap.length_ms;
}

/*
 * Returns the instant up to which it has counted. An increment is owed in full when it begins, and
 * in that month.
 */
static int64_t accrue(struct metering *metering, const struct usage_meter *meter,
                      struct monthly_cap cap, int64_t from_wall_ms, int64_t to_wall_ms)
{
    int oldest = month_of(metering->spend.at_wall_ms) - USAGE_KEPT_MONTHS;
    from_wall_ms = round_up(meter, from_wall_ms, month_start_wall_ms(oldest));
    while (from_wall_ms < to_wall_ms) {
        int month = month_of(from_wall_ms);
        int64_t until_wall_ms =
            round_up(meter, from_wall_ms, min64(to_wall_ms, month_start_wall_ms(month + 1)));
        int64_t free_wall_ms = max64(from_wall_ms, capped_wall_ms(meter, cap, month));
        charge(&metering->record, meter, month, until_wall_ms - from_wall_ms,
               max64(until_wall_ms - free_wall_ms, 0));
        from_wall_ms = until_wall_ms;
    }
    return from_wall_ms;
}

/* The same for something that was running when the record was written. */
static int64_t accrue_since_write(struct metering *metering, const char *id,
                                  const struct usage_meter *meter, struct monthly_cap cap,
                                  int64_t to_wall_ms)
{
    AUTO_FREE int64_t *paid_wall_ms = map_remove(&metering->record.paused, id);
    if (paid_wall_ms)
        return accrue(metering, meter, cap, *paid_wall_ms, to_wall_ms);
    /* `through` is ahead if the clock was set back while no controller ran. */
    return accrue(metering, meter, cap, min64(metering->record.through_wall_ms, to_wall_ms),
                  to_wall_ms);
}

static void add_increments(struct spend *spend, const struct usage_meter *meter,
                           int64_t counted_wall_ms)
{
    int64_t unused_ms = counted_wall_ms - spend->at_wall_ms;
    spend->rounding += cost_over(meter->price, max64(meter->increment_ms - unused_ms, 0));
    if (!spend->stepped_rate || counted_wall_ms < spend->next_step_wall_ms)
        spend->next_step_wall_ms = counted_wall_ms;
    spend->stepped_rate += meter->price;
}

/* Records that something goes on billing, and is counted up to an instant that is not past. */
static void keep(struct metering *metering, const char *id, const struct usage_meter *meter,
                 int64_t counted_wall_ms, const struct billed_item *item)
{
    struct spend *spend = &metering->spend;
    map_put(&metering->record.running, id, (void *)meter);
    if (counted_wall_ms > spend->at_wall_ms)
        *usage_number(&metering->record.paused, id) = counted_wall_ms;

    if (billed_kind_is_transfer(meter->subject.kind))
        return;
    if (meter->price == MONEY_NONE) {
        spend->unpriced_machines += meter->subject.kind == BILLED_MACHINE;
        spend->unpriced_volumes += meter->subject.kind == BILLED_VOLUME;
    } else if (counted_wall_ms > spend->at_wall_ms + LONG_TERM_MS) {
        int64_t month_end_wall_ms = month_start_wall_ms(month_of(spend->at_wall_ms) + 1);
        spend->deferred += cost_over(meter->price, max64(month_end_wall_ms - counted_wall_ms, 0));
    } else if (spend->at_wall_ms < capped_wall_ms(meter, item->cap, month_of(spend->at_wall_ms))) {
        spend->rate += meter->price;
        spend->releasable_rate += item->is_releasable ? meter->price : 0;
        if (meter->increment_ms)
            add_increments(spend, meter, counted_wall_ms);
    }
}

int metering_begin(struct metering *metering, const struct usage *current, int64_t now_wall_ms,
                   struct err *err)
{
    *metering = (struct metering){ .spend.at_wall_ms = now_wall_ms };
    if (usage_record_decode(current, &metering->record, err) < 0)
        return -1;
    metering->was_running = metering->record.running;
    metering->record.running = (struct map){ 0 };
    return 0;
}

void metering_follow_clock(struct metering *metering, int64_t step_ms)
{
    metering->record.through_wall_ms += step_ms;
    MAP_EACH(entry, &metering->record.paused)
        if (map_has(&metering->was_running, entry->key))
            *(int64_t *)entry->value += step_ms;
}

static const struct usage_meter *meter_for(struct metering *metering,
                                           const struct billed_item *item,
                                           const struct usage_meter *stored)
{
    struct usage_meter meter = stored && item->evidence >= EVIDENCE_LISTED ? *stored : item->meter;
    /* An adopted machine's price is an estimate, and a disk's changes when it grows. */
    bool is_fixed = meter.subject.kind != BILLED_VOLUME || item->meter.price == MONEY_NONE;
    meter.price =
        stored && stored->price != MONEY_NONE && is_fixed ? stored->price : item->meter.price;
    meter.increment_ms = max64(meter.increment_ms, item->meter.increment_ms);
    return usage_record_meter(&metering->record, &meter);
}

/* For an item that was not running. Returns the instant up to which it is then counted. */
static int64_t catch_up(struct metering *metering, const char *id, const struct billed_item *item,
                        const struct usage_meter *meter, int64_t until_wall_ms)
{
    metering->has_changed |= item->evidence != EVIDENCE_OBJECT;
    AUTO_FREE int64_t *paused_wall_ms = map_remove(&metering->record.paused, id);
    if (paused_wall_ms)
        return accrue(metering, meter, item->cap, *paused_wall_ms, until_wall_ms);

    int64_t start_wall_ms = min64(item->start_wall_ms, until_wall_ms);
    int64_t counted_wall_ms = accrue(metering, meter, item->cap, start_wall_ms, until_wall_ms);
    int64_t paid_wall_ms = max64(start_wall_ms + item->minimum_ms, counted_wall_ms);
    /* The rest of a minimum term is owed already. */
    charge(&metering->record, meter, month_of(until_wall_ms), paid_wall_ms - counted_wall_ms, 0);
    return paid_wall_ms;
}

void metering_add(struct metering *metering, const struct billed_item *item)
{
    struct usage_record *record = &metering->record;
    if (!item->provider_id)
        return;
    struct billed_id id = id_of(item);
    if (map_has(&metering->seen, id.text))
        return;
    map_entry(&metering->seen, id.text);
    const struct usage_meter *stored = map_remove(&metering->was_running, id.text);
    if (map_has(&record->gone, id.text) || (!stored && item->evidence == EVIDENCE_DOUBTFUL))
        return;

    int64_t now_wall_ms = metering->spend.at_wall_ms;
    int64_t until_wall_ms = item->end_wall_ms ? min64(item->end_wall_ms, now_wall_ms) : now_wall_ms;
    const struct usage_meter *meter = meter_for(metering, item, stored);
    int64_t counted_wall_ms;
    if (stored) {
        counted_wall_ms =
            accrue_since_write(metering, id.text, stored->price == MONEY_NONE ? meter : stored,
                               item->cap, until_wall_ms);
        metering->has_changed |= meter != stored;
    } else {
        counted_wall_ms = catch_up(metering, id.text, item, meter, until_wall_ms);
    }

    if (item->end_wall_ms) {
        *usage_number(&record->gone, id.text) = now_wall_ms;
        metering->has_changed = true;
    } else {
        keep(metering, id.text, meter, counted_wall_ms, item);
    }
}

/* Drops the ids that nothing shows any more, if they are old or too many. The oldest come first. */
static void forget_ids(const struct metering *metering, struct map *ids, int64_t before_wall_ms)
{
    MAP_EACH(entry, ids)
        if (!map_has(&metering->seen, entry->key) &&
            !map_has(&metering->record.running, entry->key) &&
            (*(int64_t *)entry->value < before_wall_ms || ids->len > MAX_REMEMBERED_IDS))
            free(map_remove(ids, entry->key));
}

void metering_end(struct metering *metering,
                  bool (*is_absent)(const struct usage_meter *meter, void *context), void *context)
{
    struct usage_record *record = &metering->record;
    int64_t now_wall_ms = metering->spend.at_wall_ms;
    const struct billed_item unseen = { 0 }; /* the record holds only its meter */
    MAP_EACH(entry, &metering->was_running) {
        int64_t counted_wall_ms =
            accrue_since_write(metering, entry->key, entry->value, unseen.cap, now_wall_ms);
        if (is_absent && is_absent(entry->value, context)) {
            *usage_number(&record->paused, entry->key) = counted_wall_ms;
            metering->has_changed = true;
        } else {
            keep(metering, entry->key, entry->value, counted_wall_ms, &unseen);
        }
    }
    int month = month_of(now_wall_ms);
    forget_ids(metering, &record->gone, now_wall_ms - GONE_KEPT_MS);
    forget_ids(metering, &record->paused, month_start_wall_ms(month - USAGE_KEPT_MONTHS));
    record->through_wall_ms = now_wall_ms;
    metering->spend.spent = usage_record_spent(record, month);
    map_clear(&metering->seen);
    map_clear(&metering->was_running);
}

void metering_clear(struct metering *metering)
{
    usage_record_clear(&metering->record);
    map_clear(&metering->seen);
    map_clear(&metering->was_running);
}

void billed_to_fleet(struct billed_item *item, const struct fleet *fleet)
{
    if (!fleet) {
        item->evidence = max64(item->evidence, EVIDENCE_LISTED);
        return;
    }
    item->meter.subject.fleet = fleet->object.name;
    item->meter.subject.labels = fleet->labels;
    item->meter.subject.run = fleet->run;
    item->meter.run_uid = fleet->run ? fleet->object.controller_uid : NULL;
}

void billed_to_run(struct billed_item *item, const struct run *run)
{
    if (run && run->labels && text_equal(item->meter.run_uid, run->object.uid))
        item->meter.subject.labels = run->labels;
}

/*
 * `launchedAt` is when we learned the machine's id, which is late if the reply to its create was
 * lost. The cloud knows better, within what the Instance allows.
 */
static int64_t start_of(const struct instance *instance, int64_t created_wall_ms)
{
    int64_t earliest_wall_ms = instance->object.created_wall_ms;
    int64_t latest_wall_ms = instance->status.launched_wall_ms;
    if (instance->status.queued)
        return max64(created_wall_ms, earliest_wall_ms);
    /* An adopted Instance has a launch time only if its request was still queued. */
    if (instance->adopted_id && !latest_wall_ms)
        return created_wall_ms ? min64(created_wall_ms, earliest_wall_ms) : earliest_wall_ms;
    if (!created_wall_ms)
        return max64(latest_wall_ms, earliest_wall_ms);
    return max64(latest_wall_ms ? min64(created_wall_ms, latest_wall_ms) : created_wall_ms,
                 earliest_wall_ms);
}

struct billed_item billed_instance(const struct instance *instance, const struct fleet *fleet,
                                   const struct machine *machine, int64_t now_wall_ms)
{
    const struct offer *offer = &instance->offer;
    const char *recorded_id = instance_machine_id(instance);
    const char *id = machine ? machine->id : recorded_id;
    bool is_duplicate = recorded_id && !text_equal(id, recorded_id);
    bool was_supplied = is_duplicate || instance->status.failure != FAILURE_NO_CAPACITY;
    int64_t created_wall_ms = machine ? machine->created_wall_ms : 0;
    struct billed_item item = {
        .name = instance->machine_name,
        .provider_id = *instance->owner ? id : NULL,
        .meter = {
            .subject = {
                .kind = BILLED_MACHINE,
                .fleet = instance->fleet_key ? kube_key_name(instance->fleet_key) : NULL,
                .backend = kube_key_name(instance->backend_key),
                .gpu = offer->hardware.gpu.name,
            },
            .price = offer->price,
            .gpus = offer->hardware.gpu.count,
            .increment_ms = offer->increment_minutes * MINUTE_MS,
        },
        .evidence = instance->adopted_id || is_duplicate ? EVIDENCE_PASSING : EVIDENCE_OBJECT,
        .start_wall_ms = is_duplicate && created_wall_ms ? created_wall_ms
                                                         : start_of(instance, created_wall_ms),
        .end_wall_ms = instance->status.failure == FAILURE_GONE && !is_duplicate ? now_wall_ms : 0,
        .minimum_ms = was_supplied ? offer->minimum_minutes * MINUTE_MS : 0,
        .is_releasable = fleet != NULL,
    };
    item.cap = (struct monthly_cap){ offer->monthly_cap_hours * HOUR_MS, item.start_wall_ms };
    if (instance->status.queued && !is_duplicate)
        item.evidence = created_wall_ms ? EVIDENCE_PASSING : EVIDENCE_DOUBTFUL;
    billed_to_fleet(&item, fleet);
    return item;
}

struct billed_item billed_volume(const struct volume_object *volume, const struct fleet *fleet,
                                 int64_t now_wall_ms)
{
    struct billed_item item = {
        .name = volume->disk_name,
        .provider_id = *volume->owner ? volume->status.provider_id : NULL,
        .meter = {
            .subject = {
                .kind = BILLED_VOLUME,
                .fleet = volume->fleet_key ? kube_key_name(volume->fleet_key) : NULL,
                .backend = volume_backend_name(volume),
            },
            .price = volume->status.price,
        },
        .start_wall_ms = volume->object.created_wall_ms,
        .end_wall_ms = volume->status.phase == VOLUME_LOST ? now_wall_ms : 0,
        .is_releasable = fleet && volume_goes_with_machine(volume, fleet),
    };
    billed_to_fleet(&item, fleet);
    return item;
}

void metering_add_loan(struct metering *metering, const struct run *run,
                       const struct instance *instance, const struct fleet *fleet,
                       int64_t end_wall_ms)
{
    struct billed_item item = billed_instance(instance, fleet, NULL, metering->spend.at_wall_ms);
    struct usage_subject *subject = &item.meter.subject;
    AUTO_FREE char *attempt = xasprintf("%s %" PRId64, run->object.uid, run->status.began_wall_ms);
    AUTO_FREE char *lent = xasprintf("lent %s", attempt);
    item.evidence = EVIDENCE_OBJECT;
    item.start_wall_ms = run->status.began_wall_ms;
    item.end_wall_ms = end_wall_ms ? end_wall_ms : item.end_wall_ms;
    item.minimum_ms = item.meter.increment_ms = 0;
    item.provider_id = lent;
    subject->kind = BILLED_LENT;
    metering_add(metering, &item);

    /* The first label of a name counts. */
    AUTO_FREE char *labels =
        xasprintf("%s%s%s", text_or(run->labels, ""), run->labels && subject->labels ? "," : "",
                  text_or(subject->labels, ""));
    item.provider_id = attempt;
    item.meter.run_uid = run->object.uid;
    subject->kind = BILLED_BORROWED;
    subject->run = run->object.name;
    subject->labels = *labels ? labels : NULL;
    metering_add(metering, &item);
}
