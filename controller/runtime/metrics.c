#include "runtime/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "base/lock.h"
#include "base/map.h"
#include "base/text.h"

struct series {
    char *values[METRIC_MAX_LABELS];
    double sum;
    uint64_t count;
    uint64_t at_most[]; /* for each bucket, the observations up to its bound */
};

struct family {
    const struct metric *metric;
    struct map series; /* by the text of their labels */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct map families; /* by name */

static void write_escaped(struct buf *out, const char *text, const char *specials)
{
    AUTO_FREE char *clean = xstrdup(text_or(text, ""));
    text_make_printable(clean);
    for (const char *at = clean; *at; at++) {
        if (strchr(specials, *at))
            buf_putc(out, '\\');
        buf_putc(out, *at);
    }
}

/* name="value",name="value", to free. */
static char *label_text(const struct metric *metric, const char *const values[])
{
    struct buf text = { 0 };
    for (size_t i = 0; i < METRIC_MAX_LABELS && metric->labels[i]; i++) {
        buf_printf(&text, "%s%s=\"", i ? "," : "", metric->labels[i]);
        write_escaped(&text, values[i], "\\\"");
        buf_putc(&text, '"');
    }
    return buf_take(&text);
}

static void write_line(struct buf *out, const char *name, const char *suffix, const char *labels,
                       double value)
{
    buf_printf(out, "%s%s", name, suffix);
    if (*labels)
        buf_printf(out, "{%s}", labels);
    if (isfinite(value))
        buf_printf(out, " %.15g\n", value);
    else
        buf_puts(out, isnan(value) ? " NaN\n" : value > 0 ? " +Inf\n" : " -Inf\n");
}

void metrics_write_header(struct buf *out, const struct metric *metric, const char *type)
{
    buf_printf(out, "# HELP %s ", metric->name);
    write_escaped(out, metric->help, "\\");
    buf_printf(out, "\n# TYPE %s %s\n", metric->name, type);
}

void metrics_write_sample(struct buf *out, const struct metric *metric, double value,
                          const char *const values[])
{
    AUTO_FREE char *labels = label_text(metric, values);
    write_line(out, metric->name, "", labels, value);
}

static struct series *series_of(const struct metric *metric, const char *const values[])
{
    struct map_entry *slot = map_entry(&families, metric->name);
    if (!slot->value)
        slot->value = xcalloc(1, sizeof(struct family));
    struct family *family = slot->value;
    family->metric = metric;

    AUTO_FREE char *labels = label_text(metric, values);
    slot = map_entry(&family->series, labels);
    if (!slot->value) {
        struct series *series = slot->value =
            xcalloc(1, sizeof(*series) + metric->bucket_count * sizeof(uint64_t));
        for (size_t i = 0; i < METRIC_MAX_LABELS && metric->labels[i]; i++)
            series->values[i] = xstrdup(values[i]);
    }
    return slot->value;
}

void metrics_count(const struct metric *counter, double amount, const char *const values[])
{
    LOCK(&mutex);
    series_of(counter, values)->sum += amount;
}

void metrics_observe(const struct metric *histogram, double value, const char *const values[])
{
    LOCK(&mutex);
    struct series *series = series_of(histogram, values);
    series->sum += value;
    series->count++;
    for (size_t i = 0; i < histogram->bucket_count; i++)
        series->at_most[i] += value <= histogram->buckets[i];
}

static bool has_label(const struct metric *metric, const struct series *series, const char *label,
                      const char *value)
{
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
        if (text_equal(metric->labels[i], label))
            return text_equal(series->values[i], value);
    return false;
}

static void series_free(struct series *series)
{
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
        free(series->values[i]);
    free(series);
}

void metrics_forget(const char *namespace, const char *label, const char *value)
{
    LOCK(&mutex);
    MAP_EACH(named, &families) {
        struct family *family = named->value;
        MAP_EACH(slot, &family->series)
            if (has_label(family->metric, slot->value, "namespace", namespace) &&
                has_label(family->metric, slot->value, label, value))
                series_free(map_remove(&family->series, slot->key));
    }
}

static void write_histogram(struct buf *out, const struct metric *metric, const char *labels,
                            const struct series *series)
{
    const char *comma = *labels ? "," : "";
    for (size_t i = 0; i < metric->bucket_count; i++) {
        AUTO_FREE char *bounded = xasprintf("%s%sle=\"%.15g\"", labels, comma, metric->buckets[i]);
        write_line(out, metric->name, "_bucket", bounded, (double)series->at_most[i]);
    }
    AUTO_FREE char *unbounded = xasprintf("%s%sle=\"+Inf\"", labels, comma);
    write_line(out, metric->name, "_bucket", unbounded, (double)series->count);
    write_line(out, metric->name, "_sum", labels, series->sum);
    write_line(out, metric->name, "_count", labels, (double)series->count);
}

static void write_family(struct buf *out, const struct family *family)
{
    const struct metric *metric = family->metric;
    if (family->series.len > 0)
        metrics_write_header(out, metric, metric->buckets ? "histogram" : "counter");
    MAP_EACH(slot, &family->series) {
        const struct series *series = slot->value;
        if (metric->buckets)
            write_histogram(out, metric, slot->key, series);
        else
            write_line(out, metric->name, "", slot->key, series->sum);
    }
}

void metrics_write(struct buf *out)
{
    LOCK(&mutex);
    MAP_EACH(named, &families)
        write_family(out, named->value);
}
