#include <stdio.h>
#include <stdlib.h>

#include "backends/common/offers/filter.h"
#include "backends/common/offers/unmatched.h"
#include "base/decimal.h"
#include "base/money.h"
#include "base/text.h"
#include "cmd/cli/offer_view.h"
#include "cmd/cli/output.h"
#include "cmd/cli/table.h"
#include "cmd/cli/warn.h"
#include "cmd/client/backend_query.h"
#include "cmd/offers/sources.h"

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

static MUST_CHECK int read_filter(const struct args *args, struct offer_filter *out,
                                  struct err *err)
{
    json_auto_t *spec =
        json_pack("{s:{s:s*, s:s*, s:s*}, s:s}", "resources", "gpu", args_text(args, "gpu"), "cpu",
                  args_text(args, "cpu"), "memory", args_text(args, "memory"), "spotPolicy",
                  args_bool(args, "spot", false) ? "Any" : "OnDemand");
    if (!spec)
        return err_set(err, ERR_INVALID, "--gpu, --cpu and --memory take UTF-8 text");
    if (offer_filter_parse(spec, out, err) < 0)
        return -1;
    out->container_obstacle = NULL;
    out->flex_start = args_bool(args, "flex-start", false);
    EACH(region, args_list(args, "region"))
        strlist_split(&out->regions, *region, ",");
    if (args_text(args, "max-price"))
        out->max_price = money_from_text(args_text(args, "max-price"));
    return 0;
}

/* Cheapest first, but offers without stock or quota go last. */
static int best_first(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    int order = (a->offer->stock >= STOCK_NONE) - (b->offer->stock >= STOCK_NONE);
    if (order)
        return order;
    if (a->offer->price != b->offer->price)
        return a->offer->price < b->offer->price ? -1 : 1;
    order = strcmp(a->backend, b->backend);
    order = order ? order : strcmp(a->offer->region, b->offer->region);
    order = order ? order : strcmp(a->offer->instance_type, b->offer->instance_type);
    return order ? order : a->offer->spot - b->offer->spot;
}

static void find_matches(const struct args *args, const struct offer_sources *sources,
                         struct offer_filter filter, struct match_list *out)
{
    /* Without any hardware flag, show ARM machines too. */
    bool is_browsing =
        !args_text(args, "gpu") && !args_text(args, "cpu") && !args_text(args, "memory");
    filter.resources.has_arch |= is_browsing;
    EACH(source, sources) {
        EACH(offer, &source->offers) {
            if (is_browsing)
                filter.resources.arch = offer->hardware.arch;
            if (offer_filter_accepts(&filter, offer))
                *PUSH(out) = (struct match){ source->name, offer };
        }
    }
    if (out->len)
        qsort(out->items, out->len, sizeof(*out->items), best_first);
}

static void explain_no_match(const struct offer_sources *sources, const struct offer_filter *filter)
{
    AUTO_CLEAR(offer_list) struct offer_list all = { 0 };
    EACH(source, sources)
        EACH(offer, &source->offers)
            *PUSH(&all) = *offer;
    AUTO_FREE char *why = offer_filter_explain(filter, &all);
    warn_user("%s", why);
}

static void warn_about_unmatched(const struct offer_sources *sources,
                                 const struct offer_filter *filter)
{
    AUTO_CLEAR(unmatched) struct unmatched unmatched = unmatched_of(filter);
    EACH(source, sources)
        unmatched_remove_offered(&unmatched, &source->offers);
    AUTO_CLEAR(strlist) struct strlist warnings = { 0 };
    unmatched_warn(&unmatched, &warnings);
    EACH(warning, &warnings)
        warn_user("%s", *warning);
}

static void add_row(struct table *table, const struct match *match)
{
    const struct offer *offer = match->offer;
    const struct hardware *hardware = &offer->hardware;
    char cpus[32], memory[32];
    decimal_write(cpus, (uint64_t)hardware->cpus, hardware->arch == ARCH_ARM ? " arm" : "");
    if (hardware->memory_mib < 4096 && hardware->memory_mib % 1024)
        decimal_write(memory, (uint64_t)hardware->memory_mib, "MB");
    else
        decimal_write(memory, (uint64_t)(hardware->memory_mib + 512) / 1024, "GB");

    AUTO_CLEAR(strlist) struct strlist notes = { 0 };
    offer_view_notes(offer, &notes);
    if (hardware->fabric)
        strlist_add(&notes, fabric_name(hardware->fabric));
    AUTO_FREE char *notes_text = notes.len ? strlist_join(&notes, ", ") : NULL;
    table_row(table, match->backend, offer->region, offer->instance_type, cpus, memory,
              offer_view_gpu(&hardware->gpu).text, money_format_short(offer->price).text,
              text_or(notes_text, ""), offer->zones, NULL);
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
        bool has_zones = false;
        EACH(match, matches)
            has_zones |= match->offer->zones != NULL;
        table_row(&table, "BACKEND", "REGION", "TYPE", "CPUS", "MEMORY", "GPUS", "PRICE/H", "NOTES",
                  has_zones ? "ZONES" : NULL, NULL);
        EACH(match, matches)
            add_row(&table, match);
        table_print(&table);
    }
}

static MUST_CHECK int run_offers(const struct args *args, struct err *err)
{
    AUTO_CLEAR(offer_filter) struct offer_filter filter = { 0 };
    if (read_filter(args, &filter, err) < 0)
        return WRONG_USAGE;
    AUTO_CLEAR(offer_sources) struct offer_sources sources = { 0 };
    if (offer_sources_load(args, &filter.resources, &sources, err) < 0)
        return -1;

    AUTO_CLEAR(match_list) struct match_list matches = { 0 };
    find_matches(args, &sources, filter, &matches);
    if (matches.len == 0)
        explain_no_match(&sources, &filter);
    else
        warn_about_unmatched(&sources, &filter);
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
      .help = "The maximum hourly price of one machine" },
    { .name = "region", .value = "REGION", .repeatable = true, .help = "Only this region" },
    { .name = "backend",
      .value = "NAME",
      .repeatable = true,
      .help = "Only this Backend, or the catalog of this name" },
    { .name = "spot", .help = "Show spot offers too" },
    { .name = "flex-start", .help = "Show GCP's flex-start offers instead" },
    { .name = "catalog",
      .value = "FILE",
      .repeatable = true,
      .help =
          "Read a price list in gpuhunt's CSV format, plain or zipped, instead of the Backends" },
    BACKEND_QUERY_FLAGS,
    { 0 },
};

const struct command offers_command = {
    .name = "offers",
    .summary = "List the machines that can be rented, cheapest first",
    .description =
        "Queries the clouds from this computer with the Backends' Secrets, which you must\n"
        "be allowed to read. A Backend that fails is skipped with a warning.\n",
    .flags = flags,
    .prints_data = true,
    .run = run_offers,
};
