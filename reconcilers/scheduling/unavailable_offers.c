#include "reconcilers/scheduling/unavailable_offers.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/minmax.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcilers/scheduling/rejections.h"

#define REJECTION_LIFETIME_MS (10 * MINUTE_MS)
#define PENALTY_LIFETIME_MS (30 * MINUTE_MS)
#define MAX_PAUSE_MS (24 * HOUR_MS)
/* Above any weight that a requester's own rejections can reach. */
#define PENALTY (INT64_C(1) << 40)

struct unavailable_offer {
    int64_t at_mono_ms;
    struct err why;
};

/* A time in which one requester does not try one offer. */
struct offer_pause {
    int64_t length_ms, until_mono_ms;
    int64_t until_wall_ms; /* only for the stored form */
    struct err rejection;  /* of the rest of the group; no error if that only lacked capacity */
};

struct requester {
    bool is_searching;
    int64_t since_mono_ms; /* while it is searching */
    struct rejection_list rejections;
};

struct unavailable_offers {
    pthread_mutex_t mutex;
    struct map shortages;  /* of stock or quota; oldest first */
    struct map penalties;  /* the locations that go last; oldest first */
    struct map pauses;     /* by pause_key, until their requester is gone */
    struct map requesters; /* by key */
};

/* To free. Backends that share an account share its keys. */
static char *key_in_account(const struct backend *backend, const char *format, ...)
    PRINTF_LIKE(2, 3);

static char *key_in_account(const struct backend *backend, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *rest = xvasprintf(format, args);
    va_end(args);
    return xasprintf("%s %s %s %s", backend->driver->name, text_or(backend->endpoint, ""),
                     text_or(backend->account, ""), rest);
}

static char *shortage_key(const struct offer_request *request, enum err_kind kind)
{
    const struct backend *backend = request->backend;
    const struct offer *offer = request->offer;
    int market = offer->spot | offer->flex_start << 1;
    if (kind == ERR_QUOTA)
        return key_in_account(backend, "quota %s %d %s", offer->instance_type, market,
                              backend->driver->traits.regional_quota ? offer->region : "");
    const struct kube_object *only_for =
        backend->driver->traits.containers ? request->requester : NULL;
    return key_in_account(backend, "stock %s %d %s %s %s %s %s", offer->instance_type, market,
                          offer->region, text_or(request->zone, ""),
                          text_or(request->fabric_name, ""), text_or(request->reservation, ""),
                          only_for ? text_or(only_for->uid, only_for->key) : "");
}

/* An edit of the requester, such as to fewer machines, gives another prefix. */
static char *pause_prefix(const char *requester_key, int64_t generation)
{
    return xasprintf("%s %" PRId64 " ", requester_key, generation);
}

static char *pause_key(const struct offer_request *request)
{
    AUTO_FREE char *prefix = pause_prefix(request->requester->key, request->requester->generation);
    AUTO_FREE char *stock = shortage_key(request, ERR_NO_CAPACITY);
    AUTO_FREE char *digest = digest_sha256_hex(stock, strlen(stock));
    return xasprintf("%s%.16s", prefix, digest);
}

static char *outage_key(const struct offer_request *request)
{
    return key_in_account(request->backend, "outage %s", request->offer->region);
}

/* `instance_type` is "" for the whole zone or region. */
static char *preemption_key(const struct offer_request *request, const char *instance_type)
{
    return key_in_account(request->backend, "preemption %s %s %s", request->offer->region,
                          text_or(request->zone, ""), instance_type);
}

static void drop_before(struct map *map, int64_t time_mono_ms)
{
    MAP_EACH(entry, map) {
        if (((struct unavailable_offer *)entry->value)->at_mono_ms >= time_mono_ms)
            break;
        free(map_remove(map, entry->key));
    }
}

static void drop_by_prefix(struct map *map, const char *prefix)
{
    MAP_EACH(entry, map)
        if (text_starts_with(entry->key, prefix))
            free(map_remove(map, entry->key));
}

