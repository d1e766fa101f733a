/* Instance: one attempt to have one machine. */
#pragma once

#include "backends/offers/offer.h"
#include "reconcilers/api/fields.h"

enum phase {
    PHASE_PENDING,
    PHASE_PROVISIONING,
    PHASE_READY,
    PHASE_NOT_READY,
    PHASE_DRAINING,
    PHASE_TERMINATING,
    PHASE_FAILED,
    PHASE_COUNT,
};

/* Why an attempt is over. Once set, it never changes. */
enum failure {
    FAILURE_NONE,
    FAILURE_NO_CAPACITY,
    FAILURE_QUOTA,
    FAILURE_REFUSED,
    FAILURE_BOOT_TIMEOUT,
    FAILURE_GONE,
    FAILURE_PREEMPTED,
    FAILURE_WITHDRAWN, /* its Fleet changed before anything was rented */
    FAILURE_COUNT,
};

struct instance_status {
    enum phase phase;
    enum failure failure;
    char *provider_id, *public_address, *private_address, *ssh, *host_key;
    int64_t launched_ms, first_ready_ms; /* wall times, or 0 */
    bool launching;
    const char *driver_state; /* a phrase of JSON, or NULL: a tree takes five times the room */
    struct readiness readiness;
};

struct instance {
    struct kube_object object;
    const char *fleet_key, *backend_key;
    const char *cluster_key; /* or NULL */
    char *machine_name;
    int index; /* from the Instance's name, or -1 */
    /* The owner in the machine's marks; empty unless they also name this Fleet and index. */
    char owner[9];

    struct offer offer; /* as bought: one zone, and a fixed disk */
    const char *shape, *selection;
    const char *group;   /* the name that its PlacementGroup has in the cloud, or NULL */
    char *taken_back_id; /* set if it was made for a machine that already ran */
    bool has_volumes;
    bool protected, delete_first;

    struct instance_status status;
};

enum {
    INSTANCES_BY_FLEET,
    INSTANCES_BY_BACKEND,
    INSTANCES_BY_MACHINE,
    INSTANCES_BY_CLUSTER
};

extern const struct kube_kind instance_kind;
DEFINE_AUTO(instance, kube_object_unref)

/* Whether its marks are this owner's. If not, nothing is ever rented or destroyed for it. */
bool instance_is_ours(const struct instance *instance, const char *owner);
/* The cloud's id for its machine, or NULL. */
const char *instance_machine_id(const struct instance *instance);
bool instance_was_ready(const struct instance *instance);

const char *phase_name(enum phase phase);
const char *failure_name(enum failure failure);

/* A new tree, or NULL. */
json_t *instance_status_driver_state(const struct instance_status *status);
bool instance_status_has_driver_state(const struct instance_status *status, const json_t *state);
void instance_status_set_driver_state(struct instance_status *status, const json_t *state);

struct instance_status instance_status_copy(const struct instance_status *status);
bool instance_status_equal(const struct instance_status *a, const struct instance_status *b);
json_t *instance_status_encode(const struct instance_status *status, int64_t generation);
void instance_status_clear(struct instance_status *status);
