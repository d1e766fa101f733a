/* Finding and removing everything but Droplets. */
#include "backends/digitalocean/digitalocean.h"

#include "base/clock.h"
#include "base/encode.h"

static const struct rate key_lists = { "key lists", 10, MINUTE_MS };

static const struct collection {
    struct listing listing;
    struct part_layout layout;
    bool optional; /* a token can launch Droplets without the scope to list these */
} collections[] = {
    {
        .listing = { .url = "/v2/volumes", .items = "volumes" },
        .layout = { PART_DISK, "volume", "id", "name", .region = "region.slug" },
        .optional = true,
    },
    {
        .listing = { .url = "/v2/firewalls", .items = "firewalls", .call = &ocean_firewall_read },
        .layout = { PART_FIREWALL, "firewall", .id = "id", .name = "name" },
    },
    {
        .listing = { .url = "/v2/account/keys",
                     .items = "ssh_keys",
                     .call = &(const struct call){ .rate = &key_lists } },
        .layout = { PART_KEY, "key", .id = "id", .name = "name" },
    },
    {
        .listing = { .url = "/v2/tags", .items = "tags" },
        .layout = { PART_OTHER, "tag", .id = "name", .name = "name" },
        .optional = true,
    },
};

int ocean_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    (void)region;
    for (size_t i = 0; i < ARRAY_LEN(collections); i++) {
        const struct collection *each = &collections[i];
        if (cloud_list_parts(c, &each->listing, &each->layout, out, err) < 0 &&
            !(each->optional && err->kind == ERR_DENIED))
            return -1;
    }
    return 0;
}

static const struct collection *collection_of(const struct part *part)
{
    for (size_t i = 0; i < ARRAY_LEN(collections); i++)
        if (collections[i].layout.kind == part->kind)
            return &collections[i];
    return NULL;
}

int ocean_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    const struct collection *collection = collection_of(part);
    if (!collection)
        return err_set(err, ERR_INVALID, "%s is no kind of part that DigitalOcean has", part->name);

    AUTO_FREE char *id = url_escape(part->id);
    AUTO_FREE char *url = xasprintf("%s/%s", collection->listing.url, id);
    if (cloud_delete(c, url, err) < 0)
        return -1;
    /* Only a volume bills, and so is worth the second call that confirms it gone. */
    return part->kind == PART_DISK ? 0 : err_set(err, ERR_NOT_FOUND, "%s is deleted", part->name);
}
