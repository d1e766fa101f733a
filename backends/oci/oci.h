/*
 * What the files of the OCI driver share. Functions named as in driver.h do as it says.
 *
 * Each region has its own hosts, and all that is made is in one compartment. Names are not unique.
 */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

/* The note that holds the id of a launch's work request. */
#define OCI_WORK_REQUEST_NOTE "workRequest"

/* The compartment in one region. */
struct oci_place {
    struct cloud *cloud;
    const char *region;
    char *compartment;
};

/* signing.c */
int oci_authorize(struct cloud *c, const struct outgoing *request, struct err *err);
/* The lines that a request's signature covers, for a time. */
void oci_signed_lines(const struct outgoing *request, int64_t wall_ms, struct strlist *out);

/* identity.c. A token holds the `keyId`, and for the pod's identity the `privateKey` too. */
int oci_check_identity(const struct cloud *c, struct err *err);
int oci_fetch_token(struct cloud *c, json_t **token, struct err *err);
int oci_tenancy(struct cloud *c, char **tenancy, struct err *err);

/* tenancy.c */
int oci_identify(struct cloud *c, char **account, struct err *err);
int oci_regions(struct cloud *c, struct strlist *out, struct err *err);
int oci_place_init(struct oci_place *place, struct cloud *c, const char *region, struct err *err);
void oci_place_clear(struct oci_place *place);
/* What a setting that is a map, such as "subnets", gives the place's region; or NULL. */
const char *oci_setting(const struct oci_place *place, const char *map);

/* resources.c. A collection is a path such as "instances". URLs are to free. */
char *oci_item_url(const struct oci_place *place, const char *collection, const char *id,
                   const char *rest);
int oci_read(const struct oci_place *place, const char *collection, const char *id, json_t **item,
             struct err *err);
/* ERR_NOT_FOUND only if it is gone, not if it may not be deleted. */
int oci_delete(const struct oci_place *place, const char *collection, const char *id,
               struct err *err);
/* In both, `filter` is an escaped query, or NULL. */
char *oci_list_url(const struct oci_place *place, const char *collection, const char *filter);
int oci_each(const struct oci_place *place, const char *collection, const char *filter,
             int (*visit)(const json_t *item, void *context, struct err *err), void *context,
             struct err *err);
/* The items of a name, oldest first. Those that are gone are among them. */
int oci_namesakes(const struct oci_place *place, const char *collection, const char *name,
                  json_t **items, struct err *err);
bool oci_is_in_state(const json_t *item, const char *state);
/* OCI lists what is gone for hours. */
bool oci_is_gone(const json_t *item);
bool oci_is_gone_or_going(const json_t *item);
/*
 * Finds the part with the displayName, vcnId and availabilityDomain of `body`, or makes it; takes
 * `body`. ERR_RETRY until it is ready.
 */
int oci_ensure(const struct oci_place *place, const char *collection, json_t *body, json_t **item,
               struct err *err);
json_t *oci_tags(const json_t *tags);

/* offers.c */
int oci_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* stock.c. Sets, in an object by name, the `enum stock` of the GPU shapes among `shapes`. */
int oci_read_stock(const struct oci_place *place, const char *zone, json_t *shapes, json_t *stocks,
                   struct err *err);
int oci_read_limits(const struct oci_place *place, const char *zone, json_t *shapes, json_t *stocks,
                    struct err *err);

/* prices.c. An object from part number to millionths of a dollar. */
int oci_read_prices(struct cloud *c, json_t **prices, struct err *err);
/* Of one GPU, or else one OCPU; and of one GB. MONEY_NONE if unknown. */
struct oci_rates {
    int64_t unit, gigabyte;
};
struct oci_rates oci_rates_of(const json_t *prices, const char *shape);

/* shapes.c. All of an offer but its place and stock. False if the shape cannot be described. */
bool oci_describe_shape(const json_t *shape, const json_t *prices, bool spot, struct offer *out);
void oci_tailor(struct offer *offer, const struct resources *wanted);
/* A new shapeConfig; NULL for a shape of fixed size. */
json_t *oci_shape_config(const struct offer *offer);
bool oci_is_bare_metal(const char *shape);

/* instances.c */
int oci_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int oci_get(struct cloud *c, struct machine *machine, struct err *err);
int oci_destroy(struct cloud *c, struct machine *machine, struct err *err);

/* addresses.c. For those of the machines that carry marks; with `is_fresh`, nothing is recalled. */
int oci_add_addresses(const struct oci_place *place, struct machine_list *machines, bool is_fresh,
                      struct err *err);

/* images.c. The id of a launch's image, to free. */
int oci_image(const struct oci_place *place, const struct launch *launch, char **id,
              struct err *err);

/* launch.c */
int oci_create(struct cloud *c, const struct launch *launch, struct machine *machine,
               struct err *err);
int oci_group_create(struct cloud *c, const struct group *group, char **id, struct err *err);

/* network.c. A new createVnicDetails. The network and its security groups are made if need be. */
int oci_describe_interface(const struct oci_place *place, const struct launch *launch, json_t **out,
                           struct err *err);

/* firewall.c. Appends the ids of the Backend's and the Fleet's security groups in a network. */
int oci_firewalls_ensure(const struct oci_place *place, const struct launch *launch,
                         const char *network, json_t *ids, struct err *err);
int oci_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err);

/* volumes.c */
/* The path at which the guest finds a launch's nth volume. To free. */
char *oci_volume_device(size_t n);
/* Whether the machine could have its volumes. */
int oci_volumes_check(const struct oci_place *place, const struct launch *launch, struct err *err);
/* A step of making and attaching them. Clears `launching` after the last. */
int oci_volumes_attach(const struct oci_place *place, const struct launch *launch,
                       struct machine *machine, struct err *err);
/* A step of removal, as `destroy`, for the volumes of an instance that is gone. */
int oci_volumes_destroy(struct cloud *c, const struct machine *machine, struct err *err);

/* parts.c */
int oci_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int oci_destroy_part(struct cloud *c, const struct part *part, struct err *err);
