/* What the files of the Nebius driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

#define NEBIUS_INSTANCES "/compute/v1/instances"
#define NEBIUS_DISKS "/compute/v1/disks"
#define NEBIUS_CLUSTERS "/compute/v1/gpu-clusters"

/* An instance type is a platform, this, and a preset, as in gpuhunt's price lists. */
#define NEBIUS_TYPE_SEPARATOR " "

/* status.c */
void nebius_classify(struct refusal *refusal);
bool nebius_operation_is_finished(const json_t *operation);
/* Fails if the operation has: with ERR_NO_CAPACITY, ERR_QUOTA or ERR_INVALID. It may be NULL. */
int nebius_operation_check(const struct cloud *c, const json_t *operation, struct err *err);
/* Gives NULL for an operation that has expired, or that may not be read. */
int nebius_operation_get(struct cloud *c, const char *collection, const char *id,
                         json_t **operation, struct err *err);

/*
 * projects.c. An array of objects with `id`, `region`, `tenant` and `chosen`, which is true for the
 * one project of a region that takes new VMs.
 */
int nebius_projects(struct cloud *c, json_t **projects, struct err *err);
/* The id of a region's chosen project, to free. ERR_INVALID if it has none. */
int nebius_project_in(struct cloud *c, const char *region, char **id, struct err *err);
int nebius_identify(struct cloud *c, char **account, struct err *err);
int nebius_regions(struct cloud *c, struct strlist *out, struct err *err);

struct nebius_search {
    const char *collection;
    const char *region; /* NULL: all, whatever the Backend allows */
    /* Reads the collection in one project. */
    int (*read)(struct cloud *c, const struct listing *listing, const char *region, void *context,
                struct err *err);
    void *context;
};

/* Covers every project that can be read, chosen or not, since the choice may have changed. */
int nebius_search(struct cloud *c, const struct nebius_search *search, struct err *err);
/* The item of that name, to which its `region` is added; or NULL. */
int nebius_find(struct cloud *c, const char *collection, const char *region, const char *name,
                json_t **item, struct err *err);

/* fabrics.c. Checks the allow-list. */
int nebius_check_fabrics(const struct cloud *c, struct err *err);
/* Sets an offer's stock and, if it can join a GPU cluster, its fabrics. `advice` may be NULL. */
void nebius_advise(const struct cloud *c, const json_t *advice, bool can_cluster,
                   struct offer *offer);

/* offers.c */
int nebius_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);
/* The instance type of what has a platform and a preset at these paths, interned; or NULL. */
const char *nebius_type_at(const json_t *root, const char *platform, const char *preset);
/* The part of a VM's spec that its price depends on. */
json_t *nebius_spec_of(const struct offer *offer);

/* prices.c. Prices the offers of one project. After a failure some may be left unpriced. */
int nebius_price(struct cloud *c, const char *project, struct offer_list *offers, struct err *err);

/* instances.c */
int nebius_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int nebius_get(struct cloud *c, struct machine *machine, struct err *err);
int nebius_destroy(struct cloud *c, struct machine *machine, struct err *err);
/* The operation that made a VM, if nothing has been done to it since; else NULL. */
int nebius_creation_of(struct cloud *c, const char *id, json_t **operation, struct err *err);

/* launch.c */
int nebius_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                  struct err *err);

/* parts.c. A name and project, with those of `tags` (which may be NULL) that make valid labels. */
json_t *nebius_metadata(const char *project, const char *name, const json_t *tags);
/* Asks for a disk or cluster that was not found. Gives it if it is there at once; else ERR_RETRY.
 */
int nebius_make(struct cloud *c, const char *collection, const char *region, const json_t *body,
                json_t **item, struct err *err);
int nebius_group_create(struct cloud *c, const struct group *group, char **id, struct err *err);
int nebius_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int nebius_destroy_part(struct cloud *c, const struct part *part, struct err *err);

/* disks.c. Adds the boot disk and the volumes to a VM's spec, and makes missing kept volumes. */
int nebius_add_disks(struct cloud *c, const struct launch *launch, const char *project,
                     json_t *spec, struct err *err);
/* Appends the device of each volume. */
void nebius_volume_devices(const struct startup_plan *plan, struct strlist *out);
