#include "backends/offers/csv.h"

static bool has_mark(const char *bytes, size_t len, const char *mark)
{
    return len >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

/* The columns that are read hold ASCII, so other characters need only stay other. */
static void add_utf16(const unsigned char *bytes, size_t len, bool big_endian, struct buf *out)
{
    for (size_t i = 0; i + 1 < len; i += 2) {
        unsigned char high = bytes[i + !big_endian], low = bytes[i + big_endian];
        buf_putc(out, (char)(high == 0 && low < 0x80 ? low : '?'));
    }
}

int csv_decode(const char *bytes, size_t len, struct buf *out, struct err *err)
{
    bool big_endian = has_mark(bytes, len, "\xFE\xFF");
    if (big_endian || has_mark(bytes, len, "\xFF\xFE"))
        add_utf16((const unsigned char *)bytes + 2, len - 2, big_endian, out);
    else if (has_mark(bytes, len, "\xEF\xBB\xBF"))
        buf_add(out, bytes + 3, len - 3);
    else
        buf_add(out, bytes, len);

    if (out->overflowed)
        return err_set(err, ERR_INVALID, "it is larger than 64 MiB");
    if (strlen(buf_text(out)) != out->len)
        return err_set(err, ERR_INVALID, "it is not text; save it as CSV in UTF-8");
    return 0;
}

static bool ends_field(const struct csv *csv, char byte)
{
    return byte == csv->delimiter || byte == '\n' || byte == '\r' || byte == '\0';
}

static bool is_blank(const struct csv *csv, char byte)
{
    return (byte == ' ' || byte == '\t') && byte != csv->delimiter;
}

static void skip_blanks(struct csv *csv)
{
    while (is_blank(csv, *csv->at))
        csv->at++;
}

/* Moves a quoted field's content back over its opening quote. Returns its end, or NULL. */
static char *unquote(struct csv *csv)
{
    char *end = csv->at++;
    for (; *csv->at; *end++ = *csv->at++) {
        csv->lines_read += *csv->at == '\n';
        if (*csv->at == '"' && *++csv->at != '"') {
            skip_blanks(csv);
            return ends_field(csv, *csv->at) ? end : NULL;
        }
    }
    return NULL;
}

/* Returns the field, or NULL if its quotes are wrong. *after is the byte that ended it. */
static const char *read_field(struct csv *csv, char *after)
{
    skip_blanks(csv);
    char *start = csv->at, *end;
    if (*start == '"') {
        end = unquote(csv);
        if (!end)
            return NULL;
    } else {
        while (!ends_field(csv, *csv->at))
            csv->at++;
        end = csv->at;
    }

    *after = *csv->at;
    if (*after)
        csv->at += *after == '\r' && csv->at[1] == '\n' ? 2 : 1;
    while (start < end && is_blank(csv, *start))
        start++;
    while (start < end && is_blank(csv, end[-1]))
        end--;
    *end = '\0';
    return start;
}

int csv_next(struct csv *csv, struct csv_row *row, struct err *err)
{
    bool filled = false;
    while (!filled && *csv->at) {
        row->len = 0;
        row->line = ++csv->lines_read;
        for (char after = csv->delimiter; after == csv->delimiter;) {
            const char *field = read_field(csv, &after);
            if (!field)
                return err_set(err, ERR_INVALID,
                               "line %zu: a quote is not closed where its field ends", row->line);
            if (row->len == CSV_MAX_FIELDS)
                return err_set(err, ERR_INVALID, "line %zu: more than %d fields", row->line,
                               CSV_MAX_FIELDS);
            row->fields[row->len++] = field;
            filled |= *field != '\0';
        }
    }
    if (!filled)
        row->len = 0;
    return 0;
}
