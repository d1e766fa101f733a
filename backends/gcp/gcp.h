/* What the files of the GCP driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/driver.h"
#include "backends/gcp/api.h"
#include "backends/gcp/types.h"

/* credentials.c */
#define GCP_SECRET_KEY "credentials.json"
#define GCP_SCOPE "https://www.googleapis.com/auth/cloud-platform"
int gcp_credentials_check(const struct cloud *c, struct err *err);
int gcp_fetch_token(struct cloud *c, json_t **token, struct err *err);
/* The project that the Secret names, interned; or NULL. */
const char *gcp_credentials_project(const struct cloud *c);

/* regions.c */
int gcp_regions(struct cloud *c, struct strlist *out, struct err *err);
/* ERR_DENIED if the project has no such region. */
int gcp_zones(struct cloud *c, const char *region, struct strlist *out, struct err *err);

/* offers.c */
int gcp_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* prices.c. The rates of cores, memory, GPUs and local disks in the regions that c allows. */
int gcp_rates_fetch(struct cloud *c, json_t **rates, struct err *err);
/* MONEY_NONE unless every ingredient has a rate. `gpu_model` may be NULL. */
int64_t gcp_price(const json_t *rates, const struct offer *offer,
                  const struct gcp_gpu_model *gpu_model, int local_ssd_gib);

/* network.c */
struct gcp_wiring {
    json_t *interfaces;
    struct strlist ranges; /* of all subnets of the networks that they are in */
};

/* The interfaces of a machine in a zone. `fabric` is NULL for only the main one. */
int gcp_wire(struct cloud *c, const char *zone, const struct gcp_fabric *fabric,
             struct gcp_wiring *out, struct err *err);
void gcp_wiring_clear(struct gcp_wiring *wiring);
const char *gcp_main_vpc(const struct cloud *c);
bool gcp_vpc_is_shared(const struct cloud *c);

/* firewall.c. The rules select machines by network tags, which are the stems. */
int gcp_firewall_ensure(struct cloud *c, const struct firewall *firewall, struct err *err);
int gcp_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err);

/* guest.c. The boot image, to free. */
char *gcp_image(const struct cloud *c, const struct launch *launch);
/* An instance's `metadata`: user data and SSH keys. */
int gcp_metadata(const struct cloud *c, const struct launch *launch, const struct strlist *ranges,
                 json_t **out, struct err *err);

/* disks.c. An instance's `disks`. They are made with it, but for kept volumes that exist. */
int gcp_disks_describe(struct cloud *c, const struct launch *launch, const json_t *labels,
                       json_t **out, struct err *err);
/* The guest's name for the disk of a launch's volume, to free. */
char *gcp_device_name(size_t volume_index);
/* A step of removal, as `destroy`, for the disks of an instance that is gone. */
int gcp_disks_destroy(struct cloud *c, const struct machine *machine, struct err *err);

/* reservation.c. Changes the description of an instance to consume the launch's reservation. */
int gcp_reservation_apply(struct cloud *c, const struct launch *launch, json_t *instance,
                          struct err *err);

/* describe.c. The body of the request that makes an instance. It changes nothing. */
int gcp_describe_instance(struct cloud *c, const struct launch *launch, json_t **out,
                          struct err *err);

/* launch.c */
#define GCP_INSERT_NOTE "insert" /* the operation of a launch that has not been seen to succeed */
int gcp_create(struct cloud *c, const struct launch *launch, struct machine *machine,
               struct err *err);
/* Fails if the operation did, with a kind that ends the attempt. */
int gcp_insert_check(const struct cloud *c, const json_t *operation, struct err *err);

/* instances.c */
int gcp_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int gcp_get(struct cloud *c, struct machine *machine, struct err *err);
int gcp_destroy(struct cloud *c, struct machine *machine, struct err *err);

/* groups.c */
int gcp_group_create(struct cloud *c, const struct group *group, char **id, struct err *err);
/* The fabric that a member of the group gets, or NULL. `group` may be NULL. */
const struct gcp_fabric *gcp_fabric_of_group(const struct group *group, const char *instance_type);
/* Puts the description of an instance under a placement policy. */
void gcp_set_policy(json_t *instance, const char *policy);

/* parts.c */
int gcp_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int gcp_destroy_part(struct cloud *c, const struct part *part, struct err *err);
