/*
 * The drivers of the fake cloud, linked in place of the real table.
 *
 *   plain     one call makes a machine, and a second call makes another
 *   token     a create can be repeated; lists are by region; it has groups and kept volumes
 *   stepped   a disk, then the machine, then a call to finish; and a key for the whole Backend
 */
#include "backends/driver.h"

#include <stdlib.h>

#include "backends/offers/gpu.h"
#include "base/money.h"
#include "base/text.h"
#include "tests/sim/estate.h"
#include "tests/sim/history.h"
#include "tests/sim/oracle.h"
#include "tests/sim/wire.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/timeline.h"

static int position_in(const char *const *names, int count, const char *name)
{
    while (--count > 0 && !text_equal(names[count], name))
        continue;
    return count;
}

static int region_named(const char *name)
{
    return position_in(region_names, REGIONS, name);
}

static int identify(struct cloud *c, char **account, struct err *err)
{
    struct exchange x = { c, .what = "identify" };
    if (wire_send(&x, err) < 0 || wire_reply(&x, err) < 0)
        return -1;
    *account = xasprintf("account-%d", x.account);
    return 0;
}

static struct offer offer_of(int account, int region, int type, bool spot)
{
    return (struct offer){
        .region = text_intern(region_names[region]),
        .instance_type = text_intern(type_names[type]),
        .price = estate_price(account, region, type, spot),
        .spot = spot,
        .hardware = {
            .cpus = 8,
            .memory_mib = 65536,
            .gpu = { text_intern("H100"), 1 + type, 81920, VENDOR_NVIDIA, FORM_SXM, 900 },
            .disk_min_gib = 200,
            .disk_max_gib = 200,
            .fabric = type ? FABRIC_INFINIBAND : FABRIC_NONE,
        },
    };
}

static int list_offers(struct cloud *c, struct offer_list *out, struct strlist *notes,
                       struct err *err)
{
    (void)notes;
    struct exchange x = { c, .what = "offers" };
    if (wire_send(&x, err) < 0 || wire_reply(&x, err) < 0)
        return -1;
    for (int region = 0; region < REGIONS && x.account < BACKENDS; region++) {
        for (int type = 0; type < TYPES; type++)
            *PUSH(out) = offer_of(x.account, region, type, false);
        *PUSH(out) = offer_of(x.account, region, 0, true);
    }
    return 0;
}

static int list_regions(struct cloud *c, struct strlist *out, struct err *err)
{
    (void)err;
    for (int region = 0; region < REGIONS; region++)
        if (strlist_allows(&c->regions, region_names[region]))
            strlist_add(out, region_names[region]);
    return 0;
}

static struct machine describe(const struct vm *vm)
{
    return (struct machine){
        .id = xstrdup(vm->id),
        .name = xstrdup(vm->name),
        .region = text_intern(region_names[vm->region]),
        .instance_type = text_intern(type_names[vm->type]),
        .price = MONEY_NONE,
        .spot = vm->spot,
        .state = vm_state(vm),
        .failure = vm_state(vm) == MACHINE_FAILED ? ERR_NO_CAPACITY : ERR_NONE,
        .private_address = xstrdup("192.0.2.1"),
    };
}

static bool is_left_out(const struct vm *vm)
{
    const struct account_truth *account = &estate.accounts[vm->account];
    return clock_mono_ms() < vm->visible_ms || (clock_mono_ms() < account->lists_short_until_ms &&
                                                chance_percent(account->hidden_percent));
}

static bool is_in(const struct vm *vm, int account, const char *region)
{
    return vm_exists(vm) && vm->account == account &&
           (!region || vm->region == region_named(region));
}

static int list(struct cloud *c, const char *region, struct machine_list *out, struct err *err)
{
    struct exchange x = { c, .what = "list" };
    if (wire_send(&x, err) == 0) {
        EACH(vm, &estate.vms) {
            if (!is_in(*vm, x.account, region))
                continue;
            if (is_left_out(*vm))
                oracle_note_unlisted(*vm);
            else
                *PUSH(out) = describe(*vm);
        }
        if (wire_reply(&x, err) == 0)
            return 0;
    }
    EACH(vm, &estate.vms)
        if (is_in(*vm, x.account, region))
            oracle_note_list_failed(*vm);
    return -1;
}

/* A new machine may be unknown by its id too. */
static struct vm *look_up(const struct exchange *x, const char *id)
{
    struct vm *vm = estate.vms.items[strtoul(id, NULL, 10)];
    return vm->account == x->account && vm_exists(vm) && clock_mono_ms() >= vm->visible_ms ? vm
                                                                                           : NULL;
}

static int get(struct cloud *c, struct machine *machine, struct err *err)
{
    struct exchange x = { c, .what = "get" };
    if (wire_send(&x, err) < 0)
        return -1;
    const struct vm *vm = look_up(&x, machine->id);
    if (!vm)
        return wire_refuse(&x, ERR_NOT_FOUND, err);
    AUTO_CLEAR(machine) struct machine seen = describe(vm);
    if (wire_reply(&x, err) < 0)
        return -1;
    machine_update(machine, &seen);
    return 0;
}

