#include "cmd/status/tree.h"

#include "base/json.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/cli/autoscale_view.h"
#include "cmd/cli/table.h"

#define BAR_WIDTH 8
#define GREEN "32"
#define YELLOW "33"
#define RED "31"
#define BOLD "1"

struct glyphs {
    const char *branch, *last_branch, *trunk, *done, *to_do;
};

static const struct glyphs unicode = { "├─ ", "└─ ", "│  ", "█", "░" };
static const struct glyphs ascii = { "|- ", "`- ", "|  ", "#", "." };

struct drawing {
    struct tree_style style;
    const struct glyphs *glyphs;
    struct table table;
    struct strlist remarks; /* too long for a column, so they follow the tree */
};

static void drawing_clear(struct drawing *drawing)
{
    table_clear(&drawing->table);
    strlist_clear(&drawing->remarks);
}

static const char *text_at(const json_t *node, const char *key)
{
    return text_or(json_string_at(node, key), "");
}

static int count_at(const json_t *node, const char *key)
{
    return (int)json_int_at(node, key, 0);
}

static struct money_text money_at(const json_t *node, const char *key)
{
    return money_format_short(money_from_json(json_at(node, key)));
}

static void paint(struct drawing *drawing, const char *code)
{
    if (drawing->style.colour)
        table_colour(&drawing->table, code);
}

static char *title_of(const struct drawing *drawing, const char *kind, const json_t *node)
{
    bool is_qualified = drawing->style.namespaces;
    return xasprintf("%s %s%s%s", kind, is_qualified ? text_at(node, "namespace") : "",
                     is_qualified ? "/" : "", text_at(node, "name"));
}

static void add_progress(struct drawing *drawing, const json_t *group)
{
    int ready = count_at(group, "readyNodes"), wanted = count_at(group, "wantedNodes");
    int64_t done = wanted ? min64(BAR_WIDTH * ready / wanted, BAR_WIDTH) : 0;
    AUTO_CLEAR(buf) struct buf bar = { 0 };
    for (int i = 0; i < BAR_WIDTH; i++)
        buf_puts(&bar, i < done ? drawing->glyphs->done : drawing->glyphs->to_do);
    table_cell(&drawing->table, "%s %d/%d", buf_text(&bar), ready, wanted);
}

static void draw_group(struct drawing *drawing, const char *lead, const char *kind,
                       const json_t *group)
{
    struct table *table = &drawing->table;
    AUTO_FREE char *title = title_of(drawing, kind, group);
    bool is_ready = json_bool_at(group, "ready", false);
    table_row(table, NULL);
    table_cell(table, "%s%s", lead, title);
    paint(drawing, BOLD);
    table_cell(table, "%s", text_at(group, "reason"));
    paint(drawing, is_ready ? GREEN : json_bool_at(group, "stalled", false) ? RED : YELLOW);
    add_progress(drawing, group);
    table_cell(table, "%s%s", money_at(group, "hourlyCost").text,
               count_at(group, "unpricedVolumes") ? "+" : "");

    if (json_string_at(group, "backend"))
        table_cell(table, "%s %s", text_at(group, "backend"), text_at(group, "region"));
    const json_t *autoscale = json_at(group, "autoscale");
    AUTO_FREE char *range = autoscale ? autoscale_view_text(autoscale) : NULL;
    if (range)
        strlist_addf(&drawing->remarks, "%s: %s", title, range);
    if (!is_ready || count_at(autoscale, "waitingPods"))
        strlist_addf(&drawing->remarks, "%s: %s", title, text_at(group, "message"));
    if (count_at(group, "outdatedNodes"))
        strlist_addf(&drawing->remarks, "%s: %d outdated", title, count_at(group, "outdatedNodes"));
}

