#include "cmd/complete.h"

#include <stdlib.h>

#include "base/text.h"
#include "cmd/args.h"
#include "cmd/flags.h"

static void offer(struct buf *out, const char *typed, const char *word, const char *description)
{
    if (text_starts_with(word, typed))
        buf_printf(out, "%s%s%s\n", word, description ? "\t" : "", text_or(description, ""));
}

/* Each of these returns whether file names fit. */
static bool offer_values(struct buf *out, const char *typed, const char *choices, const char *name)
{
    AUTO_CLEAR(strlist) struct strlist values = { 0 };
    strlist_split(&values, choices, "|");
    EACH(value, &values)
        offer(out, typed, *value, NULL);
    return name && (strstr(name, "FILE") || strstr(name, "DIR"));
}

static bool offer_flags(struct buf *out, const char *typed, const struct command *command)
{
    const struct flag *flag;
    for (size_t i = 0; (flag = flag_at(command, i)); i++) {
        AUTO_FREE char *word = xasprintf("--%s", flag->name);
        size_t len = strlen(word);
        if (text_starts_with(typed, word) && typed[len] == '=')
            return offer_values(out, typed + len + 1, flag->value ? flag->choices : "true|false",
                                flag->value);
        offer(out, typed, word, flag->help);
    }
    return false;
}

static bool offer_next(struct buf *out, const char *typed, const struct args *args)
{
    const struct command *command = args->command;
    if (args->unfinished)
        return offer_values(out, typed, args->unfinished->choices, args->unfinished->value);
    if (*typed == '-' && !args->saw_dashes)
        return offer_flags(out, typed, command);
    if (!command) {
        for (size_t i = 0; commands[i]; i++)
            offer(out, typed, commands[i]->name, commands[i]->summary);
        return false;
    }
    if (command->max_operands != ANY_NUMBER && args->operands.len >= (size_t)command->max_operands)
        return false;
    return offer_values(out, typed, command->choices, command->operands);
}

void complete_write(const char *const words[], struct buf *out)
{
    size_t finished = 0;
    while (words[finished] && words[finished + 1])
        finished++;
    AUTO_FREE const char **before = xcalloc(finished + 1, sizeof(*before));
    memcpy(before, words, finished * sizeof(*before));

    AUTO_CLEAR(args) struct args args = { 0 };
    struct err ignored = { 0 };
    bool understood = args_parse(commands, before, &args, &ignored) == 0 || args.unfinished;
    bool files = understood && offer_next(out, text_or(words[finished], ""), &args);
    buf_puts(out, files ? ":0\n" : ":4\n");
}
