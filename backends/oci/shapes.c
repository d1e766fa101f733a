/* Shapes as offers. A flexible shape keeps its rates and bounds in `detail`, as JSON. */
#include "backends/oci/oci.h"

#include "backends/common/offers/gpu.h"
#include "base/minmax.h"
#include "base/money.h"
#include "base/text.h"

#define MIN_DISK_GIB 50
#define MAX_DISK_GIB 32768
#define USUAL_GB_PER_OCPU 4
#define MAX_GB_PER_OCPU 64
#define MAX_QUANTITY 100000

/* Where gpuDescription leaves out the memory or the form. */
static const struct {
    const char *in_shape, *words;
} models[] = {
    { ".GPU2.", "P100 16GB" },
    { ".GPU3.", "V100 SXM 16GB" },
    { ".GPU4.", "A100 SXM 40GB" },
    { ".GPU.B4.", "A100 SXM 40GB" },
    { ".GPU.A100-v2.", "A100 SXM 80GB" },
    { ".GPU.H100.", "H100 SXM" },
};

static struct gpu gpu_of(const json_t *shape, const char *name)
{
    int count = json_count_at(shape, "gpus");
    for (size_t i = 0; i < ARRAY_LEN(models); i++)
        if (strstr(name, models[i].in_shape))
            return gpu_describe(models[i].words, count, 0);
    const char *described = text_or(json_string_at(shape, "gpuDescription"), "unknown");
    const char *in_name = strstr(name, ".GPU.");
    AUTO_FREE char *model = in_name ? xstrndup(in_name + 5, strcspn(in_name + 5, ".")) : NULL;
    return gpu_describe(model && gpu_known_name(model) ? model : described, count, 0);
}

bool oci_is_bare_metal(const char *shape)
{
    return text_starts_with(shape, "BM.");
}

static enum cpu_arch arch_of(const json_t *shape, const char *name, const struct gpu *gpu)
{
    bool is_arm = strstr(name, ".Standard.A") || gpu_is_grace(gpu->name) ||
                  text_contains_nocase(json_string_at(shape, "processorDescription"), "Ampere");
    return is_arm ? ARCH_ARM : ARCH_X86;
}

/* An OCPU is a core with two threads, but on the first Ampere and on Grace it has one. */
static int cpus_per_ocpu(const struct offer *offer)
{
    bool has_pairs = strstr(offer->instance_type, ".A2.") || strstr(offer->instance_type, ".A4.");
    return offer->hardware.arch == ARCH_ARM && !has_pairs ? 1 : 2;
}

static int64_t ocpus_of(const struct offer *offer)
{
    return offer->hardware.cpus / cpus_per_ocpu(offer);
}

static int64_t price_of(const struct offer *offer, struct oci_rates rates)
{
    if (rates.unit == MONEY_NONE || rates.gigabyte == MONEY_NONE)
        return MONEY_NONE;
    int64_t units = offer->hardware.gpu.count ? offer->hardware.gpu.count : ocpus_of(offer);
    int64_t price = units * rates.unit + offer->hardware.memory_mib / 1024 * rates.gigabyte;
    return offer->spot ? price / 2 : price;
}

static void set_size(struct offer *offer, int64_t ocpus, int64_t gigabytes)
{
    offer->hardware.cpus = (int)ocpus * cpus_per_ocpu(offer);
    offer->hardware.memory_mib = gigabytes * 1024;
}

static int count_at(const json_t *shape, const char *path)
{
    return (int)min64(json_count_at(shape, path), MAX_QUANTITY);
}

static bool is_flexible(const char *shape)
{
    return text_ends_with(shape, ".Flex");
}

/* No call says which can. These are the families in Oracle's documentation. */
static bool can_be_preemptible(const char *shape)
{
    static const char *const families[] = { "VM.Standard", "VM.Optimized", "VM.DenseIO", "VM.GPU2.",
                                            "VM.GPU3." };
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        if (text_starts_with(shape, families[i]))
            return !text_ends_with(shape, ".Micro");
    return false;
}

bool oci_describe_shape(const json_t *shape, const json_t *prices, bool spot, struct offer *out)
{
    const char *name = json_intern_at(shape, "shape");
    /* Flexible DenseIO shapes come in only a few sizes, which the list does not give. */
    if (!name || !count_at(shape, "ocpus") || (spot && !can_be_preemptible(name)) ||
        (is_flexible(name) && strstr(name, "DenseIO")))
        return false;

    struct gpu gpu = gpu_of(shape, name);
    int ports = count_at(shape, "rdmaPorts");
    *out = (struct offer){
        .instance_type = name,
        .spot = spot,
        .minimum_minutes = text_starts_with(name, "BM.") ? 60 : 1,
        .hardware = { .arch = arch_of(shape, name, &gpu),
                      .gpu = gpu,
                      .disk_min_gib = MIN_DISK_GIB,
                      .disk_max_gib = MAX_DISK_GIB,
                      /* Grace shapes join by another kind of cluster. */
                      .fabric = ports && !strstr(name, ".GB") ? FABRIC_ROCE : FABRIC_NONE },
    };
    set_size(out, count_at(shape, "ocpus"), count_at(shape, "memoryInGBs"));
    struct oci_rates rates = oci_rates_of(prices, name);
    out->price = price_of(out, rates);
    if (is_flexible(name)) {
        json_auto_t *detail = json_pack(
            "[I, I, i, i]", (json_int_t)rates.unit, (json_int_t)rates.gigabyte,
            count_at(shape, "ocpuOptions.max"), count_at(shape, "memoryOptions.maxInGBs"));
        AUTO_FREE char *text = json_text(detail);
        out->detail = text_intern(text);
    }
    return true;
}

static int64_t divide_up(int64_t amount, int64_t unit)
{
    return amount / unit + (amount % unit != 0);
}

void oci_fit_offer(struct offer *offer, const struct resources *wanted)
{
    json_auto_t *detail = offer->detail ? json_loads(offer->detail, 0, NULL) : NULL;
    if (!detail)
        return;
    int64_t min_gb = divide_up(wanted->memory_mib.min, 1024);
    int64_t ocpus = max64(divide_up(wanted->cpus.min, cpus_per_ocpu(offer)),
                          max64(divide_up(min_gb, MAX_GB_PER_OCPU), 1));
    int64_t max_gb = min64(json_count_at(detail, "3"), wanted->memory_mib.max / 1024);
    if (ocpus > json_count_at(detail, "2") || max64(min_gb, ocpus) > max_gb)
        return;

    struct oci_rates rates = { json_int_at(detail, "0", MONEY_NONE),
                               json_int_at(detail, "1", MONEY_NONE) };
    /* Any other price was set by the user, and applies to every size. */
    bool has_list_price = offer->price == price_of(offer, rates);
    set_size(offer, ocpus,
             min_gb ? max64(min_gb, ocpus) : min64(ocpus * USUAL_GB_PER_OCPU, max_gb));
    if (has_list_price)
        offer->price = price_of(offer, rates);
}

json_t *oci_shape_config(const struct offer *offer)
{
    if (!is_flexible(offer->instance_type))
        return NULL;
    return json_pack("{s:I, s:I}", "ocpus", (json_int_t)ocpus_of(offer), "memoryInGBs",
                     (json_int_t)(offer->hardware.memory_mib / 1024));
}
