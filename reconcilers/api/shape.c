#include "reconcilers/api/shape.h"

#include "base/text.h"

struct field {
    const char *path;
    const char *standard; /* the default, for a field that has one */
};

static json_t *pick(const json_t *from, const struct field *fields, size_t count)
{
    json_t *picked = json_object();
    for (const struct field *field = fields; field < fields + count; field++) {
        json_t *value = json_at(from, field->path);
        const char *text = json_string_value(value);
        bool is_default = text && text_equal(text, text_or(field->standard, ""));
        if (value && !is_default && !(json_is_array(value) && json_array_size(value) == 0))
            json_object_set(picked, field->path, value);
    }
    return picked;
}

static void pick_each(json_t *into, const json_t *spec, const char *list,
                      const struct field *fields, size_t count)
{
    json_auto_t *items = json_array();
    JSON_EACH(item, json_at(spec, list))
        json_array_append_new(items, pick(item, fields, count));
    if (json_array_size(items))
        json_object_set(into, list, items);
}

char *shape_digest(const struct fleet *fleet)
{
    static const struct field top[] = {
        { .path = "image" },
        { .path = "setup" },
        { .path = "cluster" },
        { .path = "gpuDriver.branch" },
        { .path = "gpuDriver.install", .standard = "Auto" },
        { .path = "placement", .standard = "Any" },
        { .path = "interconnect", .standard = "Preferred" },
    };
    static const struct field variable[] = {
        { .path = "name" },
        { .path = "value" },
        { .path = "secretKeyRef.name" },
        { .path = "secretKeyRef.key" },
    };
    static const struct field volume[] = {
        { .path = "name" },
        { .path = "size" },
        { .path = "mountPath" },
        { .path = "format", .standard = "ext4" },
        { .path = "reclaimPolicy", .standard = "Delete" },
    };

    json_auto_t *shape = pick(fleet->spec, top, ARRAY_LEN(top));
    pick_each(shape, fleet->spec, "env", variable, ARRAY_LEN(variable));
    pick_each(shape, fleet->spec, "volumes", volume, ARRAY_LEN(volume));
    return fields_digest(shape);
}

char *selection_digest(const struct fleet *fleet)
{
    static const struct field fields[] = {
        { .path = "resources.gpu" },
        { .path = "resources.cpu" },
        { .path = "resources.memory" },
        { .path = "resources.disk" },
        { .path = "resources.gpuTotalMemory" },
        { .path = "resources.gpuComputeCapability" },
        { .path = "resources.gpuFormFactor" },
        { .path = "backends" },
        { .path = "regions" },
        { .path = "zones" },
        { .path = "instanceTypes" },
    };

    json_auto_t *selection = pick(fleet->spec, fields, ARRAY_LEN(fields));
    return fields_digest(selection);
}
