/* The Fleet's side of `autoscale`. Without it, each of these does nothing. */
#pragma once

#include "reconcilers/fleet/context.h"

/* autoscale.c: whether it has `autoscale`, and joins a Kubernetes cluster. */
bool fleet_serves_pods(const struct fleet_ctx *ctx);
/* autoscale.c: reads what is asked of the Fleet. Call it before the Instances are read. */
void autoscale_begin(struct fleet_ctx *ctx);
/* autoscale.c: adds the demand to the snapshot. */
void autoscale_observe(struct fleet_ctx *ctx);
/* autoscale.c: whether machines have come or gone since the demand was worked out, or soon will. */
bool autoscale_is_behind(const struct fleet_ctx *ctx);
/* autoscale.c: runs `launch`, unless the demand that it was planned for has been withdrawn. */
int autoscale_launch(struct fleet_ctx *ctx, int (*launch)(struct fleet_ctx *ctx));
/* autoscale.c: tells the demand task whether the Fleet can launch, and starts that task. */
void autoscale_offer_supply(struct fleet_ctx *ctx);

/*
 * autoscale_peers.c: whether to leave the requests aside, since another Fleet's machine may take
 * their pods. The wait for such a machine begins only once this Fleet `is_launching`.
 */
bool peers_go_first(struct fleet_ctx *ctx, bool is_launching);
/* autoscale_peers.c: if the plan shows the Fleet blocked or done, its next launch waits anew. */
void peers_rearm_wait(struct fleet_ctx *ctx);

/* autoscale_runs.c: adds what the waiting Runs ask for to the snapshot. */
void autoscale_observe_runs(struct fleet_ctx *ctx);
/* autoscale_runs.c: these say so if nothing is rented for one of them at present. */
void autoscale_evaluate_runs(const struct fleet_ctx *ctx, struct conditions *out);
void autoscale_describe_runs(const struct fleet_ctx *ctx, json_t *status);

/* autoscale_status.c: what is waiting, and why. */
void autoscale_evaluate(const struct fleet_ctx *ctx, struct conditions *out);
void autoscale_describe(const struct fleet_ctx *ctx, json_t *status);
/* autoscale_status.c: an Event if `nodes` was edited, since that has no effect. */
void autoscale_warn_of_nodes(struct fleet_ctx *ctx);

/* idle.c: tells each member how idle it is. */
void idle_observe(struct fleet_ctx *ctx);
/* idle.c: stores that on the Instances, as the plan has left it, and asks for what is missing. */
int idle_record(struct fleet_ctx *ctx);
