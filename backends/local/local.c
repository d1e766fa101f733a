/* Machines that are process groups on this host. keeper.h and census.h say how they are kept. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/driver.h"
#include "backends/local/census.h"
#include "backends/local/home.h"
#include "backends/local/host.h"
#include "backends/local/keeper.h"
#include "base/clock.h"
#include "base/text.h"

#define LOCAL "local" /* the one region and the one instance type */
#define ADDRESS "127.0.0.1"
/* A setup may run for ever, so it is waited for only long enough to catch a quick failure. */
#define BOOT_MS (2 * SECOND_MS)
#define TERM_GRACE_MS (5 * SECOND_MS)

/* The host's name is left out: a pod's changes, and its machines have then really gone. */
static int local_identify(struct cloud *c, char **account, struct err *err)
{
    (void)c;
    (void)err;
    *account = xasprintf("uid %u", geteuid());
    return 0;
}

static int local_offers(struct cloud *c, struct offer_list *out, struct strlist *notes,
                        struct err *err)
{
    (void)err;
    if (!strlist_allows(&c->regions, LOCAL))
        return 0;
    struct offer offer = {
        .region = text_intern(LOCAL),
        .instance_type = text_intern(LOCAL),
        .price = 0,
        .stock = STOCK_AVAILABLE,
        .hardware = host_hardware(notes),
    };
    *PUSH(out) = offer;
    return 0;
}

static char *explain_failure(const struct process *leader, int64_t status)
{
    AUTO_CLEAR(buf) struct buf environment = { 0 };
    AUTO_CLEAR(strlist) struct strlist secrets = { 0 };
    AUTO_FREE char *tail = NULL;
    if (process_environment(leader, &environment)) {
        keeper_add_secrets(&environment, &secrets);
        tail = home_output_tail(leader->home, &secrets);
    }
    return xasprintf("setup exited with status %" PRId64 ": %s", status,
                     text_or(tail, "no output"));
}

static void read_state(const struct process *leader, struct machine *machine)
{
    int64_t asked_ms, status;
    if (home_read_number(leader->home, HOME_ENDING, &asked_ms)) {
        machine->state = MACHINE_ENDING;
    } else if (!home_read_number(leader->home, HOME_STATUS, &status)) {
        bool young = clock_mono_ms() - leader->keeper_started_ms < BOOT_MS;
        machine->state = young ? MACHINE_STARTING : MACHINE_RUNNING;
    } else if (status == 0) {
        machine->state = MACHINE_RUNNING;
    } else {
        machine->state = MACHINE_FAILED;
        machine->failure = ERR_INVALID;
        machine->message = explain_failure(leader, status);
    }
}

static struct machine describe(const struct process *leader)
{
    struct machine machine = {
        .id = home_machine_id(leader->home),
        .name = home_machine_name(leader->home),
        .region = text_intern(LOCAL),
        .instance_type = text_intern(LOCAL),
        .price = 0,
        .public_address = xstrdup(ADDRESS),
        .private_address = xstrdup(ADDRESS),
    };
    read_state(leader, &machine);
    return machine;
}

static int local_list(struct cloud *c, const char *region, struct machine_list *out,
                      struct err *err)
{
    (void)c;
    (void)region;
    AUTO_CLEAR(census) struct census census = { 0 };
    if (census_take(&census, err) < 0)
        return -1;
    EACH(process, &census)
        if (process_is_leader(process))
            *PUSH(out) = describe(process);
    return 0;
}

/* By its id or, if it has none, its name. */
static int local_get(struct cloud *c, struct machine *machine, struct err *err)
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
    return err_set(err, ERR_NOT_FOUND, "no process on this host leads the machine");
}

static int start(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err)
{
    if (launch->startup->join_script)
        return err_set(err, ERR_INVALID, "a local machine cannot join a Cluster");
    AUTO_FREE char *home = NULL;
    if (cloud_begin_change(c, err) < 0 ||
        home_create(launch->name, text_or(launch->startup->setup, ""), &home, err) < 0)
        return -1;
    if (keeper_start(home, launch->startup, err) < 0) {
        home_remove(home, &(struct err){ 0 });
        return -1;
    }
    machine->id = home_machine_id(home);
    machine->state = MACHINE_STARTING;
    return 0;
}

static int local_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                        struct err *err)
{
    /* A running leader is seen at once, so looking first makes a repeated create harmless. */
    if (!machine->id && local_get(c, machine, err) < 0 &&
        (err->kind != ERR_NOT_FOUND || start(c, launch, machine, err) < 0))
        return err_wrap(err, "start %s", launch->name);
    machine->launching = false;
    return 0;
}