/* Names of parts are unique, so this is safe to repeat. */
static int ensure_part(struct cloud *c, enum part_kind kind, const char *name, const char *region,
                       struct err *err)
{
    struct exchange x = { c, .is_change = true, .what = "make a part" };
    if (wire_send(&x, err) < 0)
        return -1;
    if (!thing_find(x.account, name)) {
        trace("cloud makes part %s in account %d", name, x.account);
        struct thing thing = { kind, xstrdup(name), x.account, region_named(region), false };
        *PUSH(&estate.things) = thing;
    }
    return wire_reply(&x, err);
}

static bool is_part_in_use(const struct thing *thing)
{
    EACH(vm, &estate.vms)
        if (vm_exists(*vm) && (*vm)->account == thing->account &&
            (text_equal((*vm)->group, thing->name) || text_starts_with(thing->name, (*vm)->name)))
            return true;
    return false;
}

static int remove_part(struct cloud *c, const char *name, struct err *err)
{
    struct exchange x = { c, .is_change = true, .what = "remove a part" };
    if (wire_send(&x, err) < 0)
        return -1;
    struct thing *thing = thing_find(x.account, name);
    if (!thing || is_part_in_use(thing))
        return wire_refuse(&x, thing ? ERR_CONFLICT : ERR_NOT_FOUND, err);
    oracle_judge_part_removal(thing);
    trace("cloud removes part %s", name);
    thing->is_gone = true;
    return wire_reply(&x, err);
}

static bool is_recorded_by_a_backend(int account)
{
    AUTO_FREE char *identity = xasprintf("account-%d", account);
    AUTO_CLEAR(versions) struct versions backends = versions_of(KIND_BACKEND, NULL);
    return versions_say(&backends, "status.account", identity);
}

static enum err_kind refusal_of(const struct vm *order)
{
    const struct account_truth *account = &estate.accounts[order->account];
    int held = 0, like_it = 0;
    EACH(at, &estate.vms) {
        const struct vm *vm = *at;
        bool counts = vm_exists(vm) && vm->account == order->account && !vm->is_stranger;
        held += counts;
        like_it += counts && vm->region == order->region && vm->type == order->type;
    }
    if (order->group && !thing_find(order->account, order->group))
        return ERR_INVALID;
    /* An idle Backend may move to the spare account, which sells nothing. */
    if (order->account >= BACKENDS && is_recorded_by_a_backend(order->account))
        return ERR_NO_CAPACITY;
    if (held >= account->quota)
        return ERR_QUOTA;
    return like_it >= account->stock[order->region][order->type] ? ERR_NO_CAPACITY : ERR_NONE;
}

static struct vm *find_named(int account, const char *name)
{
    EACH(vm, &estate.vms)
        if (vm_exists(*vm) && (*vm)->account == account && text_equal((*vm)->name, name))
            return *vm;
    return NULL;
}

static struct vm *rent(struct vm order)
{
    struct vm *vm = vm_add(order);
    if (chance_percent(estate.weather.doomed_percent)) {
        if (chance_percent(70))
            vm->fate = MACHINE_FAILED;
        else
            vm->running_ms = NOT_DUE;
    }
    oracle_judge_rental(vm);
    return vm;
}

static int order_machine(struct cloud *c, const struct launch *launch, struct machine *machine,
                         int64_t finished_ms, struct err *err)
{
    struct exchange x = { c, .is_change = true, .what = "create" };
    if (wire_send(&x, err) < 0)
        return -1;
    struct vm order = {
        .name = machine->name,
        .group = launch->group ? (char *)launch->group->id : NULL,
        .account = x.account,
        .region = region_named(launch->offer->region),
        .type = position_in(type_names, TYPES, launch->offer->instance_type),
        .spot = launch->offer->spot,
        .finished_ms = finished_ms,
    };
    struct vm *vm = c->driver->traits.repeatable_create ? find_named(x.account, order.name) : NULL;
    enum err_kind refusal = vm ? ERR_NONE : refusal_of(&order);
    if (refusal)
        return wire_refuse(&x, refusal, err);
    vm = vm ? vm : rent(order);
    if (wire_reply(&x, err) < 0)
        return -1;
    machine->id = xstrdup(vm->id);
    return 0;
}

static int create_at_once(struct cloud *c, const struct launch *launch, struct machine *machine,
                          struct err *err)
{
    EACH(volume, launch->startup->volumes)
        if (!machine->id && ensure_part(c, PART_DISK, volume->cloud_name, machine->region, err) < 0)
            return -1;
    if (!machine->id && order_machine(c, launch, machine, 0, err) < 0)
        return -1;
    machine->launching = false;
    return 0;
}

