#include "cmd/plan/runs.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cmd/cli/warn.h"
#include "cmd/client/secret_lookup.h"

/* An edit ends the pause. */
static bool is_paused(const struct run *run)
{
    return run->status.pause_ends_wall_ms > clock_wall_ms() &&
           run->object.generation == run->observed_generation;
}

bool planned_run_fleet(const struct run *run, struct manifest *out)
{
    if (!run->owns_fleet || run_phase_is_final(run->status.phase) || run->object.deleted_wall_ms)
        return false;
    *out = (struct manifest){
        .kind = &fleet_kind,
        .json = run_fleet_manifest(run, run_is_suspended(run) || is_paused(run) ? 0 : run->nodes),
        .origin = xasprintf("the Fleet of Run %s", run->object.name),
    };
    return true;
}

static void check_secret(struct secret_lookup lookup, const struct run *run, const char *name)
{
    AUTO(secret) struct secret *secret = NULL;
    struct err why;
    if (name && secret_lookup_get(lookup, &run->object, name, &secret, &why) < 0 &&
        why.kind == ERR_NOT_FOUND)
        warn_user("Run %s would fail: %s", run->object.name, why.text);
}

void planned_run_check_secrets(struct kube_client *client, const struct applied_objects *applied,
                               const struct run *run)
{
    struct secret_lookup lookup = { client, &applied->secrets };
    if (run_phase_is_final(run->status.phase))
        return;
    check_secret(lookup, run, json_string_at(run->spec, "repo.secretRef.name"));
    JSON_EACH(variable, json_at(run->spec, "env"))
        check_secret(lookup, run, json_string_at(variable, "secretKeyRef.name"));
    JSON_EACH(reference, json_at(run->spec, "imagePullSecrets"))
        check_secret(lookup, run, json_string_at(reference, "name"));
}

static char *outlook(const struct applied_objects *applied, const struct run *run)
{
    const char *fleet = kube_key_name(run->fleet_key), *s = run->nodes == 1 ? "" : "s";
    if (run_phase_is_final(run->status.phase))
        return xstrdup("has finished, so nothing runs; delete it to run it again");
    if (run_is_suspended(run))
        return xstrdup("is suspended, and holds no machine");
    if (run->status.stage)
        return xasprintf("goes on, on %d machine%s of Fleet %s", run->nodes, s, fleet);
    if (is_paused(run))
        return xasprintf("could get only some of its machines, and rents none until %s",
                         timestamp_format(run->status.pause_ends_wall_ms).text);
    if (run->owns_fleet)
        return xasprintf("rents %d machine%s as Fleet %s, until it ends", run->nodes, s, fleet);
    const struct fleet *shared = as_fleet(objects_find(&applied->fleets, run->fleet_key));
    if (shared && run_needs_other_image(run, shared))
        return xasprintf("would fail: its image is not the container.image of Fleet %s", fleet);
    return xasprintf("queues for %d machine%s of Fleet %s%s", run->nodes, s, fleet,
                     shared ? "" : ", which does not exist");
}

json_t *planned_runs_to_json(const struct applied_objects *applied)
{
    json_t *list = json_array();
    EACH(object, &applied->runs) {
        const struct run *run = as_run(*object);
        AUTO_FREE char *message = outlook(applied, run);
        json_array_append_new(list, json_pack("{s:s, s:s, s:i, s:s, s:s}", "namespace",
                                              run->object.namespace, "name", run->object.name,
                                              "nodes", run->nodes, "fleet",
                                              kube_key_name(run->fleet_key), "message", message));
    }
    return list;
}

void planned_runs_write(const struct applied_objects *applied, struct buf *out)
{
    EACH(object, &applied->runs) {
        const char *key = (*object)->key;
        AUTO_FREE char *message = outlook(applied, as_run(*object));
        AUTO_FREE char *line = xasprintf("Run %s %s", key, message);
        text_make_printable(line);
        buf_printf(out, "%s\n\n", line);
    }
}
