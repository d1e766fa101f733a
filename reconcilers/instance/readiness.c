/* Whether a machine is ready: it runs, has an address, passes its checks and has joined. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/instance/steps.h"
#include "runtime/metrics.h"

enum finding {
    FINDING_GOOD,
    FINDING_BAD,     /* and reported */
    FINDING_UNKNOWN, /* which is no news of a machine that was ready */
};

static const double launch_buckets[] = { 1, 5, 15, 30, 60, 120, 300, 600, 1200, 2400 };
static const struct metric launch_seconds = {
    .name = "gpufleet_launch_duration_seconds",
    .help = "Time from the creation of an Instance until its machine is first ready.",
    .labels = { "namespace", "backend" },
    .buckets = launch_buckets,
    .bucket_count = ARRAY_LEN(launch_buckets),
};

static enum finding report_unready(struct run *run, const char *what, const char *detail)
{
    bool was_ready = instance_was_ready(run->instance);
    run_report(run, was_ready ? PHASE_NOT_READY : PHASE_PROVISIONING,
               was_ready ? REASON_MACHINES_NOT_READY : REASON_PROVISIONING, "%s%s%s", what,
               text_is_empty(detail) ? "" : ": ", text_or(detail, ""));
    if (was_ready && run->fleet && run->fleet->replace_after_ms != NEVER_MS) {
        note_failing(run->ctl, run->instance, run->attempt->observed_ms);
        queue_fleet(run->ctl, run->instance->fleet_key, 0);
    }
    return FINDING_BAD;
}

/* A machine that was ready stays as it is, unless what it had against it is now outdated. */
static enum finding report_unknown(struct run *run, const char *what, const char *detail)
{
    if (!instance_was_ready(run->instance) || run->status.phase <= PHASE_PROVISIONING)
        run_report(run, PHASE_PROVISIONING, REASON_PROVISIONING, "%s%s%s", what,
                   text_is_empty(detail) ? "" : ": ", text_or(detail, ""));
    return FINDING_UNKNOWN;
}

static enum finding judge_state(struct run *run)
{
    const struct machine *machine = &run->attempt->machine;
    switch (machine->state) {
    case MACHINE_RUNNING:
        break;
    case MACHINE_STARTING:
        return report_unready(run, "the machine is starting", machine->message);
    case MACHINE_STOPPED:
        return report_unready(run, "the machine is powered off, and may still be billed",
                              machine->message);
    case MACHINE_PREEMPTED:
    case MACHINE_FAILED:
        return report_unready(run, "the cloud says that the machine has failed", machine->message);
    case MACHINE_ENDING:
        return report_unready(run, "the machine is being deleted, though not by us",
                              machine->message);
    }
    if (machine->launching)
        return report_unready(run, "the launch has steps left", NULL);
    if (text_is_empty(machine->public_address) && text_is_empty(machine->private_address))
        return report_unready(run, "the machine has no address yet", NULL);
    return FINDING_GOOD;
}

static enum finding judge_checks(struct run *run)
{
    if (!run->fleet || !run->fleet->checks)
        return FINDING_GOOD;

    AUTO_FREE char *output = NULL;
    AUTO_FREE char *host_key = NULL;
    note_get_health(run->ctl, run->instance, &output, &host_key);
    if (!run->status.host_key)
        run->status.host_key = TAKE(host_key);

    switch (run->note.health) {
    case HEALTH_PASSING:
        return FINDING_GOOD;
    case HEALTH_FAILING:
        return report_unready(run, "a health check fails", output);
    case HEALTH_UNREACHABLE:
        return report_unknown(run, "the health checks cannot log in", output);
    case HEALTH_UNASKED:
        break;
    }
    queue_health(run->ctl, run->instance, 0);
    return report_unknown(run, "waiting for the health checks", NULL);
}

struct joiner joiner_of(const struct run *run)
{
    return (struct joiner){
        .name = run->instance->machine_name,
        .labels = json_at(run->fleet->spec, "labels"),
        .taints = json_at(run->fleet->spec, "taints"),
        .volumes = &run->fleet->volumes,
        .hardware = run->instance->offer.hardware,
        .boot_timeout_ms = run->fleet->boot_timeout_ms,
    };
}

