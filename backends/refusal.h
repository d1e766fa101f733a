/* From a reply that is not 2xx to the kind of error it is. Not for drivers: see call.h. */
#pragma once

#include "backends/call.h"

/* Fills in the verdict of a refusal whose call, reply and body are set. */
void refusal_judge(struct refusal *refusal, const struct cloud_protocol *protocol);
void refusal_clear(struct refusal *refusal);

/* The kind for a call that may have been carried out. */
enum err_kind call_doubtful_kind(enum call_kind kind);
