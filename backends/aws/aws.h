/* What the files of the AWS driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/aws/query.h"
#include "backends/driver.h"

/* aws.c */
int aws_regions(struct cloud *c, struct strlist *out, struct err *err);

/* replies.c and credentials.c: the protocol's hooks. */
int aws_decode(const struct http_reply *reply, json_t **body, struct err *err);
void aws_classify(struct refusal *refusal);
int aws_fetch_credentials(struct cloud *c, json_t **token, struct err *err);
/* Whether the pod's token may be sent there. No I/O. */
bool aws_is_credentials_url(const char *text);

/* tags.c. The marks are in a tag of their own, since people edit `Name` in the console. */
#define AWS_NAME_TAG "gpufleet-name"
/* An item of TagSpecification. `tags` may be NULL. */
json_t *aws_tags(const char *resource_type, const char *name, const json_t *tags);
/* The value of a described object's tag, or NULL. */
const char *aws_tag(const json_t *item, const char *key);

/* types.c */
struct aws_type {
    struct hardware hardware; /* fabric_ports counts its EFAs */
    int network_cards;
    bool on_demand, spot;
    bool clusters; /* may join a cluster placement group */
};

/* Maps the names of the types to offer to what aws_type_from_json reads, and their "zones". */
int aws_types(struct cloud *c, const char *region, json_t **types, struct err *err);
struct aws_type aws_type_from_json(const json_t *json);
int aws_type_find(struct cloud *c, const char *region, const char *name, struct aws_type *out,
                  struct err *err);

/* prices.c. Each makes a map for the `types` of aws_types. */
struct aws_market {
    const char *region;
    json_t *types;
};

/* From type to price, as text. */
int aws_on_demand_prices(struct cloud *c, const struct aws_market *market, json_t **prices,
                         struct err *err);
/* From "TYPE ZONE" to an object with "spotPrice". */
int aws_spot_prices(struct cloud *c, const struct aws_market *market, json_t **prices,
                    struct err *err);

/* quotas.c. The account's limits on vCPUs, for aws_quota_forbids, which also takes NULL. */
int aws_quotas(struct cloud *c, const struct aws_market *market, json_t **quotas, struct err *err);
bool aws_quota_forbids(const json_t *quotas, const struct offer *offer);

/* offers.c */
int aws_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* network.c. Maps each zone that can be used to its "subnet" and "vpc". Never empty. */
int aws_subnets(struct cloud *c, const char *region, json_t **by_zone, struct err *err);

/* firewall.c. The ids of all of a machine's security groups; ours are made if need be. */
int aws_security_groups(struct cloud *c, const struct firewall *firewall, const char *vpc,
                        json_t **ids, struct err *err);
int aws_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err);

/* rules.c. Makes a described group admit exactly `ingress` from addresses. */
int aws_rules_store(struct cloud *c, const char *region, const json_t *group,
                    const struct ingress *ingress, struct err *err);

/*
 * image.c. An object with "id", "rootDevice", "rootGiB", and "firstFree": the letter from which on
 * the image uses no device name. `wanted` is as a Fleet's `image`; NULL chooses one for the offer.
 */
int aws_image(struct cloud *c, const struct offer *offer, const char *wanted, json_t **image,
              struct err *err);

/* placement.c */
int aws_group_create(struct cloud *c, const struct group *group, char **id, struct err *err);
/* Adds the fields for a launch's group, reservation and market to those of RunInstances. */
int aws_place(struct cloud *c, const struct launch *launch, json_t *fields, struct err *err);

/* interfaces.c. A launch's NetworkInterface list, still without subnet and security groups. */
int aws_interfaces(struct cloud *c, const struct launch *launch, json_t **interfaces,
                   struct err *err);

/* address.c. EC2 gives a machine with several interfaces no public address, so it gets its own. */
bool aws_needs_address(const struct cloud *c, const json_t *interfaces);
int aws_address_allocate(struct cloud *c, const struct launch *launch, struct machine *machine,
                         struct err *err);
int aws_address_associate(struct cloud *c, const struct launch *launch, const json_t *instance,
                          struct machine *machine, struct err *err);

/* volumes.c */
/* Fails if a kept volume is where this launch cannot have it. */
int aws_volumes_check(struct cloud *c, const struct launch *launch, struct err *err);
/* Appends where the machine will find each volume, for volume_devices. */
int aws_volume_devices(const struct launch *launch, const json_t *image, struct strlist *devices,
                       struct err *err);
/* A step towards having every volume made and attached to a running instance. */
int aws_volumes_attach(struct cloud *c, const struct launch *launch, const json_t *instance,
                       bool *done, struct err *err);

/* launch.c */
int aws_create(struct cloud *c, const struct launch *launch, struct machine *machine,
               struct err *err);

/* instances.c */
int aws_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int aws_get(struct cloud *c, struct machine *machine, struct err *err);
int aws_destroy(struct cloud *c, struct machine *machine, struct err *err);
/* The machine's record, even if it is terminated. */
int aws_describe(struct cloud *c, const struct machine *machine, json_t **instance,
                 struct err *err);

/* parts.c */
int aws_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int aws_destroy_part(struct cloud *c, const struct part *part, struct err *err);
/* A step of removal, as `destroy`, for the volumes and address of an instance that is gone. */
int aws_destroy_leftovers(struct cloud *c, const struct machine *machine, struct err *err);
