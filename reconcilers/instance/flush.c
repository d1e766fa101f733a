#include "reconcilers/instance/flush.h"

#include "backends/common/sshclient/exec.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/minmax.h"
#include "reconcilers/api/names.h"
#include "reconcilers/common/checks.h"
#include "reconcilers/common/login.h"
#include "reconcilers/instance/volumes.h"
#include "reconcilers/instance/wiring.h"
#include "reconcilers/state/spending.h"

#define FLUSH_TIMEOUT_MS (5 * MINUTE_MS)
/* Unasked, Linux writes out what is 30 s old, and looks for that every 5 s. */
#define WRITEBACK_MS (40 * SECOND_MS)

/* A container's volumes are unmounted by its host. With `checks: []`, no login is expected. */
static bool needs_flush(const struct instance_ctx *ctx)
{
    const struct instance *instance = ctx->instance;
    const struct driver *driver = ctx->account.cloud->driver;
    return instance_was_ready(instance) && !ctx->attempt->failure &&
           instance->status.phase != PHASE_TERMINATING && !driver->traits.containers &&
           (checks_for(ctx->fleet, instance, driver) & CHECKS_OVER_SSH) &&
           instance_has_lasting_volume(ctx);
}

/* Without a listing, as after a restart during an outage, the machine may well be running. */
static bool may_be_running(const struct instance_ctx *ctx)
{
    return !ctx->account.is_reachable || machine_to_log_in_to(&ctx->account, ctx->instance);
}

/* In a Budget's release, most of the time after the drains is the cloud's, to delete the machine.
 */
static int64_t time_left_ms(const struct instance_ctx *ctx)
{
    int64_t timeout_ms = ctx->state.flush == FLUSH_FAILED ? WRITEBACK_MS : FLUSH_TIMEOUT_MS;
    int64_t left_ms = ctx->attempt->flush_began_mono_ms + timeout_ms - clock_mono_ms();
    int64_t released_wall_ms = budgets_released_wall_ms(ctx->ctl, ctx->instance->object.namespace);
    if (!released_wall_ms || ctx->instance->offer.price == 0)
        return left_ms;
    int64_t drains_left_ms = released_wall_ms + RELEASE_DRAIN_MS - clock_wall_ms();
    int64_t flushed_ms = clock_mono_ms() - ctx->attempt->flush_began_mono_ms;
    return min64(left_ms, max64(drains_left_ms, WRITEBACK_MS - flushed_ms));
}

bool flush_step(struct instance_ctx *ctx)
{
    struct attempt *attempt = ctx->attempt;
    if (ctx->state.flush == FLUSH_DONE || !needs_flush(ctx) || !may_be_running(ctx))
        return true;
    if (!attempt->flush_began_mono_ms) {
        attempt->flush_began_mono_ms = clock_mono_ms();
        queue_flush(ctx->ctl, ctx->instance);
    }
    int64_t left_ms = time_left_ms(ctx);
    if (left_ms <= 0)
        return true;
    instance_set_not_ready(ctx, PHASE_DRAINING, REASON_DRAINING,
                           "waiting for the machine to finish writing to its volumes");
    task_again(ctx->result, left_ms);
    return false;
}

static MUST_CHECK int run_sync(struct controller *ctl, const struct instance *instance,
                               const struct account *account, struct err *err)
{
    const struct machine *machine = machine_to_log_in_to(account, instance);
    if (!machine)
        return err_set(err, ERR_RETRY, "the cloud does not list the machine as running");
    AUTO_FREE char *host_key = host_key_of(ctl, instance);
    struct ssh_login login = ssh_login_to_machine(account->cloud, machine, host_key);
    struct ssh_command command = { .line = "sync", .timeout_ms = FLUSH_TIMEOUT_MS };
    return ssh_exec_read(&login, &command, NULL, err);
}

int instance_flush(struct controller *ctl, const char *key, struct task_result *result)
{
    (void)result;
    AUTO(instance) struct instance *instance = cached_instance(ctl, key);
    if (!instance || !instance->object.deleted_wall_ms || !instance_is_ours(instance, ctl->owner))
        return 0;
    AUTO_CLEAR(account) struct account account = account_get(ctl, instance->backend_key);
    struct err why;
    bool is_done = run_sync(ctl, instance, &account, &why) == 0;
    if (!is_done)
        log_warn("cannot flush a machine's volumes", "instance", key, "error", why.text);
    instance_state_set_flush(ctl, instance, is_done ? FLUSH_DONE : FLUSH_FAILED);
    queue_instance(ctl, instance);
    return 0;
}
