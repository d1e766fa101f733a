/*
 * Private to this folder: surviving a fault inside LMDB, which believes what it reads from its map.
 */
#pragma once

#include <stdbool.h>

/*
 * Calls `work`, and returns false if a fault cut it short. So `work` must keep whatever needs
 * freeing in `context`, and take no lock. One thread is guarded at a time; a fault in any other
 * thread ends the process as usual.
 */
bool guard_run(void (*work)(void *context), void *context);
/* From within `work`: gives up as a fault would. */
_Noreturn void guard_escape(void);
