#include "reconcilers/crds.h"

#include "base/json.h"
#include "base/text.h"
#include "kube/api.h"
#include "reconcilers/api/names.h"

#define HOW_TO_INSTALL "run `kubectl apply --server-side -f crds`, or upgrade the chart"

static const char *const names[] = {
    "fleets." API_GROUP,   "instances." API_GROUP,       "backends." API_GROUP,
    "clusters." API_GROUP, "placementgroups." API_GROUP,
};

/* Leaves *crd NULL if there is none. */
static int read_crd(struct kube_client *client, const char *name, json_t **crd, struct err *err)
{
    struct kube_ref ref = { .resource = &kube_crds, .name = name };
    if (kube_get_metadata(client, ref, crd, err) < 0 && err->kind != ERR_NOT_FOUND)
        return err_wrap(err, "read the CRD %s", name);
    return 0;
}

int crds_check_version(struct kube_client *client, struct err *err)
{
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        json_auto_t *crd = NULL;
        if (read_crd(client, names[i], &crd, err) < 0)
            return -1;
        if (!crd)
            return err_set(err, ERR_NOT_FOUND, "the CRD %s is missing; " HOW_TO_INSTALL, names[i]);

        const json_t *mark =
            json_object_get(json_at(crd, "metadata.annotations"), ANNOTATION_SCHEMA);
        int64_t version;
        if (!text_to_int(json_string_value(mark), &version) || version < SCHEMA_VERSION)
            return err_set(err, ERR_INVALID,
                           "the CRD %s is older than this controller; " HOW_TO_INSTALL, names[i]);
    }
    return 0;
}

int crds_are_going(struct kube_client *client, bool *going, struct err *err)
{
    bool any = false;
    for (size_t i = 0; i < ARRAY_LEN(names) && !any; i++) {
        json_auto_t *crd = NULL;
        if (read_crd(client, names[i], &crd, err) < 0)
            return -1;
        any = !crd || json_at(crd, "metadata.deletionTimestamp");
    }
    *going = any;
    return 0;
}
