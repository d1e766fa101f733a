/*
 * Machines that are process groups on this host. session_leader.h and procscan.h say how they are
 * tracked.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/common/api/cloud.h"
#include "backends/common/userdata/script.h"
#include "backends/driver.h"
#include "backends/local/host.h"
#include "backends/local/procscan.h"
#include "backends/local/session_leader.h"
#include "backends/local/statedir.h"
#include "base/clock.h"
#include "base/text.h"

#define LOCAL "local" /* the one region and the one instance type */
#define ADDRESS "127.0.0.1"
/* A setup may run for ever, so it is waited for only long enough to catch a quick failure. */
#define BOOT_MS (2 * SECOND_MS)
#define TERM_GRACE_MS (5 * SECOND_MS)

/* Not the host's name: a pod's name changes, and then its machines really are gone. */
static MUST_CHECK int local_identify(struct cloud *c, char **account, struct err *err)
{
    (void)c;
    (void)err;
    *account = xasprintf("uid %u", geteuid());
    return 0;
}

static MUST_CHECK int local_offers(struct cloud *c, struct offer_list *out,
                                   struct strlist *warnings, struct err *err)
{
    (void)err;
    if (!strlist_allows(&c->regions, LOCAL))
        return 0;
    struct offer offer = {
        .region = text_intern(LOCAL),
        .instance_type = text_intern(LOCAL),
        .price = 0,
        .stock = STOCK_AVAILABLE,
        .hardware = local_host_hardware(warnings),
    };
    *PUSH(out) = offer;
    return 0;
}

static char *explain_failure(const struct local_process *leader, int64_t status)
{
    AUTO_CLEAR(buf) struct buf environment = { 0 };
    AUTO_CLEAR(strlist) struct strlist secrets = { 0 };
    AUTO_FREE char *tail = NULL;
    if (process_environment(leader, &environment)) {
        session_leader_add_secrets(&environment, &secrets);
        tail = statedir_output_tail(leader->statedir, &secrets);
    }
    return xasprintf(MACHINE_SETUP_EXITED " %" PRId64 ": %s", status, text_or(tail, "no output"));
}

static void read_state(const struct local_process *leader, struct machine *machine)
{
    int64_t asked_mono_ms, status;
    if (statedir_read_number(leader->statedir, STATEDIR_ENDING, &asked_mono_ms)) {
        machine->state = MACHINE_ENDING;
    } else if (!statedir_read_number(leader->statedir, STATEDIR_STATUS, &status)) {
        bool young = clock_mono_ms() - leader->session_leader_started_mono_ms < BOOT_MS;
        machine->state = young ? MACHINE_STARTING : MACHINE_RUNNING;
    } else if (status == 0) {
        machine->state = MACHINE_RUNNING;
    } else {
        machine->state = MACHINE_FAILED;
        machine->failure = ERR_INVALID;
        machine->message = explain_failure(leader, status);
    }
}

static struct machine describe(const struct local_process *leader)
{
    struct machine machine = {
        .id = statedir_machine_id(leader->statedir),
        .name = statedir_machine_name(leader->statedir),
        .region = text_intern(LOCAL),
        .instance_type = text_intern(LOCAL),
        .price = 0,
        .public_address = xstrdup(ADDRESS),
        .private_address = xstrdup(ADDRESS),
    };
    read_state(leader, &machine);
    return machine;
}

static MUST_CHECK int local_list(struct cloud *c, const char *region, struct machine_list *out,
                                 struct err *err)
{
    (void)c;
    (void)region;
    AUTO_CLEAR(procscan) struct procscan scan = { 0 };
    if (procscan_read(&scan, err) < 0)
        return -1;
    EACH(process, &scan)
        if (process_is_leader(process))
            *PUSH(out) = describe(process);
    return 0;
}

/* By its id or, if it has none, its name. */
static MUST_CHECK int local_get(struct cloud *c, struct machine *machine, struct err *err)
{
    AUTO_CLEAR(machine_list) struct machine_list all = { 0 };
    if (local_list(c, NULL, &all, err) < 0)
        return -1;
    EACH(seen, &all) {
        if (machine->id ? text_equal(seen->id, machine->id)
                        : text_equal(seen->name, machine->name)) {
            machine_update(machine, seen);
            return 0;
        }
    }
    return err_set(err, ERR_NOT_FOUND, "no process on this host runs the machine");
}

static MUST_CHECK int start(struct cloud *c, const struct launch *launch, struct machine *machine,
                            struct err *err)
{
    if (launch->startup->join_script)
        return err_set(err, ERR_INVALID, "a local machine cannot join a Cluster");
    AUTO_FREE char *setup = script_normalize(text_or(launch->startup->setup, ""));
    struct startup_plan plan = *launch->startup;
    plan.setup = setup;
    AUTO_FREE char *statedir = NULL;
    if (cloud_begin_change(c, err) < 0 || statedir_create(launch->name, setup, &statedir, err) < 0)
        return -1;
    if (session_leader_start(statedir, &plan, err) < 0) {
        IGNORE_FAILURE(statedir_remove(statedir, &(struct err){ 0 }));
        return -1;
    }
    machine->id = statedir_machine_id(statedir);
    machine->state = MACHINE_STARTING;
    return 0;
}

static MUST_CHECK int local_create(struct cloud *c, const struct launch *launch,
                                   struct machine *machine, struct err *err)
{
    /* A running leader is seen at once, so looking first makes a repeated create harmless. */
    if (!machine->id && local_get(c, machine, err) < 0 &&
        (err->kind != ERR_NOT_FOUND || start(c, launch, machine, err) < 0))
        return err_wrap(err, "start %s", launch->name);
    machine->launching = false;
    return 0;
}

