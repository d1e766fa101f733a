#include "tests/sim/estate.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "tests/sim/manifests.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/timeline.h"

struct estate estate;
const char *const region_names[REGIONS] = { "north", "south" };
const char *const type_names[TYPES] = { "small", "large" };

void estate_reset(void)
{
    EACH(vm, &estate.vms) {
        free((*vm)->name);
        free((*vm)->group);
        free(*vm);
    }
    EACH(thing, &estate.things)
        free(thing->name);
    free(estate.vms.items);
    free(estate.things.items);
    estate = (struct estate){ 0 };
}

void estate_stock_up(int account, int short_percent)
{
    estate.accounts[account].quota = PLENTY;
    for (int region = 0; region < REGIONS; region++)
        for (int type = 0; type < TYPES; type++)
            estate.accounts[account].stock[region][type] =
                chance_percent(short_percent) ? chance_below(3) : PLENTY;
}

int64_t estate_price(int account, int region, int type, bool spot)
{
    int64_t cents = 100 + 100 * type + 30 * region + 20 * account;
    return cents * (spot ? 5000 : 10000);
}

static void read_marks(struct vm *vm)
{
    struct marks marks;
    vm->fleet = vm->index = -1;
    if (vm->is_stranger || !marks_parse(vm->name, &marks))
        return;
    for (int fleet = 0; fleet < FLEETS; fleet++)
        if (text_starts_with(vm->name, fleet_names[fleet]))
            vm->fleet = fleet;
    vm->index = marks.index;
}

struct vm *vm_add(struct vm model)
{
    struct vm *vm = xmalloc(sizeof(*vm));
    *vm = model;
    snprintf(vm->id, sizeof(vm->id), "%u", (unsigned)estate.vms.len);
    vm->name = xstrdup(model.name);
    vm->group = xstrdup(model.group);
    vm->created_ms = clock_mono_ms();
    vm->visible_ms = vm->created_ms + chance_between(0, estate.weather.most_list_lag_ms);
    vm->running_ms = vm->created_ms + chance_delay_ms(15 * SECOND_MS);
    vm->gone_ms = NOT_DUE;
    vm->fate = MACHINE_RUNNING;
    read_marks(vm);
    *PUSH(&estate.vms) = vm;
    trace("cloud makes machine %s, %s, in account %d", vm->id, vm->name, vm->account);
    return vm;
}

enum machine_state vm_state(const struct vm *vm)
{
    if (vm->gone_ms != NOT_DUE)
        return MACHINE_ENDING;
    return clock_mono_ms() < vm->running_ms ? MACHINE_STARTING : vm->fate;
}

bool vm_exists(const struct vm *vm)
{
    return clock_mono_ms() < vm->gone_ms;
}

bool vm_is_live(const struct vm *vm)
{
    return vm->gone_ms == NOT_DUE;
}

void vm_power_on(struct vm *vm)
{
    if (vm->fate != MACHINE_STOPPED)
        return;
    trace("machine %s is powered on", vm->id);
    vm->fate = MACHINE_RUNNING;
    vm->running_ms = clock_mono_ms();
}

struct vm *vm_by_chance(void)
{
    struct vm *chosen = NULL;
    int count = 0;
    EACH(vm, &estate.vms)
        if (vm_is_live(*vm) && !(*vm)->is_stranger && chance_below(++count) == 0)
            chosen = *vm;
    return chosen;
}

struct thing *thing_find(int account, const char *name)
{
    EACH(thing, &estate.things)
        if (!thing->is_gone && thing->account == account && text_equal(thing->name, name))
            return thing;
    return NULL;
}
