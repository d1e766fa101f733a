/*
 * The offers that clouds have rejected or preempted, so that the next launch goes elsewhere.
 * Thread-safe.
 *
 * A lack of stock or quota applies to everyone on the account. Any other rejection may be caused by
 * the request itself, so it applies only to its requester: see rejections.h. So does a lack of room
 * for a container, since that depends on the CPUs, memory and volumes that were asked for.
 */
#pragma once

#include "reconcilers/api/backend.h"

struct unavailable_offers;

/* What was asked for. */
struct offer_request {
    const struct backend *backend;
    const struct offer *offer;
    const char *zone, *fabric_name, *reservation; /* or NULL */
    const struct kube_object *requester;          /* the Fleet, or NULL */
};

struct unavailable_offers *unavailable_offers_new(void);
void unavailable_offers_free(struct unavailable_offers *unavailable);

/*
 * The kind of `why` sets the scope. ERR_NO_CAPACITY covers one offer in one zone. ERR_QUOTA covers
 * every zone, and often every region. ERR_RETRY stands for creates that kept failing, and also puts
 * the region last for everyone.
 */
void unavailable_offers_add(struct unavailable_offers *unavailable,
                            const struct offer_request *request, const struct err *why);
/* Puts the spot offers of that zone, or region, last for a while. */
void unavailable_offers_add_preemption(struct unavailable_offers *unavailable,
                                       const struct offer_request *request);
/*
 * For a machine of a group that was given up. If the offer has a minimum term, it counts as out of
 * stock, or as rejected if it was, for this requester for that long, and for twice as long each
 * time, up to a day.
 */
void unavailable_offers_add_wasted_term(struct unavailable_offers *unavailable,
                                        const struct offer_request *request);
/* Those pauses, as a Fleet's status.avoidedOffers; or NULL. Ended ones stay, for their length. */
json_t *unavailable_offers_encode_pauses(struct unavailable_offers *unavailable,
                                         const struct kube_object *requester);
/* Takes back what was encoded at that generation of the requester. `list` may be NULL. */
void unavailable_offers_restore_pauses(struct unavailable_offers *unavailable,
                                       const char *requester_key, int64_t generation, json_t *list);
/* Forgets every ERR_NO_CAPACITY of the Backend's account. */
void unavailable_offers_restock(struct unavailable_offers *unavailable,
                                const struct backend *backend);

/* Fails with the cloud's error, if a rejection from `since_mono_ms` on covers the request. */
MUST_CHECK int unavailable_offers_check(struct unavailable_offers *unavailable,
                                        const struct offer_request *request, int64_t since_mono_ms,
                                        struct err *err);
/* The time of that rejection, or 0. */
int64_t unavailable_offers_time_mono_ms(struct unavailable_offers *unavailable,
                                        const struct offer_request *request, int64_t since_mono_ms);
/* Of requests that pass that check, those with a lower penalty go first. It is usually 0. */
int64_t unavailable_offers_penalty(struct unavailable_offers *unavailable,
                                   const struct offer_request *request, int64_t since_mono_ms);

/*
 * A rejection normally counts for ten minutes. None expires while a requester is searching for
 * machines, so that it gets through all its candidates however slowly the clouds answer.
 */
void unavailable_offers_set_searching(struct unavailable_offers *unavailable,
                                      const char *requester_key, bool is_searching);
/* The time from which rejections count for this requester. */
int64_t unavailable_offers_since_mono_ms(struct unavailable_offers *unavailable,
                                         const char *requester_key);
void unavailable_offers_forget_requester(struct unavailable_offers *unavailable,
                                         const char *requester_key);
