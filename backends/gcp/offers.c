/* An offer is an instance type in a region, with the zones that have it. */
#include "backends/gcp/gcp.h"
#include "backends/offers/gpu.h"
#include "base/text.h"

#define SMALLEST_DISK_GIB 30 /* which every default image fits */
#define LARGEST_DISK_GIB 65536
#define LOCAL_SSD_GIB 375
#define Z3_LOCAL_SSD_GIB 3000
#define A3_LOCAL_SSDS 16

struct survey {
    struct cloud *cloud;
    struct strlist *notes;
    /* Each is NULL if it could not be had. */
    json_t *rates, *project, *accelerators;

    const json_t *region;
    const char *zone;
    struct offer_list offers; /* of this region: each on demand, then as spot */
    json_t *positions;        /* instance types to their place in `offers` */
};

static void survey_clear(struct survey *survey)
{
    json_decref(survey->rates);
    json_decref(survey->project);
    json_decref(survey->accelerators);
    json_decref(survey->positions);
    offer_list_clear(&survey->offers);
}

static const json_t *quota_of(const json_t *holder, const char *metric)
{
    return json_find(json_at(holder, "quotas"), "metric", metric);
}

/* A metric that is not reported is no limit that we know of. */
static bool quota_allows(const json_t *quota, int count)
{
    double limit = json_number_at(quota, "limit", -1);
    return limit < 0 || limit - json_number_at(quota, "usage", 0) >= count;
}

static const json_t *regional_quota(const json_t *region, const struct gcp_gpu_model *model,
                                    bool spot)
{
    if (!model || !model->quota)
        return NULL;
    /* A project that has no quota for spot machines spends its ordinary one on them. */
    AUTO_FREE char *spot_metric = xasprintf("PREEMPTIBLE_%s", model->quota);
    const json_t *for_spot = spot ? quota_of(region, spot_metric) : NULL;
    return json_number_at(for_spot, "limit", 0) > 0 ? for_spot : quota_of(region, model->quota);
}

static enum stock stock_of(const struct survey *survey, const struct offer *offer,
                           const struct gcp_gpu_model *model)
{
    /* Nothing shows whether the Fleet will name a reservation, so these are tried last. */
    if (!offer->spot && gcp_is_scarce(offer->instance_type))
        return STOCK_NO_QUOTA;
    int count = offer->hardware.gpu.count;
    if (count && !(quota_allows(regional_quota(survey->region, model, offer->spot), count) &&
                   quota_allows(quota_of(survey->project, "GPUS_ALL_REGIONS"), count)))
        return STOCK_NO_QUOTA;
    return STOCK_UNKNOWN;
}

static int local_ssd_gib(const json_t *type, const char *name)
{
    int count = json_count_at(type, "bundledLocalSsds.partitionCount");
    if (!count && text_starts_with(name, "a3-") && text_ends_with(name, "-8g"))
        count = A3_LOCAL_SSDS;
    if (count > LARGEST_DISK_GIB)
        return LARGEST_DISK_GIB;
    return count * (text_starts_with(name, "z3-") ? Z3_LOCAL_SSD_GIB : LOCAL_SSD_GIB);
}

static struct hardware hardware_of(const json_t *type, const char *name, struct gpu gpu)
{
    struct hardware hardware = {
        .cpus = json_count_at(type, "guestCpus"),
        .arch = text_equal(json_string_at(type, "architecture"), "ARM64") ? ARCH_ARM : ARCH_X86,
        .memory_mib = json_count_at(type, "memoryMb"),
        .gpu = gpu,
        .disk_min_gib = SMALLEST_DISK_GIB,
        .disk_max_gib = LARGEST_DISK_GIB,
    };
    const struct gcp_fabric *fabric = gcp_fabric_of(name);
    if (fabric) {
        hardware.fabric = fabric->kind;
        hardware.fabric_ports = fabric->rdma_ports ? fabric->rdma_ports : fabric->extra_vpcs;
    }
    return hardware;
}

static void add_offers(struct survey *survey, const json_t *type, const char *name,
                       const char *accelerator, int count)
{
    const json_t *position = json_object_get(survey->positions, name);
    if (position) {
        struct offer *pair = &survey->offers.items[json_integer_value(position)];
        AUTO_FREE char *zones = xasprintf("%s,%s", pair->zones, survey->zone);
        pair[0].zones = pair[1].zones = text_intern(zones);
        return;
    }

    json_object_set_new(survey->positions, name, json_integer((json_int_t)survey->offers.len));
    const struct gcp_gpu_model *model = gcp_gpu_model(accelerator);
    struct gpu gpu = gpu_describe(model ? model->words : text_or(accelerator, "unknown"), count, 0);
    for (int spot = 0; spot <= 1; spot++) {
        struct offer offer = {
            .region = json_intern_at(survey->region, "name"),
            .instance_type = name,
            .zones = text_intern(survey->zone),
            .spot = spot,
            .hardware = hardware_of(type, name, gpu),
        };
        offer.price = gcp_price(survey->rates, &offer, model, local_ssd_gib(type, name));
        offer.stock = stock_of(survey, &offer, model);
        *PUSH(&survey->offers) = offer;
    }
}

