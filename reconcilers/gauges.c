/* The gauges: present state, read from the caches when it is asked for. Only the leader has them.
 */
#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/ledger.h"
#include "reconcilers/state.h"
#include "runtime/metrics.h"

#define MICROS 1e6

struct gauge {
    struct metric metric;
    double (*read)(struct controller *ctl, const struct kube_object *object);
};

static double count_instances(struct controller *ctl, const struct kube_object *fleet,
                              bool (*counts)(const struct instance *instance))
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, fleet->key, &instances);
    int count = 0;
    EACH(instance, &instances)
        count += counts((const struct instance *)*instance);
    return count;
}

static bool is_delete_failing(const struct instance *instance)
{
    return text_equal(instance->status.readiness.reason, REASON_DELETE_FAILING);
}

static bool is_drain_held(const struct instance *instance)
{
    return instance->status.phase == PHASE_DRAINING && !is_delete_failing(instance);
}

static double fleet_cost(struct controller *ctl, const struct kube_object *fleet)
{
    return (double)ledger_totals(ctl->ledger, LEVEL_FLEET, fleet->key).cost / MICROS;
}

static double fleet_wanted(struct controller *ctl, const struct kube_object *object)
{
    (void)ctl;
    const struct fleet *fleet = (const struct fleet *)object;
    return object->deleted_ms || fleet_is_expired(fleet, clock_wall_ms()) ? 0 : fleet->nodes;
}

static double fleet_ready(struct controller *ctl, const struct kube_object *fleet)
{
    (void)ctl;
    return ((const struct fleet *)fleet)->reported.readiness.standing == STANDING_READY;
}

static double fleet_failing_deletes(struct controller *ctl, const struct kube_object *fleet)
{
    return count_instances(ctl, fleet, is_delete_failing);
}

static double fleet_held_drains(struct controller *ctl, const struct kube_object *fleet)
{
    return count_instances(ctl, fleet, is_drain_held);
}

static double backend_cost(struct controller *ctl, const struct kube_object *backend)
{
    return (double)ledger_totals(ctl->ledger, LEVEL_BACKEND, backend->key).cost / MICROS;
}

static double backend_ready(struct controller *ctl, const struct kube_object *backend)
{
    (void)ctl;
    return ((const struct backend *)backend)->reported.readiness.standing == STANDING_READY;
}

static double backend_orphans(struct controller *ctl, const struct kube_object *backend)
{
    (void)ctl;
    return json_number_at(((const struct backend *)backend)->reported.status, "orphanCount", 0);
}

static double backend_orphan_cost(struct controller *ctl, const struct kube_object *backend)
{
    (void)ctl;
    return json_number_at(((const struct backend *)backend)->reported.status, "orphanHourlyCost",
                          0);
}

#define GAUGE(label, metric_name, text, reader)                                                    \
    {                                                                                              \
        { .name = (metric_name), .help = (text), .labels = { "namespace", label } }, reader        \
    }

static const struct gauge fleet_gauges[] = {
    GAUGE("fleet", "gpufleet_fleet_hourly_cost_dollars",
          "What the Fleet's machines cost an hour, at launch prices.", fleet_cost),
    GAUGE("fleet", "gpufleet_fleet_desired_machines", "How many machines the Fleet wants.",
          fleet_wanted),
    GAUGE("fleet", "gpufleet_fleet_ready", "Whether the Fleet is Ready.", fleet_ready),
    GAUGE("fleet", "gpufleet_fleet_failing_deletes",
          "Machines whose deletion is failing, and that may still be billed.",
          fleet_failing_deletes),
    GAUGE("fleet", "gpufleet_fleet_held_drains", "Machines whose drain is held up.",
          fleet_held_drains),
};

static const struct gauge backend_gauges[] = {
    GAUGE("backend", "gpufleet_backend_hourly_cost_dollars",
          "What the Backend's Instances cost an hour, at launch prices.", backend_cost),
    GAUGE("backend", "gpufleet_backend_ready", "Whether the Backend is Ready.", backend_ready),
    GAUGE("backend", "gpufleet_backend_orphans",
          "Machines with our owner mark that nothing accounts for.", backend_orphans),
    GAUGE("backend", "gpufleet_backend_orphan_hourly_cost_dollars",
          "What the Backend's orphans cost an hour.", backend_orphan_cost),
};

static void write_gauge(struct controller *ctl, const struct gauge *gauge,
                        const struct kube_object_list *objects, struct buf *out)
{
    metrics_write_header(out, &gauge->metric, "gauge");
    EACH(object, objects)
        metrics_write_sample(out, &gauge->metric, gauge->read(ctl, *object),
                             LABELS((*object)->namespace, (*object)->name));
}

static void write_phases(struct controller *ctl, const struct kube_object_list *fleets,
                         struct buf *out)
{
    static const struct metric machines = {
        .name = "gpufleet_fleet_machines",
        .help = "The Fleet's Instances, by phase.",
        .labels = { "namespace", "fleet", "phase" },
    };
    metrics_write_header(out, &machines, "gauge");
    EACH(fleet, fleets) {
        AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
        kube_cache_find(ctl->instances.cache, INSTANCES_BY_FLEET, (*fleet)->key, &instances);
        int counts[PHASE_COUNT] = { 0 };
        EACH(instance, &instances)
            counts[((const struct instance *)*instance)->status.phase]++;
        for (int phase = 0; phase < PHASE_COUNT; phase++)
            metrics_write_sample(out, &machines, counts[phase],
                                 LABELS((*fleet)->namespace, (*fleet)->name, phase_name(phase)));
    }
}

void controller_write_metrics(struct controller *ctl, struct buf *out)
{
    /* With a standby's too, a sum over all pods would count each machine twice. */
    if (!ctl->leading_since_ms)
        return;

    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    kube_cache_all(ctl->fleets.cache, &fleets);
    for (size_t i = 0; i < ARRAY_LEN(fleet_gauges); i++)
        write_gauge(ctl, &fleet_gauges[i], &fleets, out);
    write_phases(ctl, &fleets, out);

    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    kube_cache_all(ctl->backends.cache, &backends);
    for (size_t i = 0; i < ARRAY_LEN(backend_gauges); i++)
        write_gauge(ctl, &backend_gauges[i], &backends, out);
}
