#include "backends/offers/catalog_table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "backends/offers/csv.h"
#include "backends/offers/gpu.h"
#include "base/map.h"
#include "base/money.h"
#include "base/strlist.h"
#include "base/text.h"

#define FIRST_OPTIONAL COLUMN_GPU_NAME
#define LINES_BEFORE_HEADER 20
#define LARGEST_NUMBER 1e9
#define LARGEST_DISK_GIB 65536

enum column {
    COLUMN_TYPE,
    COLUMN_LOCATION,
    COLUMN_PRICE,
    COLUMN_CPU,
    COLUMN_MEMORY,
    COLUMN_GPU_COUNT,
    COLUMN_GPU_NAME,
    COLUMN_GPU_MEMORY,
    COLUMN_SPOT,
    COLUMN_DISK,
    COLUMN_GPU_VENDOR,
    COLUMN_FLAGS,
    COLUMN_ARCH,
    COLUMNS,
};

static const char *const column_names[COLUMNS] = {
    "instance_name", "location", "price",     "cpu",        "memory", "gpu_count", "gpu_name",
    "gpu_memory",    "spot",     "disk_size", "gpu_vendor", "flags",  "cpu_arch",
};

/* Not gcp-dws-calendar-mode: those machines cannot simply be launched. */
static const char *const known_flags[] = {
    "oci-spot", "lambda-arm", "gcp-a4", "gcp-g4", "gcp-g4-preview", NULL,
};
static const char *const no_value[] = { "-",    "n/a",  "#n/a",    "na", "nan",
                                        "null", "none", "unknown", NULL };
static const char *const yes[] = { "true", "1", "yes", NULL };
static const char *const no[] = { "false", "", "0", "no", NULL };

struct table {
    struct csv csv;
    struct csv_row row;
    int positions[COLUMNS]; /* -1 for a column that the file lacks */
    size_t least_fields, most_fields;
    struct map gpus; /* struct gpu by its cells: thousands of rows share a few models */
};

static void table_clear(struct table *table)
{
    map_clear_with(&table->gpus, free);
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && !text_equal_nocase(text, *words))
        words++;
    return *words;
}

/* "GPU Count" is gpu_count. */
static bool is_heading(const char *text, const char *name)
{
    for (; *text && *name; text++, name++)
        if (tolower((unsigned char)*text) != *name && !(*name == '_' && strchr(" -", *text)))
            return false;
    return *text == *name;
}

/* The header is the first line to name instance_name; the delimiter is the one that it uses. */
static int seek_header(char *text, struct csv *csv, struct err *err)
{
    for (size_t line = 0; *text && line <= LINES_BEFORE_HEADER; line++) {
        size_t len = strcspn(text, "\r\n");
        AUTO_FREE char *content = xstrndup(text, len);
        AUTO_CLEAR(strlist) struct strlist headings = { 0 };
        const char *delimiter = strpbrk(content, ",;|") ?: strchr(content, '\t');

        strlist_split(&headings, content, ",;|\t\"");
        EACH(heading, &headings) {
            AUTO_FREE char *trimmed = text_trimmed(*heading);
            if (delimiter && is_heading(trimmed, column_names[COLUMN_TYPE])) {
                *csv = (struct csv){ .at = text, .delimiter = *delimiter, .lines_read = line };
                return 0;
            }
        }
        text += len + (text_starts_with(text + len, "\r\n") ? 2 : text[len] != '\0');
    }
    return err_set(
        err, ERR_INVALID,
        "no header with the column instance_name; is this a price list in gpuhunt's layout?");
}

