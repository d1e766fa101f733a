#include "reconcilers/state/instance_state.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

struct instance_state_entry {
    struct instance_state state;
    bool was_created_here; /* unlike made_mono_ms, this outlasts the launch */
    struct offer *offer;
    char *health_output, *host_key, *configuration;
};

struct instance_states {
    pthread_mutex_t mutex;
    struct map by_machine;
};

static void entry_free(void *value)
{
    struct instance_state_entry *stored = value;
    if (!stored)
        return;
    free(stored->offer);
    free(stored->health_output);
    free(stored->host_key);
    free(stored->configuration);
    free(stored);
}

struct instance_states *instance_states_new(void)
{
    struct instance_states *states = xcalloc(1, sizeof(*states));
    pthread_mutex_init(&states->mutex, NULL);
    return states;
}

void instance_states_free(struct instance_states *states)
{
    if (!states)
        return;
    map_clear_with(&states->by_machine, entry_free);
    pthread_mutex_destroy(&states->mutex);
    free(states);
}

static struct instance_state_entry *find_or_add(struct controller *ctl, const char *machine_name)
{
    struct map_entry *entry = map_entry(&ctl->instance_states->by_machine, machine_name);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(struct instance_state_entry));
    return entry->value;
}

/*
 * Needs the lock. NULL once the Instance is gone: the cache is read under the lock, because an
 * entry that is added after instance_state_forget would never be freed.
 */
static struct instance_state_entry *entry_to_edit(struct controller *ctl,
                                                  const struct instance *instance)
{
    AUTO(instance) struct instance *now = cached_instance(ctl, instance->object.key);
    if (!now || !text_equal(now->object.uid, instance->object.uid))
        return NULL;
    return find_or_add(ctl, instance->machine_name);
}

struct instance_state instance_state_get(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->instance_states->mutex);
    const struct instance_state_entry *stored =
        map_get(&ctl->instance_states->by_machine, instance->machine_name);
    return stored ? stored->state : (struct instance_state){ 0 };
}

void instance_state_set_created(struct controller *ctl, const char *machine_name,
                                const struct offer *offer)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = find_or_add(ctl, machine_name);
    stored->state = (struct instance_state){ .made_mono_ms = clock_mono_ms(), .is_unsent = true };
    stored->was_created_here = true;
    stored->offer = xreallocarray(stored->offer, 1, sizeof(*offer));
    *stored->offer = *offer;
}

bool instance_state_get_offer(struct controller *ctl, const struct instance *instance,
                              struct offer *offer)
{
    LOCK(&ctl->instance_states->mutex);
    const struct instance_state_entry *stored =
        map_get(&ctl->instance_states->by_machine, instance->machine_name);
    if (stored && stored->offer)
        *offer = *stored->offer;
    return stored && stored->offer;
}

void instance_state_set_unsent(struct controller *ctl, const struct instance *instance,
                               bool is_unsent)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.is_unsent = is_unsent && stored->state.made_mono_ms;
}

void instance_state_set_cleaned_up(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.is_cleaned_up = true;
}

void instance_state_set_vacant(struct controller *ctl, const struct instance *instance,
                               bool is_vacant)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.is_vacant = is_vacant;
}

void instance_state_set_to_be_retained(struct controller *ctl, const struct instance *instance,
                                       bool is_to_be_retained)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.is_to_be_retained = is_to_be_retained;
}

void instance_state_set_delete_reason(struct controller *ctl, const struct instance *instance,
                                      enum delete_reason delete_reason)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.delete_reason = delete_reason;
}

void instance_state_set_run_trace(struct controller *ctl, const struct instance *instance,
                                  enum run_trace run_trace)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.run_trace = run_trace;
}

void instance_state_set_flush(struct controller *ctl, const struct instance *instance,
                              enum flush_result flush)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.flush = flush;
}

void instance_state_set_silent(struct controller *ctl, const struct instance *instance,
                               bool is_silent)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.is_silent = is_silent;
}

