/* Requests to a GPUStack server's REST API, version 2. */
#pragma once

#include <stdatomic.h>

#include "reconcilers/join/method.h"

struct gpustack {
    struct join join;
    char *server_url; /* without a trailing slash */
    char *api_key, *cluster_name;
    char *image; /* NULL for the server's choice */
    const char *proxy_mode;
    /* The only thing that changes: when a drain may next remove a model instance. Monotonic. */
    _Atomic int64_t next_removal_ms;
};

/* `path` follows /v2 and is already escaped. `body` and `reply` may be NULL. */
int gpustack_call(const struct gpustack *server, const char *method, const char *path,
                  const json_t *body, json_t **reply, struct err *err);

/* ERR_INVALID if the server has no cluster of the configured name. */
int gpustack_find_cluster(const struct gpustack *server, int64_t *id, struct err *err);
/* "workers" or "model-instances" of the configured cluster. */
int gpustack_list_in_cluster(const struct gpustack *server, const char *collection, json_t **items,
                             struct err *err);
/* Sets *worker to NULL if there is none. */
int gpustack_find_worker(const struct gpustack *server, const char *name, json_t **worker,
                         struct err *err);
/* Stores the labels and the maintenance of a worker that was just read, and then edited. */
int gpustack_put_worker(const struct gpustack *server, const json_t *worker, struct err *err);
/* Succeeds if the item is gone already. */
int gpustack_delete(const struct gpustack *server, const char *collection, const json_t *item,
                    struct err *err);
