#include "cmd/table.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"

#define GUTTER 3

static void add_cell(struct strlist *row, char *cell)
{
    text_make_printable(cell);
    *PUSH(row) = cell;
}

void table_row(struct table *table, ...)
{
    struct strlist *row = PUSH(table);
    va_list args;
    va_start(args, table);
    for (const char *cell; (cell = va_arg(args, const char *));)
        add_cell(row, xstrdup(cell));
    va_end(args);
}

static struct strlist *last_row(const struct table *table)
{
    assert(table->len > 0);
    return &table->items[table->len - 1];
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_cell(last_row(table), xvasprintf(format, args));
    va_end(args);
}

void table_colour(struct table *table, const char *code)
{
    struct strlist *row = last_row(table);
    assert(row->len > 0);
    AUTO_FREE char *plain = row->items[row->len - 1];
    row->items[row->len - 1] = xasprintf("\033[%sm%s\033[0m", code, plain);
}

static size_t width_of(const char *cell)
{
    size_t width = 0;
    bool escaped = false;
    for (const char *at = cell; *at; at++) {
        if (escaped || *at == '\033')
            escaped = *at != 'm';
        else
            width += (*at & 0xC0) != 0x80;
    }
    return width;
}

static void pad(struct buf *out, size_t width)
{
    static const char spaces[] = "                                ";
    for (size_t step; (step = MIN(width, strlen(spaces))); width -= step)
        buf_add(out, spaces, step);
}

static void write_row(const struct strlist *row, const size_t widths[], struct buf *out)
{
    /* Padding waits for a cell to follow it, so that no line ends in spaces. */
    size_t padding = 0;
    for (size_t i = 0; i < row->len; i++) {
        if (*row->items[i]) {
            pad(out, padding);
            buf_puts(out, row->items[i]);
            padding = 0;
        }
        padding += widths[i] - width_of(row->items[i]) + GUTTER;
    }
    buf_putc(out, '\n');
}

void table_write(const struct table *table, struct buf *out)
{
    size_t columns = 1;
    EACH(row, table)
        columns = MAX(columns, row->len);

    AUTO_FREE size_t *widths = xcalloc(columns, sizeof(*widths));
    EACH(row, table)
        for (size_t i = 0; i < row->len; i++)
            widths[i] = MAX(widths[i], width_of(row->items[i]));
    EACH(row, table)
        write_row(row, widths, out);
}

void table_print(const struct table *table)
{
    AUTO_CLEAR(buf) struct buf text = { 0 };
    table_write(table, &text);
    fputs(buf_text(&text), stdout);
}

void table_clear(struct table *table)
{
    EACH(row, table)
        strlist_clear(row);
    free(table->items);
    *table = (struct table){ 0 };
}
