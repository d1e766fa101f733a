#include "tests/sim/ranks.h"

#include <stdlib.h>

#include "backends/common/rank/control.h"
#include "base/encode.h"
#include "base/minmax.h"
#include "base/text.h"
#include "runtime/fd_watcher.h"
#include "tests/sim/deletion_rules.h"
#include "tests/sim/history.h"
#include "tests/sim/oracle.h"
#include "tests/sim/turns.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/timeline.h"
#include "tests/sim/world/world.h"

struct fake_link {
    struct rank_link link;
    struct vm *vm;
    char *awaited; /* the line of a report */
};

static struct map hosts;             /* by the machine's id */
static struct map starts, successes; /* sets */

static void rank_clear(struct fake_rank *rank)
{
    free(rank->claim);
    free(rank->run);
    free(rank->uid);
    *rank = (struct fake_rank){ 0 };
}

static void host_free(void *value)
{
    struct fake_host *host = value;
    rank_clear(&host->rank);
    strlist_clear(&host->removed);
    free(host);
}

void fake_ranks_reset(void)
{
    map_clear_with(&hosts, host_free);
    map_clear(&starts);
    map_clear(&successes);
}

int fake_ranks_started(void)
{
    return (int)starts.len;
}

bool fake_rank_has_succeeded(const char *run, int attempt, int number)
{
    AUTO_FREE char *key = xasprintf("%s %d %d", run, attempt, number);
    return map_has(&successes, key);
}

static bool is_up(const struct vm *vm)
{
    return vm_is_live(vm) && vm_state(vm) == MACHINE_RUNNING;
}

void fake_host_reboot(struct fake_host *host)
{
    if (host->rank.claim && host->rank.state != RANK_ENDED)
        host->rank.state = RANK_LOST;
}

struct fake_host *fake_host_of(struct vm *vm)
{
    struct map_entry *entry = map_entry(&hosts, vm->id);
    struct fake_host *host = entry->value = entry->value ?: xcalloc(1, sizeof(*host));
    struct fake_rank *rank = &host->rank;
    host->vm = vm;
    if (!is_up(vm) || host->booted_mono_ms != vm->running_mono_ms)
        fake_host_reboot(host);
    host->booted_mono_ms = vm->running_mono_ms;
    if (rank->state == RANK_RUNNING && rank->max_duration_ms && !rank->stopped_by &&
        rank->deadline_mono_ms < min64(clock_mono_ms(), rank->ends_mono_ms)) {
        rank->stopped_by = RANK_STOPPED_BY_DEADLINE;
        rank->ends_mono_ms = rank->deadline_mono_ms;
    }
    if (rank->state != RANK_RUNNING || clock_mono_ms() < rank->ends_mono_ms)
        return host;
    rank->state = RANK_ENDED;
    AUTO_FREE char *key = xasprintf("%s %d %d", rank->run, rank->attempt, rank->number);
    if (!rank->stopped_by && rank->exit_code == 0)
        map_entry(&successes, key);
    return host;
}

/* A command that is stopped saves its work, and exits with 0. */
static void stop(struct fake_rank *rank, enum rank_stop cause)
{
    if (!rank->claim || rank->state >= RANK_ENDED || rank->stopped_by)
        return;
    rank->stopped_by = cause;
    rank->exit_code = 0;
    rank->ends_mono_ms = clock_mono_ms() + (rank->save_ms ?: chance_delay_ms(10 * SECOND_MS));
    rank->state = rank->was_started ? RANK_RUNNING : RANK_ENDED;
}

void fake_host_give_notice(struct fake_host *host)
{
    host->has_notice = true;
    stop(&host->rank, RANK_STOPPED_BY_PREEMPTION);
}

/* The controller can know nothing of such a machine's rank. */
static bool is_out_of_sight(const struct fake_host *host)
{
    const json_t *instance = instance_of_machine(host->vm->name);
    return host->was_unreachable || host->vm->hidden_by || restores_happened() ||
           !text_equal(json_string_at(instance, "status.providerID"), host->vm->id);
}

static void evaluate_start(const struct fake_host *host)
{
    const struct fake_rank *rank = &host->rank;
    AUTO_FREE char *key = xasprintf("%s %d %d", rank->uid, rank->attempt, rank->number);
    if (map_has(&starts, key) && !restores_happened())
        oracle_fail("one start", "rank %d of %s starts again", rank->number, rank->claim);
    map_entry(&starts, key);

    int installed = 0;
    MAP_EACH(entry, &hosts) {
        const struct fake_host *other = fake_host_of(((struct fake_host *)entry->value)->vm);
        const struct fake_rank *its = &other->rank;
        bool is_peer = text_equal(its->claim, rank->claim) && its->number != rank->number;
        installed += is_peer;
        if (other != host && text_equal(its->run, rank->run) && !is_peer &&
            its->state == RANK_RUNNING && !is_out_of_sight(other))
            oracle_fail("one start", "%s starts on %s while %s runs on %s", rank->claim,
                        host->vm->id, its->claim, other->vm->id);
    }
    if (installed < rank->nodes - 1 && !restores_happened())
        oracle_fail("whole jobs", "%s starts without all of its ranks", rank->claim);
}

