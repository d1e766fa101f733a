#include "cmd/plan/report.h"

#include <stdlib.h>

#include "base/money.h"
#include "base/text.h"
#include "cmd/cli/autoscale_view.h"
#include "cmd/cli/offer_view.h"
#include "cmd/cli/table.h"
#include "cmd/plan/runs.h"

static const struct {
    const char *key, *label, *colour;
} actions[] = {
    [ACTION_START] = { "start", "  + start", "32" },
    [ACTION_END] = { "end", "  - destroy", "31" },
    [ACTION_ADOPT] = { "takeBack", "  = adopt", "36" },
};

struct summary {
    int counts[ARRAY_LEN(actions)];
    size_t destroyed_volumes;
    int64_t before, after;
    int64_t minimum; /* what minimum terms commit to, in all */
};

static bool is_shown(const struct plan_preview *preview, const struct fleet_plan *fleet_plan)
{
    return fleet_plan->changes.len || fleet_plan->destroyed_volumes.len || fleet_plan->outdated ||
           map_has(&preview->applied->named_fleets, fleet_plan->fleet->object.key);
}

static struct summary summarize(const struct plan_preview *preview)
{
    struct summary summary = { 0 };
    EACH(fleet_plan, preview) {
        summary.destroyed_volumes += fleet_plan->destroyed_volumes.len;
        summary.before += fleet_plan->cost_before;
        summary.after += fleet_plan->cost_after;
        EACH(change, &fleet_plan->changes) {
            const struct offer *offer = &change->machine.offer;
            summary.counts[change->action]++;
            if (change->action == ACTION_START)
                summary.minimum += offer->price * offer->minimum_minutes / 60;
        }
    }
    return summary;
}

static json_t *cost_to_json(int64_t before, int64_t after)
{
    json_t *change =
        after >= before ? money_to_json(after - before) : json_real((double)(after - before) / 1e6);
    return json_pack("{s:o, s:o, s:o}", "before", money_to_json(before), "after",
                     money_to_json(after), "change", change);
}

static json_t *change_to_json(const struct fleet_plan *fleet_plan, const struct change *change)
{
    const struct planned_machine *machine = &change->machine;
    AUTO_FREE char *name = xasprintf("%s-%d", fleet_plan->fleet->object.name, machine->index);
    json_t *json = json_pack("{s:s, s:i, s:s*, s:s*, s:s?}", "name", name, "index", machine->index,
                             "machineName", machine->machine_name, "reason", change->why, "zone",
                             machine->offer.zones);
    json_object_update_new(json, offer_view_json(machine->backend, &machine->offer));
    return json;
}

static json_t *destroyed_volumes_to_json(const struct fleet_plan *fleet_plan)
{
    json_t *list = json_array();
    EACH(destroyed, &fleet_plan->destroyed_volumes) {
        const struct volume_object *volume = destroyed->volume;
        json_array_append_new(
            list, json_pack("{s:s, s:i, s:s, s:s?, s:s?, s:o?, s:s}", "name", volume->object.name,
                            "index", volume->index, "backend", volume_backend_name(volume),
                            "region", volume->region, "zone", volume->zone, "size",
                            volume_size_to_json(volume->size_gib), "reason", destroyed->why));
    }
    return list;
}

static json_t *fleet_plan_to_json(const struct fleet_plan *fleet_plan)
{
    const struct kube_object *fleet = &fleet_plan->fleet->object;
    const struct launch_blocker *blocker = &fleet_plan->blocker;
    json_t *json = json_pack(
        "{s:s, s:s, s:{s:i, s:i, s:i, s:i}, s:o, s:s?, s:s?, s:o, s:[], s:[], s:[]}", "namespace",
        fleet->namespace, "name", fleet->name, "nodes", "before", fleet_plan->nodes_before, "after",
        fleet_plan->nodes_after, "missing", fleet_plan->missing, "outdated", fleet_plan->outdated,
        "hourlyCost", cost_to_json(fleet_plan->cost_before, fleet_plan->cost_after), "reason",
        blocker->reason, "message", blocker->reason ? blocker->why.text : NULL, "notes",
        json_from_strlist(&fleet_plan->warnings), "start", "end", "takeBack");
    EACH(change, &fleet_plan->changes)
        json_array_append_new(json_object_get(json, actions[change->action].key),
                              change_to_json(fleet_plan, change));
    json_object_set_new(json, "destroyVolumes", destroyed_volumes_to_json(fleet_plan));
    if (fleet_plan->fleet->autoscale.is_on)
        json_object_set_new(json, "autoscale", autoscale_view_json(fleet_plan->fleet));
    return json;
}

json_t *plan_preview_to_json(const struct plan_preview *preview)
{
    json_t *fleets = json_array();
    EACH(fleet_plan, preview)
        if (is_shown(preview, fleet_plan))
            json_array_append_new(fleets, fleet_plan_to_json(fleet_plan));
    struct summary summary = summarize(preview);
    return json_pack("{s:o, s:o, s:o, s:o}", "runs", planned_runs_to_json(preview->applied),
                     "fleets", fleets, "hourlyCost", cost_to_json(summary.before, summary.after),
                     "minimumCharge", money_to_json(summary.minimum));
}

