/* The promises, checked at each instant at which one could be broken. */
#pragma once

#include "tests/sim/estate.h"
#include "tests/sim/world/objects.h"

/* `lately_ms` is as in history.h. */
void oracle_reset(int64_t lately_ms);
/* The first promise that was broken, and how; or NULL. */
const char *oracle_finding(void);
void oracle_fail(const char *promise, const char *format, ...) PRINTF_LIKE(2, 3);

/* No leak: an Instance does not go before its machine. */
void oracle_observe(const struct change *change);
/* No double, and no ceiling passed, by a machine that has just been made. */
void oracle_judge_rental(struct vm *vm);
/* No wrong delete, of what is about to go. */
void oracle_judge_deletion(const struct vm *vm);
void oracle_judge_part_removal(const struct thing *thing);

/* The limits of the promises: nobody can act on a machine that cannot be seen. */
void oracle_note_unlisted(struct vm *vm);
void oracle_note_list_failed(struct vm *vm);
void oracle_note_blind(int account, int64_t until_ms);
