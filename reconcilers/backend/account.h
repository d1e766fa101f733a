/*
 * What this process knows of each Backend's account.
 *
 * The Backend's four tasks write struct account_state, under the controller's mutex. Everything
 * else works on a struct account: a snapshot that needs no lock.
 */
#pragma once

#include "reconcilers/backend/inventory.h"
#include "reconcilers/backend/pace.h"
#include "reconcilers/backend/price_list.h"
#include "reconcilers/state.h"

/* Shared, and never changed. */
struct part_listing {
    struct part_list parts;
    int64_t began_ms;
    bool is_complete; /* as was the inventory whose regions it covers */
};

DEFINE_AUTO(part_listing, shared_unref)

struct account_state {
    char *uid;
    int64_t born_ms;
    int64_t awaited_since_ms; /* its birth, or when a cloud that worked was last replaced */
    uint64_t epoch;           /* changes with the cloud */

    /* Written by the Backend's reconciler. */
    struct cloud *cloud;
    char *cloud_digest; /* of everything that went into it */
    json_t *good_credentials;
    bool is_secured;       /* its Secrets and the Backend itself carry their finalizers */
    bool has_fault;        /* in the spec or the Secrets */
    int64_t idle_since_ms; /* since when it has been deleted and has had no Instance */

    /* Written by the poll. */
    char *identity;    /* the account that `cloud` has proved to be, or NULL */
    bool is_successor; /* `identity` is a new name for the stored account: see successor.h */
    struct inventory *inventory;
    struct err poll_error; /* of the last poll; ERR_NONE if it succeeded */
    bool was_polled;
    unsigned poll_failures;
    struct pace pace;  /* launches write it too */
    struct map strays; /* Fleet hashes to the time after which a listing shows all its machines */

    /* Written by the refresh of offers. */
    struct price_list *price_list;
    struct err offers_error;
    bool are_offers_current; /* for this cloud */

    /* Written by the sweep. */
    struct part_listing *part_listing;
    struct err sweep_error;
    int64_t parts_wanted_ms; /* a listing that begins after this is wanted */
    struct map unwanted;     /* parts and orphans, to the time since which they have been */
    char removing[17];       /* the hashes whose shared part is being removed now */

    char *serial_launcher; /* with serial_launches: the machine whose turn it is */
};

struct account {
    struct backend *backend;
    /* NULL unless it has proved to be the account in the Backend's status. */
    struct cloud *cloud;
    /* Each may be NULL, or a record from an earlier process. */
    struct inventory *inventory;
    struct price_list *price_list;
    struct part_listing *part_listing;
    uint64_t epoch;
    bool is_reachable;    /* the last poll succeeded */
    bool is_usable;       /* for launches, were it not paused */
    bool is_starting;     /* it has only just been met, or given new settings */
    bool is_sweep_denied; /* the credentials may not list or remove parts */
};

struct account_list {
    struct account *items;
    size_t len;
};

/* `backend` is NULL in the result if there is none. */
struct account account_get(struct controller *ctl, const char *backend_key);
void account_clear(struct account *account);
/* In the order of their names. */
void accounts_in(struct controller *ctl, const char *namespace, struct account_list *out);
const struct account *account_list_find(const struct account_list *list, const char *backend_key);
void account_list_clear(struct account_list *list);

/* These two need the mutex. The first is NULL if the state is not, or no longer, this Backend's. */
struct account_state *account_state_find(struct controller *ctl, const struct backend *backend);
bool account_state_is_trusted(const struct account_state *state, const struct backend *backend);
void account_state_free(void *state);

/* Queues everything that waits for this Backend to change. */
void account_announce(struct controller *ctl, const struct kube_object *backend);

/* Asks for the listing that will show a machine just launched. */
void account_expect_launched(struct controller *ctl, const struct backend *backend);
/* An Instance went without its machine: its Fleet must not launch before a listing shows that. */
void account_expect_stray(struct controller *ctl, const struct instance *instance);
bool account_expects_stray(struct controller *ctl, const struct account *account,
                           const char *hashes);

/* Whether the parts of every region were listed after this time. If not, that is asked for. */
bool account_has_parts_since(struct controller *ctl, const struct account *account,
                             int64_t after_ms);
