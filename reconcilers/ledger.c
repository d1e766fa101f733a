#include "reconcilers/ledger.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/lock.h"
#include "base/map.h"
#include "base/money.h"

/* Beside the levels that have ceilings, a Cluster's machines are counted by where they are. */
enum {
    LEVEL_PLACE = LEDGER_LEVELS,
    ALL_LEVELS,
};

/* Everything under one Fleet, Backend, Cluster or place. */
struct column {
    struct map_entry *slot;
    int entries;
    struct totals committed, existing;
    int64_t unpriced;
};

struct entry {
    struct column *columns[ALL_LEVELS];
    int64_t price;
    int count;
    bool exists;
};

struct ledger {
    pthread_mutex_t mutex;
    struct map entries;
    struct map columns[ALL_LEVELS];
};

static char *place_of(const struct charge *charge)
{
    const char *cluster = charge->keys[LEVEL_CLUSTER];
    return cluster ? xasprintf("%s %s %s", cluster, charge->keys[LEVEL_BACKEND], charge->region)
                   : NULL;
}

static const struct column *column_of(const struct ledger *ledger, int level, const char *key)
{
    static const struct column empty;
    const struct column *column = map_get(&ledger->columns[level], key);
    return column ? column : &empty;
}

static void post(struct entry *entry, int count)
{
    int64_t cost = entry->price == MONEY_NONE ? 0 : entry->price * count;
    entry->count += count;
    for (int level = 0; level < ALL_LEVELS; level++) {
        struct column *column = entry->columns[level];
        if (!column)
            continue;
        column->committed.count += count;
        column->committed.cost += cost;
        column->existing.count += entry->exists ? count : 0;
        column->existing.cost += entry->exists ? cost : 0;
        column->unpriced += entry->price == MONEY_NONE ? count : 0;
    }
}

static void drop(struct ledger *ledger, const char *id)
{
    AUTO_FREE struct entry *entry = map_remove(&ledger->entries, id);
    if (!entry)
        return;
    post(entry, -entry->count);
    for (int level = 0; level < ALL_LEVELS; level++) {
        struct column *column = entry->columns[level];
        if (column && --column->entries == 0) {
            map_remove(&ledger->columns[level], column->slot->key);
            free(column);
        }
    }
}

static void hold(struct ledger *ledger, const char *id, const struct charge *charge, bool exists)
{
    drop(ledger, id);
    struct entry *entry = xmalloc(sizeof(*entry));
    *entry = (struct entry){ .price = charge->price, .exists = exists };
    AUTO_FREE char *place = place_of(charge);
    for (int level = 0; level < ALL_LEVELS; level++) {
        const char *key = level == LEVEL_PLACE ? place : charge->keys[level];
        if (!key)
            continue;
        struct map_entry *slot = map_entry(&ledger->columns[level], key);
        if (!slot->value) {
            slot->value = xmalloc(sizeof(struct column));
            *(struct column *)slot->value = (struct column){ .slot = slot };
        }
        entry->columns[level] = slot->value;
        entry->columns[level]->entries++;
    }
    post(entry, charge->count);
    map_put(&ledger->entries, id, entry);
}

static int check_level(const struct ledger *ledger, enum ledger_level level,
                       const struct charge *charge, const struct ceilings *ceilings,
                       struct err *err)
{
    static const char *const fields[] = {
        [LEVEL_FLEET] = "maxHourlyCost of Fleet",
        [LEVEL_BACKEND] = "limits.maxHourlyCost of Backend",
        [LEVEL_CLUSTER] = "maxHourlyCost of Cluster",
    };
    const struct column *column = column_of(ledger, level, charge->keys[level]);
    const char *name = strchr(charge->keys[level], '/') + 1;
    int64_t ceiling = ceilings->cost[level];

