#include "reconcilers/instance/step.h"

static enum step next_step_of_removal(const struct facts *f)
{
    if (f->presence == PRESENCE_ABSENT && !f->has_sent)
        return STEP_RELEASE;
    if (f->verdict.fate == FATE_UNDECIDED)
        return STEP_WAIT;
    /* A machine that is left must be recorded, so it is worth finding while the cloud answers. */
    if (f->verdict.fate != FATE_DESTROY)
        return f->presence == PRESENCE_UNKNOWN && f->has_cloud ? STEP_WAIT : STEP_LEAVE;
    /* Letting go now could leak a machine. */
    if (f->presence == PRESENCE_UNKNOWN || !f->has_cloud)
        return STEP_WAIT;
    return f->is_paused && !f->verdict.overrides_pause ? STEP_WAIT : STEP_DESTROY;
}

enum step instance_next_step(const struct facts *f)
{
    if (f->is_deleting)
        return next_step_of_removal(f);
    if (f->has_failed)
        return STEP_WAIT;

    bool may_create = f->has_cloud && !f->is_paused && f->permit == PERMIT_GO;
    switch (f->presence) {
    case PRESENCE_KNOWN:
        if (f->is_launching && may_create)
            return STEP_CREATE;
        return f->has_cloud ? STEP_WATCH : STEP_WAIT;
    case PRESENCE_UNKNOWN:
        /* Creating now could make a twin. */
        return may_create && f->is_repeatable ? STEP_CREATE : STEP_WAIT;
    case PRESENCE_ABSENT:
        if (f->permit == PERMIT_NEVER)
            return STEP_WITHDRAW;
        return may_create ? STEP_CREATE : STEP_WAIT;
    }
    return STEP_WAIT;
}