static int read_header(struct table *table, struct err *err)
{
    if (csv_next(&table->csv, &table->row, err) < 0)
        return -1;
    table->most_fields = table->row.len;

    for (enum column column = 0; column < COLUMNS; column++) {
        table->positions[column] = -1;
        for (size_t i = 0; i < table->row.len; i++) {
            if (!is_heading(table->row.fields[i], column_names[column]))
                continue;
            if (table->positions[column] >= 0)
                return err_set(err, ERR_INVALID, "the header has %s twice", column_names[column]);
            table->positions[column] = (int)i;
            table->least_fields = i < table->least_fields ? table->least_fields : i + 1;
        }
        if (table->positions[column] < 0 && column < FIRST_OPTIONAL)
            return err_set(err, ERR_INVALID, "the header lacks the column %s",
                           column_names[column]);
    }
    return 0;
}

static const char *cell(const struct table *table, enum column column)
{
    return table->positions[column] < 0 ? "" : table->row.fields[table->positions[column]];
}

/* The same, but empty for the words that stand for no value. */
static const char *value(const struct table *table, enum column column)
{
    const char *text = cell(table, column);
    return *text && !isdigit((unsigned char)*text) && is_one_of(text, no_value) ? "" : text;
}

static int refuse(const struct table *table, enum column column, const char *expected,
                  struct err *err)
{
    return err_set(err, ERR_INVALID, "%s \"%.40s\" is not %s", column_names[column],
                   cell(table, column), expected);
}

/* Most cells are a few digits, for which this is exact and several times as fast as strtod. */
static bool parse_short_decimal(const char *text, char point, double *out)
{
    int64_t digits = 0, scale = 0;
    int count = 0;
    for (; *text; text++) {
        if (*text == point && !scale) {
            scale = 1;
        } else if (isdigit((unsigned char)*text) && ++count <= 15) {
            digits = digits * 10 + (*text - '0');
            scale *= 10;
        } else {
            return false;
        }
    }
    *out = (double)digits / (double)(scale ? scale : 1);
    return count > 0;
}

/* An empty cell is 0. */
static int read_number(const struct table *table, enum column column, double *out, struct err *err)
{
    const char *text = value(table, column);
    *out = 0;
    if (!*text)
        return 0;
    text += column == COLUMN_PRICE && *text == '$';

    /* Spreadsheets separate with semicolons where the comma is the decimal point. */
    bool read = parse_short_decimal(text, '.', out) ||
                (table->csv.delimiter == ';' && parse_short_decimal(text, ',', out));
    if (!read && isdigit((unsigned char)*text) && !strpbrk(text, "xX")) {
        char *end;
        *out = strtod(text, &end);
        read = !*end;
    }
    return read && *out <= LARGEST_NUMBER ? 0
                                          : refuse(table, column, "a number such as 1234.5", err);
}

static int read_count(const struct table *table, enum column column, int *out, struct err *err)
{
    double number;
    if (read_number(table, column, &number, err) < 0)
        return -1;
    *out = (int)number;
    return *out == number ? 0 : refuse(table, column, "a whole number", err);
}

static struct gpu describe_gpu(const struct table *table, double memory_gib)
{
    const char *vendor = value(table, COLUMN_GPU_VENDOR);
    AUTO_FREE char *words = xasprintf("%s %s", gpu_vendor_from_name(vendor) ? vendor : "",
                                      value(table, COLUMN_GPU_NAME));
    struct gpu gpu = gpu_describe(words, 1, memory_gib);
    if (!gpu.vendor && !*vendor)
        gpu.vendor = VENDOR_NVIDIA;
    return gpu;
}

static int read_gpu(struct table *table, struct gpu *out, struct err *err)
{
    int count;
    double memory_gib;
    if (read_count(table, COLUMN_GPU_COUNT, &count, err) < 0 ||
        read_number(table, COLUMN_GPU_MEMORY, &memory_gib, err) < 0)
        return -1;
    if (count == 0)
        return 0;

    AUTO_FREE char *key = xasprintf("%s\n%s\n%s", cell(table, COLUMN_GPU_VENDOR),
                                    cell(table, COLUMN_GPU_NAME), cell(table, COLUMN_GPU_MEMORY));
    struct gpu *gpu = map_get(&table->gpus, key);
    if (!gpu) {
        gpu = xmalloc(sizeof(*gpu));
        *gpu = describe_gpu(table, memory_gib);
        map_put(&table->gpus, key, gpu);
    }
    *out = *gpu;
    out->count = count;
    return 0;
}