/* Takes over the key. */
static void record(struct map *map, char *key, const struct err *why)
{
    struct unavailable_offer *entry = xmalloc(sizeof(*entry));
    *entry = (struct unavailable_offer){ clock_mono_ms(), why ? *why : (struct err){ 0 } };
    free(map_remove(map, key));
    map_put(map, key, entry);
    free(key);
}

static int64_t recent_mono_ms(void)
{
    return clock_mono_ms() - REJECTION_LIFETIME_MS;
}

/* The earliest time from which rejections count for anyone. */
static int64_t oldest_needed_mono_ms(const struct unavailable_offers *unavailable)
{
    int64_t earliest_mono_ms = recent_mono_ms();
    MAP_EACH(entry, &unavailable->requesters) {
        const struct requester *requester = entry->value;
        if (requester->is_searching)
            earliest_mono_ms = min64(earliest_mono_ms, requester->since_mono_ms);
    }
    return earliest_mono_ms;
}

static struct requester *open_requester(struct unavailable_offers *unavailable, const char *key)
{
    struct map_entry *entry = map_entry(&unavailable->requesters, key);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(struct requester));
    return entry->value;
}

static void requester_free(void *value)
{
    struct requester *requester = value;
    if (requester)
        rejection_list_clear(&requester->rejections);
    free(requester);
}

static const struct rejection_list *rejections_of(const struct unavailable_offers *unavailable,
                                                  const struct offer_request *request)
{
    static const struct rejection_list none;
    const struct requester *requester =
        request->requester ? map_get(&unavailable->requesters, request->requester->key) : NULL;
    return requester ? &requester->rejections : &none;
}

struct unavailable_offers *unavailable_offers_new(void)
{
    struct unavailable_offers *unavailable = xcalloc(1, sizeof(*unavailable));
    pthread_mutex_init(&unavailable->mutex, NULL);
    return unavailable;
}

void unavailable_offers_free(struct unavailable_offers *unavailable)
{
    if (!unavailable)
        return;
    map_clear_with(&unavailable->shortages, free);
    map_clear_with(&unavailable->penalties, free);
    map_clear_with(&unavailable->pauses, free);
    map_clear_with(&unavailable->requesters, requester_free);
    pthread_mutex_destroy(&unavailable->mutex);
    free(unavailable);
}

void unavailable_offers_add(struct unavailable_offers *unavailable,
                            const struct offer_request *request, const struct err *why)
{
    LOCK(&unavailable->mutex);
    drop_before(&unavailable->shortages, oldest_needed_mono_ms(unavailable));
    if (why->kind == ERR_NO_CAPACITY || why->kind == ERR_QUOTA)
        record(&unavailable->shortages, shortage_key(request, why->kind), why);
    else if (request->requester)
        rejections_add(&open_requester(unavailable, request->requester->key)->rejections, request,
                       why);
    if (why->kind == ERR_RETRY)
        record(&unavailable->penalties, outage_key(request), NULL);
}

void unavailable_offers_add_preemption(struct unavailable_offers *unavailable,
                                       const struct offer_request *request)
{
    LOCK(&unavailable->mutex);
    record(&unavailable->penalties, preemption_key(request, ""), NULL);
    record(&unavailable->penalties, preemption_key(request, request->offer->instance_type), NULL);
}

void unavailable_offers_restock(struct unavailable_offers *unavailable,
                                const struct backend *backend)
{
    AUTO_FREE char *prefix = key_in_account(backend, "stock ");
    LOCK(&unavailable->mutex);
    drop_by_prefix(&unavailable->shortages, prefix);
}

static struct offer_pause *open_pause(struct unavailable_offers *unavailable, const char *key)
{
    struct map_entry *entry = map_entry(&unavailable->pauses, key);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(struct offer_pause));
    return entry->value;
}

static void end_pause_in(struct offer_pause *pause, int64_t left_ms)
{
    pause->until_mono_ms = clock_mono_ms() + left_ms;
    pause->until_wall_ms = clock_wall_ms() + left_ms;
}

