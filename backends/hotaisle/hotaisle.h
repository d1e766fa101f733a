/*
 * Hot Aisle. A create carries nothing that can be read back, so a VM gets its mark afterwards, in
 * its description, and its start-up script over SSH.
 */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

#define AISLE_REGION "us-michigan-1"

/* hotaisle.c */

/* The path of the team, followed by `rest`. To free. */
char *aisle_team_path(const struct cloud *c, const char *rest);
/* The path of one VM, likewise. */
char *aisle_vm_path(const struct cloud *c, const char *id, const char *rest);
/* ERR_DENIED unless the key's user has this role in the team. */
int aisle_require_role(struct cloud *c, const char *role, struct err *err);
int aisle_register_key(struct cloud *c, struct err *err);

/* offers.c. `specs` is an offer's Specs or a VM, which has the same fields. */

int aisle_gpu_count(const json_t *specs);
const char *aisle_instance_type(const json_t *specs);
int aisle_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* vms.c */

/* The id of the rental; failing that the VM's name, which later rentals will have too. */
const char *aisle_vm_id(const json_t *vm);
/* The description that marks a VM as this machine. Stored data. To free. */
char *aisle_mark(const char *name, const char *id);
/* The machine's name, to free; "" if the VM has no mark that was made for this rental. */
char *aisle_marked_name(const json_t *vm);
/* Whether nobody has described this rental. */
bool aisle_is_blank(const json_t *vm);
/* All of the team's VMs, each of which has an id. */
int aisle_vms(struct cloud *c, json_t **vms, struct err *err);

int aisle_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int aisle_get(struct cloud *c, struct machine *machine, struct err *err);
int aisle_destroy(struct cloud *c, struct machine *machine, struct err *err);

/* trail.c: what a launch notes in driver_state, until its VM is marked, to find that VM again. */

/* Notes which VMs were there before, and allows one create. */
void trail_begin(struct cloud *c, struct machine *machine, json_t *vms, int gpu_count);
bool trail_exists(const struct machine *machine);
void trail_end(struct machine *machine);
/*
 * Uses up the create that was allowed. False if it may have been sent already, by this process or
 * another.
 */
bool trail_spend(struct cloud *c, struct machine *machine);
/* Whether trail_spend was ever false. */
bool trail_is_doubted(const struct machine *machine);
/* Whether a create of unknown outcome has had its time to show a VM. */
bool trail_is_cold(const struct cloud *c, struct machine *machine);
/* Allows one more create. */
void trail_renew(struct cloud *c, struct machine *machine);
/*
 * Sets the machine's id if one of the VMs is known to be its own. ERR_CONFLICT, saying what to do,
 * if one may be.
 */
int trail_follow(const struct cloud *c, struct machine *machine, json_t *vms, struct err *err);

/* launch.c */

int aisle_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err);
