#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/cli/warn.h"
#include "cmd/client/run_output.h"
#include "cmd/submit/apply.h"

#define SIGNAL_STATUS_BASE 128

/* Written beforehand, because a signal handler may not format text. */
static char parting_words[1024];

static void leave_running(int signal_number)
{
    IGNORE_FAILURE((int)write(STDERR_FILENO, parting_words, strlen(parting_words)));
    _exit(SIGNAL_STATUS_BASE + signal_number);
}

static const char *volumes_note(const struct run *run)
{
    return run_takes_volumes_along(run) ? HOW_TO_KEEP_VOLUMES ".\n" : "";
}

static void catch_interruptions(const struct run *run)
{
    const char *name = run->object.name, *namespace = run->object.namespace;
    snprintf(parting_words, sizeof(parting_words),
             "\nRun %s goes on.\n  To follow it: gpufleet logs -f %s -n %s\n"
             "  To stop it:   kubectl delete grun %s -n %s\n%s",
             name, name, namespace, name, namespace, volumes_note(run));
    signal(SIGINT, leave_running);
    signal(SIGTERM, leave_running);
}

static MUST_CHECK int find_run(const struct manifest_list *manifests, const struct manifest **out,
                               struct err *err)
{
    *out = NULL;
    EACH(manifest, manifests) {
        if (manifest->kind == &run_kind && *out)
            return err_set(err, ERR_INVALID, "these files hold several Runs; use `kubectl apply`");
        if (manifest->kind == &run_kind)
            *out = manifest;
    }
    return *out ? 0 : err_set(err, ERR_INVALID, "these files hold no Run");
}

static MUST_CHECK int wait_for_dev_box(struct run_tracker *tracker, struct err *err)
{
    while (tracker->run->status.stage != STAGE_RUNNING &&
           !run_phase_is_final(tracker->run->status.phase) && !run_is_suspended(tracker->run))
        if (run_tracker_wait(tracker, err) < 0)
            return -1;
    run_tracker_report(tracker);
    return 0;
}

/* Even with no attempt of its own, a Run may have taken over the Fleet of an earlier one. */
static bool may_have_volumes(struct kube_client *client, const struct run *run)
{
    if (run->status.attempts)
        return true;
    AUTO(kube_object) struct kube_object *fleet = NULL;
    struct err why;
    if (lookup_one(client, &fleet_kind, run->object.namespace, kube_key_name(run->fleet_key),
                   &fleet, &why) < 0)
        return why.kind != ERR_NOT_FOUND;
    return text_equal(fleet->controller_uid, run->object.uid);
}

/* Returns the exit status. */
static int report_outcome(struct kube_client *client, const struct run *run)
{
    const struct run_status *status = &run->status;
    const char *name = run->object.name, *namespace = run->object.namespace;
    if (!run_phase_is_final(status->phase)) {
        fprintf(stderr, "To log in: gpufleet ssh grun/%s -n %s\n", name, namespace);
        return 0;
    }
    AUTO_CLEAR(buf) struct buf line = { 0 };
    buf_printf(&line, "Run %s has %s", name, status->phase == RUN_FAILED ? "failed" : "succeeded");
    if (status->started_wall_ms)
        buf_printf(&line, " after %s",
                   duration_format(status->finished_wall_ms - status->started_wall_ms).text);
    if (status->phase == RUN_FAILED)
        buf_printf(&line, ": %s", text_or(status->conditions.message, ""));
    text_make_printable(line.data);
    fprintf(stderr, "%s\n", buf_text(&line));
    if (status->cost > 0)
        fprintf(stderr, "It has cost about %s so far\n",
                money_format(money_round_to_cents(status->cost)).text);
    if (status->phase == RUN_FAILED && status->attempts && run->nodes > 1)
        fprintf(stderr, "For another rank's output: gpufleet logs %s --rank N -n %s\n", name,
                namespace);
    if (run_takes_volumes_along(run) && may_have_volumes(client, run))
        fputs(volumes_note(run), stderr);
    if (status->phase == RUN_SUCCEEDED)
        return 0;
    return status->exit_code > 0 ? status->exit_code : EXIT_FAILURE;
}

static MUST_CHECK int run_submit(const struct args *args, struct err *err)
{
    if (args_list(args, "filename")->len == 0)
        return usage_error(err, "name the Run's manifest with -f: a file, or - for standard input");
    AUTO_CLEAR(connection) struct connection connection = { 0 };
    if (connection_open(args, &connection, err) < 0)
        return -1;

    struct manifest_search search = manifest_search_of(args, &connection);
    search.refuses_other_kinds = true;
    AUTO_CLEAR(manifest_list) struct manifest_list manifests = { 0 };
    AUTO_CLEAR(run_tracker) struct run_tracker tracker = { 0 };
    const struct manifest *manifest;
    bool had_finished;
    if (manifests_read(&search, &manifests, err) < 0 || find_run(&manifests, &manifest, err) < 0 ||
        apply_manifests(connection.client, &manifests, manifest, &had_finished, err) < 0 ||
        run_tracker_open(connection.client, json_string_at(manifest->json, "metadata.namespace"),
                         json_string_at(manifest->json, "metadata.name"), &tracker, err) < 0)
        return -1;

    const struct kube_object *run = &tracker.run->object;
    if (had_finished)
        warn_user("Run %s had already finished, and this is its old result; to run it again, "
                  "first: kubectl delete grun %s -n %s",
                  run->name, run->name, run->namespace);
    catch_interruptions(tracker.run);
    tracker.shows_offers = true;
    struct output_request everything = { .follow = true, .tail_lines = -1 };
    if ((tracker.run->command ? run_output_print(&tracker, everything, err)
                              : wait_for_dev_box(&tracker, err)) < 0) {
        if (err->kind != ERR_NOT_FOUND && !run_phase_is_final(tracker.run->status.phase))
            fputs(parting_words, stderr);
        return -1;
    }
    return report_outcome(connection.client, tracker.run);
}

static const struct flag flags[] = {
    { .name = "filename",
      .letter = 'f',
      .value = "FILE",
      .repeatable = true,
      .help = "A file with one Run and whatever it needs, or - for standard input" },
    { 0 },
};

const struct command submit_command = {
    .name = "submit",
    .summary = "Apply a Run, follow its output, and exit with its status",
    .description =
        "The offer, its price and the progress go to standard error, and rank 0's output to\n"
        "standard output. Ctrl-C leaves the Run running.\n",
    .flags = flags,
    .run = run_submit,
};
