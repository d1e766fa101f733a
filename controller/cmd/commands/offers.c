#include <stdio.h>
#include <stdlib.h>

#include "backends/offers/match.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/inquiry.h"
#include "cmd/market.h"
#include "cmd/offer_view.h"
#include "cmd/output.h"
#include "cmd/table.h"
#include "cmd/warn.h"

struct match {
    const char *backend; /* interned */
    const struct offer *offer;
};

struct match_list {
    struct match *items;
    size_t len;
};

static void match_list_clear(struct match_list *matches)
{
    free(matches->items);
}

static int read_demand(const struct args *args, struct demand *out, struct err *err)
{
    json_auto_t *spec =
        json_pack("{s:{s:s*, s:s*, s:s*}, s:s}", "resources", "gpu", args_text(args, "gpu"), "cpu",
                  args_text(args, "cpu"), "memory", args_text(args, "memory"), "spotPolicy",
                  args_bool(args, "spot", false) ? "Any" : "OnDemand");
    if (!spec)
        return err_set(err, ERR_INVALID, "--gpu, --cpu and --memory take UTF-8 text");
    if (demand_parse(spec, out, err) < 0)
        return -1;
    EACH(region, args_list(args, "region"))
        strlist_split(&out->regions, *region, ",");
    if (args_text(args, "max-price"))
        out->max_price = money_from_text(args_text(args, "max-price"));
    return 0;
}

static int cheapest_first(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    if (a->offer->price != b->offer->price)
        return a->offer->price < b->offer->price ? -1 : 1;
    int order = strcmp(a->backend, b->backend);
    order = order ? order : strcmp(a->offer->region, b->offer->region);
    order = order ? order : strcmp(a->offer->instance_type, b->offer->instance_type);
    return order ? order : a->offer->spot - b->offer->spot;
}

static void find_matches(const struct args *args, const struct market *market, struct demand demand,
                         struct match_list *out)
{
    /* Whoever names no hardware is browsing, and is shown ARM machines too. */
    bool is_browsing =
        !args_text(args, "gpu") && !args_text(args, "cpu") && !args_text(args, "memory");
    demand.resources.has_arch |= is_browsing;
    EACH(seller, market) {
        EACH(offer, &seller->offers) {
            if (is_browsing)
                demand.resources.arch = offer->hardware.arch;
            if (demand_accepts(&demand, offer))
                *PUSH(out) = (struct match){ seller->name, offer };
        }
    }
    if (out->len)
        qsort(out->items, out->len, sizeof(*out->items), cheapest_first);
}

static void explain_no_match(const struct market *market, const struct demand *demand)
{
    AUTO_CLEAR(offer_list) struct offer_list all = { 0 };
    EACH(seller, market)
        EACH(offer, &seller->offers)
            *PUSH(&all) = *offer;
    AUTO_FREE char *why = demand_explain(demand, &all);
    warn_user("%s", why);
}

static void add_row(struct table *table, const struct match *match)
{
    const struct offer *offer = match->offer;
    const struct hardware *hardware = &offer->hardware;
    char cpus[32], memory[32];
    text_put_number(cpus, (uint64_t)hardware->cpus, hardware->arch == ARCH_ARM ? " arm" : "");
    if (hardware->memory_mib < 4096 && hardware->memory_mib % 1024)
        text_put_number(memory, (uint64_t)hardware->memory_mib, "MB");
    else
        text_put_number(memory, (uint64_t)(hardware->memory_mib + 512) / 1024, "GB");

    AUTO_CLEAR(strlist) struct strlist remarks = { 0 };
    offer_view_remarks(offer, &remarks);
    if (hardware->fabric)
        strlist_add(&remarks, fabric_name(hardware->fabric));
    AUTO_FREE char *notes = remarks.len ? strlist_join(&remarks, ", ") : NULL;
    table_row(table, match->backend, offer->region, offer->instance_type, cpus, memory,
              offer_view_gpu(&hardware->gpu).text, money_format(offer->price).text, notes, NULL);
}

static void print_json(const struct match_list *matches)
{
    AUTO_CLEAR(buf) struct buf line = { 0 };
    putchar('[');
    EACH(match, matches) {
        line.len = 0;
        buf_puts(&line, match == matches->items ? "\n  " : ",\n  ");
        offer_view_write(match->backend, match->offer, &line);
        fwrite(line.data, 1, line.len, stdout);
    }
    puts(matches->len ? "\n]" : "]");
}

static void print_matches(const struct args *args, const struct match_list *matches)
{
    if (text_equal(args_text(args, "output"), "json")) {
        print_json(matches);
    } else if (args_text(args, "output")) {
        json_auto_t *array = json_array();
        EACH(match, matches)
            json_array_append_new(array, offer_view_json(match->backend, match->offer));
        output_data(args, array);
    } else if (matches->len) {
        AUTO_CLEAR(table) struct table table = { 0 };
        table_row(&table, "BACKEND", "REGION", "TYPE", "CPUS", "MEMORY", "GPUS", "PRICE/H", "NOTES",
                  NULL);
        EACH(match, matches)
            add_row(&table, match);
        table_print(&table);
    }
}

static int run_offers(const struct args *args, struct err *err)
{
    AUTO_CLEAR(demand) struct demand demand = { 0 };
    if (read_demand(args, &demand, err) < 0)
        return WRONG_USAGE;
    AUTO_CLEAR(market) struct market market = { 0 };
    if (market_gather(args, &demand.resources, &market, err) < 0)
        return -1;

    AUTO_CLEAR(match_list) struct match_list matches = { 0 };
    find_matches(args, &market, demand, &matches);
    if (matches.len == 0)
        explain_no_match(&market, &demand);
    print_matches(args, &matches);
    return 0;
}

static const struct flag flags[] = {
    { .name = "gpu", .value = "SPEC", .help = "As a Fleet's resources.gpu: H100:8, 40GB.., 0" },
    { .name = "cpu", .value = "SPEC", .help = "As a Fleet's resources.cpu: 8.., arm:4" },
    { .name = "memory", .value = "SPEC", .help = "As a Fleet's resources.memory: 64GB.." },
    { .name = "max-price",
      .value = "DOLLARS",
      .check = check_price,
      .help = "The most that one machine may cost an hour" },
    { .name = "region", .value = "REGION", .repeatable = true, .help = "Only this region" },
    { .name = "backend",
      .value = "NAME",
      .repeatable = true,
      .help = "Only this Backend, or the catalog of this name" },
    { .name = "spot", .help = "Show spot offers too" },
    { .name = "catalog",
      .value = "FILE",
      .repeatable = true,
      .help = "Read a price list in gpuhunt's CSV layout, plain or zipped, and ask no cluster" },
    INQUIRY_FLAGS,
    { 0 },
};

const struct command offers_command = {
    .name = "offers",
    .summary = "List the machines that can be rented, cheapest first",
    .description =
        "The Backends are asked from here, with their Secrets, which you must be allowed\n"
        "to read. One that fails is warned about and left out.\n",
    .flags = flags,
    .prints_data = true,
    .run = run_offers,
};
