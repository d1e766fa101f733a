#include "reconcilers/notes.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

#define GONE_MEMORY_MS (10 * MINUTE_MS)

struct stored_note {
    struct note note;
    struct offer *offer;
    char *health_output, *host_key;
};

static struct stored_note *find_or_add(struct controller *ctl, const char *machine_name)
{
    struct map_entry *entry = map_entry(&ctl->notes, machine_name);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(struct stored_note));
    return entry->value;
}

/* NULL once the Instance is gone: a note made after its deletion would never be freed. */
static struct stored_note *note_to_edit(struct controller *ctl, const struct instance *instance)
{
    AUTO(instance)
    struct instance *now = kube_cache_get(ctl->instances.cache, instance->object.key);
    if (!now || !text_equal(now->object.uid, instance->object.uid))
        return NULL;
    return find_or_add(ctl, instance->machine_name);
}

struct note note_get(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->mutex);
    const struct stored_note *stored = map_get(&ctl->notes, instance->machine_name);
    return stored ? stored->note : (struct note){ 0 };
}

void note_made(struct controller *ctl, const char *machine_name, const struct offer *offer)
{
    LOCK(&ctl->mutex);
    struct stored_note *stored = find_or_add(ctl, machine_name);
    stored->note = (struct note){ .made_ms = clock_mono_ms() };
    stored->offer = xreallocarray(stored->offer, 1, sizeof(*offer));
    *stored->offer = *offer;
}

bool note_get_offer(struct controller *ctl, const struct instance *instance, struct offer *offer)
{
    LOCK(&ctl->mutex);
    const struct stored_note *stored = map_get(&ctl->notes, instance->machine_name);
    if (stored && stored->offer)
        *offer = *stored->offer;
    return stored && stored->offer;
}

void note_sent(struct controller *ctl, const struct instance *instance, bool has_sent)
{
    LOCK(&ctl->mutex);
    struct stored_note *stored = note_to_edit(ctl, instance);
    if (stored)
        stored->note.has_sent = has_sent;
}

void note_left_nothing(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->mutex);
    struct stored_note *stored = note_to_edit(ctl, instance);
    if (stored)
        stored->note.left_nothing = true;
}

void note_vacant(struct controller *ctl, const struct instance *instance, bool is_vacant)
{
    LOCK(&ctl->mutex);
    struct stored_note *stored = note_to_edit(ctl, instance);
    if (stored)
        stored->note.is_vacant = is_vacant;
}

void note_sentence(struct controller *ctl, const struct instance *instance, enum sentence sentence)
{
    LOCK(&ctl->mutex);
    struct stored_note *stored = note_to_edit(ctl, instance);
    if (stored)
        stored->note.sentence = sentence;
}

void note_failing(struct controller *ctl, const struct instance *instance, int64_t at_ms)
{
    LOCK(&ctl->mutex);
    struct stored_note *stored = note_to_edit(ctl, instance);
    if (stored)
        stored->note.failing_at_ms = at_ms;
}

bool note_health(struct controller *ctl, const struct instance *instance, enum health health,
                 const char *output, const char *host_key)
{
    LOCK(&ctl->mutex);
    struct stored_note *stored = note_to_edit(ctl, instance);
    if (!stored)
        return false;
    bool is_news = stored->note.health != health || !text_equal(stored->health_output, output);
    stored->note.health = health;
    text_replace(&stored->health_output, output);
    if (host_key)
        text_replace(&stored->host_key, host_key);
    return is_news;
}

void note_get_health(struct controller *ctl, const struct instance *instance, char **output,
                     char **host_key)
{
    LOCK(&ctl->mutex);
    const struct stored_note *stored = map_get(&ctl->notes, instance->machine_name);
    *output = stored ? xstrdup(stored->health_output) : NULL;
    *host_key = stored ? xstrdup(stored->host_key) : NULL;
}

void note_forget(struct controller *ctl, const char *machine_name)
{
    LOCK(&ctl->mutex);
    note_free(map_remove(&ctl->notes, machine_name));
}

void note_forget_launch(struct controller *ctl, const struct instance *instance)
{
    LOCK(&ctl->mutex);
    const struct stored_note *stored = map_get(&ctl->notes, instance->machine_name);
    if (stored && stored->note.sentence == SENTENCE_NONE && stored->note.health == HEALTH_UNASKED)
        note_free(map_remove(&ctl->notes, instance->machine_name));
}

void note_free(void *note)
{
    struct stored_note *stored = note;
    if (!stored)
        return;
    free(stored->offer);
    free(stored->health_output);
    free(stored->host_key);
    free(stored);
}

static void forget_long_gone(struct controller *ctl)
{
    /* The map is in the order of insertion, so the oldest come first. */
    int64_t now_ms = clock_mono_ms();
    while (ctl->gone.first && *(int64_t *)ctl->gone.first->value + GONE_MEMORY_MS < now_ms)
        free(map_remove(&ctl->gone, ctl->gone.first->key));
}

void gone_add(struct controller *ctl, const char *machine_name, const char *id)
{
    AUTO_FREE char *key = xasprintf("%s %s", machine_name, id);
    int64_t *since_ms = xmalloc(sizeof(*since_ms));
    *since_ms = clock_mono_ms();

    LOCK(&ctl->mutex);
    forget_long_gone(ctl);
    free(map_remove(&ctl->gone, key));
    map_put(&ctl->gone, key, since_ms);
}

bool gone_has(struct controller *ctl, const char *machine_name, const char *id)
{
    AUTO_FREE char *key = xasprintf("%s %s", machine_name, id);
    LOCK(&ctl->mutex);
    forget_long_gone(ctl);
    return map_has(&ctl->gone, key);
}