static int finish_launch(struct cloud *c, struct machine *machine, struct err *err)
{
    struct exchange x = { c, .is_change = true, .what = "finish a launch" };
    if (wire_send(&x, err) < 0)
        return -1;
    struct vm *vm = look_up(&x, machine->id);
    if (!vm)
        return wire_refuse(&x, ERR_RETRY, err);
    if (wire_reply(&x, err) < 0)
        return -1;
    vm->finished_ms = clock_mono_ms();
    machine->launching = false;
    return 0;
}

static int create_in_steps(struct cloud *c, const struct launch *launch, struct machine *machine,
                           struct err *err)
{
    if (machine->id)
        return finish_launch(c, machine, err);
    if (machine->driver_state)
        return order_machine(c, launch, machine, NOT_DUE, err);

    AUTO_FREE char *key = marks_part_name(c->stem, "key");
    AUTO_FREE char *disk = marks_part_name(launch->name, "disk");
    if (ensure_part(c, PART_KEY, key, machine->region, err) < 0 ||
        ensure_part(c, PART_DISK, disk, machine->region, err) < 0)
        return -1;
    machine->driver_state = json_pack("{s:i, s:b}", "version", 1, "hasDisk", true);
    return 0;
}

static int destroy_machine(struct cloud *c, struct machine *machine, struct err *err)
{
    struct exchange x = { c, .is_change = true, .what = "delete" };
    if (!machine->id)
        return err_set(err, ERR_NOT_FOUND, "there is no machine");
    if (wire_send(&x, err) < 0)
        return -1;
    struct vm *vm = look_up(&x, machine->id);
    if (!vm)
        return wire_refuse(&x, ERR_NOT_FOUND, err);
    if (clock_mono_ms() < estate.accounts[x.account].deletes_refused_until_ms)
        return wire_refuse(&x, ERR_DENIED, err);
    if (vm_is_live(vm)) {
        trace("cloud deletes machine %s, %s", vm->id, vm->name);
        oracle_judge_deletion(vm);
        vm->gone_ms = clock_mono_ms() + chance_delay_ms(10 * SECOND_MS);
    }
    return wire_reply(&x, err);
}

static int destroy_with_disk(struct cloud *c, struct machine *machine, struct err *err)
{
    int outcome = destroy_machine(c, machine, err);
    if (outcome == 0 || err->kind != ERR_NOT_FOUND || text_is_empty(machine->name))
        return outcome;
    AUTO_FREE char *disk = marks_part_name(machine->name, "disk");
    if (remove_part(c, disk, err) == 0)
        return 0;
    /* A disk that a twin holds is the twin's to free. */
    if (err->kind == ERR_CONFLICT)
        err->kind = ERR_NOT_FOUND;
    return -1;
}

static int list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    struct exchange x = { c, .what = "list parts" };
    if (wire_send(&x, err) < 0)
        return -1;
    EACH(thing, &estate.things) {
        if (thing->is_gone || thing->account != x.account ||
            (region && thing->region != region_named(region)))
            continue;
        struct part part = { thing->kind, xstrdup(thing->name), xstrdup(thing->name),
                             .region = text_intern(region_names[thing->region]) };
        *PUSH(out) = part;
    }
    return wire_reply(&x, err);
}

static int destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    return remove_part(c, part->name, err);
}

static int group_create(struct cloud *c, const struct group *group, char **id, struct err *err)
{
    if (ensure_part(c, PART_GROUP, group->name, group->region, err) < 0)
        return -1;
    *id = xstrdup(group->name);
    return 0;
}

static const char *const secret_keys[] = { "token", NULL };

#define COMMON_FIELDS                                                                              \
    .secret_keys = secret_keys, .settle_ms = SETTLE_MS, .identify = identify,                      \
    .offers = list_offers, .list = list, .get = get, .requests_per_minute = 40

static const struct driver drivers[] = {
    {
        COMMON_FIELDS,
        .name = "plain",
        .traits = { .private_network = true },
        .create = create_at_once,
        .destroy = destroy_machine,
    },
    {
        COMMON_FIELDS,
        .name = "token",
        .traits = { .repeatable_create = true,
                    .private_network = true,
                    .volumes = true,
                    .regional_quota = true },
        .regions = list_regions,
        .create = create_at_once,
        .destroy = destroy_machine,
        .list_parts = list_parts,
        .destroy_part = destroy_part,
        .group_create = group_create,
    },
    {
        COMMON_FIELDS,
        .name = "stepped",
        .traits = { .private_network = true },
        .create = create_in_steps,
        .destroy = destroy_with_disk,
        .list_parts = list_parts,
        .destroy_part = destroy_part,
    },
};

const struct driver *driver_find(const char *type)
{
    for (size_t i = 0; i < ARRAY_LEN(drivers); i++)
        if (text_equal(type, drivers[i].name))
            return &drivers[i];
    return NULL;
}
