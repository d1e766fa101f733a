/*
 * Tables of what a cloud's words mean. A table ends with a zeroed row, and its first row that
 * matches counts. Case is ignored, and NULL matches nothing.
 */
#pragma once

#include "backends/machine.h"

struct verdict {
    const char *words;
    enum err_kind kind;
};

/* By the row that is the whole of `code`. */
enum err_kind verdict_on_code(const struct verdict *table, const char *code,
                              enum err_kind otherwise);
/* By the row that is anywhere in `text`. */
enum err_kind verdict_on_text(const struct verdict *table, const char *text,
                              enum err_kind otherwise);

struct state_name {
    const char *name;
    enum machine_state state;
};

/* MACHINE_STARTING for a name that the table lacks. */
enum machine_state state_named(const struct state_name *table, const char *name);
