/* What the API does not say of a size: the model of its GPUs, and the image that suits it. */
#include "backends/azure/azure.h"

#include <fnmatch.h>

#include "backends/offers/gpu.h"
#include "base/text.h"

#define HPC_IMAGE "microsoft-dsvm:ubuntu-hpc:"
#define PLAIN_IMAGE "canonical:0001-com-ubuntu-server-jammy:"

/* The first that matches counts. A size with no words has only a share of a GPU. */
static const struct {
    const char *pattern, *words;
} models[] = {
    { "Standard_NV36*_A10_v5", "A10" },
    { "Standard_NV72*_A10_v5", "A10" },
    { "Standard_NV*s_v3", "M60 8GB" },
    { "Standard_N[VG]*", NULL },
    { "Standard_NC*_T4_v3", "T4" },
    { "Standard_NC*s_v3", "V100 PCIe 16GB" },
    { "Standard_NC*_A100_v4", "A100 PCIe 80GB" },
    { "Standard_NC*_H100_v5", "H100 NVL" },
    { "Standard_ND40*s_v2", "V100 SXM 32GB" },
    { "Standard_ND96asr*_v4", "A100 SXM 40GB" },
    { "Standard_ND96am*_A100_v4", "A100 SXM 80GB" },
    { "Standard_ND*_H100_v5", "H100 SXM" },
    { "Standard_ND*_H200_v5", "H200" },
    { "Standard_ND*_MI300X_v5", "MI300X" },
    { "Standard_ND*_GB200_v6", "GB200" },
    { "Standard_ND*_GB300_v6", "GB300" },
    { "*", "unknown" },
};

bool azure_describe_gpu(const char *size, int count, struct gpu *out)
{
    for (size_t i = 0; i < ARRAY_LEN(models); i++) {
        if (fnmatch(models[i].pattern, size, 0) != 0)
            continue;
        if (models[i].words)
            *out = gpu_describe(models[i].words, count, 0);
        return models[i].words != NULL;
    }
    return false;
}

const char *azure_default_image(const struct offer *offer)
{
    const struct hardware *hardware = &offer->hardware;
    if (hardware->arch == ARCH_ARM)
        return PLAIN_IMAGE "22_04-lts-arm64:latest";
    if (text_contains_nocase(offer->detail, AZURE_GENERATION_1_ONLY))
        return PLAIN_IMAGE "22_04-lts:latest";
    if (hardware->gpu.vendor == VENDOR_AMD)
        return HPC_IMAGE "2204-rocm:latest";
    /* NV sizes need the GRID driver, which the HPC image's own would be in the way of. */
    bool needs_drivers = hardware->gpu.count > 0 || hardware->fabric != FABRIC_NONE;
    if (needs_drivers && !text_starts_with(offer->instance_type, "Standard_NV"))
        return HPC_IMAGE "2204:latest";
    return PLAIN_IMAGE "22_04-lts-gen2:latest";
}

int azure_least_disk_gib(const struct offer *offer)
{
    return text_starts_with(azure_default_image(offer), HPC_IMAGE) ? 64 : 30;
}
