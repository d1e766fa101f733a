/* The image for a Fleet that names none, out of those that Verda lists for the instance type. */
#include "backends/verda/verda.h"

#include "backends/memo.h"
#include "base/encode.h"
#include "base/text.h"

/* Both have Docker and are known to boot: Ubuntu 22.04 with CUDA 12.0, and 24.04 with 13.0. */
#define OLD_IMAGE "2088da25-bb0d-41cc-a191-dccae45d96fd"
#define NEW_IMAGE "2404f580-1300-1111-82b3-f199fb9b701b"

/* What makes an image better. Each outweighs all before it. */
enum merit {
    MERIT_USABLE = 1 << 0,
    MERIT_DEFAULT = 1 << 1,
    MERIT_DOCKER = 1 << 2,
    MERIT_SUITS_GPU = 1 << 3,
    MERIT_PROVEN = 1 << 4,
};

/* These refuse the newer images. */
static bool is_old(const struct gpu *gpu)
{
    return text_equal(gpu->name, "V100") || text_equal(gpu->name, "A6000");
}

static int merit_of(const json_t *image, const struct gpu *gpu)
{
    const char *name = json_string_at(image, "image_type");
    if (!text_contains_nocase(name, "ubuntu") || json_bool_at(image, "is_cluster", false))
        return 0;

    int merit = MERIT_USABLE;
    if (json_bool_at(image, "is_default", false))
        merit |= MERIT_DEFAULT;
    if (text_contains_nocase(name, "docker") ||
        text_equal(json_string_at(image, "category"), "docker"))
        merit |= MERIT_DOCKER;
    if (is_old(gpu) == text_contains_nocase(name, "22.04"))
        merit |= MERIT_SUITS_GPU;
    if (text_equal(json_string_at(image, "id"), is_old(gpu) ? OLD_IMAGE : NEW_IMAGE))
        merit |= MERIT_PROVEN;
    return merit;
}

static int fetch_image(struct cloud *c, const void *context, json_t **value, struct err *err)
{
    const struct offer *offer = context;
    AUTO_FREE char *url = url_format("/images?instance_type=%s", offer->instance_type);
    json_auto_t *images = NULL;
    if (verda_rows(c, url, &images, err) < 0)
        return -1;

    const json_t *best = NULL;
    JSON_EACH(image, images)
        if (merit_of(image, &offer->hardware.gpu) > merit_of(best, &offer->hardware.gpu))
            best = image;
    if (!best)
        return err_set(err, ERR_INVALID,
                       "Verda lists no Ubuntu image for %s: set the Fleet's image",
                       offer->instance_type);
    *value = json_incref(json_at(best, "image_type"));
    return 0;
}

int verda_default_image(struct cloud *c, const struct offer *offer, json_t **image, struct err *err)
{
    AUTO_FREE char *key = xasprintf("image/%s", offer->instance_type);
    return cloud_recall(c, &(struct fact){ key, fetch_image, .context = offer }, image, err);
}
