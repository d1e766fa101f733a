/* What the files of the Lambda driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

#define LAMBDA_KEYS "/ssh-keys"
#define LAMBDA_RULESETS "/firewall-rulesets"
/* Only the list has the hyphen. */
#define LAMBDA_FILESYSTEMS "/filesystems"
#define LAMBDA_FILESYSTEM_LIST "/file-systems"

/* Holds the machine's name, since a user can rename an instance but not change its tags. */
#define LAMBDA_NAME_TAG "gpufleet-name"

/* offers.c */
int lambda_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* instances.c */
int lambda_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int lambda_get(struct cloud *c, struct machine *machine, struct err *err);
int lambda_destroy(struct cloud *c, struct machine *machine, struct err *err);

/* launch.c */
int lambda_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                  struct err *err);

/* access.c. What lets traffic and logins in: {"key": KEY, "ruleset": RULESET}, made if missing. */
int lambda_access(struct cloud *c, const struct launch *launch, json_t **access, struct err *err);
/* Makes the next lambda_access look at the account again. */
void lambda_doubt_access(struct cloud *c, const json_t *access);
int lambda_firewall_update(struct cloud *c, const struct firewall *firewall, struct err *err);

/* filesystems.c. Adds the volumes to a launch request, and makes those that are missing. */
int lambda_add_filesystems(struct cloud *c, const struct launch *launch, json_t *request,
                           struct err *err);
/* The start-up step that puts them at their mount paths, to free; NULL if there are none. */
char *lambda_mount_step(const struct volume_list *volumes);

/* parts.c */
int lambda_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int lambda_list_filesystems(struct cloud *c, struct part_list *out, struct err *err);
int lambda_destroy_part(struct cloud *c, const struct part *part, struct err *err);
/* The object in the list at `list_url` that has the name in `body`; made at `url` if none has. */
int lambda_ensure(struct cloud *c, const char *list_url, const char *url, const json_t *body,
                  json_t **object, struct err *err);
