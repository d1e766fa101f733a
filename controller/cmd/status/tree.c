#include "cmd/status/tree.h"

#include "base/json.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/table.h"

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
    return money_format(money_from_json(json_at(node, key)));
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
    table_cell(table, "%s", money_at(group, "hourlyCost").text);

    if (json_string_at(group, "backend"))
        table_cell(table, "%s %s", text_at(group, "backend"), text_at(group, "region"));
    if (!is_ready)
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

static void draw_fleet(struct drawing *drawing, const char *lead, const char *indent,
                       const json_t *fleet)
{
    draw_group(drawing, lead, "Fleet", fleet);
    JSON_EACH(machine, json_at(fleet, "machines")) {
        bool is_last = machine_at + 1 == json_array_size(machine_array);
        AUTO_FREE char *branch = xasprintf(
            "%s%s", indent, is_last ? drawing->glyphs->last_branch : drawing->glyphs->branch);
        draw_machine(drawing, branch, machine);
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

static void remark_on_backend(struct drawing *drawing, const json_t *backend)
{
    AUTO_FREE char *title = title_of(drawing, "Backend", backend);
    if (!json_bool_at(backend, "ready", false))
        strlist_addf(&drawing->remarks, "%s: %s: %s", title, text_at(backend, "reason"),
                     text_at(backend, "message"));
    if (count_at(backend, "orphans"))
        strlist_addf(
            &drawing->remarks,
            "%s: %d orphaned, billed but not counted here; see `kubectl describe gbackend`", title,
            count_at(backend, "orphans"));
}

void tree_write(const json_t *overview, struct tree_style style, struct buf *out)
{
    AUTO_CLEAR(drawing)
    struct drawing drawing = { .style = style, .glyphs = style.unicode ? &unicode : &ascii };
    table_row(&drawing.table, "NAME", "STATUS", "MACHINES", "COST/H", "PLACE", "ADDRESS", NULL);
    JSON_EACH(cluster, json_at(overview, "clusters"))
        draw_cluster(&drawing, cluster);
    JSON_EACH(fleet, json_at(overview, "fleets"))
        draw_fleet(&drawing, "", "", fleet);
    JSON_EACH(backend, json_at(overview, "backends"))
        remark_on_backend(&drawing, backend);

    if (drawing.table.len == 1) {
        buf_puts(out, style.namespaces
                          ? "There are no Fleets.\n"
                          : "There are no Fleets in this namespace; -A looks in all.\n");
    } else {
        table_write(&drawing.table, out);
        buf_printf(out, "\n%d of %d machines ready, %s an hour\n", count_at(overview, "readyNodes"),
                   count_at(overview, "wantedNodes"), money_at(overview, "hourlyCost").text);
    }
    EACH(remark, &drawing.remarks) {
        text_make_printable(*remark);
        buf_printf(out, "%s\n", *remark);
    }
}
