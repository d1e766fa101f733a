#include "unit.h"

#include "reconcilers/instance/step.h"

#define ABSENT .presence = PRESENCE_ABSENT
#define KNOWN .presence = PRESENCE_KNOWN, .has_sent = true
#define UNKNOWN .presence = PRESENCE_UNKNOWN, .has_sent = true
#define CLOUD .has_cloud = true
#define GO .permit = PERMIT_GO
#define DELETED(its_fate) .is_deleting = true, .verdict.fate = (its_fate)

static const struct {
    const char *name;
    struct facts facts;
    enum step want;
} cases[] = {
    { "creates what is permitted", { ABSENT, CLOUD, GO }, STEP_CREATE },
    { "waits for a permit", { ABSENT, CLOUD }, STEP_WAIT },
    { "creates nothing without a cloud", { ABSENT, GO }, STEP_WAIT },
    { "creates nothing while paused", { ABSENT, CLOUD, GO, .is_paused = true }, STEP_WAIT },
    { "never tries again after a failure", { ABSENT, CLOUD, GO, .has_failed = true }, STEP_WAIT },
    { "withdraws what is no longer wanted", { ABSENT, .permit = PERMIT_NEVER }, STEP_WITHDRAW },
    { "does not withdraw while a machine may exist",
      { UNKNOWN, CLOUD, .permit = PERMIT_NEVER, .is_repeatable = true },
      STEP_WAIT },
    { "does not risk a twin", { UNKNOWN, CLOUD, GO }, STEP_WAIT },
    { "repeats a create that is safe to repeat",
      { UNKNOWN, CLOUD, GO, .is_repeatable = true },
      STEP_CREATE },
    { "finishes a launch", { KNOWN, CLOUD, GO, .is_launching = true }, STEP_CREATE },
    { "only watches a launch that is paused",
      { KNOWN, CLOUD, GO, .is_launching = true, .is_paused = true },
      STEP_WATCH },
    { "watches a machine that is launched", { KNOWN, CLOUD, GO }, STEP_WATCH },
    { "takes no news without a cloud", { KNOWN }, STEP_WAIT },

    { "lets go at once of what never sent a call",
      { ABSENT, DELETED(FATE_UNDECIDED) },
      STEP_RELEASE },
    { "clears the parts of a launch that made no machine",
      { ABSENT, CLOUD, DELETED(FATE_DESTROY), .has_sent = true },
      STEP_DESTROY },
    { "destroys nothing without a verdict", { KNOWN, CLOUD, DELETED(FATE_UNDECIDED) }, STEP_WAIT },
    { "destroys on a verdict", { KNOWN, CLOUD, DELETED(FATE_DESTROY) }, STEP_DESTROY },
    { "keeps the finalizer without a cloud", { KNOWN, DELETED(FATE_DESTROY) }, STEP_WAIT },
    { "settles an unknown outcome before it deletes",
      { UNKNOWN, CLOUD, DELETED(FATE_DESTROY) },
      STEP_WAIT },
    { "ends nothing while paused",
      { KNOWN, CLOUD, DELETED(FATE_DESTROY), .is_paused = true },
      STEP_WAIT },
    { "goes with its Fleet, paused or not",
      { KNOWN, CLOUD, DELETED(FATE_DESTROY), .verdict.overrides_pause = true, .is_paused = true },
      STEP_DESTROY },
    { "leaves a retained machine", { KNOWN, CLOUD, DELETED(FATE_RETAIN) }, STEP_LEAVE },
    { "leaves a machine whose Fleet vanished",
      { KNOWN, CLOUD, DELETED(FATE_ABANDON) },
      STEP_LEAVE },
    { "finds a machine before it retains it", { UNKNOWN, CLOUD, DELETED(FATE_RETAIN) }, STEP_WAIT },
    { "needs no credentials to retain", { UNKNOWN, DELETED(FATE_RETAIN) }, STEP_LEAVE },
};

static void each_case_takes_its_step(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        enum step got = instance_next_step(&cases[i].facts);
        if (got != cases[i].want)
            fail_msg("%s: step %d, not %d", cases[i].name, got, cases[i].want);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(each_case_takes_its_step) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
