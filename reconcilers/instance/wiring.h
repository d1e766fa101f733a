/* The Instance kind: its row in the table of kinds, and its tasks. */
#pragma once

#include "reconcilers/state/tasks.h"

extern const struct kind instance_wiring;

reconciler instance_reconcile, instance_check_health, instance_probe_activity, instance_configure;
reconciler instance_call_join_server, instance_probe_kubelet, instance_probe_mesh, instance_flush;

void queue_health(struct controller *ctl, const struct instance *instance, int64_t delay_ms);
void queue_configure(struct controller *ctl, const struct instance *instance, int64_t delay_ms);
void queue_mesh_probe(struct controller *ctl, const struct instance *instance, int64_t delay_ms);
void queue_flush(struct controller *ctl, const struct instance *instance);
void queue_join_call(struct controller *ctl, const struct instance *instance);
void queue_kubelet_probe(struct controller *ctl, const struct instance *instance);