static void add_row(struct table *table, const struct fleet_plan *fleet_plan,
                    const struct change *change, bool colour)
{
    const struct planned_machine *machine = &change->machine;
    const struct offer *offer = &machine->offer;
    table_row(table, actions[change->action].label, NULL);
    if (colour)
        table_colour(table, actions[change->action].colour);
    table_cell(table, "%s-%d", fleet_plan->fleet->object.name, machine->index);
    table_cell(table, "%s %s", machine->backend, text_or(offer->zones, offer->region));
    table_cell(table, "%s", offer->instance_type);
    table_cell(table, "%s", offer_view_gpu(&offer->hardware.gpu).text);
    table_cell(table, "%s", money_format_short(offer->price).text);

    AUTO_CLEAR(strlist) struct strlist remarks = { 0 };
    if (change->why)
        strlist_add(&remarks, change->why);
    offer_view_notes(offer, &remarks);
    AUTO_FREE char *warnings = strlist_join(&remarks, ", ");
    table_cell(table, "%s", warnings);
}

static void add_volume_row(struct table *table, const struct destroyed_volume *destroyed,
                           bool colour)
{
    const struct volume_object *volume = destroyed->volume;
    table_row(table, actions[ACTION_END].label, NULL);
    if (colour)
        table_colour(table, actions[ACTION_END].colour);
    table_cell(table, "Volume %s", volume->object.name);
    table_cell(table, "%s %s", volume_backend_name(volume),
               text_or(volume->zone, text_or(volume->region, "")));
    table_cell(table, "%dGB and its data: %s", volume->size_gib, destroyed->why);
}

static void write_cost(int64_t before, int64_t after, struct buf *out)
{
    if (before == after)
        buf_printf(out, "%s an hour, unchanged", money_format_short(after).text);
    else
        buf_printf(out, "%s -> %s an hour (%c%s)", money_format_short(before).text,
                   money_format_short(after).text, after > before ? '+' : '-',
                   money_format_short(llabs(after - before)).text);
}

static void write_fleet_plan(const struct fleet_plan *fleet_plan, bool colour, struct buf *out)
{
    AUTO_FREE char *key = xstrdup(fleet_plan->fleet->object.key);
    text_make_printable(key);
    buf_printf(out, "Fleet %s: %d -> %d machines, ", key, fleet_plan->nodes_before,
               fleet_plan->nodes_after);
    write_cost(fleet_plan->cost_before, fleet_plan->cost_after, out);
    buf_putc(out, '\n');
    if (fleet_plan->fleet->autoscale.is_on) {
        json_auto_t *view = autoscale_view_json(fleet_plan->fleet);
        AUTO_FREE char *range = autoscale_view_text(view);
        buf_printf(out, "  ~ %s. The plan leaves out what demand will start or end\n", range);
    }

    AUTO_CLEAR(table) struct table changes = { 0 };
    EACH(change, &fleet_plan->changes)
        add_row(&changes, fleet_plan, change, colour);
    table_write(&changes, out);
    AUTO_CLEAR(table) struct table volumes = { 0 };
    EACH(destroyed, &fleet_plan->destroyed_volumes)
        add_volume_row(&volumes, destroyed, colour);
    table_write(&volumes, out);

    const struct launch_blocker *blocker = &fleet_plan->blocker;
    AUTO_CLEAR(table) struct table remarks = { 0 };
    if (blocker->reason) {
        AUTO_FREE char *lack = xasprintf("%d short; ", fleet_plan->missing);
        table_row(&remarks, NULL);
        table_cell(&remarks, "  ! %s%s: %s", fleet_plan->missing ? lack : "", blocker->reason,
                   blocker->why.text);
    }
    EACH(warning, &fleet_plan->warnings) {
        table_row(&remarks, NULL);
        table_cell(&remarks, "  ! %s", *warning);
    }
    table_write(&remarks, out);
    buf_putc(out, '\n');
}

void plan_preview_write(const struct plan_preview *preview, bool colour, struct buf *out)
{
    planned_runs_write(preview->applied, out);
    EACH(fleet_plan, preview)
        if (is_shown(preview, fleet_plan))
            write_fleet_plan(fleet_plan, colour, out);

    struct summary summary = summarize(preview);
    buf_printf(out, "Plan: %d to start, %d to destroy", summary.counts[ACTION_START],
               summary.counts[ACTION_END]);
    if (summary.counts[ACTION_ADOPT])
        buf_printf(out, ", %d to adopt", summary.counts[ACTION_ADOPT]);
    if (summary.destroyed_volumes)
        buf_printf(out, ", %zu volume%s to destroy", summary.destroyed_volumes,
                   summary.destroyed_volumes == 1 ? "" : "s");
    buf_puts(out, "; ");
    write_cost(summary.before, summary.after, out);
    buf_puts(out, ".\n");
    if (summary.minimum)
        buf_printf(out, "Minimum terms: %s is charged however soon the new machines end.\n",
                   money_format_short(summary.minimum).text);
}
