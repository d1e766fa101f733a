/* What a cloud holds: machines, and the resources that are created for them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/err.h"
#include "base/strlist.h"

enum machine_state {
    MACHINE_STARTING,  /* also any state that the driver does not know */
    MACHINE_RUNNING,   /* powered on */
    MACHINE_STOPPED,   /* powered off; it may still hold work */
    MACHINE_PREEMPTED, /* the cloud said that it reclaimed this spot machine */
    MACHINE_FAILED,    /* the cloud said that it never started and never will */
    MACHINE_ENDING,    /* being deleted */
    MACHINE_QUEUED,    /* a request that waits for capacity: not billed yet, but it may start */
};

/* The `message` of a machine that has failed for its `setup` starts with this. */
#define MACHINE_SETUP_EXITED "setup exited with status"

struct machine {
    char *id;   /* the cloud's own; NULL until it is known */
    char *name; /* has the marks, wherever this cloud stores them; "" if none */
    const char *region, *zone, *instance_type; /* interned, and spelled as in offers; or NULL */
    int64_t price;                             /* MONEY_NONE unless the cloud says */
    int64_t created_wall_ms;                   /* 0 unless the cloud says */

    enum machine_state state;
    enum err_kind failure; /* with MACHINE_FAILED: ERR_NO_CAPACITY, ERR_QUOTA or ERR_INVALID */
    char *message;         /* the cloud's explanation of the state, or NULL */

    char *public_address, *private_address;
    /*
     * NULL if clients reach it directly. Else a proxy hides their addresses, and forwards only
     * these TCP ports of the machine, with spaces between them.
     */
    char *forwarded_ports;
    const char *ssh_user; /* interned; NULL means the driver's */
    int ssh_port;         /* 0 means 22 */

    bool spot, flex_start;

    /* The rest is for create, get and destroy; a list leaves it zero. */
    bool launching;        /* create has more steps to take */
    bool may_have_volumes; /* false: no volume was requested, so no search is needed */
    json_t *driver_state;  /* the progress of a launch or deletion: an object with "version" */
    /* For destroy: the disks that are named after it and must stay. Borrowed, or NULL. */
    const struct strlist *spared_disks;
};

struct machine_list {
    struct machine *items;
    size_t len;
};

enum resource_kind {
    RESOURCE_DISK,
    RESOURCE_ADDRESS,
    RESOURCE_KEY,
    RESOURCE_FIREWALL,
    RESOURCE_GROUP,
    RESOURCE_OTHER,
};

/* Anything but a machine that a driver has created and named with naming.h. */
struct cloud_resource {
    enum resource_kind kind;
    char *id, *name;
    const char *region, *zone; /* interned, or NULL */
    const char *detail;        /* interned: the driver's own name for its type; or NULL */
    int64_t price;             /* of a disk, where its cloud says; otherwise 0 */
};

struct cloud_resource_list {
    struct cloud_resource *items;
    size_t len;
};

struct machine machine_copy(const struct machine *machine);
/* Moves the fields that a list reports from `seen` into `machine`, and empties `seen`. */
void machine_update(struct machine *machine, struct machine *seen);
void machine_clear(struct machine *machine);
void machine_list_clear(struct machine_list *list);

void cloud_resource_clear(struct cloud_resource *resource);
struct cloud_resource cloud_resource_copy(const struct cloud_resource *resource);
void cloud_resource_list_clear(struct cloud_resource_list *list);
