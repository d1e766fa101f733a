#include "reconcilers/api/run.h"

#include <stdlib.h>

#include "backends/driver.h"
#include "base/clock.h"
#include "base/pattern.h"
#include "base/text.h"
#include "reconcilers/api/container.h"
#include "reconcilers/api/names.h"

#define DEFAULT_RETRY_LIMIT 3
#define DEFAULT_GRACE_MS (30 * SECOND_MS)

/* Stored on machines, so that a new cluster finds its attempts. Only fields with no default. */
static char *identity_of(const struct run *run)
{
    json_auto_t *work = json_pack(
        "[i, s?, s?, s?, s?, s?, s?]", run->nodes, run->image, run->command,
        json_string_at(run->spec, "repo.url"), json_string_at(run->spec, "repo.ref"),
        json_string_at(run->spec, "files.configMap"), json_string_at(run->spec, "workingDir"));
    json_array_append(work, json_at(run->spec, "env"));
    AUTO_FREE char *digest = fields_digest(work);
    return xasprintf("%s/%s", run->object.name, digest);
}

static void read_plain_fields(struct run *run)
{
    const json_t *spec = run->spec;
    const char *borrowed = json_string_at(spec, "fleet"),
               *order = json_string_at(spec, "startOrder");
    AUTO_FREE char *owned = xasprintf("run-%s", run->object.name);
    run->owns_fleet = text_is_empty(borrowed);
    run->fleet_key = neighbour_key(&run->object, text_or(borrowed, owned));
    run->nodes = (int)json_int_at(spec, "nodes", 1);
    run->priority = (int)json_int_at(spec, "priority", 0);
    run->retry_limit = (int)json_int_at(spec, "retry.limit", DEFAULT_RETRY_LIMIT);
    run->retries_on_error = json_bool_at(spec, "retry.onError", false);
    run->image = text_or(json_string_at(spec, "image"), NULL);
    run->command = text_or(json_string_at(spec, "command"), NULL);
    run->stops_with_master = text_equal(json_string_at(spec, "stopWhen"), "MasterDone");
    run->suspend = json_bool_at(spec, "suspend", false);
    if (text_equal(order, "MasterFirst"))
        run->start_order = START_MASTER_FIRST;
    if (text_equal(order, "WorkersFirst"))
        run->start_order = START_WORKERS_FIRST;
}

static MUST_CHECK int parse_durations(struct run *run, struct err *err)
{
    run->max_duration_ms = run->idle_timeout_ms = NEVER_MS;
    run->grace_ms = DEFAULT_GRACE_MS;
    if (field_duration(run->spec, "maxDuration", &run->max_duration_ms, err) < 0 ||
        field_duration(run->spec, "idleTimeout", &run->idle_timeout_ms, err) < 0 ||
        field_duration(run->spec, "keepFailed", &run->keep_failed_ms, err) < 0 ||
        field_duration(run->spec, "terminationGracePeriod", &run->grace_ms, err) < 0)
        return -1;
    if (run->max_duration_ms == 0 || run->idle_timeout_ms == 0)
        return err_set(err, ERR_INVALID, "%s: must be longer than 0; leave it out for no limit",
                       run->max_duration_ms ? "idleTimeout" : "maxDuration");
    return 0;
}

/* Git's errors quote the URL, and they reach the status and Events. */
static bool has_password(const char *url)
{
    return text_matches_regex(url, "^[a-z]+://[^/@]*:[^/@]*@");
}

static MUST_CHECK int check_machines(const struct run *run, struct err *err)
{
    json_auto_t *manifest = run_fleet_manifest(run, run->nodes);
    AUTO(fleet) struct fleet *fleet = kube_object_decode(&fleet_kind, manifest);
    return fleet->invalid ? err_set(err, ERR_INVALID, "machines.%s", fleet->invalid) : 0;
}

static MUST_CHECK int check(struct run *run, struct err *err)
{
    const char *url = json_string_at(run->spec, "repo.url");
    if (parse_durations(run, err) < 0 || json_refuse_nul(run->spec, "", err) < 0)
        return -1;
    if (run->image && image_check_name("image", run->image, err) < 0)
        return -1;
    if (url && has_password(url))
        return err_set(err, ERR_INVALID,
                       "repo.url: holds a password; put it in a Secret, and name that in "
                       "repo.secretRef");
    return run->owns_fleet ? check_machines(run, err) : 0;
}

