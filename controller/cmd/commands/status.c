#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/minmax.h"
#include "base/text.h"
#include "cmd/output.h"
#include "cmd/status/overview.h"
#include "cmd/status/tree.h"
#include "cmd/warn.h"

/* A large estate is read less often, so that watching takes a fifth of the time at most. */
#define REST_PER_READ 4
#define CLEAR_SCREEN "\033[H\033[J"

static bool locale_is_utf8(void)
{
    const char *locale = text_or(getenv("LC_ALL"), text_or(getenv("LC_CTYPE"), getenv("LANG")));
    return text_contains_nocase(locale, "utf-8") || text_contains_nocase(locale, "utf8");
}

static bool is_redrawn(const struct args *args)
{
    return args_bool(args, "watch", false) && !args_text(args, "output") && isatty(STDOUT_FILENO) &&
           !text_equal(getenv("TERM"), "dumb");
}

/* What does not fit is left out of the end, so that the top of the tree stays in view. */
static void redraw(const char *text)
{
    struct winsize window = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    const char *end = text;
    for (int row = 2; *end && (window.ws_row == 0 || row < window.ws_row); row++)
        end = strchr(end, '\n') + 1;
    printf(CLEAR_SCREEN "%.*s%s", (int)(end - text), text,
           *end ? "(cut to fit; name one Fleet, or leave out --watch)\n" : "");
}

static void show(const struct args *args, const json_t *overview)
{
    if (output_data(args, overview))
        return;
    struct tree_style style = {
        .colour = output_takes_colour(),
        .unicode = locale_is_utf8(),
        .namespaces = args_bool(args, "all-namespaces", false),
    };
    AUTO_CLEAR(buf) struct buf text = { 0 };
    tree_write(overview, style, &text);
    if (is_redrawn(args))
        redraw(buf_text(&text));
    else
        fputs(buf_text(&text), stdout);
}

/* Ends when the Fleet is gone or the output is closed; an API server that is away is waited for. */
static int watch(const struct args *args, const struct connection *connection, const char *fleet,
                 json_t *first, struct err *err)
{
    json_auto_t *shown = json_incref(first);
    for (int64_t took_ms = 0; fflush(stdout) == 0;) {
        clock_sleep_ms(max64(SECOND_MS, REST_PER_READ * took_ms));
        int64_t began_ms = clock_mono_ms();
        json_auto_t *overview = NULL;
        if (overview_take(connection, fleet, &overview, err) < 0) {
            if (err->kind == ERR_NOT_FOUND) {
                fprintf(stderr, "Fleet %s is gone.\n", fleet);
                break;
            }
            if (shown)
                warn_user("%s; still trying", err->text);
            json_decref(TAKE(shown));
            continue;
        }
        took_ms = clock_mono_ms() - began_ms;
        if (json_equal(overview, shown))
            continue;
        fputs(text_equal(args_text(args, "output"), "yaml") ? "---\n" : "\n", stdout);
        show(args, overview);
        json_decref(shown);
        shown = TAKE(overview);
    }
    return 0;
}

static int run_status(const struct args *args, struct err *err)
{
    const char *fleet = args->operands.len ? args->operands.items[0] : NULL;
    AUTO_CLEAR(connection) struct connection connection = { 0 };
    json_auto_t *overview = NULL;
    if (connection_open(args, &connection, err) < 0 ||
        overview_take(&connection, fleet, &overview, err) < 0)
        return -1;
    show(args, overview);
    return args_bool(args, "watch", false) ? watch(args, &connection, fleet, overview, err) : 0;
}

static const struct flag flags[] = {
    { .name = "watch", .letter = 'w', .help = "Show it again whenever it changes" },
    { 0 },
};

const struct command status_command = {
    .name = "status",
    .summary = "Show Clusters, Fleets and machines, with progress and cost",
    .operands = "[FLEET]",
    .description = "It reads the cluster alone, and asks no cloud.\n",
    .max_operands = 1,
    .flags = flags,
    .prints_data = true,
    .run = run_status,
};
