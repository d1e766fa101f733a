/* A launch: note what the team has, create the VM, mark it, and start it up over SSH. */
#include "backends/hotaisle/hotaisle.h"
#include "backends/remote/errand.h"
#include "backends/startup/render.h"
#include "base/clock.h"
#include "base/text.h"

/* The reply comes when the VM is ready, and giving up on it does not stop the VM being made. */
#define CREATE_TIMEOUT_MS (3 * MINUTE_MS)

static int render(const struct cloud *c, const struct launch *launch, char **script,
                  struct err *err)
{
    struct startup_options options = {
        .form = STARTUP_SCRIPT,
        .login_user = c->driver->ssh_user,
        .ingress = STARTUP_INGRESS_ON_MACHINE,
    };
    return startup_render(launch->startup, &options, script, err);
}

/* Whatever would keep the VM from being started up is found out before its minimum is charged. */
static int prepare(struct cloud *c, const struct launch *launch, struct machine *machine,
                   struct err *err)
{
    if (launch->image)
        return err_set(err, ERR_INVALID, "Hot Aisle has one image: remove `image` from the Fleet");
    AUTO_SECRET char *script = NULL;
    json_auto_t *vms = NULL;
    if (render(c, launch, &script, err) < 0 || aisle_require_role(c, "user", err) < 0 ||
        aisle_register_key(c, err) < 0 || aisle_vms(c, &vms, err) < 0 ||
        trail_follow(c, machine, vms, err) < 0)
        return -1;
    if (!machine->id)
        trail_begin(c, machine, vms, launch->offer->hardware.gpu.count);
    return 0;
}

static int mark(struct cloud *c, struct machine *machine, struct err *err)
{
    AUTO_FREE char *path = aisle_vm_path(c, machine->id, "");
    AUTO_FREE char *description = aisle_mark(machine->name, machine->id);
    json_auto_t *body = json_pack("{s:s}", "description", description);
    if (cloud_call(c, &(struct call){ CALL_CHANGE, "PATCH", path, .json = body }, NULL, err) < 0)
        return err_wrap(err, "mark VM %s", machine->id);
    trail_end(machine);
    return 0;
}

/* A create gets 401 both for a bad key and at the team's limit. */
static int explain_limit(struct cloud *c, struct err *err)
{
    struct err why;
    if (aisle_require_role(c, "operator", &why) < 0 && why.kind == ERR_DENIED) {
        *err = why;
        return -1;
    }
    return err_wrap(err, "the team is at its limit of VMs");
}

static int rent(struct cloud *c, const struct launch *launch, struct machine *machine,
                struct err *err)
{
    const char *specs = launch->offer->detail;
    AUTO_FREE char *path = aisle_team_path(c, "virtual_machines/");
    struct call call = { CALL_CREATE, .url = path, .text = specs,
                         .content_type = "application/json", .timeout_ms = CREATE_TIMEOUT_MS };
    json_auto_t *vm = NULL;
    if (cloud_call(c, &call, &vm, err) == 0) {
        machine->id = xstrdup(aisle_vm_id(vm));
        return machine->id ? mark(c, machine, err) : cloud_unreadable(CALL_CREATE, "an id", err);
    }
    if (err->kind != ERR_UNKNOWN && trail_is_doubted(machine))
        trail_renew(c, machine);
    else if (err->kind != ERR_UNKNOWN)
        trail_end(machine);
    return err->kind == ERR_QUOTA ? explain_limit(c, err) : -1;
}

static int recover(struct cloud *c, const struct launch *launch, struct machine *machine,
                   bool may_rent, struct err *err)
{
    json_auto_t *vms = NULL;
    if (aisle_vms(c, &vms, err) < 0) {
        /* No failure to look may end the attempt. */
        err->kind = ERR_RETRY;
        return -1;
    }
    if (trail_follow(c, machine, vms, err) < 0)
        return -1;
    if (machine->id)
        return mark(c, machine, err);
    if (may_rent)
        return rent(c, launch, machine, err);
    if (!trail_is_cold(c, machine))
        return err_set(err, ERR_RETRY, "a create may have been sent; watching for its VM");
    trail_renew(c, machine);
    return 0;
}

static int start_up(struct cloud *c, const struct launch *launch, struct machine *machine,
                    struct err *err)
{
    int outcome = aisle_get(c, machine, err);
    bool is_marked = text_equal(machine->name, launch->name);
    text_replace(&machine->name, launch->name);
    if (outcome < 0 || (!is_marked && mark(c, machine, err) < 0))
        return -1;
    if (machine->state != MACHINE_RUNNING)
        return 0;

    AUTO_SECRET char *script = NULL;
    if (render(c, launch, &script, err) < 0)
        return -1;
    struct ssh_login login = ssh_login_to_machine(c, machine, NULL);
    struct ssh_command command = { "sh", true, .input = script, .input_len = strlen(script) };
    if (errand_change(c, &login, &command, NULL, err) < 0)
        return err_wrap(err, "send the start-up script");
    machine->launching = false;
    return 0;
}

int aisle_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err)
{
    if (!trail_exists(machine))
        return machine->id ? start_up(c, launch, machine, err) : prepare(c, launch, machine, err);
    if (machine->id)
        return mark(c, machine, err);

    bool may_rent = trail_spend(c, machine);
    return trail_is_doubted(machine) ? recover(c, launch, machine, may_rent, err)
                                     : rent(c, launch, machine, err);
}