void unavailable_offers_add_wasted_term(struct unavailable_offers *unavailable,
                                        const struct offer_request *request)
{
    if (!request->requester || !request->offer->minimum_minutes)
        return;
    AUTO_FREE char *key = pause_key(request);
    LOCK(&unavailable->mutex);
    struct offer_pause *pause = open_pause(unavailable, key);
    /* Each machine of the group reports the same try. */
    if (clock_mono_ms() < pause->until_mono_ms)
        return;
    pause->length_ms = max64(min64(2 * pause->length_ms, MAX_PAUSE_MS),
                             request->offer->minimum_minutes * MINUTE_MS);
    end_pause_in(pause, pause->length_ms);
    const struct rejection *rejection =
        rejections_covering(rejections_of(unavailable, request), request, 0);
    pause->rejection = rejection ? rejection->why : (struct err){ 0 };
}

static json_t *encode_pause(const char *digest, const struct offer_pause *pause)
{
    json_t *item = json_pack("{s:s, s:i, s:s}", "offer", digest, "minutes",
                             (int)(pause->length_ms / MINUTE_MS), "until",
                             timestamp_format(pause->until_wall_ms).text);
    if (pause->rejection.kind)
        json_set_text(item, "rejection", pause->rejection.text);
    return item;
}

json_t *unavailable_offers_encode_pauses(struct unavailable_offers *unavailable,
                                         const struct kube_object *requester)
{
    AUTO_FREE char *prefix = pause_prefix(requester->key, requester->generation);
    json_auto_t *list = json_array();
    LOCK(&unavailable->mutex);
    MAP_EACH(entry, &unavailable->pauses)
        if (text_starts_with(entry->key, prefix))
            json_array_append_new(list, encode_pause(entry->key + strlen(prefix), entry->value));
    return json_array_size(list) ? TAKE(list) : NULL;
}

void unavailable_offers_restore_pauses(struct unavailable_offers *unavailable,
                                       const char *requester_key, int64_t generation, json_t *list)
{
    AUTO_FREE char *prefix = pause_prefix(requester_key, generation);
    LOCK(&unavailable->mutex);
    JSON_EACH(item, list) {
        AUTO_FREE char *key = xasprintf("%s%s", prefix, text_or(json_string_at(item, "offer"), ""));
        struct offer_pause *pause = open_pause(unavailable, key);
        int64_t minutes = min64(max64(json_int_at(item, "minutes", 0), 0), INT_MAX);
        int64_t left_ms = timestamp_or_zero(json_string_at(item, "until")) - clock_wall_ms();
        pause->length_ms = max64(pause->length_ms, minutes * MINUTE_MS);
        /* An Instance may have begun a new pause already, and the clock may have been set back. */
        if (clock_mono_ms() < pause->until_mono_ms)
            continue;
        end_pause_in(pause, min64(left_ms, pause->length_ms));
        const char *rejection = json_string_at(item, "rejection");
        if (rejection)
            err_format(&pause->rejection, ERR_INVALID, "%s", rejection);
    }
}

static bool is_paused(const struct unavailable_offers *unavailable,
                      const struct offer_request *request, struct err *why)
{
    if (!unavailable->pauses.len || !request->requester)
        return false;
    AUTO_FREE char *key = pause_key(request);
    const struct offer_pause *pause = map_get(&unavailable->pauses, key);
    if (!pause || clock_mono_ms() >= pause->until_mono_ms)
        return false;
    if (pause->rejection.kind) {
        err_format(why, pause->rejection.kind,
                   "part of the group was billed its minimum term, so the next try waits %s: %s",
                   duration_format(pause->length_ms).text, pause->rejection.text);
        return true;
    }
    err_format(why, ERR_NO_CAPACITY,
               "%s in %s on Backend %s gave only part of the group, whose minimum term is billed, "
               "so it is not tried for %s",
               request->offer->instance_type, text_or(request->zone, request->offer->region),
               request->backend->object.name, duration_format(pause->length_ms).text);
    return true;
}