static void evaluate_kill(const struct fake_host *host, const char *how)
{
    if (host->rank.state == RANK_RUNNING && !host->was_unreachable && !restores_happened())
        oracle_fail("no wrong delete", "%s on %s is %s while it runs", host->rank.claim,
                    host->vm->id, how);
}

void fake_ranks_evaluate_deletion(const struct vm *vm)
{
    const struct fake_host *host = map_get(&hosts, vm->id);
    if (host && !is_out_of_sight(host))
        evaluate_kill(fake_host_of(host->vm), "destroyed");
}

/* The command is "SECONDS STATUS": how long it runs, and what rank 0 then exits with. A dev box has
 * none, and stays up for a day. */
static void install(struct fake_host *host, const struct rank_call *call)
{
    char *status;
    int64_t seconds =
        strtol(text_or(json_string_at(call->spec, "command"), "86400 0"), &status, 10);
    int number = (int)json_int_at(call->spec, "rank", 0);
    int nodes = (int)json_array_size(json_at(call->spec, "peers"));
    host->rank = (struct fake_rank){
        .claim = xstrdup(call->claim),
        .run = xstrdup(json_string_at(call->spec, "name")),
        .uid = xstrdup(call->run_uid),
        .number = number,
        .nodes = nodes,
        .attempt = (int)json_int_at(call->spec, "attempt", 0),
        .state = nodes > 1 ? RANK_PREPARED : RANK_READY,
        .exit_code = number ? 0 : (int)strtol(status, NULL, 10),
        .run_ms = (seconds + number * 20) * SECOND_MS,
    };
    if (host->has_notice)
        fake_host_give_notice(host);
}

static void handle(struct fake_host *host, const char *request)
{
    struct fake_rank *rank = &host->rank;
    if (text_starts_with(request, "introduce") && rank->state == RANK_PREPARED)
        rank->state = RANK_READY;
    if (text_starts_with(request, "stop-after ")) {
        char *left;
        rank->max_duration_ms = strtoll(strchr(request, ' '), &left, 10);
        if (rank->max_duration_ms)
            rank->deadline_mono_ms = clock_mono_ms() + strtoll(left, NULL, 10);
    }
    if (text_starts_with(request, "idle-after ")) {
        rank->idle_after_ms = strtoll(strchr(request, ' '), NULL, 10);
        rank->used_mono_ms = clock_mono_ms();
    }
    if (text_starts_with(request, "stop "))
        stop(rank, RANK_STOPPED_BY_REQUEST);
    if (!text_equal(request, "start") || rank->state != RANK_READY)
        return;
    evaluate_start(host);
    rank->state = RANK_RUNNING;
    rank->was_started = true;
    rank->ends_mono_ms = clock_mono_ms() + rank->run_ms;
}

/* Returns whether an install was refused. */
static bool act(struct fake_host *host, const struct rank_call *call)
{
    struct fake_rank *rank = &host->rank;
    AUTO_FREE char *record =
        xasprintf("%s %s", text_or(call->claim, ""), text_or(call->run_uid, ""));
    if (call->verb == RANK_INSTALL && strlist_has(&host->removed, record))
        return true;
    if (call->verb == RANK_INSTALL && !rank->claim)
        install(host, call);
    if (!rank->claim || !text_equal(rank->claim, call->claim))
        return false;
    if (call->verb == RANK_REQUEST)
        handle(host, call->request);
    if (call->verb == RANK_REMOVE) {
        evaluate_kill(host, "removed");
        strlist_addf(&host->removed, "%s %s", rank->claim, rank->uid);
        rank_clear(rank);
    }
    return false;
}