static void draw_machine(struct drawing *drawing, const char *lead, const json_t *machine)
{
    struct table *table = &drawing->table;
    const char *phase = text_at(machine, "phase");
    bool is_ready = json_bool_at(machine, "ready", false);
    bool is_failing = text_equal(phase, "NotReady") || text_equal(phase, "Failed");
    table_row(table, NULL);
    table_cell(table, "%s%s", lead, text_at(machine, "name"));
    table_cell(table, "%s", phase);
    paint(drawing, is_ready ? GREEN : is_failing ? RED : YELLOW);

    const char *spot = json_bool_at(machine, "spot", false) ? " spot" : "";
    if (count_at(machine, "gpuCount"))
        table_cell(table, "%d x %s%s", count_at(machine, "gpuCount"), text_at(machine, "gpuName"),
                   spot);
    else
        table_cell(table, "%s%s", text_at(machine, "instanceType"), spot);
    table_cell(table, "%s", money_at(machine, "price").text);
    table_cell(table, "%s %s", text_at(machine, "backend"),
               text_or(json_string_at(machine, "zone"), text_at(machine, "region")));
    table_cell(
        table, "%s",
        text_or(json_string_at(machine, "publicAddress"), text_at(machine, "privateAddress")));
    if (is_failing || text_equal(phase, "Draining"))
        strlist_addf(&drawing->remarks, "%s: %s", text_at(machine, "name"),
                     text_at(machine, "message"));
}

static void draw_volume(struct drawing *drawing, const char *lead, const json_t *volume)
{
    struct table *table = &drawing->table;
    const char *phase = text_at(volume, "phase");
    bool is_doomed = json_bool_at(volume, "deleted", false) && text_equal(phase, "Attached") &&
                     !text_equal(text_at(volume, "reclaimPolicy"), "Retain");
    table_row(table, NULL);
    table_cell(table, "%sVolume %s", lead, text_at(volume, "name"));
    table_cell(table, "%s%s", phase, is_doomed ? ", deleted" : "");
    paint(drawing, is_doomed || text_equal(phase, "Lost") ? RED
                   : text_equal(phase, "Attached")        ? GREEN
                                                          : YELLOW);
    table_cell(table, "%s", text_at(volume, "size"));
    table_cell(table, "%s", money_at(volume, "price").text);
    table_cell(table, "%s %s", text_at(volume, "backend"),
               text_or(json_string_at(volume, "zone"), text_at(volume, "region")));
    if (is_doomed)
        strlist_addf(&drawing->remarks,
                     "Volume %s: its data will be lost when its machine is removed. To keep the "
                     "data, set its reclaimPolicy to Retain",
                     text_at(volume, "name"));
}

static char *branch_of(const struct drawing *drawing, const char *indent, bool is_last)
{
    const struct glyphs *glyphs = drawing->glyphs;
    return xasprintf("%s%s", indent, is_last ? glyphs->last_branch : glyphs->branch);
}

static void draw_fleet(struct drawing *drawing, const char *lead, const char *indent,
                       const json_t *fleet)
{
    draw_group(drawing, lead, "Fleet", fleet);
    json_t *machines = json_at(fleet, "machines"), *volumes = json_at(fleet, "volumes");
    size_t rows = json_array_size(machines) + json_array_size(volumes);
    JSON_EACH(machine, machines) {
        AUTO_FREE char *branch = branch_of(drawing, indent, --rows == 0);
        draw_machine(drawing, branch, machine);
    }
    JSON_EACH(volume, volumes) {
        AUTO_FREE char *branch = branch_of(drawing, indent, --rows == 0);
        draw_volume(drawing, branch, volume);
    }
}

static void draw_cluster(struct drawing *drawing, const json_t *cluster)
{
    const struct glyphs *glyphs = drawing->glyphs;
    draw_group(drawing, "", "Cluster", cluster);
    JSON_EACH(fleet, json_at(cluster, "fleets")) {
        if (fleet_at + 1 == json_array_size(fleet_array))
            draw_fleet(drawing, glyphs->last_branch, "   ", fleet);
        else
            draw_fleet(drawing, glyphs->branch, glyphs->trunk, fleet);
    }
}

/* Returns the Fleet that the Run owns, if that is in no Cluster. */
static json_t *own_fleet(const json_t *overview, const json_t *run)
{
    JSON_EACH(fleet, json_bool_at(run, "ownsFleet", false) ? json_at(overview, "fleets") : NULL)
        if (text_equal(text_at(fleet, "name"), text_at(run, "fleet")) &&
            text_equal(text_at(fleet, "namespace"), text_at(run, "namespace")))
            return fleet;
    return NULL;
}

