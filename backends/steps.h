/* What the steps of a launch or a removal have in common on every cloud. No I/O. */
#pragma once

#include "backends/machine.h"

/*
 * Notes in driver_state, under a version. One that is absent, lost or of another version reads as
 * NULL, and the step must then find out from the cloud. A NULL `value` removes the note.
 */
const char *step_note(const struct machine *machine, const char *key);
void step_set_note(struct machine *machine, const char *key, const char *value);

/*
 * Whether a delete was accepted so lately that the step should only look for its result. One that
 * has come to nothing for minutes is due to be sent again.
 */
bool step_delete_is_pending(const struct machine *machine);
void step_delete_accepted(struct machine *machine);

/*
 * Bounds the wait for something that may never come: whether less than `limit_ms` has passed since
 * the first call for this note.
 */
bool step_has_patience(struct machine *machine, const char *key, int64_t limit_ms);

/* Whether `name` is that of a part which goes with this machine. Never so for a kept volume. */
bool step_owns_part(const struct machine *machine, const char *name);

/* An idempotency token in the form of a UUID, the same for the same name and purpose. To free. */
char *step_token(const char *name, const char *purpose);
