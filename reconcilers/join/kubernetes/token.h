/*
 * Bootstrap tokens, one for each machine. A token's id follows from the machine's name, so it can
 * be found again; its secret half is random, and is kept only in the cluster that it opens.
 */
#pragma once

#include "reconcilers/join/kubernetes/target.h"

/* Whether it reads ID.SECRET. */
bool token_is_well_formed(const char *token);

/* Makes the machine's token, or prolongs it. Its Secret records the joiner's labels and taints. */
int token_issue(const struct target *target, const struct joiner *joiner, char **token,
                struct err *err);
/* Sets *secret to NULL if the machine has no token. */
int token_find(const struct target *target, const char *machine, json_t **secret, struct err *err);
/* Takes what token_find gave, also NULL. */
int token_revoke(const struct target *target, const json_t *secret, struct err *err);
