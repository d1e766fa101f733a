/*
 * What the files of the Azure driver share. Functions named as in driver.h do as it says.
 *
 * Everything is made in one resource group, whose lists cover all regions. Azure returns ids in any
 * case, so they are kept in lower case.
 */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

#define AZURE_COMPUTE_VERSION "2024-11-01"
#define AZURE_SUBNET_VERSION "2024-07-01"
/* Where a member of an availability set, which can name no zone, records that of its group. */
#define AZURE_ZONE_TAG "gpufleet-zone"
/* The note that holds the URL of a machine's create operation. */
#define AZURE_OPERATION_NOTE "operation"

/* The parts come in an order in which they can be deleted. */
enum azure_type {
    AZURE_INTERFACE,
    AZURE_ADDRESS,
    AZURE_DISK,
    AZURE_SET,
    AZURE_PROXIMITY_GROUP,
    AZURE_SECURITY_GROUP,
    AZURE_NETWORK,
    AZURE_MACHINE,
};

/* resources.c. Ids and URLs are to free; with `name` NULL they are the collection's. */
char *azure_id(const struct cloud *c, enum azure_type type, const char *name);
char *azure_url(const struct cloud *c, enum azure_type type, const char *name);
/* Succeeds with *resource left NULL if there is none of that name. */
int azure_find(struct cloud *c, enum azure_type type, const char *name, json_t **resource,
               struct err *err);
/* Makes or replaces a part. */
int azure_put(struct cloud *c, enum azure_type type, const char *name, const json_t *body,
              json_t **resource, struct err *err);
/* ERR_NOT_FOUND if there was nothing to delete. */
int azure_delete(struct cloud *c, enum azure_type type, const char *name, struct err *err);
int azure_each(struct cloud *c, enum azure_type type,
               int (*visit)(const json_t *item, void *context, struct err *err), void *context,
               struct err *err);
/* ERR_RETRY unless the resource's last change has succeeded. */
int azure_check_ready(const json_t *resource, struct err *err);
/* A resource's `location`, spelled as in offers; or NULL. */
const char *azure_region_of(const json_t *resource);
/* A new body with a location, a zone unless that is NULL, and `properties`, which it takes. */
json_t *azure_body(const char *region, const char *zone, json_t *properties);
json_t *azure_tags(const json_t *tags);

/* errors.c */
void azure_classify(struct refusal *refusal);
/* ERR_NO_CAPACITY or ERR_QUOTA if a code or message says so; else ERR_NONE. Both may be NULL. */
enum err_kind azure_shortage(const char *code, const char *message);

/* token.c */
int azure_check_identity(const struct cloud *c, struct err *err);
int azure_fetch_token(struct cloud *c, json_t **token, struct err *err);

/* offers.c. An offer's `detail` holds those of these words that are true of its size. */
#define AZURE_GENERATION_1_ONLY "generation1"
#define AZURE_ACCELERATED "accelerated"
#define AZURE_PREMIUM "premium"
int azure_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* prices.c. Prices the offers, which are all of one region. */
int azure_set_prices(struct cloud *c, const char *region, struct offer_list *offers,
                     struct err *err);

/* sizes.c. False for a size that has only a share of a GPU. */
bool azure_describe_gpu(const char *size, int count, struct gpu *out);
/* The URN of the image that an offer gets by default, and the least disk that holds it. */
const char *azure_default_image(const struct offer *offer);
int azure_least_disk_gib(const struct offer *offer);

/* state.c. Sets state, failure and message; `statuses` are an instance view's, or NULL. */
void azure_read_state(const struct cloud *c, const char *provisioning, const json_t *statuses,
                      struct machine *machine);
/* Marks the machine as failed, if the operation that it has a note of says so. */
int azure_read_operation(struct cloud *c, const char *url, struct machine *machine,
                         struct err *err);

/* machines.c */
int azure_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int azure_get(struct cloud *c, struct machine *machine, struct err *err);
int azure_destroy(struct cloud *c, struct machine *machine, struct err *err);
bool azure_is_ours(const struct cloud *c, const json_t *vm);

/* request.c. The body that makes a machine with its interface, address and disks. */
int azure_describe_machine(const struct cloud *c, const struct launch *launch, const char *subnet,
                           const char *security_group, json_t **out, struct err *err);
/* The zone that the machine and its disks name, or NULL. */
const char *azure_zone_of(const struct launch *launch);
const char *azure_disk_class(const struct offer *offer);

/* launch.c */
int azure_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err);

/* volumes.c. Kept volumes: whether the machine could have them, and a step of attaching them. */
bool azure_keeps_volumes(const struct launch *launch);
int azure_volumes_check(struct cloud *c, const struct launch *launch, struct err *err);
int azure_volumes_attach(struct cloud *c, const struct launch *launch, const json_t *vm,
                         bool *is_done, struct err *err);

/* network.c. The id of the subnet that the settings give a region, to free; NULL if none is valid.
 */
char *azure_configured_subnet(const struct cloud *c, const char *region);
/* The id of the launch's subnet, which is made if need be. */
int azure_subnet(struct cloud *c, const struct launch *launch, char **id, struct err *err);
/* The name of a shared part of which there is one in each region. To free. */
char *azure_regional_name(const char *stem, char role, const char *region);

/* firewall.c. The id of the Fleet's security group, which is made if need be. */
int azure_firewall_ensure(struct cloud *c, const struct firewall *firewall, char **id,
                          struct err *err);
int azure_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err);

/* groups.c */
int azure_group_create(struct cloud *c, const struct group *group, char **id, struct err *err);

/* parts.c */
int azure_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int azure_destroy_part(struct cloud *c, const struct part *part, struct err *err);
/* A step of removal, as `destroy`, for what a machine that is gone has left behind. */
int azure_destroy_leftovers(struct cloud *c, const struct machine *machine, struct err *err);
