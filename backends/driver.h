/*
 * The interface between the controller and a cloud.
 *
 * A driver knows nothing of Kubernetes, and its caller knows nothing of the cloud's error codes. A
 * driver's functions run on many threads at once. They wait for HTTP replies, but not for long
 * operations: a launch or a deletion is a series of steps, and the process may die during or
 * between steps.
 *
 * A "cloud resource" is anything that a driver creates besides a machine: a disk, an address, a
 * key, a firewall. "Marks" are the owner, Fleet and index that are encoded in a name.
 *
 * Two rules prevent leaks. First, everything that a driver creates gets its name from
 * model/naming.h, so that the name is enough to find it. Second, if a request that creates
 * something may have taken effect, the error is ERR_UNKNOWN. That includes a success reply whose
 * body cannot be read.
 */
#pragma once

#include <pthread.h>

#include "backends/common/model/disk.h"
#include "backends/common/model/machine.h"
#include "backends/common/model/naming.h"
#include "backends/common/model/startup_plan.h"
#include "backends/common/offers/resources.h"

struct cloud; /* one account: backends/common/api/cloud.h */
struct cloud_protocol;

/* Where the machines of a Fleet with `placement: Cluster` go. */
struct cloud_group {
    const char *name; /* named as a shared resource of the Fleet */
    const char *region, *zone, *instance_type;
    enum fabric fabric;      /* FABRIC_NONE: only keep the machines close */
    const char *fabric_name; /* one of the offer's `fabrics`, or NULL */
    int size;
    const char *id; /* from group_create; NULL before that, or if the cloud needs no object */
};

struct launch {
    const char *name;              /* the machine's; also the source of any idempotency token */
    const char *fleet_name_prefix; /* for resources that the Fleet's machines share */
    const struct offer *offer;
    const char *zone; /* one of the offer's, or NULL if it has none */
    int disk_gib;
    const char *image;                  /* NULL: the driver chooses by GPU and CPU */
    const char *container_image;        /* for an offer that is a container */
    const json_t *registry_login;       /* for that image: server, username, password; or NULL */
    const char *reservation;            /* or NULL */
    const json_t *tags;                 /* an object of strings: the marks and the user's tags */
    const struct cloud_group *group;    /* or NULL */
    struct flex_start flex_start;       /* for an offer that is flex_start */
    const struct startup_plan *startup; /* keys, volumes and ingress are in here too */
    bool *found_firewall;               /* or NULL: see firewall_report_found */
};

/* A Fleet's firewall in one region. */
struct firewall {
    const char *fleet_name_prefix, *region;
    const struct ingress *ingress;
    bool *was_found; /* the launch's found_firewall, or NULL */
};

/* The traffic that the firewall on a machine allows. */
struct machine_ingress {
    struct ingress rules;       /* free rules.items */
    const char *private_ranges; /* used if the machine started with no rules; NULL keeps it open */
};

/* What became of a request that was queued, and is gone. */
struct request_history {
    enum {
        REQUEST_FORGOTTEN, /* the cloud can no longer say whether it started */
        REQUEST_NEVER_STARTED,
        REQUEST_RAN,
    } outcome;
    int64_t started_wall_ms, ended_wall_ms; /* each 0 unless the cloud says */
};

struct driver_traits {
    bool repeatable_create; /* create may be called again at once after ERR_UNKNOWN */
    bool private_network;   /* supports `placement: Cluster` */
    bool volumes;           /* needs disk_get, list_resources and destroy_resource */
    /* Volumes are created with or after their machine, so a rejected launch leaves none. */
    bool volumes_follow_machine;
    /* A preemption may delete a disk that was made with its machine, and no call changes that. */
    bool preempts_disks;
    bool reservations;
    bool regional_quota;      /* a quota error applies only to its region */
    bool ambient_credentials; /* can use the pod's identity */
    bool needs_keys_kept;     /* deleting a RESOURCE_KEY locks users out of running machines */
    bool restores_keys;       /* each boot restores the SSH keys that were given at launch */
    bool runs_on_this_host;   /* needs --enable-local */
    bool uses_own_hosts;      /* nobody else can take the capacity that a deletion frees */
    bool containers;          /* every offer is a container: see container/boot.h */
    bool evicts;              /* a machine that vanishes was preempted, even if it is not spot */
    bool restarts_afresh;     /* a restart can wipe the disk; needs read_boot */
    /*
     * An account runs one launch at a time. A launch that has driver_state blocks the others until
     * it has an id and `launching` is false.
     */
    bool serial_launches;
};

