/*
 * What the controller asks of a cloud.
 *
 * Kubernetes is hidden from a driver, and the cloud's error codes from its caller. A driver's
 * functions run on many threads at once. They wait for replies, never for operations: a launch or a
 * removal is a series of steps, and the process may die between or within any of them.
 *
 * Two rules keep a cloud account clean. Everything a driver makes is named by marks.h, so that it
 * can be found with nothing but the name. And an error is ERR_UNKNOWN whenever a request that makes
 * something may have taken effect, including a success whose body cannot be read.
 */
#pragma once

#include "backends/cloud.h"
#include "backends/machine.h"
#include "backends/offers/resources.h"
#include "backends/startup/plan.h"

/* Where the machines of a Cluster placement go. */
struct group {
    const char *name; /* a shared part of the Fleet */
    const char *region, *zone, *instance_type;
    enum fabric fabric;      /* FABRIC_NONE: only keep the machines close */
    const char *fabric_name; /* one of the offer's `fabrics`, or NULL */
    int size;
    const char *id; /* from group_create; NULL before that, or if the cloud needs no object */
};

struct launch {
    const char *name;       /* the machine's; also the source of any idempotency token */
    const char *fleet_stem; /* for parts that the Fleet's machines share */
    const struct offer *offer;
    const char *zone; /* one of the offer's, or NULL if it has none */
    int disk_gib;
    const char *image;                  /* NULL: the driver chooses by GPU and CPU */
    const char *reservation;            /* or NULL */
    const json_t *tags;                 /* names to strings: the marks' and the user's */
    const struct group *group;          /* or NULL */
    const struct startup_plan *startup; /* keys, volumes and ingress are in here too */
};

/* A Fleet's firewall in one region. */
struct firewall {
    const char *fleet_stem, *region;
    const struct ingress *ingress;
};

struct driver_traits {
    bool repeatable_create; /* create may be called again at once after ERR_UNKNOWN */
    bool private_network;   /* allows placement: Cluster */
    bool volumes;
    bool reservations;
    bool regional_quota;      /* a quota refusal says nothing of other regions */
    bool ambient_credentials; /* can use the pod's identity */
    bool needs_keys_kept;     /* removing a PART_KEY locks running machines */
    bool runs_on_this_host;   /* needs --enable-local */
    /*
     * Launches on one account take turns. One that has driver_state holds the turn for as long as
     * it has no id or is still launching.
     */
    bool serial_launches;
};

struct driver {
    const char *name, *alias;
    const char *catalog_name;       /* its file in gpuhunt's archive, if not `name` */
    const char *const *secret_keys; /* the required ones, NULL-terminated; NULL if no Secret */
    const char *ssh_user;
    int requests_per_minute, requests_per_hour; /* the cloud's limits; 0 for none */
    int64_t settle_ms; /* how long a new machine may be missing from lists */
    struct driver_traits traits;
    const struct cloud_protocol *protocol; /* how its HTTP calls are signed and judged: call.h */

    /*
     * Optional, without I/O. Checks settings (ERR_INVALID), the form of credentials (ERR_DENIED),
     * and nothing else.
     */
    int (*check)(const struct cloud *c, struct err *err);
    /* Optional. Appends the hosts in the settings that --allow-endpoint must name. */
    void (*named_hosts)(const struct cloud *c, struct strlist *out);
    /*
     * Proves the credentials, and names the account or project. The name is the same for every
     * credential that sees the same machines, and differs otherwise. It is no secret.
     */
    int (*identify)(struct cloud *c, char **account, struct err *err);

    /*
     * Appends what is sold in the regions that c allows. What went wrong without spoiling the rest,
     * such as one region or the price service, goes in `notes`, for the Backend's status.
     */
    int (*offers)(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);
    /* Optional, without I/O. Where sizes are composed: reshapes an offer to the least that fits. */
    void (*tailor)(struct offer *offer, const struct resources *wanted);

    /* Optional. The enabled regions that c allows. Without it one list covers the whole account. */
    int (*regions)(struct cloud *c, struct strlist *out, struct err *err);
    /*
     * Appends every machine that is not gone, marked or not: every page, or a failure. `region` is
     * NULL for a driver with no `regions`, whose list ignores which regions c allows.
     */
    int (*list)(struct cloud *c, const char *region, struct machine_list *out, struct err *err);

    /*
     * Takes the next step of a launch. `machine` comes with its name, region and zone, `launching`
     * set, and the id and driver_state that earlier steps left; either may be lost. The step sets
     * the id as soon as the cloud gives one, and clears `launching` when it was the last. Changes
     * to id and driver_state count even if the step fails, and are stored before the next one.
     *
     * With an id it never makes a machine; it only finishes the launch. A part is looked for by
     * name before it is made. ERR_NO_CAPACITY, ERR_QUOTA, ERR_INVALID and, while there is no id,
     * ERR_DENIED end the attempt, and destroy follows. After any other error it is called again,
     * though after ERR_UNKNOWN with no id only once the machine is found or known to be absent.
     */
    int (*create)(struct cloud *c, const struct launch *launch, struct machine *machine,
                  struct err *err);
    /* Reads a machine again. ERR_NOT_FOUND takes the cloud's own word that this id is gone. */
    int (*get)(struct cloud *c, struct machine *machine, struct err *err);
    /*
     * Takes the next step of a removal, and is repeated until ERR_NOT_FOUND: the machine and all
     * parts named after it are gone, but for kept volumes. With no id there is no machine, and
     * only parts to remove. With no name (""), remove only the machine: it is a twin, and the
     * parts are another's. driver_state is stored as for create, and may be lost likewise.
     */
    int (*destroy)(struct cloud *c, struct machine *machine, struct err *err);

    /* Optional, both or neither. Appends the parts whose names carry marks; `region` as for list.
     */
    int (*list_parts)(struct cloud *c, const char *region, struct part_list *out, struct err *err);
    /* Repeated until ERR_NOT_FOUND, or until the part is no longer listed. */
    int (*destroy_part)(struct cloud *c, const struct part *part, struct err *err);
    /*
     * Optional. Removes what launches made without marks and nothing uses any more. It runs once
     * before any number of PART_OTHER go, and those stay until it succeeds, to bring us back.
     */
    int (*tidy)(struct cloud *c, struct err *err);

    /*
     * Optional. Makes the cloud's object for a group, or finds it by name. Succeeds with *id NULL
     * if this group needs none; ERR_RETRY while it is not ready. It is listed and removed as a
     * part.
     */
    int (*group_create)(struct cloud *c, const struct group *group, char **id, struct err *err);
    /* Optional. Brings the firewall that create made for a Fleet up to date, if it exists. */
    int (*firewall_update)(struct cloud *c, const struct firewall *firewall, struct err *err);
};

/* By name or alias, or NULL. */
const struct driver *driver_find(const char *type);