static char *describe(const struct fake_host *host, bool was_refused)
{
    static const char *const states[] = {
        [RANK_PREPARED] = "prepared", [RANK_READY] = "ready",  [RANK_RUNNING] = "running",
        [RANK_ENDED] = "ended",       [RANK_LOST] = "running",
    };
    static const char *const causes[] = {
        [RANK_STOPPED_BY_REQUEST] = "request",
        [RANK_STOPPED_BY_PREEMPTION] = "preemption",
        [RANK_STOPPED_BY_DEADLINE] = "deadline",
    };
    const struct fake_rank *rank = &host->rank;
    bool is_idle =
        rank->idle_after_ms && clock_mono_ms() - rank->used_mono_ms > rank->idle_after_ms;
    json_auto_t *line =
        json_pack("{s:s, s:s, s:i, s:b, s:b, s:{s:s*, s:s*, s:b, s:b, s:i, s:s, s:I, s:I, s:b}}",
                  "claim", text_or(rank->claim, ""), "uid", text_or(rank->uid, ""), "rank",
                  rank->number, "alive", rank->state != RANK_LOST, "refused", was_refused, "status",
                  "state", states[rank->state], "stoppedBy", causes[rank->stopped_by], "started",
                  rank->was_started, "preempted", rank->claim && host->has_notice, "exitCode",
                  rank->state == RANK_ENDED && rank->was_started ? rank->exit_code : -1, "key", "-",
                  "maxDurationMs", (json_int_t)rank->max_duration_ms, "idleAfterMs",
                  (json_int_t)rank->idle_after_ms, "idle", is_idle);
    return json_text(line);
}

/* One way between the controller and the machine. */
static MUST_CHECK int travel(struct vm *vm, struct err *err)
{
    const struct fault_rates *rates = &fake_cloud.fault_rates;
    clock_sleep_ms(chance_delay_ms(rates->max_latency_ms / 4 + 1));
    if (!vm || !is_up(vm) || controller_is_killed() ||
        clock_mono_ms() < fake_host_of(vm)->unreachable_until_mono_ms ||
        chance_percent(rates->failure_percent / 2))
        return err_set(err, ERR_UNKNOWN, "ssh: no answer");
    return 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(rank_link_open) __wrap_rank_link_open;
__typeof__(rank_link_close) __wrap_rank_link_close;
__typeof__(rank_call) __wrap_rank_call;
__typeof__(rank_fetch_log) __wrap_rank_fetch_log;
__typeof__(rank_await) __wrap_rank_await;
__typeof__(rank_confirm) __wrap_rank_confirm;
__typeof__(fd_watcher_add) __wrap_fd_watcher_add;

int __wrap_rank_link_open(const struct rank_target *target, struct rank_link **out, struct err *err)
{
    const char *id = json_string_at(instance_of_machine(target->machine_name), "status.providerID");
    struct vm *found = NULL;
    EACH(vm, &fake_cloud.vms)
        if (text_equal((*vm)->name, target->machine_name) && (!found || text_equal((*vm)->id, id)))
            found = *vm;
    if (travel(found, err) < 0)
        return -1;
    struct fake_link *link = xcalloc(1, sizeof(*link));
    link->vm = found;
    *out = &link->link;
    return 0;
}

void __wrap_rank_link_close(struct rank_link *link)
{
    if (link)
        free(((struct fake_link *)link)->awaited);
    free(link);
}

int __wrap_rank_call(struct rank_link *link, const struct rank_call *call, struct rank_report **out,
                     struct err *err)
{
    struct vm *vm = ((struct fake_link *)link)->vm;
    if (travel(vm, err) < 0)
        return -1;
    struct fake_host *host = fake_host_of(vm);
    AUTO_FREE char *line = describe(host, act(host, call));
    if (call->verb != RANK_INSPECT) {
        trace("rank call %d %s to %s: %s", call->verb, text_or(call->request, ""), vm->id, line);
        if (chance_percent(fake_cloud.fault_rates.kill_percent))
            controller_kill(chance_delay_ms(MINUTE_MS));
    }
    return travel(vm, err) < 0 ? -1 : rank_report_parse(line, out, err);
}

int __wrap_rank_fetch_log(struct rank_link *link, const char *claim, size_t max_bytes, char **out,
                          struct err *err)
{
    (void)max_bytes;
    struct vm *vm = ((struct fake_link *)link)->vm;
    if (travel(vm, err) < 0)
        return -1;
    if (!text_equal(fake_host_of(vm)->rank.claim, claim))
        return err_set(err, ERR_UNKNOWN, "keep: no answer");
    *out = base64_encode(claim, strlen(claim));
    return 0;
}

/* Nothing ever wakes the task early, so it finds each change at its heartbeat. */
int __wrap_rank_await(struct rank_link *link, const struct rank_report *report, int *fd,
                      struct err *err)
{
    (void)err;
    text_replace(&((struct fake_link *)link)->awaited, report->line);
    *fd = 0;
    return 0;
}

int __wrap_rank_confirm(struct rank_link *link, int *fd, struct err *err)
{
    const struct fake_link *fake = (struct fake_link *)link;
    if (travel(fake->vm, err) < 0)
        return -1;
    AUTO_FREE char *line = describe(fake_host_of(fake->vm), false);
    *fd = text_equal(line, fake->awaited) ? 0 : -1;
    return 0;
}

int __wrap_fd_watcher_add(struct fd_watcher *watcher, int fd, const char *key, struct err *err)
{
    (void)watcher, (void)fd, (void)key, (void)err;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
