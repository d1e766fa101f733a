/* Why no offer matches, in words that say what to change. */
#include "backends/offers/match.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backends/offers/bound.h"
#include "backends/offers/gpu.h"
#include "base/map.h"
#include "base/money.h"
#include "base/text.h"

#define MOST_LISTED 8

/* The offers that came closest: all passed every test before `bound`, and failed that one. */
struct closest {
    const struct demand *demand;
    enum bound bound;
    struct offer_list offers;
};

static const char *const bound_fields[BOUND_NONE] = {
    [BOUND_GPU_VENDOR] = "the vendor in resources.gpu",
    [BOUND_GPU_NAME] = "the model in resources.gpu",
    [BOUND_GPU_MEMORY] = "the memory in resources.gpu",
    [BOUND_GPU_COUNT] = "the count in resources.gpu",
    [BOUND_GPU_TOTAL_MEMORY] = "resources.gpuTotalMemory",
    [BOUND_GPU_CAPABILITY] = "resources.gpuComputeCapability",
    [BOUND_GPU_FORM] = "resources.gpuFormFactor",
    [BOUND_CPUS] = "resources.cpu",
    [BOUND_MEMORY] = "resources.memory",
    [BOUND_DISK] = "resources.disk",
    [BOUND_ARCH] = "the architecture in resources.cpu",
    [BOUND_INSTANCE_TYPE] = "instanceTypes",
    [BOUND_REGION] = "regions",
    [BOUND_ZONE] = "zones",
    [BOUND_FABRIC] = "interconnect: Required",
    [BOUND_SPOT] = "spotPolicy",
    [BOUND_PRICE_KNOWN] = "having no known price",
    [BOUND_MAX_PRICE] = "maxPrice",
};

static void closest_clear(struct closest *closest)
{
    offer_list_clear(&closest->offers);
}

static struct closest closest_among(const struct demand *demand, const struct offer_list *offers)
{
    struct closest closest = { .demand = demand };
    EACH(offer, offers) {
        enum bound bound = bound_first_broken(demand, offer);
        if (bound > closest.bound) {
            closest.bound = bound;
            offer_list_clear(&closest.offers);
        }
        if (bound == closest.bound)
            *PUSH(&closest.offers) = *offer;
    }
    return closest;
}

/* What an offer has in the respect that a bound judges: comma-separated words, or NULL. */
static const char *words_of(const struct offer *offer, enum bound bound)
{
    switch (bound) {
    case BOUND_GPU_VENDOR:
        return gpu_vendor_name(offer->hardware.gpu.vendor);
    case BOUND_GPU_NAME:
        return offer->hardware.gpu.name;
    case BOUND_GPU_FORM:
        return form_factor_name(offer->hardware.gpu.form);
    case BOUND_REGION:
        return offer->region;
    case BOUND_ZONE:
        return offer->zones;
    default:
        return offer->instance_type;
    }
}

static int64_t amount_of(const struct offer *offer, enum bound bound)
{
    const struct hardware *hardware = &offer->hardware;
    switch (bound) {
    case BOUND_GPU_MEMORY:
        return hardware->gpu.memory_mib;
    case BOUND_GPU_COUNT:
        return hardware->gpu.count;
    case BOUND_GPU_TOTAL_MEMORY:
        return (int64_t)hardware->gpu.count * hardware->gpu.memory_mib;
    case BOUND_GPU_CAPABILITY:
        return hardware->gpu.capability;
    case BOUND_CPUS:
        return hardware->cpus;
    case BOUND_MEMORY:
        return hardware->memory_mib;
    case BOUND_DISK:
        return (int64_t)hardware->disk_max_gib * 1024;
    default:
        return offer->price;
    }
}

static struct range span_of(const struct closest *closest)
{
    struct range span = { INT64_MAX, 0 };
    EACH(offer, &closest->offers) {
        int64_t amount = amount_of(offer, closest->bound);
        span.min = amount < span.min ? amount : span.min;
        span.max = amount > span.max ? amount : span.max;
    }
    return span;
}

