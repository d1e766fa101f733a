/* What the files of the DigitalOcean driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

/* offers.c */
int ocean_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);
bool ocean_size_is_spot(const char *slug);

/* droplets.c */
/* What a Droplet repeats of its image, size and region: most of its JSON, and none that we read. */
extern const char *const ocean_droplet_bulk[];

int ocean_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int ocean_get(struct cloud *c, struct machine *machine, struct err *err);
int ocean_destroy(struct cloud *c, struct machine *machine, struct err *err);

/* launch.c */
int ocean_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err);

/* key.c. The id of the Backend's key, which is registered if need be. */
int ocean_key(struct cloud *c, json_t **id, struct err *err);
/* Replaces *id with what the cloud says now. */
int ocean_key_refresh(struct cloud *c, json_t **id, struct err *err);

/* volumes.c. Appends the ids of the launch's volumes, and makes those that are missing. */
int ocean_volumes_ensure(struct cloud *c, const struct launch *launch, json_t *ids,
                         struct err *err);
/* A step of removal, as `destroy`, for the volumes of a Droplet that is gone. */
int ocean_volumes_destroy(struct cloud *c, const struct machine *machine, struct err *err);

/* firewall.c */
/* How firewalls are listed: for their names and ids, since the rest is only ever overwritten. */
extern const struct call ocean_firewall_read;

int ocean_firewall_ensure_closed(struct cloud *c, struct err *err);
int ocean_firewall_ensure(struct cloud *c, const struct firewall *firewall, struct err *err);
int ocean_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err);

/* tags.c. The tag on all Droplets of the Fleet or Backend that has this stem. To free. */
char *ocean_member_tag(const char *stem);
/* An array of NAME:VALUE tags, without those that DigitalOcean would refuse. */
json_t *ocean_labels(const json_t *tags);
/* Deletes the gpufleet-NAME:VALUE tags that nothing carries any more. */
int ocean_tidy(struct cloud *c, struct err *err);

/* parts.c */
int ocean_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int ocean_destroy_part(struct cloud *c, const struct part *part, struct err *err);
