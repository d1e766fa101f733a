/* Finding and removing everything but instances: scripts, keys, volumes, and volumes in the trash.
 */
#include "backends/verda/verda.h"

#include "backends/steps.h"
#include "base/encode.h"
#include "base/text.h"

#define TRASH_DETAIL "volume in the trash"

/* Scripts come first, because they can be read back and hold the Fleet's env. */
static const struct collection {
    const char *url, *detail;
    enum part_kind kind;
    bool is_trash;
} collections[] = {
    { VERDA_SCRIPTS, "script", .kind = PART_OTHER },
    { VERDA_KEYS, "key", .kind = PART_KEY },
    { VERDA_VOLUMES, "volume", .kind = PART_DISK },
    { VERDA_VOLUMES "/trash", TRASH_DETAIL, PART_DISK, .is_trash = true },
};

static bool is_part(const struct collection *collection, const json_t *row)
{
    struct marks marks;
    if (!marks_parse(json_string_at(row, "name"), &marks))
        return false;
    /* A kept volume is in the trash by its owner's doing, who may yet want it back. */
    if (collection->is_trash)
        return marks.form != MARKS_KEPT_VOLUME &&
               !json_bool_at(row, "is_permanently_deleted", false);
    return !verda_volume_is_deleted(row);
}

static int add_parts(struct cloud *c, const struct collection *collection, struct part_list *out,
                     struct err *err)
{
    json_auto_t *rows = NULL;
    if (verda_rows(c, collection->url, &rows, err) < 0)
        return -1;
    struct part_layout layout = { collection->kind, collection->detail, "id",
                                  .region = "location" };
    JSON_EACH(row, rows)
        if (is_part(collection, row) &&
            part_list_add(out, &layout, row, json_string_at(row, "name"), err) < 0)
            return -1;
    return 0;
}

int verda_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    (void)region;
    for (size_t i = 0; i < ARRAY_LEN(collections); i++)
        if (add_parts(c, &collections[i], out, err) < 0)
            return -1;
    return 0;
}

int verda_delete(struct cloud *c, const char *collection, const char *id, struct err *err)
{
    AUTO_FREE char *escaped = url_escape(id);
    AUTO_FREE char *url = xasprintf("%s/%s", collection, escaped);
    return cloud_delete(c, url, err);
}

static bool is_in_trash(const struct part *part)
{
    return text_equal(part->detail, TRASH_DETAIL);
}

int verda_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    if (is_in_trash(part))
        return verda_volume_purge(c, part->id, err);
    if (part->kind == PART_DISK)
        return verda_volume_destroy(c, part->id, err);
    return verda_delete(c, part->kind == PART_KEY ? VERDA_KEYS : VERDA_SCRIPTS, part->id, err);
}

int verda_parts_destroy(struct cloud *c, const struct machine *machine, struct err *err)
{
    AUTO_CLEAR(part_list) struct part_list parts = { 0 };
    if (verda_list_parts(c, NULL, &parts, err) < 0)
        return -1;

    bool must_look_again = false;
    EACH(part, &parts) {
        if (!step_owns_part(machine, part->name))
            continue;
        /* The trash empties itself, so nothing waits on it; a later sweep tries again. */
        bool has_failed = verda_destroy_part(c, part, err) < 0 && err->kind != ERR_NOT_FOUND;
        if (has_failed && !is_in_trash(part))
            return -1;
        must_look_again |= !is_in_trash(part);
    }
    return must_look_again ? 0 : err_set(err, ERR_NOT_FOUND, "the instance and its parts are gone");
}
