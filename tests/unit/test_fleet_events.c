#include "manifests.h"

#include "reconcilers/state/tasks.h"

/* `status` is the inside of a flow mapping. */
static struct fleet *fleet_with_status(const char *status)
{
    AUTO_FREE char *text =
        xasprintf("{metadata: {namespace: ns, name: train}, spec: {}, status: {%s}}", status);
    json_auto_t *json = NULL;
    struct err err;
    if (yaml_parse(text, strlen(text), &json, &err) < 0)
        fail_msg("%s: %s", status, err.text);
    return kube_object_decode(&fleet_kind, json);
}

static bool affects_children(const char *status_before, const char *status_after)
{
    AUTO(fleet) struct fleet *before = fleet_with_status(status_before);
    AUTO(fleet) struct fleet *after = fleet_with_status(status_after);
    struct object_event event = {
        .before = &before->object,
        .after = &after->object,
        .object = &after->object,
    };
    return fleet_event_affects_children(&event);
}

/* An Instance may be waiting to leave that Service, and no other task would end its wait. */
static void instances_hear_that_the_service_is_gone(void **state)
{
    (void)state;
    assert_true(affects_children("service: train", ""));
    assert_false(affects_children("service: train, nodes: 2", "service: train, nodes: 1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(instances_hear_that_the_service_is_gone) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
