/* How every story ends. Each step reports to the oracle, and expects the one before it. */
#pragma once

/* Stops the faults, lifts what holds Fleets back, and expects every Fleet to become Ready. */
void ending_converge(void);
/* Expects no writes to the cluster or the cloud, and every machine to be accounted for. */
void ending_rest(void);
/* Deletes everything, and expects nothing to be left but the orphans that were reported. */
void ending_tear_down(void);
