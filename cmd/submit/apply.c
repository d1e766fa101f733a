#include "cmd/submit/apply.h"

#include "base/json.h"
#include "base/text.h"
#include "cmd/client/lookup.h"
#include "reconcilers/api/run.h"

static MUST_CHECK int apply(struct kube_client *client, const struct manifest *manifest,
                            bool is_dry_run, json_t **out, struct err *err)
{
    AUTO_FREE char *path = kube_path((struct kube_ref){
        manifest->kind->resource, json_string_at(manifest->json, "metadata.namespace"),
        json_string_at(manifest->json, "metadata.name"), NULL });
    /* As with `kubectl apply`, the file overrides whatever else has set one of its fields. */
    AUTO_FREE char *target = xasprintf("%s?fieldManager=gpufleet-submit&force=true%s", path,
                                       is_dry_run ? "&dryRun=All" : "");
    struct kube_request request = { "PATCH", target, manifest->json,
                                    .content_type = "application/apply-patch+yaml" };
    if (kube_call(client, &request, out, err) == 0)
        return 0;
    manifest_trim_error(err);
    return err_wrap(err, "%s", manifest->origin);
}

static MUST_CHECK int check_run(struct kube_client *client, const struct manifest *manifest,
                                bool *had_finished, struct err *err)
{
    json_auto_t *checked = NULL;
    if (apply(client, manifest, true, &checked, err) < 0)
        return -1;
    AUTO(run) struct run *run = kube_object_decode(&run_kind, checked);
    if (!run)
        return err_set(err, ERR_UNKNOWN, "the reply is not a Run");
    if (run->object.deleted_wall_ms)
        return err_set(err, ERR_CONFLICT, "%s: an earlier Run of that name is still being deleted",
                       manifest->origin);
    *had_finished = run_phase_is_final(run->status.phase);
    return run->invalid ? err_set(err, ERR_INVALID, "%s: %s", manifest->origin, run->invalid) : 0;
}

static bool is_same_at(const json_t *a, const json_t *b, const char *path)
{
    return json_at(a, path) ? json_equal(json_at(a, path), json_at(b, path)) : !json_at(b, path);
}

/* Another Run may yet read its files. The submitted one would show the result of the old ones. */
static bool depends_on_files(const struct run *run, const struct manifest *submitted)
{
    if (text_equal(run->object.name, json_string_at(submitted->json, "metadata.name")))
        return run->status.attempts > 0;
    return !run_phase_is_final(run->status.phase) && !run->object.deleted_wall_ms;
}

static MUST_CHECK int check_files(struct kube_client *client, const struct manifest *config_map,
                                  const struct manifest *submitted, struct err *err)
{
    struct kube_ref ref = { &kube_config_maps,
                            json_string_at(config_map->json, "metadata.namespace"),
                            json_string_at(config_map->json, "metadata.name"), NULL };
    json_auto_t *before = NULL, *after = NULL;
    if (kube_get(client, ref, &before, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : err_wrap(err, "%s", config_map->origin);
    if (apply(client, config_map, true, &after, err) < 0)
        return -1;
    if (is_same_at(before, after, "data") && is_same_at(before, after, "binaryData"))
        return 0;

    AUTO_CLEAR(kube_object_list) struct kube_object_list runs = { 0 };
    if (lookup_all(client, &run_kind, ref.namespace, NULL, &runs, err) < 0)
        return -1;
    EACH(object, &runs) {
        const struct run *run = as_run(*object);
        if (text_equal(json_string_at(run->spec, "files.configMap"), ref.name) &&
            depends_on_files(run, submitted))
            return err_set(err, ERR_CONFLICT,
                           "%s: this would change the files of Run %s; give the new Run and its "
                           "ConfigMap names of their own",
                           config_map->origin, run->object.name);
    }
    return 0;
}

static MUST_CHECK int apply_others(struct kube_client *client,
                                   const struct manifest_list *manifests, bool is_dry_run,
                                   struct err *err)
{
    EACH(manifest, manifests)
        if (manifest->kind != &run_kind && apply(client, manifest, is_dry_run, NULL, err) < 0)
            return -1;
    return 0;
}

int apply_manifests(struct kube_client *client, const struct manifest_list *manifests,
                    const struct manifest *run, bool *had_finished, struct err *err)
{
    if (check_run(client, run, had_finished, err) < 0 ||
        apply_others(client, manifests, true, err) < 0)
        return -1;
    EACH(manifest, manifests)
        if (manifest->kind->resource == &kube_config_maps &&
            check_files(client, manifest, run, err) < 0)
            return -1;
    if (apply_others(client, manifests, false, err) < 0)
        return -1;
    return apply(client, run, false, NULL, err);
}
