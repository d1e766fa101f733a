#include "unit.h"

#include "manual_clock.h"
#include "reconcilers/scheduling/unavailable_offers.h"

/* Every combination of 4 regions, 2 zones, 3 types and 2 markets, taken to be cheapest first. */
#define OFFERS 48
#define MAX_TRIES_IN_A_ROUND 5

static const struct driver driver = { .name = "cloud" };
static const struct backend backend = { .object.key = (char[]){ "ns/cloud" }, .driver = &driver };
static const struct kube_object fleet = { .key = (char[]){ "ns/train" } };

static struct offer_request request_of(int number, struct offer *offer)
{
    static const char *const regions[] = { "r0", "r1", "r2", "r3" }, *const zones[] = { "a", "b" };
    static const char *const types[] = { "t0", "t1", "t2" };
    *offer = (struct offer){ .region = regions[number / 2 % 4],
                             .instance_type = types[number / 8 % 3],
                             .spot = number < OFFERS / 2 };
    return (struct offer_request){ &backend, offer, zones[number % 2], .requester = &fleet };
}

/* As schedule_choose does. -1 if none is left. */
static int choose(struct unavailable_offers *unavailable, int64_t since_mono_ms)
{
    int best = -1;
    int64_t least = INT64_MAX;
    for (int number = 0; number < OFFERS; number++) {
        struct offer offer;
        struct offer_request request = request_of(number, &offer);
        int64_t penalty = unavailable_offers_penalty(unavailable, &request, since_mono_ms);
        if (!unavailable_offers_time_mono_ms(unavailable, &request, since_mono_ms) &&
            penalty < least) {
            best = number;
            least = penalty;
        }
    }
    return best;
}

static void reject(struct unavailable_offers *unavailable, int number)
{
    struct offer offer;
    struct offer_request request = request_of(number, &offer);
    unavailable_offers_add(unavailable, &request, &(struct err){ .kind = ERR_INVALID });
}

/* Bit N of `working` says whether offer N can be had. Returns the one that is, or -1. */
static int play_round(struct unavailable_offers *unavailable, uint64_t working)
{
    clock_sleep_ms(SECOND_MS);
    int64_t since_mono_ms = clock_mono_ms();
    assert_int_equal(choose(unavailable, since_mono_ms), 0);
    for (int tries = 1;; tries++) {
        int number = choose(unavailable, since_mono_ms);
        if (number < 0 || working >> number & 1)
            return number;
        assert_in_range(tries, 1, MAX_TRIES_IN_A_ROUND);
        reject(unavailable, number);
    }
}

static void one_cause_ends_on_the_best_offer_that_it_spares(void **state)
{
    static const struct {
        const char *cause;
        uint64_t rejected;
        int want;
    } cases[] = {
        { "an offer", 0x1, 1 },
        { "a zone", 0x010101010101, 1 },
        { "a region", 0x030303030303, 2 },
        { "a type", 0x0000ff0000ff, 8 },
        { "spot", 0xffffff, 24 },
        { "the account", UINT64_MAX, -1 },
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct unavailable_offers *unavailable = unavailable_offers_new();
        int got = play_round(unavailable, ~cases[i].rejected);
        unavailable_offers_free(unavailable);
        if (got != cases[i].want)
            fail_msg("%s: offer %d", cases[i].cause, got);
    }
}

static void later_rounds_find_any_single_offer_that_works(void **state)
{
    (void)state;
    for (int only = 0; only < OFFERS; only++) {
        struct unavailable_offers *unavailable = unavailable_offers_new();
        int rounds = 1;
        while (rounds <= OFFERS && play_round(unavailable, UINT64_C(1) << only) < 0)
            rounds++;
        unavailable_offers_free(unavailable);
        if (rounds > OFFERS)
            fail_msg("offer %d is never tried", only);
    }
}

static void a_rejection_binds_neither_another_fleet_nor_an_edited_one(void **state)
{
    (void)state;
    struct unavailable_offers *unavailable = unavailable_offers_new();
    clock_sleep_ms(SECOND_MS);
    reject(unavailable, 0);
    struct offer offer;
    struct offer_request request = request_of(0, &offer);
    assert_true(unavailable_offers_time_mono_ms(unavailable, &request, 0));

    request.requester = &(struct kube_object){ .key = (char[]){ "ns/other" } };
    assert_false(unavailable_offers_time_mono_ms(unavailable, &request, 0));
    request.requester = &(struct kube_object){ .key = fleet.key, .generation = 2 };
    assert_false(unavailable_offers_time_mono_ms(unavailable, &request, 0));
    unavailable_offers_free(unavailable);
}

