/*
 * Brings a usage record up to an instant, from what is known to be billing. No I/O, and no clock.
 *
 * Begin, add everything that is known, and end. The controller stores the result. A Budget, a
 * metric or a command only reads it, so they all agree, and are never as old as the last write.
 *
 * Each thing counts once, as it was first added. Add what is best known first.
 */
#pragma once

#include "backends/common/model/machine.h"
#include "reconcilers/api/instance.h"
#include "reconcilers/api/run.h"
#include "reconcilers/api/usage.h"
#include "reconcilers/api/volume.h"

/* What is known of a thing, from the most to the least. */
enum evidence {
    EVIDENCE_OBJECT,  /* an object says when it began, and will until the record has it */
    EVIDENCE_PASSING, /* the same, but nothing durable does: the record must be written */
    EVIDENCE_LISTED,  /* the cloud shows it. Its stored meter says more than this item does */
    EVIDENCE_DOUBTFUL /* like LISTED, but it counts only if it was running already */
};

/* In each calendar month, a machine is free once it has been billed for `length_ms`. */
struct monthly_cap {
    int64_t length_ms;     /* 0 for no cap */
    int64_t start_wall_ms; /* of the machine */
};

/* One machine, disk or loan. Everything is borrowed. */
struct billed_item {
    const char *name, *provider_id; /* together they identify it */
    struct usage_meter meter;
    enum evidence evidence;
    int64_t start_wall_ms;
    int64_t end_wall_ms; /* when it was confirmed gone, or 0 */
    int64_t minimum_ms;  /* billed however soon it ends */
    struct monthly_cap cap;
    bool is_releasable; /* a Budget's Release would end it */
};

/* A namespace's spending in the present month. */
struct spend {
    int64_t at_wall_ms;
    int64_t spent;
    int64_t rate, releasable_rate; /* an hour; the second is a part of the first */
    int64_t deferred; /* what machines that are not in `rate` will cost after their minimum term */
    /*
     * A part of `rate` is billed in increments, of which the next begins at `next_step_wall_ms`.
     * Whenever the machines end, they cost at most `rounding` more than their time at the rate.
     */
    int64_t stepped_rate, next_step_wall_ms, rounding;
    int64_t unpriced_machines, unpriced_volumes; /* that are billing now */
};

struct metering {
    struct usage_record record;
    struct spend spend; /* complete after metering_end */
    /* Whether the record has learned something that the objects could not tell it again. */
    bool has_changed;

    /* Private. */
    struct map seen, was_running;
};

/* `current` may be NULL. Fails as usage_record_decode does. */
MUST_CHECK int metering_begin(struct metering *metering, const struct usage *current,
                              int64_t now_wall_ms, struct err *err);
/* Call this before adding anything, if the wall clock was stepped since the record was written. */
void metering_follow_clock(struct metering *metering, int64_t step_ms);
void metering_add(struct metering *metering, const struct billed_item *item);
/*
 * What was running and has not been added goes on, unless `is_absent`, which may be NULL, says that
 * it would have been seen. If it is seen again after all, the time between is counted then.
 */
void metering_end(struct metering *metering,
                  bool (*is_absent)(const struct usage_meter *meter, void *context), void *context);
void metering_clear(struct metering *metering);

/*
 * The item of an object. Its provider_id is NULL if nothing is billed for it yet, and metering_add
 * then ignores it. `fleet` may be NULL, and so may `machine`, which is what the cloud says of it.
 */
struct billed_item billed_instance(const struct instance *instance, const struct fleet *fleet,
                                   const struct machine *machine, int64_t now_wall_ms);
struct billed_item billed_volume(const struct volume_object *volume, const struct fleet *fleet,
                                 int64_t now_wall_ms);
/* Sets who spends the money. `fleet` may be NULL. */
void billed_to_fleet(struct billed_item *item, const struct fleet *fleet);

/* Gives the item the labels of the Run that owns its Fleet. `run` may be NULL, or another Run. */
void billed_to_run(struct billed_item *item, const struct run *run);
/*
 * Adds the time for which the present attempt of a Run holds one machine of a shared Fleet, up to
 * `end_wall_ms` unless that is 0. `fleet` may be NULL.
 */
void metering_add_loan(struct metering *metering, const struct run *run,
                       const struct instance *instance, const struct fleet *fleet,
                       int64_t end_wall_ms);

/* What an hourly price comes to. */
int64_t cost_over(int64_t price, int64_t duration_ms);