/* Counts a machine's keepers or its other processes, and signals them unless the signal is 0. */
static int signal_all(const struct census *census, const char *home, bool keepers,
                      int signal_number)
{
    int count = 0;
    EACH(process, census) {
        if (text_equal(process->home, home) && (process->keeper_started_ms != 0) == keepers) {
            if (signal_number)
                process_signal(process, signal_number);
            count++;
        }
    }
    return count;
}

/* SIGTERM once, then 0 during the grace period, then SIGKILL. */
static int next_signal(const char *home)
{
    int64_t asked_ms;
    if (home_read_number(home, HOME_ENDING, &asked_ms))
        return clock_mono_ms() - asked_ms < TERM_GRACE_MS ? 0 : SIGKILL;
    /* A grace period that cannot be recorded would never end. */
    AUTO_FREE char *now = xasprintf("%" PRId64, clock_mono_ms());
    return home_write(home, HOME_ENDING, now, &(struct err){ 0 }) == 0 ? SIGTERM : SIGKILL;
}

/* The keepers go last, since the rest is found by them. Clears *gone if more steps are needed. */
static int dismantle(struct cloud *c, const struct census *census, const char *home, bool *gone,
                     struct err *err)
{
    if (cloud_begin_change(c, err) < 0)
        return -1;
    bool working = signal_all(census, home, false, next_signal(home)) > 0;
    if (!working && home_remove(home, err) < 0)
        return -1;
    if (working || signal_all(census, home, true, SIGKILL) > 0)
        *gone = false;
    return 0;
}

/* Finds every home that has files or processes. */
static int survey(struct census *census, struct strlist *homes, struct err *err)
{
    if (home_list(homes, err) < 0 || census_take(census, err) < 0)
        return -1;
    EACH(process, census)
        strlist_add_once(homes, process->home);
    return 0;
}

static bool has_leader(const struct census *census, const char *home)
{
    EACH(process, census)
        if (process_is_leader(process) && text_equal(process->home, home))
            return true;
    return false;
}

/* Removes the machine of this id, and what dead machines of this name left. Either may be NULL. */
static int remove_step(struct cloud *c, const char *id, const char *name, struct err *err)
{
    AUTO_CLEAR(census) struct census census = { 0 };
    AUTO_CLEAR(strlist) struct strlist homes = { 0 };
    if (survey(&census, &homes, err) < 0)
        return -1;
    bool gone = true;
    EACH(home, &homes) {
        AUTO_FREE char *its_id = home_machine_id(*home);
        AUTO_FREE char *its_name = home_machine_name(*home);
        bool wanted =
            text_equal(its_id, id) || (text_equal(its_name, name) && !has_leader(&census, *home));
        if (wanted && dismantle(c, &census, *home, &gone, err) < 0)
            return -1;
    }
    return gone ? err_set(err, ERR_NOT_FOUND, "nothing is left of the machine") : 0;
}

static int local_destroy(struct cloud *c, struct machine *machine, struct err *err)
{
    return remove_step(c, machine->id, machine->name, err);
}

/* A part is whatever outlived its leader: files after a reboot, processes after a kill. */
static int local_list_parts(struct cloud *c, const char *region, struct part_list *out,
                            struct err *err)
{
    (void)c;
    (void)region;
    AUTO_CLEAR(census) struct census census = { 0 };
    AUTO_CLEAR(strlist) struct strlist homes = { 0 };
    if (survey(&census, &homes, err) < 0)
        return -1;
    EACH(home, &homes) {
        AUTO_FREE char *name = home_machine_name(*home);
        if (has_leader(&census, *home) || !marks_parse(name, &(struct marks){ 0 }))
            continue;
        *PUSH(out) = (struct part){
            .kind = PART_OTHER,
            .id = home_machine_id(*home),
            .name = marks_part_name(name, "dir"),
            .region = text_intern(LOCAL),
            .detail = text_intern("directory"),
        };
    }
    return 0;
}

/* By name, which spares a machine that was only being started when it was listed. */
static int local_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    struct marks marks;
    return remove_step(c, NULL, marks_parse(part->name, &marks) ? marks.machine_name : NULL, err);
}

const struct driver local_driver = {
    .name = LOCAL,
    .settle_ms = 500,
    .traits = { .repeatable_create = true, .private_network = true, .runs_on_this_host = true },
    .identify = local_identify,
    .offers = local_offers,
    .list = local_list,
    .create = local_create,
    .get = local_get,
    .destroy = local_destroy,
    .list_parts = local_list_parts,
    .destroy_part = local_destroy_part,
};
