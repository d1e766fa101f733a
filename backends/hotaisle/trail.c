/*
 * Finding the VM of a create whose reply was lost.
 *
 * Before the create, a launch stores the ids of the team's VMs; only one launch at a time gets that
 * far. Afterwards, a VM outside that set, of the right size and with no description, may be its
 * own. It may just as well be a person's, unless the Backend is `exclusive`.
 *
 * That a create was sent cannot be stored in time, as the process may die first. So the launch
 * stores a ticket, of which the only other copy is in this process's memory and is dropped as the
 * create goes out. A ticket with no match means that one may have been sent.
 */
#include "backends/hotaisle/hotaisle.h"
#include "backends/memo.h"
#include "backends/steps.h"
#include "base/encode.h"
#include "base/random.h"
#include "base/text.h"

#define BEFORE_NOTE "before"
#define GPUS_NOTE "gpus"
#define TICKET_NOTE "ticket"
#define DOUBTED_NOTE "doubted" /* some create had an unknown outcome */
#define WAIT_NOTE "waitingSince"

static int make_ticket(struct cloud *c, const void *context, json_t **ticket, struct err *err)
{
    (void)c, (void)context, (void)err;
    unsigned char bytes[8];
    random_bytes(bytes, sizeof(bytes));
    AUTO_FREE char *text = hex_encode(bytes, sizeof(bytes));
    *ticket = json_string(text);
    return 0;
}

/* The one in memory, or else a new one. To free. */
static char *ticket_for(struct cloud *c, const struct machine *machine)
{
    json_auto_t *ticket = NULL;
    struct err never;
    cloud_recall(c, &(struct fact){ .key = machine->name, .fetch = make_ticket }, &ticket, &never);
    return xstrdup(json_string_value(ticket));
}

void trail_renew(struct cloud *c, struct machine *machine)
{
    AUTO_FREE char *ticket = ticket_for(c, machine);
    step_set_note(machine, TICKET_NOTE, ticket);
    step_set_note(machine, WAIT_NOTE, NULL);
}

void trail_begin(struct cloud *c, struct machine *machine, json_t *vms, int gpu_count)
{
    AUTO_CLEAR(buf) struct buf ids = { 0 };
    JSON_EACH(vm, vms)
        buf_printf(&ids, "%s\n", aisle_vm_id(vm));
    AUTO_FREE char *gpus = xasprintf("%d", gpu_count);
    step_set_note(machine, BEFORE_NOTE, buf_text(&ids));
    step_set_note(machine, GPUS_NOTE, gpus);
    trail_renew(c, machine);
}

bool trail_exists(const struct machine *machine)
{
    return step_note(machine, BEFORE_NOTE) != NULL;
}

void trail_end(struct machine *machine)
{
    json_decref(TAKE(machine->driver_state));
}

bool trail_spend(struct cloud *c, struct machine *machine)
{
    AUTO_FREE char *ticket = ticket_for(c, machine);
    cloud_doubt(c, machine->name, NULL);
    if (text_equal(ticket, step_note(machine, TICKET_NOTE)))
        return true;
    step_set_note(machine, DOUBTED_NOTE, "true");
    return false;
}

bool trail_is_doubted(const struct machine *machine)
{
    return step_note(machine, DOUBTED_NOTE) != NULL;
}

bool trail_is_cold(const struct cloud *c, struct machine *machine)
{
    return !step_has_patience(machine, WAIT_NOTE, c->driver->settle_ms);
}

/* By the number of GPUs alone, since a VM that differs in some detail is billed all the same. */
static bool is_candidate(const struct machine *machine, const json_t *vm)
{
    AUTO_CLEAR(strlist) struct strlist before = { 0 };
    strlist_split(&before, step_note(machine, BEFORE_NOTE), "\n");
    AUTO_FREE char *gpus = xasprintf("%d", aisle_gpu_count(vm));
    return trail_is_doubted(machine) && !strlist_has(&before, aisle_vm_id(vm)) &&
           aisle_is_blank(vm) &&
           (!json_at(vm, "gpus") || text_equal(gpus, step_note(machine, GPUS_NOTE)));
}

static const char *name_of(const json_t *vm)
{
    return text_or(json_string_at(vm, "name"), aisle_vm_id(vm));
}

static int ask_whose(const struct machine *machine, json_t *candidates, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    JSON_EACH(vm, candidates)
        strlist_add(&names, name_of(vm));
    AUTO_FREE char *all = strlist_join(&names, " or ");
    const json_t *first = json_array_get(candidates, 0);
    AUTO_FREE char *mark = aisle_mark(machine->name, aisle_vm_id(first));
    return err_set(err, ERR_CONFLICT,
                   "a create whose reply was lost may have made VM %.120s; launches wait. If %s is "
                   "nobody else's, delete it or set its description to \"%s\"; otherwise give it "
                   "any other description",
                   all, name_of(first), mark);
}

int trail_follow(const struct cloud *c, struct machine *machine, json_t *vms, struct err *err)
{
    json_auto_t *candidates = json_array();
    JSON_EACH(vm, vms) {
        AUTO_FREE char *name = aisle_marked_name(vm);
        if (text_equal(name, machine->name)) {
            machine->id = xstrdup(aisle_vm_id(vm));
            return 0;
        }
        if (is_candidate(machine, vm))
            json_array_append(candidates, vm);
    }
    if (json_array_size(candidates) == 0)
        return 0;
    if (json_array_size(candidates) > 1 || !json_bool_at(c->settings, "exclusive", false))
        return ask_whose(machine, candidates, err);
    machine->id = xstrdup(aisle_vm_id(json_array_get(candidates, 0)));
    return 0;
}
