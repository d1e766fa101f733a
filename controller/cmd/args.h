/*
 * A command line, read as kubectl reads one: --flag value, --flag=value, -n x, -nx, -An x, and
 * flags on either side of the command, up to a bare --.
 *
 * The readers take a flag's long name. Asking for one that the command lacks is a bug, and aborts.
 */
#pragma once

#include "base/map.h"
#include "base/strlist.h"
#include "cmd/command.h"

struct args {
    const struct command *command; /* NULL if none was named */
    struct strlist operands;       /* those after -- too */
    size_t operands_before_dashes; /* all of them if there was no -- */
    bool saw_dashes;
    const struct flag *unfinished; /* the last word, if it is a flag that lacks its value */
    struct map values;             /* flag name to struct strlist */
};

/*
 * Reads `words`, which ends with NULL and lacks the program's name, into zeroed `args`. `table`
 * ends with NULL too. After a failure `args` holds what had been read, and must still be cleared.
 */
int args_parse(const struct command *const table[], const char *const words[], struct args *args,
               struct err *err);
/* Whether the command has the operands it needs. */
int args_check_operands(const struct args *args, struct err *err);
void args_clear(struct args *args);

/* The last value given, or NULL. */
const char *args_text(const struct args *args, const char *name);
/* Every value, in order. Never NULL. */
const struct strlist *args_list(const struct args *args, const char *name);
/* For a switch, which may also be written --name=true or --name=false. */
bool args_bool(const struct args *args, const char *name, bool fallback);
