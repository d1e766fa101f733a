/* A Backend's status.retained: the machines and volumes that were left on purpose. */
#pragma once

#include "reconcilers/backend/account.h"

/* New entries for the list. */
json_t *retained_machine(const struct machine *machine);
json_t *retained_volume(const struct part *part);

/* Stores those of an array of entries that are not there yet. A Backend that is gone needs none. */
int retained_record(struct controller *ctl, const char *backend_key, const json_t *entries,
                    struct err *err);
/* Two Backends may share an account, so a machine counts as retained whichever one says so. */
bool retained_anywhere(struct controller *ctl, const char *name);

/* A new array: the stored list, less what has been taken back or is confirmed gone. */
json_t *retained_remaining(struct controller *ctl, const struct account *account);
