#include "reconcilers/fleet/memory.h"

#include <stdlib.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"

/* Jitter takes up to a quarter off, which leaves at least 10 s. */
#define FIRST_BOOT_DELAY_MS 13334
#define LONGEST_REFUSAL_DELAY_MS (5 * MINUTE_MS)

static struct fleet_memory *memory_new(const struct fleet *fleet)
{
    const json_t *status = fleet->reported.status;
    struct fleet_memory *memory = xcalloc(1, sizeof(*memory));
    memory->uid = xstrdup(fleet->object.uid);
    memory->generation = json_int_at(status, "observedGeneration", -1);
    memory->may_launch = json_bool_at(status, "mayLaunch", false);
    memory->departure_ms = clock_mono_ms();

    /* The brake outlasts a restart, which costs it one early try. */
    memory->failures = (int)json_int_at(status, "launchFailures.count", 0);
    memory->failed_rounds = (unsigned)json_int_at(status, "launchFailures.rounds", 0);
    memory->last_failure = xstrdup(json_string_at(status, "launchFailures.message"));
    memory->newest_ready_ms = timestamp_or_zero(json_string_at(status, "launchFailures.after"));
    return memory;
}

struct fleet_memory *fleet_memory_for(struct controller *ctl, const struct fleet *fleet)
{
    LOCK(&ctl->mutex);
    struct map_entry *entry = map_entry(&ctl->fleet_memories, fleet->object.key);
    const struct fleet_memory *known = entry->value;
    if (!known || !text_equal(known->uid, fleet->object.uid)) {
        fleet_memory_free(entry->value);
        entry->value = memory_new(fleet);
    }
    return entry->value;
}

void fleet_memory_forget(struct controller *ctl, const char *key)
{
    LOCK(&ctl->mutex);
    fleet_memory_free(map_remove(&ctl->fleet_memories, key));
    map_remove(&ctl->over_budget, key);
    free(map_remove(&ctl->firewalls, key));
}

void fleet_memory_free(void *value)
{
    struct fleet_memory *memory = value;
    if (!memory)
        return;
    free(memory->uid);
    free(memory->last_failure);
    map_clear(&memory->vacated);
    strlist_clear(&memory->backends);
    free(memory->last_removal);
    free(memory);
}

static void release_brake(struct fleet_memory *memory)
{
    memory->failures = 0;
    memory->failed_rounds = 0;
    memory->needs_whole_group = false;
    memory->not_before_ms = 0;
    text_replace(&memory->last_failure, NULL);
}

void fleet_memory_end_shortage(struct fleet_memory *memory)
{
    memory->shortage.reason = NULL;
    memory->shortage_rounds = 0;
    memory->next_round_ms = 0;
}

void fleet_memory_notice_changes(struct fleet_memory *memory, const struct fleet *fleet,
                                 uint64_t inputs)
{
    bool is_new_spec = memory->generation != fleet->object.generation;
    if (!is_new_spec && memory->inputs == inputs)
        return;

    if (memory->shortage.reason)
        memory->forgiven_ms = clock_mono_ms();
    memory->not_before_ms = memory->next_round_ms = 0;
    if (is_new_spec) {
        release_brake(memory);
        fleet_memory_end_shortage(memory);
    }
    memory->generation = fleet->object.generation;
    memory->inputs = inputs;
}

void fleet_memory_notice_ready(struct fleet_memory *memory, int64_t ready_ms)
{
    if (ready_ms <= memory->newest_ready_ms)
        return;
    memory->newest_ready_ms = ready_ms;
    release_brake(memory);
    fleet_memory_end_shortage(memory);
}

void fleet_memory_notice_failure(struct fleet_memory *memory, enum failure failure,
                                 const char *message, int64_t began_ms)
{
    bool is_refusal = failure == FAILURE_REFUSED;
    bool is_new_round = memory->failures == 0 || began_ms > memory->last_failure_ms;
    text_replace(&memory->last_failure, message);
    /* A refusal costs nothing, so one round of them counts once. */
    memory->failures += is_new_round || !is_refusal;
    memory->last_failure_ms = clock_mono_ms();

    if (!is_refusal && memory->failures < BRAKE_FAILURES)
        return;
    memory->failed_rounds += is_new_round || memory->failed_rounds == 0;
    memory->not_before_ms =
        clock_mono_ms() +
        (is_refusal ? backoff_ms(memory->failed_rounds, SECOND_MS, LONGEST_REFUSAL_DELAY_MS)
                    : backoff_ms(memory->failed_rounds, FIRST_BOOT_DELAY_MS, HOUR_MS));
}

void fleet_memory_notice_shortage(struct fleet_memory *memory, const struct hindrance *hindrance)
{
    /* The first text stays, so that a request id in it does not rewrite the status each round. */
    if (!text_equal(memory->shortage.reason, hindrance->reason))
        memory->shortage = *hindrance;
    if (!memory->next_round_ms)
        memory->next_round_ms = clock_mono_ms() + backoff_ms(++memory->shortage_rounds, SECOND_MS,
                                                             LONGEST_REFUSAL_DELAY_MS);
}
