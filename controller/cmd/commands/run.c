#include <malloc.h>
#include <stdlib.h>

#include "backends/cloud.h"
#include "base/clock.h"
#include "cmd/connection.h"
#include "cmd/run_settings.h"
#include "cmd/supervisor.h"
#include "http/http.h"
#include "runtime/health.h"
#include "runtime/shutdown.h"

/* For a create that is under way to return, and for its id to be recorded. */
#define GRACE_MS (3 * SECOND_MS)
#define RELEASE_MS SECOND_MS
/* For what cannot be interrupted, such as a name lookup. A sudden exit is safe at any point. */
#define LAST_RESORT_SECONDS 7

struct process {
    struct store *store;
    struct election *election;
    struct supervisor *supervisor;
    struct health *health;
};

static int start(struct process *process, const struct run_settings *settings,
                 const struct connection *connection, struct err *err)
{
    if (settings->state_dir)
        process->store = store_open(settings->state_dir, CONTROLLER_STORE_FORMAT);
    else
        log_warn("running without a cache, since HOME is not set; pass --state-dir");

    struct election_options election = {
        .client = connection->client,
        .namespace = connection->home_namespace,
        .watched = &settings->policy.namespaces,
        .duration_ms = settings->lease_duration_ms,
        .on_lost = shutdown_request,
    };
    if (settings->leader_elect && election_start(&election, &process->election, err) < 0)
        return -1;

    struct supervisor_options supervisor = {
        .client = connection->client,
        .store = process->store,
        .election = process->election,
        .policy = settings->policy,
        .workers = settings->workers,
    };
    if (supervisor_new(&supervisor, &process->supervisor, err) < 0)
        return -1;

    /* A taken port often means a second controller, so find that out before acting. */
    struct health_options health = {
        .address = settings->listen,
        .check_ready = supervisor_check_ready,
        .write_metrics = supervisor_write_metrics,
        .context = process->supervisor,
    };
    if (health_start(&health, &process->health, err) < 0)
        return err_wrap(err, "choose another address with --listen");
    return supervisor_start(process->supervisor, err);
}

static int await_end(struct process *process, struct err *err)
{
    shutdown_await();
    if (process->election && election_is_lost(process->election))
        return err_set(err, ERR_CONFLICT,
                       "the Lease was lost to another controller; once restarted, this one will "
                       "stand by");
    log_info("shutting down");
    return supervisor_check_started(process->supervisor, err);
}

static void stop(struct process *process)
{
    if (process->supervisor && !supervisor_drain(process->supervisor, GRACE_MS))
        log_warn("abandoning calls under way; the next leader will find out how they ended");

    /* No request can be sent after the abort, and no change is begun after resigning. */
    if (process->election)
        election_resign(process->election, RELEASE_MS);
    cloud_abort_waits();
    http_abort_all();

    health_stop(process->health);
    supervisor_free(process->supervisor);
    election_free(process->election);
    store_close(process->store);
}

static int run(const struct args *args, struct err *err)
{
    if (args_bool(args, "all-namespaces", false) && args_text(args, "namespace"))
        return usage_error(err, "give --namespace or --all-namespaces, not both");

    shutdown_init();
#ifdef M_ARENA_MAX
    /* Workers mostly wait. A second arena would only keep freed memory from the first. */
    mallopt(M_ARENA_MAX, 1);
    /* JSON trees are many small blocks, which fast bins would only have to merge again. */
    mallopt(M_MXFAST, 0);
    /* Left to itself this limit rises, and each listing's arrays then leave holes in the heap. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
#endif

    AUTO_CLEAR(connection) struct connection connection = { 0 };
    if (connection_open(args, &connection, err) < 0)
        return -1;
    AUTO_CLEAR(run_settings)
    struct run_settings settings = run_settings_read(args, connection.in_pod);
    log_configure(settings.log_level, settings.log_format);
    log_info("starting", "version", GPUFLEET_VERSION, "owner", settings.policy.owner);

    struct process process = { 0 };
    int status = EXIT_SUCCESS;
    if (start(&process, &settings, &connection, err) < 0 || await_end(&process, err) < 0) {
        log_error("exiting", "error", err->text);
        status = EXIT_FAILURE;
    }
    shutdown_set_deadline(LAST_RESORT_SECONDS, status);
    stop(&process);
    shutdown_set_deadline(0, status);
    return status;
}

const struct command run_command = {
    .name = "run",
    .summary = "Run the controller",
    .description =
        "It rents and releases machines to match the Fleets in the cluster, until SIGTERM or\n"
        "SIGINT. Stopping it leaves every machine running. In a pod it needs no flag.\n",
    .flags = run_flags,
    .run = run,
};
