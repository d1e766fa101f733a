#include "reconcilers/api/group.h"

#include <stdlib.h>

#include "base/text.h"
#include "reconcilers/api/names.h"

static enum fabric fabric_named(const char *name)
{
    json_auto_t *hardware = json_pack("{s:s*}", "fabric", name);
    return hardware_from_json(hardware).fabric;
}

static void decode(struct kube_object *object, const json_t *json)
{
    struct placement_group *placed = (struct placement_group *)object;
    const json_t *spec = placed->spec = json_incref(json_at(json, "spec"));
    placed->reported = reported_decode(json);
    placed->backend_key = neighbour_key(object, text_or(json_string_at(spec, "backend"), "-"));
    placed->group = (struct group){
        .name = text_or(json_string_at(spec, "groupName"), ""),
        .region = text_intern(text_or(json_string_at(spec, "region"), "")),
        .zone = text_intern(json_string_at(spec, "zone")),
        .instance_type = text_intern(text_or(json_string_at(spec, "instanceType"), "")),
        .fabric = fabric_named(json_string_at(spec, "fabric")),
        .fabric_name = text_intern(json_string_at(spec, "fabricName")),
        .size = (int)json_int_at(spec, "size", 1),
        .id = json_string_at(placed->reported.status, "providerID"),
    };
    placed->spot = json_bool_at(spec, "spot", false);
    placed->was_whole = json_bool_at(spec, "takenBack", false) ||
                        json_bool_at(placed->reported.status, "wasWhole", false);
}

static void clear(struct kube_object *object)
{
    struct placement_group *placed = (struct placement_group *)object;
    json_decref(placed->spec);
    free(placed->backend_key);
    reported_clear(&placed->reported);
}

static const char *by_backend(const struct kube_object *object)
{
    return ((const struct placement_group *)object)->backend_key;
}

const struct kube_kind placement_group_kind = {
    .resource = &(const struct kube_resource){ API_VERSION, "PlacementGroup", "placementgroups" },
    .size = sizeof(struct placement_group),
    .decode = decode,
    .clear = clear,
    .indexes = { [GROUPS_BY_BACKEND] = by_backend },
};