/* Counts a machine's shells or its other processes, and signals them unless the signal is 0. */
static int signal_all(const struct procscan *scan, const char *statedir, bool session_leaders,
                      int signal_number)
{
    int count = 0;
    EACH(process, scan) {
        if (text_equal(process->statedir, statedir) &&
            (process->session_leader_started_mono_ms != 0) == session_leaders) {
            if (signal_number)
                process_signal(process, signal_number);
            count++;
        }
    }
    return count;
}

/* SIGTERM once, then 0 during the grace period, then SIGKILL. */
static int next_signal(const char *statedir)
{
    int64_t asked_mono_ms;
    if (statedir_read_number(statedir, STATEDIR_ENDING, &asked_mono_ms))
        return clock_mono_ms() - asked_mono_ms < TERM_GRACE_MS ? 0 : SIGKILL;
    /* A grace period that cannot be recorded would never end. */
    AUTO_FREE char *now = xasprintf("%" PRId64, clock_mono_ms());
    return statedir_write(statedir, STATEDIR_ENDING, now, &(struct err){ 0 }) == 0 ? SIGTERM
                                                                                   : SIGKILL;
}

/* The shells end last, because the rest is found by them. Clears *gone if steps remain. */
static MUST_CHECK int stop_and_remove(struct cloud *c, const struct procscan *scan,
                                      const char *statedir, bool *gone, struct err *err)
{
    if (cloud_begin_change(c, err) < 0)
        return -1;
    bool working = signal_all(scan, statedir, false, next_signal(statedir)) > 0;
    if (!working && statedir_remove(statedir, err) < 0)
        return -1;
    if (working || signal_all(scan, statedir, true, SIGKILL) > 0)
        *gone = false;
    return 0;
}

/* Finds every state directory that has files or processes. */
static MUST_CHECK int find_statedirs(struct procscan *scan, struct strlist *statedirs,
                                     struct err *err)
{
    if (statedir_list(statedirs, err) < 0 || procscan_read(scan, err) < 0)
        return -1;
    EACH(process, scan)
        strlist_add_once(statedirs, process->statedir);
    return 0;
}

static bool has_leader(const struct procscan *scan, const char *statedir)
{
    EACH(process, scan)
        if (process_is_leader(process) && text_equal(process->statedir, statedir))
            return true;
    return false;
}

/* Removes the machine of this id, and what dead machines of this name left. Either may be NULL. */
static MUST_CHECK int remove_step(struct cloud *c, const char *id, const char *name,
                                  struct err *err)
{
    AUTO_CLEAR(procscan) struct procscan scan = { 0 };
    AUTO_CLEAR(strlist) struct strlist statedirs = { 0 };
    if (find_statedirs(&scan, &statedirs, err) < 0)
        return -1;
    bool gone = true;
    EACH(statedir, &statedirs) {
        AUTO_FREE char *its_id = statedir_machine_id(*statedir);
        AUTO_FREE char *its_name = statedir_machine_name(*statedir);
        bool wanted =
            text_equal(its_id, id) || (text_equal(its_name, name) && !has_leader(&scan, *statedir));
        if (wanted && stop_and_remove(c, &scan, *statedir, &gone, err) < 0)
            return -1;
    }
    return gone ? err_set(err, ERR_NOT_FOUND, "nothing is left of the machine") : 0;
}

static MUST_CHECK int local_destroy(struct cloud *c, struct machine *machine, struct err *err)
{
    return remove_step(c, machine->id, machine->name, err);
}

/* A resource is whatever outlived its leader: files after a reboot, processes after a kill. */
static MUST_CHECK int local_list_resources(struct cloud *c, const char *region,
                                           struct cloud_resource_list *out, struct err *err)
{
    (void)c;
    (void)region;
    AUTO_CLEAR(procscan) struct procscan scan = { 0 };
    AUTO_CLEAR(strlist) struct strlist statedirs = { 0 };
    if (find_statedirs(&scan, &statedirs, err) < 0)
        return -1;
    EACH(statedir, &statedirs) {
        AUTO_FREE char *name = statedir_machine_name(*statedir);
        if (has_leader(&scan, *statedir) || !marks_parse(name, &(struct marks){ 0 }))
            continue;
        *PUSH(out) = (struct cloud_resource){
            .kind = RESOURCE_OTHER,
            .id = statedir_machine_id(*statedir),
            .name = naming_resource(name, "dir"),
            .region = text_intern(LOCAL),
            .detail = text_intern("directory"),
        };
    }
    return 0;
}

/* By name, so that a machine that was still starting when it was listed is not deleted. */
static MUST_CHECK int local_destroy_resource(struct cloud *c, const struct cloud_resource *resource,
                                             struct err *err)
{
    struct marks marks;
    return remove_step(c, NULL, marks_parse(resource->name, &marks) ? marks.machine_name : NULL,
                       err);
}

const struct driver local_driver = {
    .name = LOCAL,
    .settle_ms = 500,
    .traits = { .repeatable_create = true,
                .private_network = true,
                .uses_own_hosts = true,
                .runs_on_this_host = true },
    .identify = local_identify,
    .offers = local_offers,
    .list = local_list,
    .create = local_create,
    .get = local_get,
    .destroy = local_destroy,
    .machine_directory = statedir_path,
    .list_resources = local_list_resources,
    .destroy_resource = local_destroy_resource,
};
