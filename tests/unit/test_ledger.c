#include "unit.h"

#include "base/money.h"
#include "reconcilers/ledger.h"

#define NONE MONEY_NONE

static const struct ceilings unbounded = { { NONE, NONE, NONE }, .backend_instances = -1 };

static struct charge charge_for(const char *fleet, int count, int64_t price)
{
    return (struct charge){ { fleet, "ns/cloud", "ns/pools" }, "east", price, count };
}

static void add_instance(struct ledger *ledger, const char *name, const char *region, int64_t price)
{
    struct instance instance = {
        .fleet_key = "ns/a",
        .backend_key = "ns/cloud",
        .cluster_key = "ns/pools",
        .machine_name = (char *)name,
        .offer = { .region = region, .price = price },
    };
    ledger_add_instance(ledger, &instance);
}

static bool fits(struct ledger *ledger, struct charge charge, const struct ceilings *ceilings)
{
    struct err err;
    return ledger_check(ledger, &charge, ceilings, NULL, &err) == 0;
}

static void each_ceiling_is_held_and_named(void **state)
{
    /* Fleet a has one machine at 100, and each case asks for two more at 50. */
    static const struct {
        const char *name, *fleet;
        struct ceilings ceilings;
        const char *instead_of, *refusal;
    } cases[] = {
        { "a ceiling may be reached exactly", "ns/a", { { 200, 200, 200 }, 3, true }, NULL, NULL },
        { "the Fleet's holds", "ns/a", { { 199, NONE, NONE }, -1, false }, NULL, "of Fleet a" },
        { "another Fleet has its own", "ns/b", { { 100, NONE, NONE }, -1, false }, NULL, NULL },
        { "Fleets share a Backend's", "ns/b", { { NONE, 199, NONE }, -1, false }, NULL, "Backend" },
        { "and a Cluster's", "ns/b", { { NONE, NONE, 199 }, -1, false }, NULL, "Cluster pools" },
        { "machines are counted", "ns/b", { { NONE, NONE, NONE }, 2, false }, NULL, "Instances" },
        { "zero is a ceiling", "ns/b", { { 0, NONE, NONE }, -1, false }, NULL, "of Fleet b" },
        { "what is replaced does not count", "ns/a", { { 100, 100, 100 }, 2, false }, "one", NULL },
    };

    (void)state;
    AUTO(ledger) struct ledger *ledger = ledger_new();
    add_instance(ledger, "one", "east", 100);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct charge charge = charge_for(cases[i].fleet, 2, 50);
        struct err err = { 0 };
        ledger_check(ledger, &charge, &cases[i].ceilings, cases[i].instead_of, &err);
        if (cases[i].refusal ? !strstr(err.text, cases[i].refusal) : err.kind != ERR_NONE)
            fail_msg("%s: \"%s\"", cases[i].name, err.text);
    }
    assert_int_equal(ledger_totals(ledger, LEVEL_FLEET, "ns/a").cost, 100);
}

static void a_reservation_counts_until_it_is_cancelled_or_its_instance_goes(void **state)
{
    (void)state;
    AUTO(ledger) struct ledger *ledger = ledger_new();
    struct ceilings two = { { NONE, NONE, NONE }, .backend_instances = 2 };
    struct charge one = charge_for("ns/a", 1, 100);
    struct err err;
    assert_int_equal(ledger_reserve(ledger, "kept", &one, &two, &err), 0);
    assert_int_equal(ledger_reserve(ledger, "dropped", &one, &two, &err), 0);
    assert_int_equal(ledger_reserve(ledger, "third", &one, &two, &err), -1);
    assert_int_equal(ledger_totals(ledger, LEVEL_BACKEND, "ns/cloud").count, 0);

    add_instance(ledger, "kept", "east", 100);
    ledger_cancel(ledger, "kept");
    ledger_cancel(ledger, "dropped");
    assert_int_equal(ledger_totals(ledger, LEVEL_BACKEND, "ns/cloud").count, 1);
    assert_true(fits(ledger, one, &two));
    assert_false(fits(ledger, charge_for("ns/a", 2, 100), &two));

    ledger_remove(ledger, "kept");
    assert_true(fits(ledger, charge_for("ns/a", 2, 100), &two));
}

static void room_that_is_held_for_a_group_is_its_alone(void **state)
{
    (void)state;
    AUTO(ledger) struct ledger *ledger = ledger_new();
    struct ceilings ceilings = { { NONE, 200, NONE }, .backend_instances = -1 };
    struct charge group = charge_for("ns/a", 2, 100), one = charge_for("ns/a", 1, 100);
    struct err err;
    assert_int_equal(ledger_reserve(ledger, "pool", &group, &ceilings, &err), 0);
    assert_false(fits(ledger, charge_for("ns/b", 1, 1), &ceilings));
    assert_int_equal(ledger_draw(ledger, "first", "pool", &one, &ceilings, &err), 0);
    assert_int_equal(ledger_draw(ledger, "second", "pool", &one, &ceilings, &err), 0);
    assert_int_equal(ledger_draw(ledger, "third", "pool", &one, &ceilings, &err), -1);
}

static void an_unknown_price_is_never_taken_for_zero(void **state)
{
    (void)state;
    AUTO(ledger) struct ledger *ledger = ledger_new();
    struct ceilings ceilings = { { 1000, NONE, NONE }, .backend_instances = -1 };
    add_instance(ledger, "taken back", "east", NONE);
    assert_false(fits(ledger, charge_for("ns/a", 1, 1), &ceilings));
    assert_true(fits(ledger, charge_for("ns/a", 1, 1), &unbounded));
}

static void a_colocated_cluster_is_where_its_machines_are_now(void **state)
{
    (void)state;
    AUTO(ledger) struct ledger *ledger = ledger_new();
    struct ceilings colocated = unbounded;
    colocated.colocate = true;
    struct charge east = charge_for("ns/a", 1, 1), west = east;
    west.region = "west";

    add_instance(ledger, "first", "west", 1);
    assert_false(fits(ledger, east, &colocated));
    assert_true(fits(ledger, east, &unbounded));

    add_instance(ledger, "from before colocate", "east", 1);
    ledger_remove(ledger, "first");
    assert_true(fits(ledger, east, &colocated));
    assert_false(fits(ledger, west, &colocated));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_ceiling_is_held_and_named),
        cmocka_unit_test(a_reservation_counts_until_it_is_cancelled_or_its_instance_goes),
        cmocka_unit_test(room_that_is_held_for_a_group_is_its_alone),
        cmocka_unit_test(an_unknown_price_is_never_taken_for_zero),
        cmocka_unit_test(a_colocated_cluster_is_where_its_machines_are_now),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
