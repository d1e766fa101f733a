/* The token that a protocol's fetch_token gave last. Not for drivers: see call.h. */
#pragma once

#include "backends/cloud.h"

/* Gives NULL if the cloud needs none. Fails with ERR_DENIED, ERR_THROTTLED or ERR_RETRY only. */
int token_get(struct cloud *c, json_t **token, struct err *err);
void token_drop(struct cloud *c, const json_t *token);