static void a_full_cluster_binds_one_fleet_until_any_pod_ends(void **state)
{
    (void)state;
    static const struct driver pods = { .name = "pods", .traits.containers = true };
    struct unavailable_offers *unavailable = unavailable_offers_new();
    clock_sleep_ms(SECOND_MS);
    struct offer offer;
    struct offer_request in_cloud = request_of(0, &offer), in_cluster = in_cloud;
    in_cluster.backend = &(struct backend){ .object.key = (char[]){ "ns/pods" }, .driver = &pods };
    unavailable_offers_add(unavailable, &in_cloud, &(struct err){ .kind = ERR_NO_CAPACITY });
    unavailable_offers_add(unavailable, &in_cluster, &(struct err){ .kind = ERR_NO_CAPACITY });

    struct offer_request of_other = in_cluster;
    of_other.requester = &(struct kube_object){ .key = (char[]){ "ns/other" } };
    assert_false(unavailable_offers_time_mono_ms(unavailable, &of_other, 0));
    assert_true(unavailable_offers_time_mono_ms(unavailable, &in_cluster, 0));

    unavailable_offers_restock(unavailable, in_cluster.backend);
    assert_false(unavailable_offers_time_mono_ms(unavailable, &in_cluster, 0));
    assert_true(unavailable_offers_time_mono_ms(unavailable, &in_cloud, 0));
    unavailable_offers_free(unavailable);
}

static void a_wasted_minimum_term_outlasts_rounds_and_doubles(void **state)
{
    (void)state;
    struct unavailable_offers *unavailable = unavailable_offers_new();
    struct offer offer;
    struct offer_request request = request_of(0, &offer), edited = request;
    edited.requester = &(struct kube_object){ .key = fleet.key, .generation = 2 };
    offer.minimum_minutes = 60;
    for (int hours = 1; hours <= 32; hours *= 2) {
        unavailable_offers_add_wasted_term(unavailable, &request);
        unavailable_offers_add_wasted_term(unavailable, &request);
        clock_sleep_ms((hours > 24 ? 24 : hours) * HOUR_MS - SECOND_MS);
        assert_true(unavailable_offers_time_mono_ms(unavailable, &request, clock_mono_ms()));
        assert_false(unavailable_offers_time_mono_ms(unavailable, &edited, 0));
        clock_sleep_ms(SECOND_MS);
        assert_false(unavailable_offers_time_mono_ms(unavailable, &request, 0));
    }
    unavailable_offers_free(unavailable);
}

static void a_restart_keeps_a_pause_with_its_length_and_cause(void **state)
{
    (void)state;
    struct unavailable_offers *unavailable = unavailable_offers_new();
    struct offer offer;
    struct offer_request request = request_of(0, &offer);
    offer.minimum_minutes = 60;
    struct err why = { ERR_INVALID, .text = "no credit" };
    unavailable_offers_add(unavailable, &request, &why);
    for (int hours = 1; hours <= 4; hours *= 2) {
        unavailable_offers_add_wasted_term(unavailable, &request);
        json_auto_t *stored = unavailable_offers_encode_pauses(unavailable, &fleet);
        unavailable_offers_free(unavailable);
        clock_sleep_ms(hours * HOUR_MS - MINUTE_MS);
        unavailable = unavailable_offers_new();
        unavailable_offers_restore_pauses(unavailable, fleet.key, fleet.generation, stored);
        assert_int_equal(unavailable_offers_check(unavailable, &request, 0, &why), -1);
        assert_int_equal(why.kind, hours == 1 ? ERR_INVALID : ERR_NO_CAPACITY);
        clock_sleep_ms(MINUTE_MS);
        assert_false(unavailable_offers_time_mono_ms(unavailable, &request, 0));
    }
    unavailable_offers_free(unavailable);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_cause_ends_on_the_best_offer_that_it_spares),
        cmocka_unit_test(later_rounds_find_any_single_offer_that_works),
        cmocka_unit_test(a_rejection_binds_neither_another_fleet_nor_an_edited_one),
        cmocka_unit_test(a_full_cluster_binds_one_fleet_until_any_pod_ends),
        cmocka_unit_test(a_wasted_minimum_term_outlasts_rounds_and_doubles),
        cmocka_unit_test(a_restart_keeps_a_pause_with_its_length_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
