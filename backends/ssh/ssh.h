/*
 * Hosts that the user already has.
 *
 * Nothing is made or deleted: a "machine" is a host for as long as it carries a mark, which is kept
 * on the host itself. The mark is stored data: "NAME ID INSTANCE_TYPE". The id is
 * "ADDRESS:PORT/ATTEMPT", so each use of a host has its own, and keeps it if the address changes.
 *
 * A host is an item of the settings' `hosts`. A report is what one said: an object of strings, with
 * `mark` ("" if the host is free) and, after `describe`, its hardware. See host.sh.
 */
#pragma once

#include "backends/driver.h"
#include "base/json.h"

#define HOSTS_REGION "on-premises"

/* host.c: one host. */

/* "ADDRESS:PORT", to free. */
char *host_label(const json_t *host);
/* The host that an id was made for, or NULL if the settings no longer have it. */
const json_t *host_of_id(const struct cloud *c, const char *id);
/* `verb` is look or describe. */
int host_ask(const struct cloud *c, const json_t *host, const char *verb, json_t **report,
             struct err *err);
/* `verb` is claim, start or release. The last two run `script`, if the host has that mark. */
int host_order(struct cloud *c, const json_t *host, const char *verb, const char *mark,
               const char *script, json_t **report, struct err *err);
/* The machine that a report shows. False if the host is free, or its mark cannot be read. */
bool host_machine(const json_t *host, const json_t *report, struct machine *out);

/* survey.c: all hosts at once. */

/*
 * An array with a report for each host, in order; that of one which did not answer has only
 * `problem`. Fails if none answered.
 */
int hosts_survey(const struct cloud *c, const char *verb, json_t **reports, struct err *err);

/* offers.c */

/* Interned, and the same for hosts of like hardware. NULL if the report describes none. */
const char *hosts_instance_type(const json_t *report);
int hosts_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* claims.c */

int hosts_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int hosts_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err);
int hosts_get(struct cloud *c, struct machine *machine, struct err *err);
int hosts_destroy(struct cloud *c, struct machine *machine, struct err *err);
