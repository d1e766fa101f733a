/* The truth about the fake cloud: its accounts, what they hold, and what is wrong with them. */
#pragma once

#include "backends/machine.h"
#include "backends/marks.h"
#include "base/clock.h"

#define OWNER "sim"
#define NAMESPACE "team"

#define BACKENDS 2
/* One for each Backend, and one that sells nothing, for credentials that are mixed up. */
#define ACCOUNTS (BACKENDS + 1)
#define REGIONS 2
#define TYPES 2
#define SETTLE_MS (20 * SECOND_MS)
#define PLENTY 1000

struct account_truth {
    int token; /* the one that works */
    int stock[REGIONS][TYPES];
    int quota;
    int64_t down_until_ms, throttled_until_ms, deletes_refused_until_ms;
    int64_t lists_short_until_ms;
    int hidden_percent; /* of machines, from a short list */
};

struct vm {
    char id[12];
    char *name, *group;
    int account, region, type;
    bool spot, is_stranger;
    int fleet, index; /* by the marks; -1 for a stranger's */
    int64_t created_ms, visible_ms, running_ms;
    int64_t finished_ms;     /* when its launch took its last step */
    int64_t gone_ms;         /* NOT_DUE until it is deleted */
    enum machine_state fate; /* MACHINE_RUNNING, or what befalls it once it has started */

    /* The oracle's. */
    bool was_ready, was_stopped;
    bool is_due_for_repair;
    bool was_hidden;      /* a list lacked it when nothing else could have shown it */
    bool is_retained;     /* its user asked for it to stay */
    int64_t forgotten_ms; /* since when no Instance has had its name, or 0 */
};

struct thing {
    enum part_kind kind;
    char *name;
    int account, region;
    bool is_gone;
};

/* How unkind every call is. All zero is a perfect cloud. */
struct weather {
    int64_t most_latency_ms, most_list_lag_ms;
    int failure_percent; /* of calls, half of which have their effect first */
    int kill_percent;    /* of changes, whose caller dies before it hears the reply */
    int doomed_percent;  /* of machines, which run out of capacity late or never start */
};

struct estate {
    struct account_truth accounts[ACCOUNTS];
    struct weather weather;
    struct {
        struct vm **items;
        size_t len;
    } vms;
    struct {
        struct thing *items;
        size_t len;
    } things;
    uint64_t changes;
};

extern struct estate estate;
extern const char *const region_names[REGIONS], *const type_names[TYPES];

void estate_reset(void);
/* Lifts the quota, and leaves so many of the places short of stock. */
void estate_stock_up(int account, int short_percent);
/* In millionths of a dollar. */
int64_t estate_price(int account, int region, int type, bool spot);

/* Adds a machine like the model, which has just been ordered. Its name and group are copied. */
struct vm *vm_add(struct vm model);
enum machine_state vm_state(const struct vm *vm);
/* It is billed, even if it is being deleted. */
bool vm_exists(const struct vm *vm);
/* It exists, and nobody has deleted it. */
bool vm_is_live(const struct vm *vm);
void vm_power_on(struct vm *vm);
/* A live machine of ours, or NULL. */
struct vm *vm_by_chance(void);

struct thing *thing_find(int account, const char *name);