struct driver {
    const char *name, *alias;
    const char *catalog_name;       /* its file in gpuhunt's archive, if not `name` */
    const char *const *secret_keys; /* the required ones, NULL-terminated; NULL if no Secret */
    const char *const *region_maps; /* settings keyed by region, NULL-terminated; or NULL */
    const char *ssh_user;
    int requests_per_minute, requests_per_hour; /* the cloud's limits; 0 for none */
    int64_t settle_ms;      /* how long a new machine may be missing from lists */
    size_t user_data_limit; /* in bytes, before any encoding; 0 for none */
    struct driver_traits traits;
    const struct cloud_protocol *protocol; /* how to sign calls and read errors: call.h */

    /*
     * Optional, without I/O. Checks only the settings (ERR_INVALID) and the format of the
     * credentials (ERR_DENIED).
     */
    MUST_CHECK int (*check)(const struct cloud *c, struct err *err);
    /* Optional, without I/O. ERR_INVALID if the cloud's firewall cannot hold these rules. */
    MUST_CHECK int (*check_firewall)(const struct ingress *ingress, struct err *err);
    /*
     * Optional, without I/O. ERR_INVALID if `create` would certainly fail. Only the offer, the
     * image, and the start-up plan's volumes and ingress are set. The volumes have no cloud names.
     */
    MUST_CHECK int (*check_launch)(const struct launch *launch, struct err *err);
    /* Optional. Appends the hosts in the settings, which --allow-endpoint must list. */
    void (*named_hosts)(const struct cloud *c, struct strlist *out);
    /*
     * Verifies the credentials, and gives a name for the account or project. Two credentials get
     * the same name if and only if they see the same machines. The name is not secret.
     */
    MUST_CHECK int (*identify)(struct cloud *c, char **account, struct err *err);

    /*
     * Appends the offers of the regions that c allows. A partial failure, such as that of one
     * region or of the price service, goes into `warnings`, which the Backend's status shows.
     */
    MUST_CHECK int (*offers)(struct cloud *c, struct offer_list *out, struct strlist *warnings,
                             struct err *err);
    /* Optional, without I/O. For custom sizes: resizes an offer to the smallest size that fits. */
    void (*fit_offer)(struct offer *offer, const struct resources *wanted);
    /* Optional, without I/O. How long an install may delay a boot. It is added to bootTimeout. */
    int64_t (*install_time_ms)(const struct offer *offer);

    /* Optional. The enabled regions that c allows. Without it one list covers the whole account. */
    MUST_CHECK int (*regions)(struct cloud *c, struct strlist *out, struct err *err);
    /*
     * Appends every machine that exists, with or without marks. Fails unless it has read every
     * page. A driver with no `regions` gets a NULL `region`, and lists all regions, even those that
     * c does not allow.
     */
    MUST_CHECK int (*list)(struct cloud *c, const char *region, struct machine_list *out,
                           struct err *err);

    /*
     * Takes the next step of a launch. `machine` has its name, region and zone, and `launching` is
     * true. It has the id and driver_state that earlier steps set, unless they were lost. The step
     * sets the id as soon as the cloud gives one. The last step clears `launching`. The caller
     * stores the id and driver_state before the next step, even if this step fails.
     *
     * If there is an id, the step never creates a machine; it only finishes the launch. It looks
     * for each cloud resource by name before it creates one.
     *
     * ERR_NO_CAPACITY, ERR_QUOTA and ERR_INVALID end the attempt, and so does ERR_DENIED while
     * there is no id. The caller then calls `destroy`. After any other error it calls `create`
     * again. But after ERR_UNKNOWN with no id, it first finds out whether the machine exists.
     */
    MUST_CHECK int (*create)(struct cloud *c, const struct launch *launch, struct machine *machine,
                             struct err *err);
    /* Refreshes a machine. ERR_NOT_FOUND only if the cloud itself says that this id is gone. */
    MUST_CHECK int (*get)(struct cloud *c, struct machine *machine, struct err *err);
    /*
     * Optional, for a cloud that leaves a machine off after maintenance. Starts the machine if the
     * cloud stopped it. Otherwise it changes nothing, and succeeds.
     */
    MUST_CHECK int (*restart)(struct cloud *c, const struct machine *machine, struct err *err);
    /*
     * Takes the next step of a deletion. The caller repeats it until ERR_NOT_FOUND, which means
     * that the machine and all resources named after it are gone, except `spared_disks`.
     *
     * With no id there is no machine, so only resources are deleted. With an empty name only the
     * machine is deleted: it is a duplicate, and the resources belong to the other machine of its
     * name. driver_state is stored as for `create`, and can also be lost.
     */
    MUST_CHECK int (*destroy)(struct cloud *c, struct machine *machine, struct err *err);
    /* For a cloud that reports MACHINE_QUEUED. It is called once `destroy` has finished. */
    MUST_CHECK int (*request_history)(struct cloud *c, const struct machine *machine,
                                      struct request_history *out, struct err *err);

