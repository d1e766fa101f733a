#include "cmd/cli/offer_view.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/money.h"
#include "base/text.h"

static const char *const stock_names[] = {
    [STOCK_UNKNOWN] = "Unknown",
    [STOCK_AVAILABLE] = "Available",
    [STOCK_NONE] = "None",
    [STOCK_NO_QUOTA] = "NoQuota",
};

/* Writes `key`, then the exact decimal of amount / scale, where scale is a power of ten. */
static void put_number(struct buf *out, const char *key, int64_t amount, int64_t scale)
{
    buf_puts(out, key);
    if (amount < 0) {
        buf_puts(out, "null");
        return;
    }
    int64_t place = scale;
    while (place <= amount / 10)
        place *= 10;
    for (; place >= scale || amount; amount %= place, place /= 10) {
        if (place * 10 == scale)
            buf_putc(out, '.');
        buf_putc(out, (char)('0' + amount / place));
    }
}

/* Rounds to two decimals, which restores the number that was in the price list. */
static void put_gigabytes(struct buf *out, const char *key, int64_t mib)
{
    put_number(out, key, mib > 0 ? (mib * 100 + 512) / 1024 : -1, 100);
}

static void put_text(struct buf *out, const char *key, const char *text)
{
    buf_puts(out, key);
    const char *end = text;
    while (end && *end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (end && !*end) {
        buf_putc(out, '"');
        buf_add(out, text, (size_t)(end - text));
        buf_putc(out, '"');
        return;
    }
    json_auto_t *value = json_string(text);
    AUTO_FREE char *escaped = json_text(value ? value : json_null());
    buf_puts(out, escaped);
}

static void put_zones(struct buf *out, const char *key, const char *zones)
{
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    strlist_split(&names, zones, ",");
    buf_puts(out, key);
    buf_putc(out, '[');
    EACH(name, &names)
        put_text(out, name == names.items ? "" : ", ", *name);
    buf_putc(out, ']');
}

void offer_view_write(const char *backend, const struct offer *offer, struct buf *out)
{
    const struct hardware *hardware = &offer->hardware;
    put_text(out, "{\"backend\": ", backend);
    put_text(out, ", \"region\": ", offer->region);
    put_zones(out, ", \"zones\": ", offer->zones);
    put_text(out, ", \"instanceType\": ", offer->instance_type);
    buf_puts(out, offer->spot ? ", \"spot\": true" : ", \"spot\": false");
    if (offer->flex_start)
        buf_puts(out, ", \"flexStart\": true");
    if (offer->is_container)
        buf_puts(out, ", \"container\": true");
    put_number(out, ", \"price\": ", offer->price, 1000000);
    put_number(out, ", \"cpus\": ", hardware->cpus, 1);
    put_text(out, ", \"arch\": ", cpu_arch_name(hardware->arch));
    put_gigabytes(out, ", \"memoryGB\": ", hardware->memory_mib);
    put_text(out, ", \"gpuName\": ", hardware->gpu.name);
    put_number(out, ", \"gpuCount\": ", hardware->gpu.count, 1);
    put_gigabytes(out, ", \"gpuMemoryGB\": ", hardware->gpu.memory_mib);
    put_text(out, ", \"fabric\": ", fabric_name(hardware->fabric));
    put_text(out, ", \"stock\": ", stock_names[offer->stock]);
    put_number(out, ", \"minimumMinutes\": ", offer->minimum_minutes, 1);
    buf_putc(out, '}');
}

json_t *offer_view_json(const char *backend, const struct offer *offer)
{
    AUTO_CLEAR(buf) struct buf text = { 0 };
    offer_view_write(backend, offer, &text);
    return json_loadb(text.data, text.len, 0, NULL);
}

struct gpu_text offer_view_gpu(const struct gpu *gpu)
{
    struct gpu_text out = { "-" };
    const char *name = text_or(gpu->name, "GPU");
    if (gpu->count && gpu->memory_mib)
        snprintf(out.text, sizeof(out.text), "%d x %.40s %dGB", gpu->count, name,
                 (gpu->memory_mib + 512) / 1024);
    else if (gpu->count)
        snprintf(out.text, sizeof(out.text), "%d x %.40s", gpu->count, name);
    return out;
}

void offer_view_notes(const struct offer *offer, struct strlist *out)
{
    if (offer->is_container)
        strlist_add(out, "container");
    if (offer->spot)
        strlist_add(out, "spot");
    if (offer->flex_start)
        strlist_add(out, "flex-start");
    if (offer->minimum_minutes > 0 && offer->price != MONEY_NONE)
        strlist_addf(out, "minimum %s (%s)",
                     duration_format(offer->minimum_minutes * MINUTE_MS).text,
                     money_format_short(offer->price * offer->minimum_minutes / 60).text);
    if (offer->stock >= STOCK_NONE)
        strlist_add(out, offer->stock == STOCK_NONE ? "out of stock" : "no quota");
}