static int read_hardware(struct table *table, struct hardware *out, struct err *err)
{
    double memory_gib, disk_gib;
    if (read_count(table, COLUMN_CPU, &out->cpus, err) < 0 ||
        read_number(table, COLUMN_MEMORY, &memory_gib, err) < 0 ||
        read_number(table, COLUMN_DISK, &disk_gib, err) < 0 || read_gpu(table, &out->gpu, err) < 0)
        return -1;
    out->memory_mib = llround(memory_gib * 1024);
    out->disk_min_gib = disk_gib > 0 ? (int)lround(disk_gib) : 1;
    out->disk_max_gib = disk_gib > 0 ? out->disk_min_gib : LARGEST_DISK_GIB;

    const char *arch = value(table, COLUMN_ARCH);
    out->arch = gpu_is_grace(out->gpu.name) ? ARCH_ARM : ARCH_X86;
    if (*arch && !cpu_arch_from_name(arch, &out->arch))
        return refuse(table, COLUMN_ARCH, "x86 or arm", err);
    return 0;
}

static int read_offer(struct table *table, struct offer *out, struct err *err)
{
    for (enum column column = COLUMN_TYPE; column <= COLUMN_LOCATION; column++)
        if (!*cell(table, column))
            return err_set(err, ERR_INVALID, "%s is empty", column_names[column]);
    out->instance_type = text_intern(cell(table, COLUMN_TYPE));
    out->region = text_intern(cell(table, COLUMN_LOCATION));

    out->spot = !is_one_of(cell(table, COLUMN_SPOT), no);
    if (out->spot && !is_one_of(cell(table, COLUMN_SPOT), yes))
        return refuse(table, COLUMN_SPOT, "True or False", err);

    double dollars;
    if (read_number(table, COLUMN_PRICE, &dollars, err) < 0)
        return -1;
    /* No cloud rents for nothing, and a price of 0 would win every choice and pass every budget. */
    out->price = money_from_dollars(dollars) ?: MONEY_NONE;
    return read_hardware(table, &out->hardware, err);
}

static bool has_unknown_flag(const struct table *table)
{
    AUTO_CLEAR(strlist) struct strlist flags = { 0 };
    strlist_split(&flags, value(table, COLUMN_FLAGS), " ");
    EACH(flag, &flags)
        if (!is_one_of(*flag, known_flags))
            return true;
    return false;
}

static int read_row(struct table *table, struct offer_list *out, struct err *err)
{
    size_t len = table->row.len;
    while (len > table->most_fields && !*table->row.fields[len - 1])
        len--;
    if (table->row.fields[0][0] == '#')
        return 0;
    if (len < table->least_fields || len > table->most_fields)
        return err_set(err, ERR_INVALID, "%zu fields, but the header has %zu", len,
                       table->most_fields);

    /* Lists that were joined with cat repeat the header. */
    if (is_heading(cell(table, COLUMN_PRICE), column_names[COLUMN_PRICE]) ||
        has_unknown_flag(table))
        return 0;
    return read_offer(table, PUSH(out), err);
}

int catalog_table_read(const char *bytes, size_t len, struct offer_list *out, struct err *err)
{
    AUTO_CLEAR(buf) struct buf decoded = { 0 };
    if (csv_decode(bytes, len, &decoded, err) < 0)
        return -1;
    AUTO_FREE char *text = buf_take(&decoded);
    AUTO_CLEAR(table) struct table table = { 0 };
    if (seek_header(text, &table.csv, err) < 0 || read_header(&table, err) < 0)
        return -1;

    while (csv_next(&table.csv, &table.row, err) == 0) {
        if (table.row.len == 0)
            return 0;
        if (read_row(&table, out, err) < 0)
            return err_wrap(err, "line %zu", table.row.line);
    }
    return -1;
}