static enum finding apply_labels(struct run *run)
{
    if (!run->fleet || run->fleet->invalid)
        return FINDING_GOOD;
    struct joiner joiner = joiner_of(run);
    json_auto_t *wanted = json_pack("[O?, O?]", joiner.labels, joiner.taints);
    AUTO_FREE char *digest = fields_digest(wanted);
    if (text_equal(digest, run->attempt->settled_digest))
        return FINDING_GOOD;

    struct err why;
    if (join_settle(run->membership.join, &joiner, &why) < 0) {
        log_warn("cannot apply labels", "instance", run->instance->object.key, "error", why.text);
        return report_unknown(run, "it has joined, but its labels cannot be applied", why.text);
    }
    text_replace(&run->attempt->settled_digest, digest);
    return FINDING_GOOD;
}

static enum finding judge_join(struct run *run)
{
    if (!membership_has_join(&run->membership))
        return FINDING_GOOD;
    if (!run->membership.survey)
        return report_unknown(run, "the Cluster's server cannot be asked", NULL);

    const struct member_report *report =
        map_get(&run->membership.survey->reports, run->instance->machine_name);
    if (!report)
        return report_unready(run, "it has not joined its Cluster", NULL);
    enum finding labelled = apply_labels(run);
    if (!report->ready)
        return report_unready(run, "its Cluster's server says that it is not ready",
                              report->message);

    int gpus = run->instance->offer.hardware.gpu.count;
    if (report->gpus >= 0 && report->gpus < gpus) {
        AUTO_FREE char *count = xasprintf("%d of %d", report->gpus, gpus);
        return report_unready(run, "its Cluster's server sees too few GPUs", count);
    }
    return labelled;
}

bool can_judge_machine(const struct run *run)
{
    return !membership_has_join(&run->membership) || run->membership.survey;
}

static void record_addresses(struct run *run)
{
    const struct machine *machine = &run->attempt->machine;
    text_replace(&run->status.public_address, text_or(machine->public_address, NULL));
    text_replace(&run->status.private_address, text_or(machine->private_address, NULL));

    const char *host = text_or(run->status.public_address, run->status.private_address);
    const char *user = text_or(machine->ssh_user, run->account.backend->driver->ssh_user);
    free(TAKE(run->status.ssh));
    if (!host || !user)
        return;
    bool is_v6 = strchr(host, ':') != NULL;
    if (machine->ssh_port && machine->ssh_port != 22)
        run->status.ssh = xasprintf("ssh://%s@%s%s%s:%d", user, is_v6 ? "[" : "", host,
                                    is_v6 ? "]" : "", machine->ssh_port);
    else
        run->status.ssh = xasprintf("%s@%s", user, host);
}

static void report_ready(struct run *run)
{
    run->status.phase = PHASE_READY;
    readiness_set(&run->status.readiness, STANDING_READY, REASON_READY, "the machine is ready");
    if (run->status.first_ready_ms)
        return;
    run->status.first_ready_ms = clock_wall_ms();
    if (run->instance->taken_back_id)
        return;

    int64_t took_ms = run->note.made_ms ? clock_mono_ms() - run->note.made_ms
                                        : clock_wall_ms() - run->instance->object.created_ms;
    const struct kube_object *backend = &run->account.backend->object;
    metrics_observe(&launch_seconds, (double)took_ms / SECOND_MS,
                    LABELS(backend->namespace, backend->name));
}

void judge_machine(struct run *run)
{
    record_addresses(run);
    if (run->note.failing_at_ms)
        note_failing(run->ctl, run->instance, 0);
    if (judge_state(run) != FINDING_GOOD)
        return;
    enum finding checks = judge_checks(run);
    if (checks == FINDING_BAD || (checks == FINDING_UNKNOWN && !instance_was_ready(run->instance)))
        return;
    if (judge_join(run) == FINDING_GOOD && checks == FINDING_GOOD)
        report_ready(run);
}
