#include "backends/offers/match.h"

#include "backends/offers/bound.h"
#include "backends/offers/gpu.h"
#include "base/json.h"
#include "base/money.h"
#include "base/text.h"

#define DEFAULT_DISK_GIB 100

static json_t *given(const json_t *spec, const char *field)
{
    json_t *value = json_object_get(spec, field);
    return json_is_null(value) ? NULL : value;
}

static int parse_list(const json_t *spec, const char *field, struct strlist *out, struct err *err)
{
    json_t *list = given(spec, field);
    json_strings_at(spec, field, out);
    if (list && (!json_is_array(list) || out->len != json_array_size(list)))
        return err_set(err, ERR_INVALID, "%s must be a list of strings", field);
    return 0;
}

static int parse_spot(const json_t *value, enum spot_policy *out, struct err *err)
{
    const char *policy = json_string_value(value);
    if (!value || text_equal(policy, "OnDemand"))
        *out = SPOT_NEVER;
    else if (text_equal(policy, "Spot"))
        *out = SPOT_ONLY;
    else if (text_equal(policy, "Any"))
        *out = SPOT_ANY;
    else
        return err_set(err, ERR_INVALID, "spotPolicy must be OnDemand, Spot or Any");
    return 0;
}

static int parse_max_price(const json_t *value, int64_t *out, struct err *err)
{
    *out = money_from_json(value);
    /* A ceiling that cannot be read must not become no ceiling. */
    if (value && *out == MONEY_NONE)
        return err_set(err, ERR_INVALID, "maxPrice must be US dollars an hour, such as 2.5");
    return 0;
}

int demand_parse(const json_t *spec, struct demand *out, struct err *err)
{
    struct demand demand = { 0 };
    if (resources_parse(given(spec, "resources"), &demand.resources, err) < 0 ||
        parse_list(spec, "regions", &demand.regions, err) < 0 ||
        parse_list(spec, "zones", &demand.zones, err) < 0 ||
        parse_list(spec, "instanceTypes", &demand.instance_types, err) < 0 ||
        parse_spot(given(spec, "spotPolicy"), &demand.spot, err) < 0 ||
        parse_max_price(given(spec, "maxPrice"), &demand.max_price, err) < 0) {
        demand_clear(&demand);
        return -1;
    }
    *out = demand;
    return 0;
}

void demand_clear(struct demand *demand)
{
    resources_clear(&demand->resources);
    strlist_clear(&demand->regions);
    strlist_clear(&demand->zones);
    strlist_clear(&demand->instance_types);
}

static enum bound first_broken_by_gpu(const struct resources *wanted, const struct gpu *gpu)
{
    if (gpu->count == 0 && wanted->gpu_count.min == 0)
        return BOUND_NONE;
    if (wanted->gpu_vendor && wanted->gpu_vendor != gpu->vendor)
        return BOUND_GPU_VENDOR;
    if (!strlist_allows(&wanted->gpu_names, gpu->name))
        return BOUND_GPU_NAME;
    if (!range_holds(wanted->gpu_memory_mib, gpu->memory_mib))
        return BOUND_GPU_MEMORY;
    if (!range_holds(wanted->gpu_count, gpu->count))
        return BOUND_GPU_COUNT;
    if (!range_holds(wanted->gpu_total_memory_mib, (int64_t)gpu->count * gpu->memory_mib))
        return BOUND_GPU_TOTAL_MEMORY;
    if (gpu->capability < wanted->gpu_capability)
        return BOUND_GPU_CAPABILITY;
    if (wanted->gpu_form && wanted->gpu_form != gpu->form)
        return BOUND_GPU_FORM;
    return BOUND_NONE;
}

/* The whole sizes that are both wanted and to be had; reversed if there is none. */
static struct range disk_overlap_gib(struct range wanted_mib, const struct hardware *hardware)
{
    int64_t least = (wanted_mib.min + 1023) / 1024, most = wanted_mib.max / 1024;
    return (struct range){
        .min = least > hardware->disk_min_gib ? least : hardware->disk_min_gib,
        .max = most < hardware->disk_max_gib ? most : hardware->disk_max_gib,
    };
}

static bool disk_fits(const struct resources *wanted, const struct hardware *hardware)
{
    struct range overlap = disk_overlap_gib(wanted->disk_mib, hardware);
    return !wanted->has_disk || overlap.min <= overlap.max;
}

static bool arch_fits(const struct demand *demand, enum cpu_arch arch)
{
    if (demand->resources.has_arch)
        return arch == demand->resources.arch;
    if (arch == ARCH_X86 || demand->instance_types.len)
        return true;
    EACH(name, &demand->resources.gpu_names)
        if (gpu_is_grace(*name))
            return true;
    return false;
}

static bool has_allowed_zone(const struct strlist *allowed, const char *zones)
{
    for (const char *zone = zones; allowed->len && zone && *zone;) {
        size_t len = strcspn(zone, ",");
        EACH(name, allowed)
            if (strncmp(*name, zone, len) == 0 && (*name)[len] == '\0')
                return true;
        zone += len + (zone[len] == ',');
    }
    return allowed->len == 0;
}

enum bound bound_first_broken(const struct demand *demand, const struct offer *offer)
{
    const struct resources *wanted = &demand->resources;
    const struct hardware *hardware = &offer->hardware;

    enum bound by_gpu = first_broken_by_gpu(wanted, &hardware->gpu);
    if (by_gpu != BOUND_NONE)
        return by_gpu;
    if (!range_holds(wanted->cpus, hardware->cpus))
        return BOUND_CPUS;
    if (!range_holds(wanted->memory_mib, hardware->memory_mib))
        return BOUND_MEMORY;
    if (!disk_fits(wanted, hardware))
        return BOUND_DISK;
    if (!arch_fits(demand, hardware->arch))
        return BOUND_ARCH;
    if (!strlist_allows(&demand->instance_types, offer->instance_type))
        return BOUND_INSTANCE_TYPE;
    if (!strlist_allows(&demand->regions, offer->region))
        return BOUND_REGION;
    if (!has_allowed_zone(&demand->zones, offer->zones))
        return BOUND_ZONE;
    if (demand->needs_fabric && hardware->fabric == FABRIC_NONE)
        return BOUND_FABRIC;
    if (demand->spot == (offer->spot ? SPOT_NEVER : SPOT_ONLY))
        return BOUND_SPOT;
    if (offer->price < 0)
        return BOUND_PRICE_KNOWN;
    if (demand->max_price != MONEY_NONE && offer->price > demand->max_price)
        return BOUND_MAX_PRICE;
    return BOUND_NONE;
}

bool demand_accepts(const struct demand *demand, const struct offer *offer)
{
    return bound_first_broken(demand, offer) == BOUND_NONE;
}

bool demand_still_fits(const struct demand *demand, const struct offer *machine)
{
    return bound_first_broken(demand, machine) >= BOUND_FABRIC;
}

int demand_disk_gib(const struct demand *demand, const struct offer *offer)
{
    struct range usual = { (int64_t)DEFAULT_DISK_GIB * 1024, INT64_MAX };
    const struct resources *wanted = &demand->resources;
    struct range overlap =
        disk_overlap_gib(wanted->has_disk ? wanted->disk_mib : usual, &offer->hardware);
    return (int)(overlap.min < overlap.max ? overlap.min : overlap.max);
}
