/* What a cloud holds: machines, and the parts that are made for them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/err.h"

enum machine_state {
    MACHINE_STARTING,  /* also any state that the driver does not know */
    MACHINE_RUNNING,   /* powered on */
    MACHINE_STOPPED,   /* powered off; it may still hold work */
    MACHINE_PREEMPTED, /* the cloud said that it took this spot machine back */
    MACHINE_FAILED,    /* the cloud said that it never started and never will */
    MACHINE_ENDING,    /* being deleted */
};

struct machine {
    char *id;   /* the cloud's own; NULL until it is known */
    char *name; /* with the marks, wherever this cloud keeps them; "" if it has none */
    const char *region, *zone, *instance_type; /* interned, and spelled as in offers; or NULL */
    int64_t price;                             /* MONEY_NONE unless the cloud says */
    bool spot;

    enum machine_state state;
    enum err_kind failure; /* with MACHINE_FAILED: ERR_NO_CAPACITY, ERR_QUOTA or ERR_INVALID */
    char *message;         /* the cloud's explanation of the state, or NULL */

    char *public_address, *private_address;
    const char *ssh_user; /* interned; NULL means the driver's */
    int ssh_port;         /* 0 means 22 */

    /* The rest is for create, get and destroy; a list leaves it zero. */
    bool launching;        /* create has more steps to take */
    bool may_have_volumes; /* false promises that none was asked for, to spare a search */
    json_t *driver_state;  /* the driver's place in a launch or removal: an object with "version" */
};

struct machine_list {
    struct machine *items;
    size_t len;
};

enum part_kind {
    PART_DISK,
    PART_ADDRESS,
    PART_KEY,
    PART_FIREWALL,
    PART_GROUP,
    PART_OTHER,
};

/* Anything but a machine that a driver made and named by marks.h. */
struct part {
    enum part_kind kind;
    char *id, *name;
    const char *region, *zone; /* interned, or NULL */
    const char *detail;        /* interned: the driver's own word for what it is; or NULL */
};

struct part_list {
    struct part *items;
    size_t len;
};

struct machine machine_copy(const struct machine *machine);
/* Replaces what a list reports with `seen`, which is emptied, and keeps the rest. */
void machine_update(struct machine *machine, struct machine *seen);
void machine_clear(struct machine *machine);
void machine_list_clear(struct machine_list *list);

void part_clear(struct part *part);
void part_list_clear(struct part_list *list);