/* Returns the time of the rejection, or 0. */
static int64_t find_rejection_mono_ms(struct unavailable_offers *unavailable,
                                      const struct offer_request *request, int64_t since_mono_ms,
                                      struct err *why)
{
    static const enum err_kind kinds[] = { ERR_QUOTA, ERR_NO_CAPACITY };

    LOCK(&unavailable->mutex);
    if (is_paused(unavailable, request, why))
        return clock_mono_ms();
    for (size_t i = 0; i < ARRAY_LEN(kinds) && unavailable->shortages.len; i++) {
        AUTO_FREE char *key = shortage_key(request, kinds[i]);
        const struct unavailable_offer *entry = map_get(&unavailable->shortages, key);
        if (entry && entry->at_mono_ms >= since_mono_ms) {
            *why = entry->why;
            return entry->at_mono_ms;
        }
    }
    const struct rejection *rejection =
        rejections_covering(rejections_of(unavailable, request), request, since_mono_ms);
    if (!rejection)
        return 0;
    *why = rejection->why;
    return rejection->at_mono_ms;
}

int unavailable_offers_check(struct unavailable_offers *unavailable,
                             const struct offer_request *request, int64_t since_mono_ms,
                             struct err *err)
{
    return find_rejection_mono_ms(unavailable, request, since_mono_ms, err) ? -1 : 0;
}

int64_t unavailable_offers_time_mono_ms(struct unavailable_offers *unavailable,
                                        const struct offer_request *request, int64_t since_mono_ms)
{
    struct err ignored;
    return find_rejection_mono_ms(unavailable, request, since_mono_ms, &ignored);
}

/* Takes over the key. */
static int64_t penalty_under(const struct unavailable_offers *unavailable, char *key)
{
    AUTO_FREE char *owned = key;
    return map_has(&unavailable->penalties, owned) ? PENALTY : 0;
}

int64_t unavailable_offers_penalty(struct unavailable_offers *unavailable,
                                   const struct offer_request *request, int64_t since_mono_ms)
{
    LOCK(&unavailable->mutex);
    drop_before(&unavailable->penalties, clock_mono_ms() - PENALTY_LIFETIME_MS);
    int64_t penalty =
        rejections_weight(rejections_of(unavailable, request), request, since_mono_ms);
    if (unavailable->penalties.len == 0)
        return penalty;
    penalty += penalty_under(unavailable, outage_key(request));
    if (request->offer->spot)
        penalty +=
            penalty_under(unavailable, preemption_key(request, "")) +
            penalty_under(unavailable, preemption_key(request, request->offer->instance_type));
    return penalty;
}

void unavailable_offers_set_searching(struct unavailable_offers *unavailable,
                                      const char *requester_key, bool is_searching)
{
    LOCK(&unavailable->mutex);
    struct requester *requester = open_requester(unavailable, requester_key);
    if (!requester->is_searching) {
        requester->since_mono_ms = recent_mono_ms();
        rejections_drop_before(&requester->rejections, requester->since_mono_ms);
    }
    requester->is_searching = is_searching;
    if (!is_searching && requester->rejections.len == 0)
        requester_free(map_remove(&unavailable->requesters, requester_key));
}

int64_t unavailable_offers_since_mono_ms(struct unavailable_offers *unavailable,
                                         const char *requester_key)
{
    LOCK(&unavailable->mutex);
    const struct requester *requester = map_get(&unavailable->requesters, requester_key);
    return requester && requester->is_searching ? requester->since_mono_ms : recent_mono_ms();
}

void unavailable_offers_forget_requester(struct unavailable_offers *unavailable,
                                         const char *requester_key)
{
    AUTO_FREE char *prefix = xasprintf("%s ", requester_key);
    LOCK(&unavailable->mutex);
    drop_by_prefix(&unavailable->pauses, prefix);
    requester_free(map_remove(&unavailable->requesters, requester_key));
}
