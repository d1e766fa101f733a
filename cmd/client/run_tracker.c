#include "cmd/client/run_tracker.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/cli/offer_view.h"
#include "cmd/cli/warn.h"
#include "reconcilers/api/names.h"

#define MIN_PAUSE_MS 100

int run_tracker_open(struct kube_client *client, const char *namespace, const char *name,
                     struct run_tracker *out, struct err *err)
{
    struct kube_object *run = NULL;
    if (!namespace)
        return err_set(err, ERR_INVALID, "name the Run's namespace with -n");
    if (lookup_one(client, &run_kind, namespace, name, &run, err) < 0)
        return -1;
    *out = (struct run_tracker){ client, (struct run *)run, .changed_mono_ms = clock_mono_ms() };
    return 0;
}

void run_tracker_clear(struct run_tracker *tracker)
{
    kube_object_unref(tracker->run);
    free(tracker->last_said);
    strlist_clear(&tracker->shown_machines);
}

int run_tracker_refresh(struct run_tracker *tracker, struct err *err)
{
    const struct kube_object *known = &tracker->run->object;
    AUTO(kube_object) struct kube_object *found = NULL;
    if (lookup_one(tracker->client, &run_kind, known->namespace, known->name, &found, err) < 0) {
        if (err->kind == ERR_DENIED)
            return -1;
        if (err->kind != ERR_NOT_FOUND) {
            if (!tracker->is_unreachable)
                warn_user("%s; still trying", err->text);
            tracker->is_unreachable = true;
            return 0;
        }
    }
    if (!found || !text_equal(found->uid, known->uid))
        return err_set(err, ERR_NOT_FOUND, "Run %s has been deleted", known->name);

    tracker->is_unreachable = false;
    if (found->version != known->version)
        tracker->changed_mono_ms = clock_mono_ms();
    kube_object_unref(tracker->run);
    tracker->run = (struct run *)TAKE(found);
    return 0;
}

static void show_offer(const struct instance *instance)
{
    const struct offer *offer = &instance->offer;
    AUTO_CLEAR(strlist) struct strlist facts = { 0 };
    strlist_addf(&facts, "%s: %s %s", instance->object.name, kube_key_name(instance->backend_key),
                 text_or(offer->zones, offer->region));
    strlist_add(&facts, offer->instance_type);
    if (offer->hardware.gpu.count)
        strlist_add(&facts, offer_view_gpu(&offer->hardware.gpu).text);
    offer_view_notes(offer, &facts);
    strlist_addf(&facts, "%s an hour", money_format_short(offer->price).text);
    AUTO_FREE char *line = strlist_join(&facts, ", ");
    text_make_printable(line);
    fprintf(stderr, "%s\n", line);
}

/* From the Instances, since only they say what the controller has really chosen. */
static void show_new_offers(struct run_tracker *tracker)
{
    const struct run *run = tracker->run;
    AUTO_FREE char *labels = run->owns_fleet
                                 ? xasprintf(LABEL_RUN "=%s", run->object.name)
                                 : xasprintf(LABEL_FLEET "=%s", kube_key_name(run->fleet_key));
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    struct err ignored; /* the next report tries again */
    IGNORE_FAILURE(lookup_all(tracker->client, &instance_kind, run->object.namespace, labels,
                              &instances, &ignored));
    EACH(object, &instances) {
        const struct instance *instance = as_instance(*object);
        if (!*instance->owner || strlist_has(&tracker->shown_machines, instance->machine_name) ||
            (!run->owns_fleet && run_rank_of(run, instance) < 0))
            continue;
        strlist_add(&tracker->shown_machines, instance->machine_name);
        show_offer(instance);
    }
}

void run_tracker_report(struct run_tracker *tracker)
{
    const struct run *run = tracker->run;
    const struct run_status *status = &run->status;
    if (run_phase_is_final(status->phase))
        return;
    AUTO_FREE char *line =
        xasprintf("Run %s is %s: %s", run->object.name, run_phase_name(status->phase),
                  text_or(status->conditions.message, "waiting for the controller"));
    text_make_printable(line);
    bool has_changed = !text_equal(line, tracker->last_said);
    if (tracker->shows_offers &&
        (has_changed || (run->owns_fleet && status->phase == RUN_PROVISIONING)))
        show_new_offers(tracker);
    if (has_changed)
        fprintf(stderr, "%s\n", line);
    text_replace(&tracker->last_said, line);
}

int run_tracker_wait(struct run_tracker *tracker, struct err *err)
{
    run_tracker_report(tracker);
    /* One change is soon followed by the next, but a queue can stand for hours. */
    int64_t quiet_ms = clock_mono_ms() - tracker->changed_mono_ms;
    clock_sleep_ms(min64(max64(quiet_ms / 10, MIN_PAUSE_MS), SECOND_MS));
    return run_tracker_refresh(tracker, err);
}

bool run_takes_volumes_along(const struct run *run)
{
    JSON_EACH(volume, json_at(run->spec, "machines.volumes"))
        if (reclaim_policy_of(volume) == RECLAIM_DELETE_WITH_FLEET)
            return true;
    return false;
}

int run_check_rank(const struct run *run, int rank, struct err *err)
{
    if (rank < run->nodes)
        return 0;
    return err_set(err, ERR_INVALID, "Run %s has no rank %d; its last is %d", run->object.name,
                   rank, run->nodes - 1);
}
