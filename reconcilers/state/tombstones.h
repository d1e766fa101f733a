/*
 * What has just gone: machines that the cloud has confirmed gone, by name and id, and deleted Runs,
 * by key and identity. Each is remembered for as long as a delayed listing might still show a
 * machine. Thread-safe.
 */
#pragma once

#include "reconcilers/state/state.h"

struct tombstones *tombstones_new(void);
void tombstones_free(struct tombstones *tombstones);

void tombstone_add(struct controller *ctl, const char *name, const char *id);
bool tombstone_has(struct controller *ctl, const char *name, const char *id);
