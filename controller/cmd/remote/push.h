/* Writing a Fleet's host list to its machines. */
#pragma once

#include "kube/object.h"

#define PUSH_FOLDER "/etc/gpufleet"

/*
 * Writes `files`, names to contents, on each ready one of the Instances. *results gets an object
 * for each: `name`, `pushed` and, after a failure, `error`.
 */
int push_files(struct kube_client *client, const struct kube_object_list *instances, json_t *files,
               json_t **results, struct err *err);
