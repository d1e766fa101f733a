/* Questions about our own CRDs, asked afresh of the API server. */
#pragma once

#include "kube/client.h"

/* Fails, saying what to do, if one is missing or older than this program. */
int crds_check_version(struct kube_client *client, struct err *err);
/* Whether any of them is being deleted, or has been. */
int crds_are_going(struct kube_client *client, bool *going, struct err *err);
