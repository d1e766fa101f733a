/* The machines with marks that one account was last seen to hold. Shared, and never changed. */
#pragma once

#include "backends/driver.h"
#include "base/map.h"
#include "base/shared.h"

struct sighting {
    struct machine machine;
    struct scope scope;
    int index;
    int64_t seen_ms; /* when the call that showed it began; 0 if that was in another process */
    bool missing;    /* a later list lacked it, which does not prove that it is gone */
};

struct sightings {
    struct sighting *items;
    size_t len;
};

struct inventory {
    struct sightings sightings; /* in the order of hashes, name and id */
    int64_t began_ms;           /* of the listing; 0 for a record from the store */
    bool is_regional;
    struct strlist listed_regions;
    bool is_complete;  /* no region failed, other than by being closed to this account */
    char *region_note; /* about the regions that failed, or NULL */
};

DEFINE_AUTO(inventory, shared_unref)

struct inventory *inventory_new(void);
/* Takes over the machine, if it has marks. Call inventory_sort afterwards. */
struct sighting *inventory_add(struct inventory *inventory, struct machine *machine,
                               int64_t seen_ms);
void inventory_sort(struct inventory *inventory);

/* Lists the account: the regions that c allows and `also`. Fails only if no region could be. */
int inventory_take(struct cloud *c, const struct strlist *also, struct inventory **out,
                   struct err *err);

/* The functions below take a NULL inventory as an empty one, and return views into it. */

/* Whether a complete list of this region began after the given time. */
bool inventory_covers(const struct inventory *inventory, const char *region, int64_t after_ms);
/* A Fleet's machines, under any owner. */
struct sightings inventory_of_fleet(const struct inventory *inventory, const char *hashes);
/* More than one means twins. */
struct sightings inventory_named(const struct inventory *inventory, const char *machine_name);
const struct sighting *inventory_find(const struct inventory *inventory, const char *machine_name,
                                      const char *id);
