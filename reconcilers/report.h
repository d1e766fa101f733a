/* Writing the status of a Backend, Fleet, PlacementGroup or Cluster. */
#pragma once

#include "reconcilers/state.h"

struct report {
    struct kube_table table;
    const struct kube_object *object;
    const struct reported *before;
    struct readiness *readiness;
    json_t *status; /* gains the conditions and observedGeneration */
};

/* Whether the standing, the reason or the generation differs from what is stored. */
bool report_is_news(const struct report *report);
/* Completes the status, and says whether it differs from what is stored. */
bool report_complete(const struct report *report);
/* Completes it, and writes it if it differs. A change of state is also logged, and an Event. */
int report_write(const struct report *report, struct err *err);

/* "s" unless `count` is 1. */
const char *plural(int64_t count);
