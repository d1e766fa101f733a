#include "tests/sim/world/watches.h"

#include <assert.h>
#include <stdlib.h>

#include "base/minmax.h"
#include "base/text.h"
#include "kube/watch/watch.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/timeline.h"

struct event {
    const char *type;
    json_t *object;
    int64_t due_mono_ms;
};

struct kube_watch {
    enum stored_kind kind;
    char *namespace, *name, *label; /* each NULL for any */
    struct kube_watch_options options;
    struct kube_reflector *reflector;
    bool must_list;
    int64_t connect_mono_ms; /* NOT_DUE while it is connected */
    int64_t stalled_until_mono_ms;
    struct {
        struct event *items;
        size_t len;
    } events;
    size_t delivered;
};

static struct {
    struct kube_watch **items;
    size_t len;
} watches;
static int64_t lag_ms, broken_until_mono_ms;

void watches_reset(int64_t max_lag_ms)
{
    assert(watches.len == 0);
    free(TAKE(watches.items));
    lag_ms = max_lag_ms;
    broken_until_mono_ms = 0;
}

static bool selects(const struct kube_watch *watch, const json_t *object)
{
    const json_t *metadata = json_object_get(object, "metadata");
    return (!watch->name || text_equal(watch->name, json_string_at(metadata, "name"))) &&
           (!watch->namespace ||
            text_equal(watch->namespace, json_string_at(metadata, "namespace"))) &&
           (!watch->label || json_object_get(json_at(metadata, "labels"), watch->label));
}

void watches_notify(enum stored_kind kind, const char *type, json_t *object)
{
    EACH(at, &watches) {
        struct kube_watch *watch = *at;
        if (watch->kind != kind || !selects(watch, object))
            continue;
        struct event event = { type, json_incref(object),
                               clock_mono_ms() + chance_delay_ms(lag_ms) };
        *PUSH(&watch->events) = event;
    }
}

static void drop_events(struct kube_watch *watch)
{
    EACH(event, &watch->events)
        json_decref(event->object);
    free(TAKE(watch->events.items));
    watch->events.len = watch->delivered = 0;
}

static void set_connected(struct kube_watch *watch, bool connected)
{
    watch->connect_mono_ms =
        connected ? NOT_DUE
                  : max64(clock_mono_ms(), broken_until_mono_ms) + chance_delay_ms(lag_ms);
    kube_reflector_set_connected(watch->reflector, connected);
}

void watches_break(int64_t until_mono_ms, bool can_resume)
{
    broken_until_mono_ms = max64(broken_until_mono_ms, until_mono_ms);
    EACH(watch, &watches) {
        (*watch)->must_list |= !can_resume || chance_percent(50);
        set_connected(*watch, false);
    }
}

void watches_stall(enum stored_kind kind, int64_t duration_ms)
{
    EACH(watch, &watches)
        if ((*watch)->kind == kind)
            (*watch)->stalled_until_mono_ms = clock_mono_ms() + duration_ms;
}

static void list(struct kube_watch *watch)
{
    drop_events(watch);
    watch->must_list = false;
    kube_reflector_begin_list(watch->reflector);
    MAP_EACH(entry, objects_of(watch->kind))
        if (selects(watch, entry->value))
            kube_reflector_listed(watch->reflector, entry->value);
    kube_reflector_end_list(watch->reflector, objects_version());
}

static void reconnect(struct kube_watch *watch)
{
    if (watch->must_list)
        list(watch);
    set_connected(watch, true);
    if (watch->options.on_state)
        watch->options.on_state(watch->options.context);
}

static void deliver(struct kube_watch *watch)
{
    const struct event *event = &watch->events.items[watch->delivered++];
    kube_reflector_event(watch->reflector, event->type, event->object);
    if (watch->delivered == watch->events.len)
        drop_events(watch);
}

static int64_t due_mono_ms(const struct kube_watch *watch)
{
    if (watch->connect_mono_ms != NOT_DUE || watch->events.len == 0)
        return watch->connect_mono_ms;
    return max64(watch->events.items[watch->delivered].due_mono_ms, watch->stalled_until_mono_ms);
}

int64_t watches_next_due_mono_ms(void)
{
    int64_t first_mono_ms = NOT_DUE;
    EACH(watch, &watches)
        first_mono_ms = min64(first_mono_ms, due_mono_ms(*watch));
    return first_mono_ms;
}

void watches_step(void)
{
    size_t first = (size_t)chance_below((int)watches.len);
    for (size_t i = 0; i < watches.len; i++) {
        struct kube_watch *watch = watches.items[(first + i) % watches.len];
        if (due_mono_ms(watch) > clock_mono_ms())
            continue;
        if (watch->connect_mono_ms != NOT_DUE)
            reconnect(watch);
        else if (kube_reflector_is_rewound(watch->reflector))
            watches_break(0, false);
        else
            deliver(watch);
        return;
    }
}

int kube_watcher_start(struct kube_client *client, struct kube_watcher **out, struct err *err)
{
    (void)client;
    (void)err;
    *out = NULL;
    return 0;
}

void kube_watcher_stop(struct kube_watcher *watcher)
{
    (void)watcher;
}

struct kube_watch *kube_watch_add(struct kube_watcher *watcher,
                                  const struct kube_watch_options *options)
{
    (void)watcher;
    const struct kube_selector *selector = &options->selector;
    /* No pod that has ended is stored. */
    bool is_by_name = text_starts_with(selector->fields, "metadata.name=");
    assert(!selector->fields || is_by_name || selector->resource == &kube_pods);
    struct kube_watch *watch = xmalloc(sizeof(*watch));
    *watch = (struct kube_watch){
        .kind = kind_of_plural(selector->resource->plural),
        .namespace = xstrdup(selector->namespace),
        .name = is_by_name ? xstrdup(strchr(selector->fields, '=') + 1) : NULL,
        .label = xstrdup(selector->labels),
        .options = *options,
        .reflector = kube_cache_reflector(options->cache, selector->namespace),
        .must_list = true,
    };
    set_connected(watch, false);
    *PUSH(&watches) = watch;
    return watch;
}

void kube_watch_remove(struct kube_watch *watch)
{
    EACH(at, &watches)
        if (*at == watch)
            *at = watches.items[--watches.len];
    drop_events(watch);
    free(watch->namespace);
    free(watch->name);
    free(watch->label);
    free(watch);
}

int kube_watch_check(struct kube_watch *watch, struct err *err)
{
    (void)watch;
    return clock_mono_ms() < broken_until_mono_ms ? err_set(err, ERR_RETRY, "connection refused")
                                                  : 0;
}

int kube_watch_refresh(struct kube_watch *watch, struct err *err)
{
    if (kube_watch_check(watch, err) < 0)
        return -1;
    list(watch);
    return 0;
}

uint64_t kube_watcher_restarts(struct kube_watcher *watcher)
{
    (void)watcher;
    return 0;
}
