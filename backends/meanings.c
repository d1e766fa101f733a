#include "backends/meanings.h"

#include "base/text.h"

enum err_kind verdict_on_code(const struct verdict *table, const char *code,
                              enum err_kind otherwise)
{
    for (const struct verdict *row = table; row->words; row++)
        if (text_equal_nocase(code, row->words))
            return row->kind;
    return otherwise;
}

enum err_kind verdict_on_text(const struct verdict *table, const char *text,
                              enum err_kind otherwise)
{
    for (const struct verdict *row = table; row->words; row++)
        if (text_contains_nocase(text, row->words))
            return row->kind;
    return otherwise;
}

enum machine_state state_named(const struct state_name *table, const char *name)
{
    for (const struct state_name *row = table; row->name; row++)
        if (text_equal_nocase(name, row->name))
            return row->state;
    return MACHINE_STARTING;
}
