/* kube/watch/watch.h, served from objects.h. Each watch has a random lag, and keeps its order. */
#pragma once

#include "tests/sim/world/objects.h"

void watches_reset(int64_t max_lag_ms);
void watches_notify(enum stored_kind kind, const char *type, json_t *object);
/* Drops every connection until the given time. Each then lists again, or may resume if it can. */
void watches_break(int64_t until_mono_ms, bool can_resume);
/* The watches of one kind stay connected, but deliver nothing for this long. */
void watches_stall(enum stored_kind kind, int64_t duration_ms);

int64_t watches_next_due_mono_ms(void);
/* Connects one watch that is due, or gives it one event. */
void watches_step(void);
