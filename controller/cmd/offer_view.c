#include "cmd/offer_view.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/money.h"
#include "base/text.h"

static const char *const stock_names[] = {
    [STOCK_UNKNOWN] = "Unknown",
    [STOCK_AVAILABLE] = "Available",
    [STOCK_NONE] = "None",
    [STOCK_NO_QUOTA] = "NoQuota",
};

static json_t *gigabytes(int64_t mib)
{
    /* To two decimals, which gives back the figure that a price list had. */
    int64_t hundredths = (mib * 100 + 512) / 1024;
    return hundredths % 100 ? json_real((double)hundredths / 100) : json_integer(hundredths / 100);
}

json_t *offer_view_json(const char *backend, const struct offer *offer)
{
    const struct hardware *hardware = &offer->hardware;
    const struct gpu *gpu = &hardware->gpu;
    return json_pack("{s:s, s:s, s:s, s:b, s:o?, s:i, s:s, s:o, s:s?, s:i, s:o?, s:s?, s:s, s:i}",
                     "backend", backend, "region", offer->region, "instanceType",
                     offer->instance_type, "spot", offer->spot, "price",
                     offer->price == MONEY_NONE ? NULL : money_to_json(offer->price), "cpus",
                     hardware->cpus, "arch", cpu_arch_name(hardware->arch), "memoryGB",
                     gigabytes(hardware->memory_mib), "gpuName", gpu->name, "gpuCount", gpu->count,
                     "gpuMemoryGB", gpu->memory_mib ? gigabytes(gpu->memory_mib) : NULL, "fabric",
                     fabric_name(hardware->fabric), "stock", stock_names[offer->stock],
                     "minimumMinutes", offer->minimum_minutes);
}

void offer_view_gpu(struct table *table, const struct gpu *gpu)
{
    const char *name = text_or(gpu->name, "GPU");
    if (gpu->count == 0)
        table_cell(table, "-");
    else if (gpu->memory_mib == 0)
        table_cell(table, "%d x %s", gpu->count, name);
    else
        table_cell(table, "%d x %s %dGB", gpu->count, name, (gpu->memory_mib + 512) / 1024);
}

void offer_view_remarks(const struct offer *offer, struct strlist *out)
{
    if (offer->spot)
        strlist_add(out, "spot");
    if (offer->minimum_minutes > 0 && offer->price != MONEY_NONE)
        strlist_addf(out, "minimum %s (%s)",
                     duration_format(offer->minimum_minutes * MINUTE_MS).text,
                     money_format(offer->price * offer->minimum_minutes / 60).text);
    if (offer->stock >= STOCK_NONE)
        strlist_add(out, offer->stock == STOCK_NONE ? "out of stock" : "no quota");
}