    if (ceiling != MONEY_NONE && column->unpriced)
        return err_set(err, ERR_QUOTA,
                       "the %s %s cannot be checked: a running machine has no known price",
                       fields[level], name);
    if (ceiling != MONEY_NONE && column->committed.cost + charge->price * charge->count > ceiling)
        return err_set(err, ERR_QUOTA, "%d more at %s an hour would pass the %s %s, %s",
                       charge->count, money_format(charge->price).text, fields[level], name,
                       money_format(ceiling).text);
    if (level == LEVEL_BACKEND && ceilings->backend_instances >= 0 &&
        column->committed.count + charge->count > ceilings->backend_instances)
        return err_set(err, ERR_QUOTA,
                       "%d more would pass the limits.maxInstances of Backend %s, %" PRId64,
                       charge->count, name, ceilings->backend_instances);
    if (level == LEVEL_CLUSTER && ceilings->colocate && column->committed.count) {
        AUTO_FREE char *place = place_of(charge);
        if (column_of(ledger, LEVEL_PLACE, place)->committed.count == 0)
            return err_set(err, ERR_QUOTA, "Cluster %s has machines in another place", name);
    }
    return 0;
}

/* As if `spared` of the machines under `instead_of` were not there. */
static int check(struct ledger *ledger, const struct charge *charge,
                 const struct ceilings *ceilings, struct entry *instead_of, int spared,
                 struct err *err)
{
    if (instead_of)
        post(instead_of, -spared);
    int outcome = 0;
    for (int level = 0; level < LEDGER_LEVELS && outcome == 0; level++)
        if (charge->keys[level])
            outcome = check_level(ledger, level, charge, ceilings, err);
    if (instead_of)
        post(instead_of, spared);
    return outcome;
}

static int check_instead_of(struct ledger *ledger, const struct charge *charge,
                            const struct ceilings *ceilings, const char *id, struct err *err)
{
    struct entry *held = id ? map_get(&ledger->entries, id) : NULL;
    return check(ledger, charge, ceilings, held, held ? held->count : 0, err);
}

struct ledger *ledger_new(void)
{
    struct ledger *ledger = xcalloc(1, sizeof(*ledger));
    pthread_mutex_init(&ledger->mutex, NULL);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    MAP_EACH(entry, &ledger->entries)
        drop(ledger, entry->key);
    map_clear(&ledger->entries);
    for (int level = 0; level < ALL_LEVELS; level++)
        map_clear(&ledger->columns[level]);
    pthread_mutex_destroy(&ledger->mutex);
    free(ledger);
}

int ledger_check(struct ledger *ledger, const struct charge *charge,
                 const struct ceilings *ceilings, const char *instead_of, struct err *err)
{
    LOCK(&ledger->mutex);
    return check_instead_of(ledger, charge, ceilings, instead_of, err);
}

int ledger_reserve(struct ledger *ledger, const char *id, const struct charge *charge,
                   const struct ceilings *ceilings, struct err *err)
{
    LOCK(&ledger->mutex);
    if (check_instead_of(ledger, charge, ceilings, id, err) < 0)
        return -1;
    hold(ledger, id, charge, false);
    return 0;
}

int ledger_draw(struct ledger *ledger, const char *id, const char *pool,
                const struct charge *charge, const struct ceilings *ceilings, struct err *err)
{
    LOCK(&ledger->mutex);
    struct entry *held = map_get(&ledger->entries, pool);
    int drawn = held && held->count > 0;
    if (check(ledger, charge, ceilings, held, drawn, err) < 0)
        return -1;
    if (drawn)
        post(held, -1);
    hold(ledger, id, charge, false);
    return 0;
}

void ledger_cancel(struct ledger *ledger, const char *id)
{
    LOCK(&ledger->mutex);
    const struct entry *entry = map_get(&ledger->entries, id);
    if (entry && !entry->exists)
        drop(ledger, id);
}

struct charge charge_of_instance(const struct instance *instance)
{
    return (struct charge){
        .keys = { instance->fleet_key, instance->backend_key, instance->cluster_key },
        .region = instance->offer.region,
        .price = instance->offer.price,
        .count = 1,
    };
}

void ledger_add_instance(struct ledger *ledger, const struct instance *instance)
{
    struct charge charge = charge_of_instance(instance);
    LOCK(&ledger->mutex);
    hold(ledger, instance->machine_name, &charge, true);
}

void ledger_remove(struct ledger *ledger, const char *id)
{
    LOCK(&ledger->mutex);
    drop(ledger, id);
}

struct totals ledger_totals(struct ledger *ledger, enum ledger_level level, const char *key)
{
    LOCK(&ledger->mutex);
    return column_of(ledger, level, key)->existing;
}
