/* What the files of the Cudo driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

/* The key of a VM's metadata that holds its name, which is too long to be its id. */
#define CUDO_NAME_KEY "gpufleet-name"

/* cudo.c. The URL of a collection of the project's, or with `id` of one member. To free. */
char *cudo_url(const struct cloud *c, const char *collection, const char *id);
const char *cudo_project(const struct cloud *c);

/* sizes.c */
/* What cudo_tailor needs of a row of machine types, for an offer's `detail`. Interned. */
const char *cudo_terms(const json_t *type);
void cudo_tailor(struct offer *offer, const struct resources *wanted);
/* Gives an offer that has its GPUs and detail the least size and its price, if there is one. */
bool cudo_give_least_size(struct offer *offer);

/* offers.c */
int cudo_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);
/* Our instance type is Cudo's machine type and a number of GPUs: "epyc-h100.2x". Interned. */
const char *cudo_instance_type(const char *machine_type, int gpus);
/* The reverse, to free. */
char *cudo_machine_type(const char *instance_type);

/* vms.c */
int cudo_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int cudo_get(struct cloud *c, struct machine *machine, struct err *err);
int cudo_destroy(struct cloud *c, struct machine *machine, struct err *err);

/* launch.c */
int cudo_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                struct err *err);

/* disks.c. Adds the volumes to a create and makes missing ones; ERR_RETRY until all are ready. */
int cudo_add_disks(struct cloud *c, const struct launch *launch, json_t *request, struct err *err);
int cudo_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int cudo_destroy_part(struct cloud *c, const struct part *part, struct err *err);
