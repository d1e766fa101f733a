#include "reconcilers/fleet/generations.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "reconcilers/state/tasks.h"

/* A record has all the Fleets of a view, so a burst of changes is written once. */
#define WRITE_DELAY_MS SECOND_MS

static const char *task_key_of(const struct view *view)
{
    return text_or(view->namespace, "*");
}

static char *record_key_of(const struct view *view)
{
    return xasprintf("generations %s", task_key_of(view));
}

static void find_in_view(const struct view *view, struct kube_cache *cache, int by_namespace,
                         struct kube_object_list *out)
{
    if (view->namespace)
        kube_cache_find(cache, by_namespace, view->namespace, out);
    else
        kube_cache_all(cache, out);
}

/* By UID. */
static json_t *present_generations(const struct view *view, bool includes_deleted)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    find_in_view(view, view->ctl->fleets.cache, FLEETS_BY_NAMESPACE, &fleets);
    json_t *generations = json_object();
    EACH(object, &fleets) {
        const struct fleet *fleet = as_fleet(*object);
        if (includes_deleted || !fleet->object.deleted_wall_ms)
            json_object_set_new(generations, fleet->object.uid,
                                json_pack("{s:I, s:b}", "generation",
                                          (json_int_t)fleet->object.generation, "keepsData",
                                          fleet->retains || fleet_keeps_volumes(fleet)));
    }
    return generations;
}

static void write_record(const struct view *view)
{
    json_auto_t *generations = present_generations(view, false);
    AUTO_FREE char *text = json_text(generations);
    AUTO_FREE char *key = record_key_of(view);
    store_put(view->ctl->options.store, key, text, strlen(text));
}

/* NULL if there is none. */
static json_t *read_record(const struct view *view)
{
    AUTO_FREE char *key = record_key_of(view);
    AUTO_CLEAR(buf) struct buf text = { 0 };
    json_t *record = NULL;
    struct err ignored;
    if (store_get(view->ctl->options.store, key, &text))
        IGNORE_FAILURE(json_parse(buf_text(&text), text.len, &record, &ignored));
    return record;
}

static bool was_ever_reconciled(const struct view *view)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    find_in_view(view, view->ctl->backends.cache, BACKENDS_BY_NAMESPACE, &backends);
    EACH(backend, &backends)
        if (as_backend(*backend)->was_listed)
            return true;
    return false;
}

static bool may_be_restored(const struct view *view)
{
    /* With a Lease, another replica may have led since the record, or this pod may be new. */
    bool is_only_evidence = !view->ctl->options.leader_gap_ms;
    json_auto_t *record = read_record(view);
    if (!record)
        return is_only_evidence && was_ever_reconciled(view);

    json_auto_t *present = present_generations(view, true);
    const char *uid;
    const json_t *recorded;
    json_object_foreach(record, uid, recorded) {
        const json_t *now = json_object_get(present, uid);
        if (now && json_int_at(now, "generation", 0) < json_int_at(recorded, "generation", 0))
            return true;
        /* Its finalizer may only have been forced off, so this counts only where data is at risk.
         */
        if (!now && is_only_evidence && json_bool_at(recorded, "keepsData", false))
            return true;
    }
    return false;
}

void generations_check(struct controller *ctl)
{
    EACH(view, &ctl->views) {
        if (view->is_led || !kube_cache_is_current(ctl->fleets.cache, view->namespace) ||
            !kube_cache_is_current(ctl->backends.cache, view->namespace))
            continue;
        if (may_be_restored(view)) {
            log_info("the cache cannot rule out a restore of etcd; checking every status");
            ctl->may_be_restored = true;
        }
        write_record(view);
    }
}

void generations_queue_write(struct controller *ctl, const struct kube_object *fleet)
{
    const struct view *view = controller_view(ctl, fleet->namespace);
    /* A Fleet that is gone while the record still has it looks like a restore. */
    int64_t delay_ms = fleet->deleted_wall_ms ? 0 : WRITE_DELAY_MS;
    if (view)
        queue_task(ctl, KIND_ID_FLEET, FLEET_TASK_GENERATIONS,
                   (struct task_request){ .key = task_key_of(view), .delay_ms = delay_ms });
}

int generations_write(struct controller *ctl, const char *key, struct task_result *result)
{
    (void)result;
    write_record(controller_view(ctl, key));
    return 0;
}
