#include <stdio.h>

#include "base/text.h"
#include "cmd/inquiry.h"
#include "cmd/output.h"
#include "cmd/plan/report.h"

/* The controller's flags cannot be seen from here, but its Instances bear its owner. */
static const char *known_owner(const struct args *args, const struct estate *estate)
{
    if (args_text(args, "owner"))
        return args_text(args, "owner");
    EACH(object, &estate->instances)
        if (*((const struct instance *)*object)->owner)
            return ((const struct instance *)*object)->owner;
    return NULL;
}

/* That of a controller with no --owner, or NULL if this user may not find it out. To free. */
static char *derived_owner(struct kube_client *client)
{
    struct kube_ref ref = { .resource = &kube_namespaces, .name = "kube-system" };
    json_auto_t *namespace = NULL;
    struct err ignored;
    if (kube_get(client, ref, &namespace, &ignored) < 0)
        return NULL;
    return marks_derive_owner(text_or(json_string_at(namespace, "metadata.uid"), ""));
}

static void print_forecast(const struct args *args, const struct forecast *forecast)
{
    json_auto_t *data = forecast_to_json(forecast);
    if (output_data(args, data))
        return;
    AUTO_CLEAR(buf) struct buf text = { 0 };
    forecast_write(forecast, output_takes_colour(), &text);
    fputs(buf_text(&text), stdout);
}

static void plan(const struct args *args, struct kube_client *client, const struct estate *estate)
{
    const char *known = known_owner(args, estate);
    AUTO_FREE char *owner = known ? xstrdup(known) : derived_owner(client);
    struct inquiry inquiry = { args, { client, &estate->secrets }, owner, .lists_machines = true };
    EACH(fleet, &estate->fleets)
        inquiry.lists_parts |= fleet_keeps_volumes((const struct fleet *)*fleet);
    AUTO_CLEAR(account_list) struct account_list accounts = { 0 };
    inquiry_make(&inquiry, &estate->backends, &accounts);

    AUTO_CLEAR(forecast)
    struct forecast forecast = { estate, text_or(owner, ""), .is_owner_guessed = !known };
    forecast_run(&forecast, &accounts);
    print_forecast(args, &forecast);
}

static int run_plan(const struct args *args, struct err *err)
{
    if (args_list(args, "filename")->len == 0)
        return usage_error(err,
                           "name the manifests with -f: a file, a folder, or - for standard input");
    AUTO_CLEAR(connection) struct connection connection = { 0 };
    if (connection_open(args, &connection, err) < 0)
        return -1;

    struct manifest_search search = {
        .paths = args_list(args, "filename"),
        .is_recursive = args_bool(args, "recursive", false),
        .namespace = text_or(connection.namespace, connection.home_namespace),
        .is_namespace_forced = connection.namespace && !text_is_empty(args_text(args, "namespace")),
    };
    AUTO_CLEAR(manifest_list) struct manifest_list manifests = { 0 };
    AUTO_CLEAR(estate) struct estate estate = { 0 };
    if (manifests_read(&search, &manifests, err) < 0 ||
        estate_read(connection.client, &manifests, &estate, err) < 0)
        return -1;
    plan(args, connection.client, &estate);
    return 0;
}

static const struct flag flags[] = {
    { .name = "filename",
      .letter = 'f',
      .value = "FILE",
      .repeatable = true,
      .help = "A file of manifests, a folder of them, or - for standard input" },
    { .name = "recursive", .letter = 'R', .help = "Also read the folders in a folder" },
    { .name = "owner",
      .value = "ID",
      .check = check_owner,
      .help = "The controller's --owner (default: that of the Instances, else the derived one)" },
    INQUIRY_FLAGS,
    { 0 },
};

const struct command plan_command = {
    .name = "plan",
    .summary = "Show what applying manifests would start and destroy, and the change in cost",
    .description =
        "It changes nothing, in the cluster or in a cloud. Backends and Secrets in the files\n"
        "count over those in the cluster. The plan supposes that every launch succeeds.\n",
    .flags = flags,
    .prints_data = true,
    .run = run_plan,
};
