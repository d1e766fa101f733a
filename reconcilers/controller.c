#include "reconcilers/controller.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/hosts.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/account.h"
#include "reconcilers/backend/records.h"
#include "reconcilers/cluster/membership.h"
#include "reconcilers/crds.h"
#include "reconcilers/fleet/memory.h"
#include "reconcilers/instance/attempt.h"
#include "reconcilers/ledger.h"
#include "reconcilers/notes.h"
#include "reconcilers/refusals.h"
#include "reconcilers/secrets.h"
#include "reconcilers/tasks.h"
#include "reconcilers/triggers.h"

static struct kube_table table_new(struct controller *ctl, const struct kube_kind *kind,
                                   kube_cache_handler *handler)
{
    return (struct kube_table){ ctl->options.client, kube_cache_new(kind, handler, ctl) };
}

static void watch(struct controller *ctl, struct kube_table table, const struct kube_kind *kind,
                  const char *labels)
{
    const struct strlist *namespaces = &ctl->options.policy->namespaces;
    for (size_t i = 0; i == 0 || i < namespaces->len; i++) {
        struct kube_watch_options options = {
            .selector = { kind->resource, namespaces->len ? namespaces->items[i] : NULL, labels },
            .cache = table.cache,
        };
        *PUSH(&ctl->watches) = kube_watch_add(ctl->options.watcher, &options);
    }
}

struct controller *controller_new(const struct controller_options *options)
{
    struct controller *ctl = xcalloc(1, sizeof(*ctl));
    ctl->options = *options;
    ctl->owner = options->policy->owner;
    pthread_mutex_init(&ctl->mutex, NULL);
    ctl->queue = queue_new(ctl, options->workers);
    ctl->ledger = ledger_new();
    ctl->refusals = refusals_new();
    ctl->secrets = secrets_new(ctl);

    /* Handlers read other caches, so all of them exist before any is fed. */
    ctl->backends = table_new(ctl, &backend_kind, backend_changed);
    ctl->fleets = table_new(ctl, &fleet_kind, fleet_changed);
    ctl->instances = table_new(ctl, &instance_kind, instance_changed);
    ctl->groups = table_new(ctl, &placement_group_kind, group_changed);
    ctl->clusters = table_new(ctl, &cluster_kind, cluster_changed);
    ctl->host_lists = table_new(ctl, &host_list_kind, host_list_changed);
    watch(ctl, ctl->instances, &instance_kind, NULL);
    watch(ctl, ctl->backends, &backend_kind, NULL);
    watch(ctl, ctl->fleets, &fleet_kind, NULL);
    watch(ctl, ctl->groups, &placement_group_kind, NULL);
    watch(ctl, ctl->clusters, &cluster_kind, NULL);
    watch(ctl, ctl->host_lists, &host_list_kind, LABEL_FLEET);
    return ctl;
}

void controller_free(struct controller *ctl)
{
    if (!ctl)
        return;
    EACH(watched, &ctl->watches)
        kube_watch_remove(*watched);
    free(ctl->watches.items);
    secrets_free(ctl->secrets);

    map_clear_with(&ctl->accounts, account_state_free);
    map_clear_with(&ctl->attempts, attempt_free);
    map_clear_with(&ctl->fleet_memories, fleet_memory_free);
    map_clear_with(&ctl->memberships, membership_state_free);
    map_clear_with(&ctl->notes, note_free);
    map_clear_with(&ctl->gone, free);
    map_clear(&ctl->over_budget);
    map_clear_with(&ctl->firewalls, free);

    kube_cache_free(ctl->backends.cache);
    kube_cache_free(ctl->fleets.cache);
    kube_cache_free(ctl->instances.cache);
    kube_cache_free(ctl->groups.cache);
    kube_cache_free(ctl->clusters.cache);
    kube_cache_free(ctl->host_lists.cache);
    refusals_free(ctl->refusals);
    ledger_free(ctl->ledger);
    queue_free(ctl->queue);
    pthread_mutex_destroy(&ctl->mutex);
    free(ctl);
}

struct queue *controller_queue(struct controller *ctl)
{
    return ctl->queue;
}

static bool is_view_live(struct controller *ctl)
{
    return kube_cache_is_current(ctl->backends.cache) && kube_cache_is_current(ctl->fleets.cache) &&
           kube_cache_is_current(ctl->instances.cache) &&
           kube_cache_is_current(ctl->groups.cache) && kube_cache_is_current(ctl->clusters.cache);
}

int controller_check_watches(struct controller *ctl, struct err *err)
{
    if (is_view_live(ctl) && kube_cache_is_current(ctl->host_lists.cache))
        return 0;
    EACH(watched, &ctl->watches)
        if (kube_watch_check(*watched, err) < 0)
            return -1;
    return err_set(err, ERR_RETRY, "still listing objects from the API server");
}

int controller_check_crds(struct controller *ctl, struct err *err)
{
    return crds_check_version(ctl->options.client, err);
}

bool controller_is_leading(struct controller *ctl)
{
    return ctl->leading_since_ms &&
           (!ctl->options.is_leader || ctl->options.is_leader(ctl->options.context));
}

int controller_may_act(void *context, struct err *err)
{
    if (!controller_is_leading(context))
        return err_set(err, ERR_RETRY, "this process does not hold the Lease");
    if (!is_view_live(context))
        return err_set(err, ERR_RETRY, "the API server is away");
    return 0;
}

static void queue_all(struct controller *ctl, struct kube_table table,
                      void (*queue)(struct controller *, const char *, int64_t))
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list all = { 0 };
    kube_cache_all(table.cache, &all);
    EACH(object, &all)
        queue(ctl, (*object)->key, 0);
}

int controller_lead(struct controller *ctl, struct err *err)
{
    EACH(watched, &ctl->watches)
        if (ctl->options.is_leader && kube_watch_refresh(*watched, err) < 0)
            return -1;
    records_prune(ctl);
    ctl->leading_since_ms = clock_mono_ms();

    queue_all(ctl, ctl->backends, queue_backend);
    queue_all(ctl, ctl->clusters, queue_cluster);
    queue_all(ctl, ctl->fleets, queue_fleet);

    AUTO_CLEAR(kube_object_list) struct kube_object_list groups = { 0 };
    kube_cache_all(ctl->groups.cache, &groups);
    EACH(object, &groups)
        queue_group(ctl, (const struct placement_group *)*object);

    /* A ready machine needs nothing until its cloud has been listed. */
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_all(ctl->instances.cache, &instances);
    EACH(object, &instances) {
        const struct instance *instance = (const struct instance *)*object;
        if (instance->status.phase != PHASE_READY || instance->object.deleted_ms)
            queue_instance(ctl, instance);
    }
    return 0;
}
