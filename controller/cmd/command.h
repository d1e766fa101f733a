/*
 * A subcommand, as a table from which parsing, help and completion all follow.
 *
 * The file commands/NAME.c exports `const struct command NAME_command`, and the build finds it.
 */
#pragma once

#include <stdbool.h>

#include "base/err.h"

struct args;

struct flag {
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    const char
        *value; /* what help calls its value; NULL for a switch. FILE and DIR complete paths */
    const char *help;
    const char *choices; /* "json|yaml": the only values allowed */
    bool repeatable;     /* help says so; read it with args_list */
    /* Optional. A value that it refuses is wrong usage. See checks.h. */
    int (*check)(const char *value, struct err *err);
};

#define ANY_NUMBER (-1)

struct command {
    const char *name;
    const char *summary;     /* one line, with no full stop */
    const char *operands;    /* for help: "FLEET [-- COMMAND]"; FILE completes paths */
    const char *description; /* optional paragraphs for its --help, ending in a newline */
    const char *choices;     /* "bash|zsh": the only operands allowed */
    int min_operands, max_operands;
    /*
     * Ends with a zeroed row; may be NULL. Every command also has --kubeconfig, --context,
     * --namespace, --all-namespaces and --help, unless it has a flag of that name here.
     */
    const struct flag *flags;
    bool prints_data; /* has --output; see output.h */
    /*
     * Returns 0, or -1 for exit status 1, or usage_error(...) for 2; both print the error.
     * A positive number is the exit status, and prints nothing.
     */
    int (*run)(const struct args *args, struct err *err);
};

#define WRONG_USAGE (-2)
#define usage_error(err, ...) (err_format(err, ERR_INVALID, __VA_ARGS__), WRONG_USAGE)

/* In order of name, ending with NULL. */
extern const struct command *const commands[];
