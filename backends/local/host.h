/* The hardware of the host that we run on. */
#pragma once

#include "backends/offers/offer.h"
#include "base/strlist.h"

/* What could not be found out is left zero, and explained in `notes`. */
struct hardware host_hardware(struct strlist *notes);