/* Says `lead` and the first few of the offers' words, or `otherwise` if they have none. */
static void say_words(struct buf *out, const struct closest *closest, const char *lead,
                      const char *otherwise)
{
    AUTO_CLEAR(map) struct map seen = { 0 };
    EACH(offer, &closest->offers) {
        AUTO_CLEAR(strlist) struct strlist own = { 0 };
        strlist_split(&own, words_of(offer, closest->bound), ",");
        EACH(word, &own)
            map_entry(&seen, *word);
    }
    /* Sorted, so that a condition does not change with the order of a cloud's reply. */
    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    MAP_EACH(entry, &seen)
        strlist_add(&words, entry->key);
    strlist_sort(&words);

    buf_puts(out, words.len ? lead : otherwise);
    for (size_t i = 0; i < words.len && i < MOST_LISTED; i++)
        buf_printf(out, "%s %s", i ? "," : "", words.items[i]);
    if (words.len > MOST_LISTED)
        buf_printf(out, " and %zu more", words.len - MOST_LISTED);
}

/* Says how `wanted` misses what there is, and returns a range that does not. */
static struct range say_gap(struct buf *out, const struct closest *closest, struct range wanted,
                            enum range_unit unit)
{
    struct range span = span_of(closest);
    buf_printf(out, "%s is asked for and the offers have %s", range_format(wanted, unit).text,
               range_format(span, unit).text);
    if (span.max >= wanted.min && wanted.min > 0)
        return (struct range){ wanted.min, INT64_MAX };
    if (span.max >= wanted.min)
        return (struct range){ 0, span.min };
    return (struct range){ span.max, INT64_MAX };
}

static void say_range(struct buf *out, const struct closest *closest, const char *field,
                      struct range wanted, enum range_unit unit)
{
    if (span_of(closest).max == 0) {
        buf_printf(out, "the offers have none or do not say how much; leave %s out", field);
        return;
    }
    struct range fix = say_gap(out, closest, wanted, unit);
    buf_printf(out, "; try `%s: %s`", field, range_format(fix, unit).text);
}

static void suggest_gpu(struct buf *out, const struct resources *fix)
{
    AUTO_FREE char *shorthand = resources_gpu_shorthand(fix);
    buf_printf(out, "; try `gpu: %s`", shorthand);
}

static const char *offered_name(const struct closest *closest, const char *name)
{
    EACH(offer, &closest->offers)
        if (name && text_equal_nocase(offer->hardware.gpu.name, name))
            return offer->hardware.gpu.name;
    return NULL;
}

static void suggest_model(struct buf *out, struct resources fix, const char *name)
{
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    strlist_add(&names, name);
    fix.gpu_names = names;
    suggest_gpu(out, &fix);
}

static void say_gpu_name(struct buf *out, const struct closest *closest)
{
    const struct resources *wanted = &closest->demand->resources;
    AUTO_FREE char *asked = strlist_join(&wanted->gpu_names, " or ");
    buf_printf(out, "none has %.100s; ", asked);
    say_words(out, closest, "the models on offer are", "none has a GPU at all");

    EACH(name, &wanted->gpu_names) {
        const char *meant = offered_name(closest, gpu_known_name(*name));
        if (meant) {
            suggest_model(out, *wanted, meant);
            return;
        }
    }
}

/* A bare number is a count, though `A100:80` was meant as memory and `4090` as a model. */
static void say_gpu_count(struct buf *out, const struct closest *closest)
{
    struct resources fix = closest->demand->resources;
    struct range asked = fix.gpu_count;
    if (span_of(closest).max == 0) {
        buf_puts(out, "none has a GPU");
        return;
    }
    struct range count = say_gap(out, closest, asked, RANGE_COUNT);

    fix.gpu_count = (struct range){ 1, INT64_MAX };
    AUTO_FREE char *model = xasprintf("RTX%" PRId64, asked.min);
    if (offered_name(closest, model)) {
        suggest_model(out, fix, model);
        return;
    }
    bool meant_memory = false;
    EACH(offer, &closest->offers)
        meant_memory |= offer->hardware.gpu.memory_mib == asked.min * 1024;
    if (meant_memory && asked.min > span_of(closest).max && range_is_any(fix.gpu_memory_mib))
        fix.gpu_memory_mib =
            (struct range){ asked.min * 1024,
                            asked.max == asked.min ? asked.min * 1024 : INT64_MAX };
    else
        fix.gpu_count = count;
    suggest_gpu(out, &fix);
}