static void add_n1_offers(struct survey *survey, const json_t *type, const char *name)
{
    JSON_EACH(accelerator, json_object_get(survey->accelerators, survey->zone)) {
        const struct gcp_gpu_model *model = gcp_gpu_model(json_string_at(accelerator, "name"));
        for (int i = 0; model && i < GCP_N1_COUNTS; i++) {
            struct gcp_shape shape = { name, model, 1 << i };
            if (shape.added_count <= json_count_at(accelerator, "most") && model->n1_most_cpus[i] &&
                json_count_at(type, "guestCpus") <= model->n1_most_cpus[i])
                add_offers(survey, type, gcp_shape_name(&shape), model->accelerator,
                           shape.added_count);
        }
    }
}

/* Shared cores are priced by another rule, and TPUs need another kind of launch. */
static bool is_offered(const json_t *type, const char *name)
{
    const char *state = json_string_at(type, "deprecated.state");
    return name && (!state || text_equal(state, "ACTIVE")) &&
           !json_bool_at(type, "isSharedCpu", false) && !text_starts_with(name, "ct") &&
           !text_starts_with(name, "tpu");
}

static int add_type(const json_t *type, void *context, struct err *err)
{
    (void)err;
    struct survey *survey = context;
    const char *name = json_intern_at(type, "name");
    if (!is_offered(type, name))
        return 0;
    add_offers(survey, type, name, json_string_at(type, "accelerators.0.guestAcceleratorType"),
               json_count_at(type, "accelerators.0.guestAcceleratorCount"));
    if (text_starts_with(name, "n1-standard-") || text_starts_with(name, "n1-highmem-"))
        add_n1_offers(survey, type, name);
    return 0;
}

static int add_accelerator(const json_t *accelerator, void *context, struct err *err)
{
    (void)err;
    json_t *by_zone = context;
    const char *zone = gcp_name_at(accelerator, "zone");
    const struct gcp_gpu_model *model = gcp_gpu_model(json_string_at(accelerator, "name"));
    if (!zone || !model || !model->n1_name)
        return 0;
    if (!json_object_get(by_zone, zone))
        json_object_set_new(by_zone, zone, json_array());
    json_array_append_new(json_object_get(by_zone, zone),
                          json_pack("{s:s, s:i}", "name", model->accelerator, "most",
                                    json_count_at(accelerator, "maximumCardsPerInstance")));
    return 0;
}

/* A failure becomes a note, unless it is throttling: that passes, and the last offers stay. */
static int do_without(const struct survey *survey, const char *what, struct err *err)
{
    if (err->kind == ERR_THROTTLED)
        return -1;
    strlist_addf(survey->notes, "%s: %s", what, err->text);
    return 0;
}

static int fetch_optional_facts(struct survey *survey, struct err *err)
{
    struct cloud *c = survey->cloud;
    if (gcp_rates_fetch(c, &survey->rates, err) < 0 &&
        do_without(survey, "no prices from the Cloud Billing API; set prices or catalogURL", err) <
            0)
        return -1;

    AUTO_FREE char *project = xasprintf("/projects/%s?fields=quotas", gcp_project(c));
    if (cloud_get(c, project, &survey->project, err) < 0 &&
        do_without(survey, "the project's GPU quota is unknown", err) < 0)
        return -1;

    AUTO_FREE char *url = gcp_aggregated(c, "acceleratorTypes");
    survey->accelerators = json_object();
    if (cloud_each(c, &(struct listing){ .url = url, .items = "items" }, add_accelerator,
                   survey->accelerators, err) < 0)
        return do_without(survey, "GPUs for N1 machines are unknown", err);
    return 0;
}

struct outcome {
    int zones_read;
    struct err last_failure;
};

static int survey_region(struct survey *survey, struct outcome *outcome, struct err *err)
{
    JSON_EACH(link, json_at(survey->region, "zones")) {
        survey->zone = gcp_name_at(link, "");
        if (!survey->zone)
            continue;
        AUTO_FREE char *url = gcp_zonal(survey->cloud, survey->zone, "machineTypes", NULL);
        struct listing types = { .url = url, .items = "items" };
        if (cloud_each(survey->cloud, &types, add_type, survey, err) == 0) {
            outcome->zones_read++;
            continue;
        }
        outcome->last_failure = *err;
        if (do_without(survey, survey->zone, err) < 0)
            return -1;
    }
    return 0;
}

static void note_unknown_regions(const struct cloud *c, const json_t *regions,
                                 struct strlist *notes)
{
    EACH(name, &c->regions)
        if (!json_find(regions, "name", *name))
            strlist_addf(notes, "the project has no region %s", *name);
}

int gcp_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err)
{
    AUTO_FREE char *url = xasprintf("/projects/%s/regions", gcp_project(c));
    struct listing listing = { .url = url, .items = "items" };
    json_auto_t *regions = NULL;
    AUTO_CLEAR(survey) struct survey survey = { c, notes, .positions = json_object() };
    if (cloud_select(c, &listing, NULL, NULL, &regions, err) < 0 ||
        fetch_optional_facts(&survey, err) < 0)
        return -1;
    note_unknown_regions(c, regions, notes);

    struct outcome outcome = { 0 };
    JSON_EACH(region, regions) {
        const char *name = json_string_at(region, "name");
        if (text_is_empty(name) || !strlist_allows(&c->regions, name))
            continue;
        survey.region = region;
        if (survey_region(&survey, &outcome, err) < 0)
            return -1;
        EACH(offer, &survey.offers)
            *PUSH(out) = *offer;
        offer_list_clear(&survey.offers);
        json_object_clear(survey.positions);
    }
    if (outcome.zones_read || !outcome.last_failure.kind)
        return 0;
    *err = outcome.last_failure;
    return -1;
}
