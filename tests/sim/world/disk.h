/* store/store.h, in memory. It outlives a controller. */
#pragma once

#include "store/store.h"

struct store *disk_store(void);
void disk_wipe(void);