static void say_gpu_memory(struct buf *out, const struct closest *closest)
{
    struct resources fix = closest->demand->resources;
    if (span_of(closest).max == 0) {
        buf_puts(out, "none has a GPU of known memory");
        return;
    }
    fix.gpu_memory_mib = say_gap(out, closest, fix.gpu_memory_mib, RANGE_MIB);
    suggest_gpu(out, &fix);
}

static void say_capability(struct buf *out, const struct closest *closest)
{
    int best = (int)span_of(closest).max;
    AUTO_FREE char *text = capability_to_text(best);
    if (best)
        buf_printf(out, "the newest has %s; try `gpuComputeCapability: \"%s\"`", text, text);
    else
        buf_puts(out, "only NVIDIA models that gpufleet knows have one; leave it out");
}

static void say_arch(struct buf *out, const struct closest *closest)
{
    if (closest->offers.items[0].hardware.arch == ARCH_ARM)
        buf_puts(out, "only ARM machines are left; if your software runs on them, try `cpu: arm`");
    else
        buf_puts(out, "only x86 machines are left; try `cpu: x86`");
}

static void say_spot(struct buf *out, const struct closest *closest)
{
    buf_printf(out, "only %s machines are left; try `spotPolicy: Any`",
               closest->demand->spot == SPOT_NEVER ? "spot" : "on-demand");
}

static void say_max_price(struct buf *out, const struct closest *closest)
{
    struct money_text cheapest = money_format(span_of(closest).min);
    buf_printf(out, "it is %s and the cheapest costs %s an hour; try `maxPrice: %s`",
               money_format(closest->demand->max_price).text, cheapest.text,
               cheapest.text + strlen("$"));
}

static void say_why(struct buf *out, const struct closest *closest)
{
    const struct resources *wanted = &closest->demand->resources;

    switch (closest->bound) {
    case BOUND_GPU_VENDOR:
        say_words(out, closest, "the vendors on offer are", "none has a GPU of a known vendor");
        break;
    case BOUND_GPU_NAME:
        say_gpu_name(out, closest);
        break;
    case BOUND_GPU_MEMORY:
        say_gpu_memory(out, closest);
        break;
    case BOUND_GPU_COUNT:
        say_gpu_count(out, closest);
        break;
    case BOUND_GPU_TOTAL_MEMORY:
        say_range(out, closest, "gpuTotalMemory", wanted->gpu_total_memory_mib, RANGE_MIB);
        break;
    case BOUND_GPU_CAPABILITY:
        say_capability(out, closest);
        break;
    case BOUND_GPU_FORM:
        say_words(out, closest, "leave it out, or ask for", "the cloud names none; leave it out");
        break;
    case BOUND_CPUS:
        say_range(out, closest, "cpu", wanted->cpus, RANGE_COUNT);
        break;
    case BOUND_MEMORY:
        say_range(out, closest, "memory", wanted->memory_mib, RANGE_MIB);
        break;
    case BOUND_DISK:
        say_range(out, closest, "disk", wanted->disk_mib, RANGE_MIB);
        break;
    case BOUND_ARCH:
        say_arch(out, closest);
        break;
    case BOUND_INSTANCE_TYPE:
    case BOUND_REGION:
    case BOUND_ZONE:
        say_words(out, closest, "allow one of", "the cloud has none; leave the list out");
        break;
    case BOUND_FABRIC:
        buf_puts(out, "none has a fast fabric; try `interconnect: Preferred`");
        break;
    case BOUND_SPOT:
        say_spot(out, closest);
        break;
    case BOUND_PRICE_KNOWN:
        say_words(out, closest, "set the Backend's catalogURL, or its prices for",
                  "set the Backend's catalogURL");
        break;
    case BOUND_MAX_PRICE:
        say_max_price(out, closest);
        break;
    case BOUND_NONE:
        break;
    }
}

char *demand_explain(const struct demand *demand, const struct offer_list *offers)
{
    if (offers->len == 0)
        return xstrdup("there are no offers at all; check the regions and status of each Backend");

    AUTO_CLEAR(closest) struct closest closest = closest_among(demand, offers);
    if (closest.bound == BOUND_NONE)
        return xasprintf("%zu of %zu offers match", closest.offers.len, offers->len);

    struct buf out = { 0 };
    buf_printf(&out, "%s removed the last %zu of %zu offers: ", bound_fields[closest.bound],
               closest.offers.len, offers->len);
    say_why(&out, &closest);
    return buf_take(&out);
}