void instance_state_set_failing(struct controller *ctl, const struct instance *instance,
                                int64_t at_mono_ms)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.failing_at_mono_ms = at_mono_ms;
}

static bool set_health(struct instance_state_entry *stored, enum health_result health,
                       const char *output)
{
    bool has_changed = stored->state.health != health || !text_equal(stored->health_output, output);
    stored->state.health = health;
    text_replace(&stored->health_output, output);
    return has_changed;
}

bool instance_state_set_health(struct controller *ctl, const struct instance *instance,
                               const struct health_report *report)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (!stored)
        return false;
    if (!report)
        return set_health(stored, HEALTH_UNCHECKED, NULL);
    stored->state.startup = report->startup;
    stored->state.hardware_fails = report->hardware_fails;
    text_replace(&stored->host_key, report->host_key);
    return set_health(stored, report->healthy ? HEALTH_PASSING : HEALTH_FAILING, report->output);
}

bool instance_state_set_unreachable(struct controller *ctl, const struct instance *instance,
                                    int64_t tried_mono_ms, const char *why)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (!stored)
        return false;
    if (stored->state.health != HEALTH_UNREACHABLE)
        stored->state.unreachable_since_mono_ms = tried_mono_ms;
    return set_health(stored, HEALTH_UNREACHABLE, why);
}

void instance_state_get_health(struct controller *ctl, const struct instance *instance,
                               char **output, char **host_key)
{
    LOCK(&ctl->instance_states->mutex);
    const struct instance_state_entry *stored =
        map_get(&ctl->instance_states->by_machine, instance->machine_name);
    *output = stored ? xstrdup(stored->health_output) : NULL;
    *host_key = stored ? xstrdup(stored->host_key) : NULL;
}

enum record_match instance_state_compare_configuration(struct controller *ctl,
                                                       const struct instance *instance,
                                                       const char *record)
{
    LOCK(&ctl->instance_states->mutex);
    const struct instance_state_entry *stored =
        map_get(&ctl->instance_states->by_machine, instance->machine_name);
    if (stored && stored->configuration)
        return text_equal(stored->configuration, record) ? RECORD_MATCHES : RECORD_DIFFERS;
    return stored && stored->was_created_here ? RECORD_MATCHES : RECORD_UNVERIFIED;
}

void instance_state_set_configuration(struct controller *ctl, const struct instance *instance,
                                      const char *record)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (!stored)
        return;
    text_replace(&stored->configuration, record);
    stored->state.next_audit_mono_ms = 0;
}

void instance_state_set_next_audit(struct controller *ctl, const struct instance *instance,
                                   int64_t at_mono_ms)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored = entry_to_edit(ctl, instance);
    if (stored)
        stored->state.next_audit_mono_ms = at_mono_ms;
}

void instance_state_forget(struct controller *ctl, const char *machine_name)
{
    LOCK(&ctl->instance_states->mutex);
    entry_free(map_remove(&ctl->instance_states->by_machine, machine_name));
}

void instance_state_forget_launch(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->instance_states->mutex);
    struct instance_state_entry *stored =
        map_get(&ctl->instance_states->by_machine, instance->machine_name);
    if (!stored)
        return;
    stored->state.made_mono_ms = 0;
    stored->state.is_unsent = false;
    free(TAKE(stored->offer));
}

void instance_state_forget_if_idle(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->instance_states->mutex);
    const struct instance_state_entry *stored =
        map_get(&ctl->instance_states->by_machine, instance->machine_name);
    if (stored && stored->state.delete_reason == DELETE_REASON_NONE &&
        stored->state.health == HEALTH_UNCHECKED && !stored->configuration &&
        !stored->state.next_audit_mono_ms && !stored->state.is_to_be_retained &&
        !stored->state.is_silent && stored->state.run_trace == RUN_TRACE_UNASKED)
        entry_free(map_remove(&ctl->instance_states->by_machine, instance->machine_name));
}