static void decode(struct kube_object *object, const json_t *json)
{
    struct run *run = (struct run *)object;
    run->spec = json_at(json, "spec") ? json_incref(json_at(json, "spec")) : json_object();
    run->status = run_status_decode(json_at(json, "status"));
    run->labels = labels_text(json);
    run->observed_generation = json_int_at(json, "status.observedGeneration", -1);
    const json_t *wake = json_object_get(json_at(json, "metadata.annotations"), ANNOTATION_WAKE);
    run->wake = xstrdup(text_or(json_string_value(wake), ""));
    read_plain_fields(run);
    run->identity = identity_of(run);
    struct err err;
    if (check(run, &err) < 0)
        run->invalid = xstrdup(err.text);
}

static void clear(struct kube_object *object)
{
    struct run *run = (struct run *)object;
    json_decref(run->spec);
    free(run->invalid);
    free(run->labels);
    free(run->identity);
    free(run->fleet_key);
    free(run->wake);
    run_status_clear(&run->status);
}

/* Finished Runs pile up, and would otherwise slow down every look at their Fleet's queue. */
static const char *by_fleet(const struct kube_object *object)
{
    const struct run *run = as_run(object);
    return run->status.stage || !run_phase_is_final(run->status.phase) ? run->fleet_key : NULL;
}

static const char *by_owned_fleet(const struct kube_object *object)
{
    return as_run(object)->owns_fleet ? as_run(object)->fleet_key : NULL;
}

static const char *by_named_fleet(const struct kube_object *object)
{
    return as_run(object)->fleet_key;
}

const struct kube_kind run_kind = {
    .resource = &(const struct kube_resource){ API_VERSION, "Run", "runs" },
    .size = sizeof(struct run),
    .decode = decode,
    .clear = clear,
    .indexes = { [RUNS_BY_FLEET] = by_fleet,
                 [RUNS_BY_OWNED_FLEET] = by_owned_fleet,
                 [RUNS_BY_NAMED_FLEET] = by_named_fleet },
};

bool run_is_suspended(const struct run *run)
{
    return run->suspend ||
           (run->status.is_idle && text_equal(text_or(run->status.wake, ""), run->wake));
}

bool run_is_waiting(const struct run *run)
{
    return !run->status.stage && !run_phase_is_final(run->status.phase) && !run->invalid &&
           !run->object.deleted_wall_ms && !run_is_suspended(run);
}

bool run_is_in_line(const struct run *run)
{
    return run_is_waiting(run) &&
           !text_equal(run->status.conditions.reason, REASON_MACHINE_UNREACHABLE);
}

bool run_needs_other_image(const struct run *run, const struct fleet *fleet)
{
    return !run->owns_fleet && run->status.attempts == 0 && run->image && fleet->container_image &&
           !text_equal(run->image, fleet->container_image);
}

bool run_rank_is_on(const struct run *run, int rank, const struct instance *instance)
{
    const struct run_ranks *ranks = &run->status.ranks;
    return instance && rank >= 0 && (size_t)rank < ranks->len &&
           text_equal(ranks->items[rank].machine, instance->machine_name);
}

int run_rank_of(const struct run *run, const struct instance *instance)
{
    for (int rank = 0; (size_t)rank < run->status.ranks.len; rank++)
        if (run_rank_is_on(run, rank, instance))
            return rank;
    return -1;
}

struct rank_address run_rank_address(const struct run *run, const struct instance *instance,
                                     const struct backend *backend)
{
    const struct driver *driver = backend ? backend->driver : NULL;
    const char *id = text_or(instance_machine_id(instance), "");
    return (struct rank_address){
        .claim = rank_claim(run->identity, run->status.attempts),
        .directory = driver && driver->machine_directory
                         ? driver->machine_directory(instance->machine_name, id)
                         : NULL,
    };
}

/* Those three fields are about the machine around the container, so they ask for a real one. */
static bool may_rent_containers(const struct run *run, const json_t *machines)
{
    return run->image && !json_at(machines, "image") && !json_at(machines, "setup") &&
           !json_at(machines, "ingress.0");
}

json_t *run_fleet_manifest(const struct run *run, int nodes)
{
    const json_t *machines = json_at(run->spec, "machines");
    json_t *spec = json_is_object(machines) ? json_deep_copy(machines) : json_object();
    json_object_set_new(spec, "nodes", json_integer(nodes));
    if (run->nodes > 1 && !json_at(spec, "placement"))
        json_set_text(spec, "placement", "Cluster");
    if (may_rent_containers(run, machines))
        json_object_set_new(spec, "container",
                            json_pack("{s:s, s:O*}", "image", run->image, "imagePullSecrets",
                                      json_at(run->spec, "imagePullSecrets")));
    return json_pack("{s:s, s:s, s:{s:s*, s:s, s:{s:s}}, s:o}", "apiVersion", API_VERSION, "kind",
                     fleet_kind.resource->kind, "metadata", "namespace", run->object.namespace,
                     "name", kube_key_name(run->fleet_key), "labels", LABEL_RUN, run->object.name,
                     "spec", spec);
}
