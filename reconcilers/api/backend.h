/* Backend: one cloud account. */
#pragma once

#include "backends/common/api/cloud.h"
#include "backends/driver.h"
#include "base/map.h"
#include "reconcilers/api/fields.h"

struct backend {
    struct kube_object object;
    json_t *spec;
    char *invalid; /* what is wrong with the spec, or NULL */
    char hashes[17];

    const struct driver *driver; /* NULL only if invalid */
    /* Borrowed from spec, or NULL. */
    const char *secret_name, *endpoint, *catalog_url;
    const json_t *settings, *prices;
    char *ssh_secret_name;
    bool generates_ssh_key;
    struct strlist regions;
    int64_t poll_ms, settle_ms, orphan_grace_ms;
    int requests_per_minute; /* -1: the driver's default */
    int64_t max_instances;   /* -1: no limit */
    int64_t max_hourly_cost;
    bool deletes_orphans, paused, leaves_machines;

    struct reported reported;
    const char *account;               /* borrowed from status */
    bool was_listed, was_listed_whole; /* ever: in some region; in every region */
    struct map retained;               /* names to their entries in status.retained */
    struct map unmanaged_machines; /* the same for retained and orphaned machines, but no disk */
    bool may_be_restored; /* its status may lack machines and disks, until the next full listing */
};

enum {
    BACKENDS_BY_NAMESPACE,
    BACKENDS_BY_HASHES
};

extern const struct kube_kind backend_kind;
DEFINE_AUTO(backend, kube_object_unref)
DEFINE_KUBE_CAST(as_backend, backend, backend_kind)

/* Whether both are known to see the same machines and disks. */
bool backends_share_account(const struct backend *a, const struct backend *b);
