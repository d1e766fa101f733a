/* The manifests that -f names, as kubectl finds them. */
#pragma once

#include "base/strlist.h"
#include "kube/object.h"

struct manifest {
    const struct kube_kind *kind; /* Backend, Cluster, Fleet or Secret */
    json_t *json;                 /* with its namespace filled in */
    char *origin;                 /* for messages: "fleets.yaml: Fleet train" */
};

struct manifest_list {
    struct manifest *items;
    size_t len;
};

struct manifest_search {
    const struct strlist *paths; /* files, folders, and - for standard input */
    bool is_recursive;
    const char *namespace;    /* of those that name none */
    bool is_namespace_forced; /* one that names another is an error */
};

/* Other programs' kinds are passed over. Of two manifests for one object, the later counts. */
int manifests_read(const struct manifest_search *search, struct manifest_list *out,
                   struct err *err);
void manifest_list_clear(struct manifest_list *list);
