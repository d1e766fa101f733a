#include "reconcilers/backend/inventory.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

static void clear(void *object)
{
    struct inventory *inventory = object;
    EACH(sighting, &inventory->sightings)
        machine_clear(&sighting->machine);
    free(inventory->sightings.items);
    strlist_clear(&inventory->listed_regions);
    free(inventory->region_note);
}

struct inventory *inventory_new(void)
{
    return shared_new(sizeof(struct inventory), clear);
}

struct sighting *inventory_add(struct inventory *inventory, struct machine *machine,
                               int64_t seen_ms)
{
    struct marks marks;
    if (!machine->id || !marks_parse(machine->name, &marks) || marks.form != MARKS_MACHINE)
        return NULL;
    struct sighting *sighting = PUSH(&inventory->sightings);
    *sighting = (struct sighting){ *machine, marks.scope, marks.index, seen_ms, false };
    *machine = (struct machine){ 0 };
    return sighting;
}

/* A NULL name matches every machine of the Fleet. */
static int compare_key(const struct sighting *sighting, const char *hashes, const char *name)
{
    int order = strcmp(sighting->scope.hashes, hashes);
    return order || !name ? order : strcmp(sighting->machine.name, name);
}

static int compare(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    int order = compare_key(a, b->scope.hashes, b->machine.name);
    return order ? order : strverscmp(a->machine.id, b->machine.id);
}

void inventory_sort(struct inventory *inventory)
{
    struct sightings *all = &inventory->sightings;
    if (all->len == 0)
        return;
    qsort(all->items, all->len, sizeof(*all->items), compare);

    /* Pages shift, so a list may show one machine twice. That must not look like twins. */
    size_t kept = 1;
    for (size_t i = 1; i < all->len; i++) {
        if (compare(&all->items[kept - 1], &all->items[i]) == 0)
            machine_clear(&all->items[i].machine);
        else
            all->items[kept++] = all->items[i];
    }
    all->len = kept;
}

/* One NULL if a single call covers the account. */
static int regions_to_visit(struct cloud *c, const struct strlist *also, struct strlist *out,
                            struct err *err)
{
    if (!c->driver->regions) {
        strlist_add(out, NULL);
        return 0;
    }
    if (c->driver->regions(c, out, err) < 0)
        return err_wrap(err, "list regions");
    EACH(region, also)
        strlist_add_once(out, *region);
    return 0;
}

static int list_region(struct cloud *c, const char *region, struct inventory *inventory,
                       struct err *err)
{
    AUTO_CLEAR(machine_list) struct machine_list machines = { 0 };
    if (c->driver->list(c, region, &machines, err) < 0)
        return err_wrap(err, "list machines%s%s", region ? " in " : "", text_or(region, ""));
    EACH(machine, &machines)
        inventory_add(inventory, machine, inventory->began_ms);
    strlist_add(&inventory->listed_regions, region);
    return 0;
}

int inventory_take(struct cloud *c, const struct strlist *also, struct inventory **out,
                   struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist regions = { 0 };
    if (regions_to_visit(c, also, &regions, err) < 0)
        return -1;

    AUTO(inventory) struct inventory *inventory = inventory_new();
    inventory->began_ms = clock_mono_ms();
    inventory->is_regional = c->driver->regions != NULL;
    inventory->is_complete = true;
    AUTO_CLEAR(strlist) struct strlist failed = { 0 };
    EACH(region, &regions) {
        if (list_region(c, *region, inventory, err) == 0)
            continue;
        strlist_add(&failed, *region);
        inventory->is_complete &= err->kind == ERR_DENIED;
    }
    if (failed.len && failed.len == regions.len)
        return -1;
    if (failed.len) {
        AUTO_FREE char *names = strlist_join(&failed, ", ");
        inventory->region_note = xasprintf("cannot list %s", names);
    }
    inventory_sort(inventory);
    *out = TAKE(inventory);
    return 0;
}

bool inventory_covers(const struct inventory *inventory, const char *region, int64_t after_ms)
{
    return inventory && inventory->began_ms > after_ms &&
           (!inventory->is_regional || strlist_has(&inventory->listed_regions, region));
}

static struct sightings find_range(const struct inventory *inventory, const char *hashes,
                                   const char *name)
{
    if (!inventory || inventory->sightings.len == 0)
        return (struct sightings){ 0 };

    const struct sightings *all = &inventory->sightings;
    size_t first = 0;
    for (size_t end = all->len; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_key(&all->items[middle], hashes, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    struct sightings range = { all->items + first, 0 };
    while (first + range.len < all->len && compare_key(&range.items[range.len], hashes, name) == 0)
        range.len++;
    return range;
}

struct sightings inventory_of_fleet(const struct inventory *inventory, const char *hashes)
{
    return find_range(inventory, hashes, NULL);
}

struct sightings inventory_named(const struct inventory *inventory, const char *machine_name)
{
    struct marks marks;
    if (!marks_parse(machine_name, &marks))
        return (struct sightings){ 0 };
    return find_range(inventory, marks.scope.hashes, machine_name);
}

const struct sighting *inventory_find(const struct inventory *inventory, const char *machine_name,
                                      const char *id)
{
    struct sightings named = inventory_named(inventory, machine_name);
    EACH(sighting, &named)
        if (text_equal(sighting->machine.id, id))
            return sighting;
    return NULL;
}
