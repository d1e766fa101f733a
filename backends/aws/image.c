/* Finds an image. A search always names the owner, since anyone may publish under any name. */
#include "backends/aws/aws.h"

#include "backends/memo.h"
#include "base/text.h"

#define OWNER_DIGITS 12
#define DEEP_LEARNING "898082745236/Deep Learning "
#define UBUNTU "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-"
/* NVIDIA's open kernel modules, which the Deep Learning images have, start with Turing. */
#define OLDEST_OPEN_CAPABILITY 705

struct search {
    const char *region, *wanted, *architecture;
};

static const char *default_image(const struct hardware *hardware)
{
    const struct gpu *gpu = &hardware->gpu;
    bool is_arm = hardware->arch == ARCH_ARM;
    bool is_old = gpu->capability && gpu->capability < OLDEST_OPEN_CAPABILITY;
    if (gpu->vendor != VENDOR_NVIDIA || is_old)
        return is_arm ? UBUNTU "arm64-server-*" : UBUNTU "amd64-server-*";
    return is_arm ? DEEP_LEARNING "ARM64 Base OSS Nvidia Driver GPU AMI (Ubuntu 22.04) *"
                  : DEEP_LEARNING "Base OSS Nvidia Driver GPU AMI (Ubuntu 22.04) *";
}

/* ID, OWNER/NAME, or the NAME of one of the account's own. */
static int find_candidates(struct cloud *c, const struct search *search, json_t **images,
                           struct err *err)
{
    const char *wanted = search->wanted;
    bool is_id = text_starts_with(wanted, "ami-");
    bool has_owner = strspn(wanted, "0123456789") == OWNER_DIGITS && wanted[OWNER_DIGITS] == '/';
    AUTO_FREE char *owner = has_owner ? xstrndup(wanted, OWNER_DIGITS) : xstrdup("self");
    /* A search by id is for an image that was chosen, and may since have been superseded. */
    json_auto_t *fields = is_id ? json_pack("{s:b}", "IncludeDeprecated", true)
                                : json_pack("{s:[s]}", "Owner", owner);
    struct query query = {
        .region = search->region,
        .action = "DescribeImages",
        .fields = fields,
        .filters = { { is_id ? "image-id" : "name", wanted + (has_owner ? OWNER_DIGITS + 1 : 0) },
                     { "architecture", search->architecture } },
    };
    return aws_select(c, &query, "imagesSet", images, err);
}

static const char *date_of(const json_t *image)
{
    return text_or(json_string_at(image, "creationDate"), "");
}

static int first_free_letter(json_t *mappings)
{
    int letter = 'f';
    JSON_EACH(mapping, mappings) {
        /* /dev/sdg and xvdg are the same place. */
        const char *name = text_or(json_string_at(mapping, "deviceName"), "");
        const char *stem = text_or(strstr(name, "sd"), strstr(name, "vd"));
        if (stem && stem[2] >= letter)
            letter = stem[2] + 1;
    }
    return letter;
}

static int fetch(struct cloud *c, const void *context, json_t **out, struct err *err)
{
    const struct search *search = context;
    json_auto_t *images = NULL;
    if (find_candidates(c, search, &images, err) < 0)
        return -1;
    const json_t *newest = NULL;
    JSON_EACH(image, images)
        if (text_equal(json_string_at(image, "imageState"), "available") &&
            (!newest || strcmp(date_of(image), date_of(newest)) > 0))
            newest = image;
    if (!newest)
        return err_set(err, ERR_INVALID,
                       "%s has no %s image \"%s\": set image to an id, to OWNER/NAME, or to the "
                       "name of one of the account's own",
                       search->region, search->architecture, search->wanted);

    const char *root = json_string_at(newest, "rootDeviceName");
    json_t *mappings = json_at(newest, "blockDeviceMapping");
    *out = json_pack("{s:s, s:s, s:i, s:i}", "id", json_string_at(newest, "imageId"), "rootDevice",
                     root, "rootGiB",
                     json_count_at(json_find(mappings, "deviceName", root), "ebs.volumeSize"),
                     "firstFree", first_free_letter(mappings));
    return *out ? 0 : cloud_unreadable(CALL_READ, "imageId or rootDeviceName", err);
}

int aws_image(struct cloud *c, const struct offer *offer, const char *wanted, json_t **image,
              struct err *err)
{
    struct search search = {
        .region = offer->region,
        .wanted = text_or(wanted, default_image(&offer->hardware)),
        .architecture = offer->hardware.arch == ARCH_ARM ? "arm64" : "x86_64",
    };
    AUTO_FREE char *key =
        xasprintf("image %s %s %s", search.region, search.architecture, search.wanted);
    return cloud_recall(c, &(struct fact){ key, fetch, .context = &search }, image, err);
}
