/* What the files of the CloudRift driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/call.h"
#include "backends/driver.h"
#include "backends/fields.h"

/* The `detail` of an offer whose datacenter has no public addresses, and forwards ports instead. */
#define RIFT_SHARED_ADDRESS "shared"

/*
 * cloudrift.c. Posts `data` in the protocol's envelope, and gives the `data` of the reply unless
 * `reply` is NULL. Every call is a POST, so only `kind` keeps a rent from being sent twice.
 */
int rift_call(struct cloud *c, enum call_kind kind, const char *path, json_t *data, json_t **reply,
              struct err *err);
/* A read whose reply must have an array at `field`. */
int rift_read(struct cloud *c, const char *path, json_t *data, const char *field, json_t **items,
              struct err *err);

/* offers.c */
int rift_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);
/* An object from provider to variant to datacenter, which is null where there are several. */
int rift_datacenters(struct cloud *c, json_t **out, struct err *err);

/* recipes.c. An object with the image_url and, if there is one, the cloudinit_url for a launch. */
int rift_image(struct cloud *c, const struct launch *launch, json_t **out, struct err *err);

/* rentals.c */
int rift_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int rift_get(struct cloud *c, struct machine *machine, struct err *err);
int rift_destroy(struct cloud *c, struct machine *machine, struct err *err);
/* These two succeed with *rental NULL if none is listed, which proves nothing. */
int rift_find_by_id(struct cloud *c, const char *id, json_t **rental, struct err *err);
int rift_find_by_name(struct cloud *c, const char *name, json_t **rental, struct err *err);
/* It is no longer billed, and will not be again. */
bool rift_has_ended(const json_t *rental);
/* Why it failed or ended, to free. */
char *rift_explain(const struct cloud *c, const json_t *rental);

/* launch.c */
int rift_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                struct err *err);
