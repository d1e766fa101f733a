#include "cmd/plan/report.h"

#include <stdlib.h>

#include "base/money.h"
#include "base/text.h"
#include "cmd/offer_view.h"
#include "cmd/table.h"

static const struct {
    const char *key, *label, *colour;
} actions[] = {
    [ACTION_START] = { "start", "  + start", "32" },
    [ACTION_END] = { "end", "  - destroy", "31" },
    [ACTION_TAKE_BACK] = { "takeBack", "  = take back", "36" },
};

struct summary {
    int counts[ARRAY_LEN(actions)];
    int64_t before, after;
    int64_t minimum; /* what minimum terms commit to, in all */
};

static bool is_shown(const struct forecast *forecast, const struct course *course)
{
    return course->changes.len || course->outdated ||
           map_has(&forecast->estate->named_fleets, course->fleet->object.key);
}

static struct summary summarize(const struct forecast *forecast)
{
    struct summary summary = { 0 };
    EACH(course, forecast) {
        summary.before += course->cost_before;
        summary.after += course->cost_after;
        EACH(change, &course->changes) {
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

static json_t *change_to_json(const struct course *course, const struct change *change)
{
    const struct holding *machine = &change->machine;
    AUTO_FREE char *name = xasprintf("%s-%d", course->fleet->object.name, machine->index);
    json_t *json = json_pack("{s:s, s:i, s:s*, s:s*, s:s?}", "name", name, "index", machine->index,
                             "machineName", machine->machine_name, "reason", change->why, "zone",
                             machine->offer.zones);
    json_object_update_new(json, offer_view_json(machine->backend, &machine->offer));
    return json;
}

static json_t *course_to_json(const struct course *course)
{
    const struct kube_object *fleet = &course->fleet->object;
    const struct hindrance *hindrance = &course->hindrance;
    json_t *json = json_pack(
        "{s:s, s:s, s:{s:i, s:i, s:i, s:i}, s:o, s:s?, s:s?, s:o, s:[], s:[], s:[]}", "namespace",
        fleet->namespace, "name", fleet->name, "nodes", "before", course->nodes_before, "after",
        course->nodes_after, "missing", course->missing, "outdated", course->outdated, "hourlyCost",
        cost_to_json(course->cost_before, course->cost_after), "reason", hindrance->reason,
        "message", hindrance->reason ? hindrance->why.text : NULL, "notes",
        json_from_strlist(&course->notes), "start", "end", "takeBack");
    EACH(change, &course->changes)
        json_array_append_new(json_object_get(json, actions[change->action].key),
                              change_to_json(course, change));
    return json;
}

json_t *forecast_to_json(const struct forecast *forecast)
{
    json_t *fleets = json_array();
    EACH(course, forecast)
        if (is_shown(forecast, course))
            json_array_append_new(fleets, course_to_json(course));
    struct summary summary = summarize(forecast);
    return json_pack("{s:o, s:o, s:o}", "fleets", fleets, "hourlyCost",
                     cost_to_json(summary.before, summary.after), "minimumCharge",
                     money_to_json(summary.minimum));
}

static void add_row(struct table *table, const struct course *course, const struct change *change,
                    bool colour)
{
    const struct holding *machine = &change->machine;
    const struct offer *offer = &machine->offer;
    table_row(table, actions[change->action].label, NULL);
    if (colour)
        table_colour(table, actions[change->action].colour);
    table_cell(table, "%s-%d", course->fleet->object.name, machine->index);
    table_cell(table, "%s %s", machine->backend, text_or(offer->zones, offer->region));
    table_cell(table, "%s", offer->instance_type);
    table_cell(table, "%s", offer_view_gpu(&offer->hardware.gpu).text);
    table_cell(table, "%s", money_format(offer->price).text);

    AUTO_CLEAR(strlist) struct strlist remarks = { 0 };
    if (change->why)
        strlist_add(&remarks, change->why);
    offer_view_remarks(offer, &remarks);
    AUTO_FREE char *notes = strlist_join(&remarks, ", ");
    table_cell(table, "%s", notes);
}

static void write_cost(int64_t before, int64_t after, struct buf *out)
{
    if (before == after)
        buf_printf(out, "%s an hour, unchanged", money_format(after).text);
    else
        buf_printf(out, "%s -> %s an hour (%c%s)", money_format(before).text,
                   money_format(after).text, after > before ? '+' : '-',
                   money_format(llabs(after - before)).text);
}

static void write_course(const struct course *course, bool colour, struct buf *out)
{
    AUTO_FREE char *key = xstrdup(course->fleet->object.key);
    text_make_printable(key);
    buf_printf(out, "Fleet %s: %d -> %d machines, ", key, course->nodes_before,
               course->nodes_after);
    write_cost(course->cost_before, course->cost_after, out);
    buf_putc(out, '\n');

    AUTO_CLEAR(table) struct table changes = { 0 };
    EACH(change, &course->changes)
        add_row(&changes, course, change, colour);
    table_write(&changes, out);

    const struct hindrance *hindrance = &course->hindrance;
    AUTO_CLEAR(table) struct table remarks = { 0 };
    if (hindrance->reason) {
        AUTO_FREE char *lack = xasprintf("%d short; ", course->missing);
        table_row(&remarks, NULL);
        table_cell(&remarks, "  ! %s%s: %s", course->missing ? lack : "", hindrance->reason,
                   hindrance->why.text);
    }
    EACH(note, &course->notes) {
        table_row(&remarks, NULL);
        table_cell(&remarks, "  ! %s", *note);
    }
    table_write(&remarks, out);
    buf_putc(out, '\n');
}

void forecast_write(const struct forecast *forecast, bool colour, struct buf *out)
{
    EACH(course, forecast)
        if (is_shown(forecast, course))
            write_course(course, colour, out);

    struct summary summary = summarize(forecast);
    buf_printf(out, "Plan: %d to start, %d to destroy", summary.counts[ACTION_START],
               summary.counts[ACTION_END]);
    if (summary.counts[ACTION_TAKE_BACK])
        buf_printf(out, ", %d to take back", summary.counts[ACTION_TAKE_BACK]);
    buf_puts(out, "; ");
    write_cost(summary.before, summary.after, out);
    buf_puts(out, ".\n");
    if (summary.minimum)
        buf_printf(out, "Minimum terms: %s is charged however soon the new machines end.\n",
                   money_format(summary.minimum).text);
}
