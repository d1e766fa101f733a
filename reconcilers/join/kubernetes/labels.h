/* A Node's labels and taints, of which two annotations say which are ours. No I/O. */
#pragma once

#include "reconcilers/join/join.h"

/* Appends KEY=VALUE for each of the labels that a kubelet may give itself. */
void labels_for_kubelet(const json_t *labels, struct strlist *out);

/* The annotations that say that the joiner's labels and taints are ours. */
json_t *labels_record(const struct joiner *joiner);
/*
 * The merge patch that gives a Node the joiner's labels and taints, and takes away those that are
 * ours and no longer wanted; or NULL if nothing would change. `token` is the Secret that records
 * what the Node registered with, or NULL.
 */
json_t *labels_patch(const json_t *node, const json_t *token, const struct joiner *joiner);
