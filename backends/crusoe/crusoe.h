/* What the files of the Crusoe driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

/* Collections, under the project's URL. All but the partitions change by operations. */
#define CRUSOE_VMS "/compute/vms/instances"
#define CRUSOE_DISKS "/storage/disks"
#define CRUSOE_RULES "/networking/vpc-firewall-rules"
#define CRUSOE_PARTITIONS "/networking/ib-partitions"

/* The `detail` of an offer that has local drives, and so needs no data disk. */
#define CRUSOE_HAS_NVME "nvme"

/* crusoe.c. The URL of a collection, or of one item if `id` is not NULL. To free. */
char *crusoe_url(const struct cloud *c, const char *collection, const char *id);
/* The items of a path under the project, which may have a query; see cloud_select. */
int crusoe_select(struct cloud *c, const char *path, const char *field, const char *value,
                  json_t **items, struct err *err);
/* What the words of a refusal or a failed operation mean, or `otherwise`. */
enum err_kind crusoe_kind_of(const json_t *error, enum err_kind otherwise);

/* offers.c */
int crusoe_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* vms.c */
int crusoe_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int crusoe_get(struct cloud *c, struct machine *machine, struct err *err);
int crusoe_destroy(struct cloud *c, struct machine *machine, struct err *err);
/* Succeeds with *vm NULL if Crusoe lists none of that id. */
int crusoe_find_vm(struct cloud *c, const char *id, json_t **vm, struct err *err);

/* launch.c */
int crusoe_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                  struct err *err);

/* disks.c. Finds the disk of that name; or asks for it, and succeeds with *disk NULL. */
int crusoe_disk_ensure(struct cloud *c, struct machine *machine, const char *name, int size_gib,
                       json_t **disk, struct err *err);

/* firewall.c. Whether anything must be opened that the default VPC keeps shut. */
bool crusoe_needs_rules(const struct ingress *ingress);
/* Asks for one rule that the VM lacks, or sets *is_complete. */
int crusoe_rules_ensure(struct cloud *c, struct machine *machine, const json_t *vm,
                        const struct ingress *ingress, bool *is_complete, struct err *err);
int crusoe_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err);
/* The rules for the machine's own firewall; none if it needs none. Free out->items. */
void crusoe_ssh_guard(const struct ingress *ingress, struct ingress *out);

/* partitions.c */
int crusoe_group_create(struct cloud *c, const struct group *group, char **id, struct err *err);

/* parts.c */
int crusoe_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int crusoe_destroy_part(struct cloud *c, const struct part *part, struct err *err);
/* A step of removal, as `destroy`, for the disks and rules of a VM that is gone. */
int crusoe_destroy_leftovers(struct cloud *c, struct machine *machine, struct err *err);