/* Adds the title of a Fleet that belongs under the Run to `owned`. */
static void draw_run(struct drawing *drawing, const json_t *overview, const json_t *run,
                     struct strlist *owned)
{
    struct table *table = &drawing->table;
    AUTO_FREE char *title = title_of(drawing, "Run", run);
    const char *phase = text_at(run, "phase");
    bool is_well = text_equal(phase, "Running") || text_equal(phase, "Succeeded");
    bool is_stalled = json_bool_at(run, "stalled", false);
    table_row(table, title, NULL);
    paint(drawing, BOLD);
    table_cell(table, "%s", phase);
    paint(drawing, is_stalled ? RED : is_well ? GREEN : YELLOW);
    if (!json_bool_at(run, "ownsFleet", false))
        table_cell(table, "%d of Fleet %s", count_at(run, "nodes"), text_at(run, "fleet"));
    if (!is_well || is_stalled)
        strlist_addf(&drawing->remarks, "%s: %s", title, text_at(run, "message"));

    const json_t *fleet = own_fleet(overview, run);
    if (fleet)
        *PUSH(owned) = title_of(drawing, "Fleet", fleet);
    if (json_at(fleet, "machines.0") || json_at(fleet, "volumes.0"))
        draw_fleet(drawing, drawing->glyphs->last_branch, "   ", fleet);
}

static void remark_on_backend(struct drawing *drawing, const json_t *backend)
{
    AUTO_FREE char *title = title_of(drawing, "Backend", backend);
    if (!json_bool_at(backend, "ready", false))
        strlist_addf(&drawing->remarks, "%s: %s: %s", title, text_at(backend, "reason"),
                     text_at(backend, "message"));
    if (count_at(backend, "orphans"))
        strlist_addf(&drawing->remarks,
                     "%s: %d orphaned and still billed; see `kubectl describe gbackend`", title,
                     count_at(backend, "orphans"));
    if (count_at(backend, "retained"))
        strlist_addf(&drawing->remarks,
                     "%s: %d retained and still billed; see `kubectl describe gbackend`", title,
                     count_at(backend, "retained"));
}

/* A condition's message is one line, in which "; " comes before each Backend's part. */
static void write_remark(const char *remark, struct buf *out)
{
    for (const char *end; (end = strstr(remark, "; Backend ")); remark = end + strlen("; "))
        buf_printf(out, "%.*s\n  ", (int)(end - remark), remark);
    buf_printf(out, "%s\n", remark);
}

void tree_write(const json_t *overview, struct tree_style style, struct buf *out)
{
    AUTO_CLEAR(drawing)
    struct drawing drawing = { .style = style, .glyphs = style.unicode ? &unicode : &ascii };
    table_row(&drawing.table, "NAME", "STATUS", "MACHINES", "COST/H", "PLACE", "ADDRESS", NULL);
    AUTO_CLEAR(strlist) struct strlist owned = { 0 };
    JSON_EACH(run, json_at(overview, "runs"))
        draw_run(&drawing, overview, run, &owned);
    JSON_EACH(cluster, json_at(overview, "clusters"))
        draw_cluster(&drawing, cluster);
    JSON_EACH(fleet, json_at(overview, "fleets")) {
        AUTO_FREE char *title = title_of(&drawing, "Fleet", fleet);
        if (!strlist_has(&owned, title))
            draw_fleet(&drawing, "", "", fleet);
    }
    JSON_EACH(backend, json_at(overview, "backends"))
        remark_on_backend(&drawing, backend);
    JSON_EACH(budget, json_at(overview, "budgets")) {
        AUTO_FREE char *title = title_of(&drawing, "Budget", budget);
        strlist_addf(&drawing.remarks, "%s: %s", title, text_at(budget, "message"));
    }

    if (drawing.table.len == 1) {
        buf_puts(out, style.namespaces
                          ? "There are no Fleets.\n"
                          : "There are no Fleets in this namespace; -A looks in all.\n");
    } else {
        table_write(&drawing.table, out);
        buf_printf(out, "\n%d of %d machines ready, %s an hour\n", count_at(overview, "readyNodes"),
                   count_at(overview, "wantedNodes"), money_at(overview, "hourlyCost").text);
    }
    if (json_number_at(overview, "hourlyCostOutsideFleets", 0) > 0)
        buf_printf(out, "%s an hour is for machines and disks that are in no Fleet\n",
                   money_at(overview, "hourlyCostOutsideFleets").text);
    int unpriced = count_at(overview, "unpricedVolumes");
    if (unpriced)
        buf_printf(out, "Also billed: %d volume%s with no known price\n", unpriced,
                   unpriced == 1 ? "" : "s");
    EACH(remark, &drawing.remarks) {
        text_make_printable(*remark);
        write_remark(*remark, out);
    }
}
