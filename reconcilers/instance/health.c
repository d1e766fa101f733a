/* Runs a machine's health checks over SSH, apart from its reconciler, and notes the result. */
#include "backends/remote/health.h"

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "reconcilers/backend/account.h"
#include "reconcilers/notes.h"
#include "reconcilers/tasks.h"

#define STARTING_INTERVAL_MS (5 * SECOND_MS)

static struct hardware expected_hardware(struct controller *ctl, const struct instance *instance)
{
    /* Only a group that was given a fabric has one. */
    struct hardware hardware = instance->offer.hardware;
    AUTO(placement_group)
    struct placement_group *placed =
        instance->group ? kube_cache_get(ctl->groups.cache, instance->fleet_key) : NULL;
    if (!placed || placed->group.fabric == FABRIC_NONE)
        hardware.fabric = FABRIC_NONE;
    return hardware;
}

static bool check(struct controller *ctl, const struct instance *instance,
                  struct health_request *request)
{
    AUTO_FREE char *last_output = NULL;
    AUTO_FREE char *noted_key = NULL;
    note_get_health(ctl, instance, &last_output, &noted_key);
    request->host_key = text_or(instance->status.host_key, noted_key);
    request->hardware = expected_hardware(ctl, instance);

    AUTO_CLEAR(health_report) struct health_report report = { 0 };
    struct err why;
    if (health_check(request, &report, &why) < 0)
        return note_health(ctl, instance, HEALTH_UNREACHABLE, why.text, NULL);
    return note_health(ctl, instance, report.healthy ? HEALTH_PASSING : HEALTH_FAILING,
                       report.output, report.host_key);
}

int instance_check_health(struct controller *ctl, const char *key, struct task_result *result)
{
    AUTO(instance) struct instance *instance = kube_cache_get(ctl->instances.cache, key);
    if (!instance || instance->object.deleted_ms || !instance_is_ours(instance, ctl->owner))
        return 0;
    AUTO(fleet) struct fleet *fleet = kube_cache_get(ctl->fleets.cache, instance->fleet_key);
    AUTO_CLEAR(account) struct account account = account_get(ctl, instance->backend_key);
    const struct sighting *sighting =
        inventory_find(account.inventory, instance->machine_name, instance_machine_id(instance));

    /* The reconciler asks again when there is something to check. */
    if (!fleet || !fleet->checks || !account.cloud || !sighting ||
        sighting->machine.state != MACHINE_RUNNING) {
        note_health(ctl, instance, HEALTH_UNASKED, NULL, NULL);
        if (fleet && fleet->checks)
            task_again(result, STARTING_INTERVAL_MS);
        return 0;
    }

    struct health_request request = { account.cloud, &sighting->machine, .checks = fleet->checks };
    if (check(ctl, instance, &request))
        queue_instance(ctl, instance);
    int64_t poll_ms = max64(account.backend->poll_ms, SECOND_MS);
    task_again(result,
               instance_was_ready(instance) ? poll_ms : min64(poll_ms, STARTING_INTERVAL_MS));
    return 0;
}