    /*
     * Optional, but only together with destroy_resource. Appends the cloud resources whose names
     * have marks. `region` is as for `list`.
     */
    MUST_CHECK int (*list_resources)(struct cloud *c, const char *region,
                                     struct cloud_resource_list *out, struct err *err);
    /* The caller repeats it until ERR_NOT_FOUND, or until the resource is no longer listed. */
    MUST_CHECK int (*destroy_resource)(struct cloud *c, const struct cloud_resource *resource,
                                       struct err *err);
    /*
     * Optional. Deletes unused objects that launches created without marks. Garbage collection
     * calls it once before it deletes resources of the kind RESOURCE_OTHER. Those are kept until it
     * succeeds, so that they cause another try.
     */
    MUST_CHECK int (*gc_unnamed)(struct cloud *c, struct err *err);

    /*
     * Reads a volume's disk by its id or, if there is none, by its name, region and zone. With an
     * id, ERR_NOT_FOUND only if the cloud itself says so. destroy_resource can delete the result.
     */
    MUST_CHECK int (*disk_get)(struct cloud *c, struct disk *disk, struct err *err);
    /* Optional, without I/O. Whether such a machine can attach a disk of this `disk_class`. */
    bool (*accepts_disk)(const struct offer *offer, const char *disk_class);
    /* Optional. Asks for a larger size. disk_get shows when the disk has it. */
    MUST_CHECK int (*disk_grow)(struct cloud *c, const struct disk *disk, int size_gib,
                                struct err *err);
    /*
     * Optional, for a cloud that deletes a machine's disks with the machine. Makes this disk, which
     * is named after the machine, survive that. ERR_RETRY until the change has taken effect.
     */
    MUST_CHECK int (*disk_keep)(struct cloud *c, const struct disk *disk, const char *machine_name,
                                struct err *err);

    /*
     * Optional. Creates the cloud's object for a group, or finds it by name. Succeeds with *id NULL
     * if this group needs none. ERR_RETRY until it is ready. list_resources and destroy_resource
     * cover the object.
     */
    MUST_CHECK int (*group_create)(struct cloud *c, const struct cloud_group *group, char **id,
                                   struct err *err);
    /*
     * Optional. Updates the firewall that `create` made for a Fleet, if it exists. Only this
     * function may change its rules, because a launch may have an outdated ingress.
     */
    MUST_CHECK int (*firewall_update)(struct cloud *c, const struct firewall *firewall,
                                      struct err *err);
    /*
     * Without I/O, for a driver that uses STARTUP_INGRESS_ON_MACHINE. Gives the rules that the
     * machine's own firewall needs for `wanted`. False if machines with these settings have no such
     * firewall.
     */
    bool (*machine_ingress)(const json_t *settings, const struct ingress *wanted,
                            struct machine_ingress *out);
    /*
     * For a cloud whose running machines accept every SSH key of the account. Registers the
     * Backend's key, and then deletes the keys that this Backend registered earlier.
     */
    MUST_CHECK int (*key_replace)(struct cloud *c, struct err *err);
    /*
     * Optional, for machines that are reached only through the cloud's API. Connects to the SSH
     * port, and starts a thread that relays between that and the socket `fd`. The thread closes the
     * socket and ends when either side hangs up. After a failure the socket is still the caller's.
     */
    MUST_CHECK int (*tunnel)(struct cloud *c, const char *machine_name, int fd, pthread_t *thread,
                             struct err *err);
    /*
     * For a driver with restarts_afresh. Reads back what container_render gave for this machine's
     * launch. Free it with secret_free.
     */
    MUST_CHECK int (*read_boot)(struct cloud *c, const struct machine *machine, char **boot,
                                struct err *err);
    /* Without I/O, for a driver with runs_on_this_host. The machine's own folder, to free. */
    char *(*machine_directory)(const char *name, const char *id);
};

/* By name or alias, or NULL. */
const struct driver *driver_find(const char *type);
