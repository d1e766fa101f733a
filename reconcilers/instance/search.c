/* Finding a machine by its name. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "reconcilers/backend/strays.h"
#include "reconcilers/instance/steps.h"

static bool adopt_sighting(struct run *run)
{
    struct attempt *attempt = run->attempt;
    struct sightings named = inventory_named(run->account.inventory, run->instance->machine_name);
    EACH(sighting, &named) {
        if (gone_has(run->ctl, sighting->machine.name, sighting->machine.id))
            continue;
        text_replace(&attempt->machine.id, sighting->machine.id);
        attempt->launched_ms = clock_wall_ms();
        attempt->was_seen = sighting->seen_ms != 0;
        attempt->is_in_doubt = attempt->is_mid_launch = attempt->must_settle = false;
        run_reset_pace(run);
        log_info("machine found by name", "instance", run->instance->object.key, "id",
                 attempt->machine.id);
        return true;
    }
    return false;
}

/* Asks the cloud whether the machine with this id has the Instance's name, and so our marks. */
static enum presence ask_for_name(struct run *run, const char *id)
{
    if (!run->account.is_reachable || !run_is_due(run))
        return PRESENCE_UNKNOWN;
    struct cloud *c = run->account.cloud;
    AUTO_CLEAR(machine) struct machine machine = machine_copy(&run->attempt->machine);
    text_replace(&machine.id, id);

    struct err why;
    if (c->driver->get(c, &machine, &why) == 0)
        return text_equal(machine.name, run->instance->machine_name) ? PRESENCE_KNOWN
                                                                     : PRESENCE_ABSENT;
    if (why.kind == ERR_NOT_FOUND || why.kind == ERR_INVALID)
        return PRESENCE_ABSENT;
    run_pace(run, SECOND_MS, MINUTE_MS, why.retry_after_ms);
    return PRESENCE_UNKNOWN;
}

/* The id in the spec of an Instance that was taken back is only a claim until the cloud agrees. */
static enum presence check_claim(struct run *run)
{
    struct attempt *attempt = run->attempt;
    const char *id = run->instance->taken_back_id;
    if (!attempt->is_in_doubt)
        return PRESENCE_ABSENT;

    enum presence presence = inventory_find(run->account.inventory, run->instance->machine_name, id)
                                 ? PRESENCE_KNOWN
                                 : ask_for_name(run, id);
    attempt->is_in_doubt = presence == PRESENCE_UNKNOWN;
    attempt->was_seen = presence == PRESENCE_KNOWN;
    if (presence == PRESENCE_KNOWN)
        text_replace(&attempt->machine.id, id);
    return presence;
}

enum presence search_listing(struct run *run)
{
    struct attempt *attempt = run->attempt;
    if (!attempt->machine.id && run->instance->taken_back_id)
        return check_claim(run);
    if (attempt->machine.id || (run->account.cloud && adopt_sighting(run)))
        return PRESENCE_KNOWN;

    /* A launch that is cut short between two steps may have a machine on its way. */
    bool is_cut_short = attempt->is_mid_launch && run->instance->object.deleted_ms;
    if (!attempt->is_in_doubt && !is_cut_short)
        return PRESENCE_ABSENT;
    if (!run->account.cloud)
        return PRESENCE_UNKNOWN;

    int64_t settled_ms = attempt->doubt_since_ms + run->account.backend->settle_ms;
    if (!inventory_covers(run->account.inventory, attempt->machine.region, settled_ms)) {
        queue_poll(run->ctl, run->instance->backend_key, 1);
        return PRESENCE_UNKNOWN;
    }
    attempt->is_in_doubt = attempt->is_mid_launch = attempt->must_settle = false;
    run_reset_pace(run);
    return PRESENCE_ABSENT;
}

/* Returns whether the twin is gone. */
static bool remove_twin(struct run *run, const struct sighting *sighting)
{
    struct cloud *c = run->account.cloud;
    AUTO_CLEAR(machine) struct machine twin = machine_copy(&sighting->machine);
    text_replace(&twin.name, "");

    struct err why = { 0 };
    /* A second step often finds the first one finished. */
    for (int step = 0; step < 2 && c->driver->destroy(c, &twin, &why) == 0; step++)
        why.kind = ERR_NONE;
    if (why.kind == ERR_NOT_FOUND) {
        gone_add(run->ctl, sighting->machine.name, sighting->machine.id);
        log_warn("twin deleted", "instance", run->instance->object.key, "id", sighting->machine.id);
        return true;
    }
    if (why.kind)
        log_warn("cannot delete a twin", "instance", run->instance->object.key, "error", why.text);
    run_pace(run, SECOND_MS, MINUTE_MS, why.retry_after_ms);
    return false;
}

bool remove_twins(struct run *run)
{
    struct sightings named = inventory_named(run->account.inventory, run->instance->machine_name);
    EACH(sighting, &named) {
        if (text_equal(sighting->machine.id, run->attempt->machine.id) || !sighting->seen_ms ||
            !sighting_is_live(run->ctl, sighting))
            continue;
        if (!run_is_due(run) || !remove_twin(run, sighting))
            return true;
    }
    return false;
}
