/* The real state of the fake cloud: its accounts, what they hold, and their present faults. */
#pragma once

#include "backends/common/model/machine.h"
#include "backends/common/model/naming.h"
#include "base/clock.h"
#include "tests/sim/exemptions.h"

#define OWNER "sim"
#define NAMESPACE "team"

#define BACKENDS 2
/* One for each Backend, and one that sells nothing, for credentials that are mixed up. */
#define ACCOUNTS (BACKENDS + 1)
#define REGIONS 2
#define TYPES 2
#define SETTLE_MS (20 * SECOND_MS)
#define UNLIMITED_STOCK 1000

/* What is wrong with one region of an account. */
struct fake_region {
    int64_t refuses_until_mono_ms;  /* creates of machines, for a reason that no driver knows */
    int64_t fails_until_mono_ms;    /* creates of machines and groups get a server error */
    bool fails_late;                /* after the machine was made */
    int64_t unlisted_until_mono_ms; /* where lists are by region */
};

struct fake_account {
    int token; /* the one that works */
    int stock[REGIONS][TYPES];
    int quota;
    bool lists_only_stock; /* it omits the offers that are sold out */
    struct fake_region regions[REGIONS];
    bool was_dropped[REGIONS]; /* from its Backend's `regions`, at some time */
    int64_t down_until_mono_ms, throttled_until_mono_ms, deletes_refused_until_mono_ms;
    int64_t lists_short_until_mono_ms;
    int64_t offers_fail_until_mono_ms, disk_gets_fail_until_mono_ms;
    int hidden_percent; /* of machines, from a short list */
};

struct vm {
    char id[12];
    char *name, *group;
    int account, region, type;
    bool spot, is_foreign;
    int fleet, index; /* by the marks; -1 for a foreign machine */
    int64_t created_mono_ms, visible_mono_ms, running_mono_ms;
    int64_t finished_mono_ms; /* when its launch took its last step */
    int64_t gone_mono_ms;     /* NOT_DUE until it is deleted */
    enum machine_state
        later_state; /* MACHINE_RUNNING, or the state that it takes after it has started */

    /* Only the oracle uses the rest. */
    bool was_ready, was_stopped;
    bool is_due_for_repair;
    int64_t listed_mono_ms;    /* when a list first showed it to this controller and Backend */
    enum exemption hidden_by;  /* why the controller could not have known of it, if it could not */
    bool is_retained;          /* its user asked for it to stay */
    int64_t forgotten_mono_ms; /* since when no Instance has had its name, or 0 */
    int64_t not_found_mono_ms; /* when the cloud last denied having it, or 0 */
    /* When an Instance recorded it, and the start that it gave; 0 if that knowledge is lost. */
    int64_t known_mono_ms, known_from_mono_ms;
    int64_t
        end_known_mono_ms;  /* when the controller learned of its end through an Instance, or 0 */
    int64_t recorded_price; /* the highest that an Instance gave it */
};

struct fake_resource {
    enum resource_kind kind;
    char *name;
    int account, region;
    bool is_gone;
    unsigned ports; /* that a firewall admits, a bit for each */
};

/* The delays and failures that any call may meet. All zero is a perfect cloud. */
struct fault_rates {
    int64_t max_latency_ms, max_list_lag_ms;
    int64_t rejection_delay_ms; /* of a create */
    int failure_percent;        /* of calls, half of which have their effect first */
    int kill_percent;           /* of changes, whose caller dies before it hears the reply */
    int failed_start_percent;   /* of machines, which run out of capacity late or never start */
    bool logins_fail;           /* all of them */
    bool flushes_hang;
    bool setup_hangs;
};

struct fake_cloud {
    struct fake_account accounts[ACCOUNTS];
    struct fault_rates fault_rates;
    struct {
        struct vm **items;
        size_t len;
    } vms;
    struct {
        struct fake_resource *items;
        size_t len;
    } resources;
    uint64_t changes, creates;
    /* Only scripts set these, before anything is rented. 0 is no term, and no known price. */
    int minimum_minutes, increment_minutes;
    int64_t disk_price;
};

extern struct fake_cloud fake_cloud;
extern const char *const region_names[REGIONS], *const type_names[TYPES];

void fake_cloud_reset(void);
/* Removes the quota, and gives this percentage of the offers little or no stock. */
void fake_cloud_set_stock(int account, int short_percent);
/* In millionths of a dollar. */
int64_t fake_cloud_price(int account, int region, int type, bool spot);

/* Adds a machine like the model, which has just been ordered. Its name and group are copied. */
struct vm *vm_add(struct vm model);
enum machine_state vm_state(const struct vm *vm);
/* It is billed, even if it is being deleted. */
bool vm_exists(const struct vm *vm);
/* It exists, and nobody has deleted it. */
bool vm_is_live(const struct vm *vm);
void vm_power_on(struct vm *vm);
/* A live machine of ours, or NULL. */
struct vm *vm_pick_random(void);

struct fake_resource *fake_resource_find(int account, const char *name);
