/* What is known of GPU models, and one name for each however a cloud spells it. */
#pragma once

#include "backends/offers/offer.h"

/*
 * Describes `count` GPUs from a cloud's words for them: "NVIDIA A100-SXM4-80GB",
 * "nvidia_rtx6000_ada", "Instinct MI300X VF". Vendor, form factor and memory are taken from the
 * words where they are there, else from the table. `memory_gib` is for each GPU, or 0; within 7% of
 * a known size it becomes that size. An unknown model keeps a cleaned name. A count of 0 gives no
 * GPU.
 */
struct gpu gpu_describe(const char *words, int count, double memory_gib);

/* GH200, GB200 and their like, which come with an ARM CPU. False for NULL. */
bool gpu_is_grace(const char *name);

/* The table's name for the model that the words mean, or NULL. */
const char *gpu_known_name(const char *words);
