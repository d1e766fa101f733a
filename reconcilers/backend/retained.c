#include "reconcilers/backend/retained.h"

#include "base/money.h"
#include "base/text.h"
#include "reconcilers/notes.h"

json_t *retained_machine(const struct machine *machine)
{
    json_t *cost = machine->price == MONEY_NONE ? NULL : money_to_json(machine->price);
    return json_pack("{s:s, s:s, s:s, s:s*, s:s*, s:o*}", "kind", "Machine", "id", machine->id,
                     "name", machine->name, "region", machine->region, "zone", machine->zone,
                     "hourlyCost", cost);
}

json_t *retained_volume(const struct part *part)
{
    return json_pack("{s:s, s:s, s:s, s:s*, s:s*}", "kind", "Volume", "id", text_or(part->id, ""),
                     "name", part->name, "region", part->region, "zone", part->zone);
}

int retained_record(struct controller *ctl, const char *backend_key, const json_t *entries,
                    struct err *err)
{
    AUTO(backend) struct backend *backend = kube_cache_get(ctl->backends.cache, backend_key);
    if (!backend)
        return 0;

    json_auto_t *list = json_array();
    JSON_EACH(entry, (json_t *)entries)
        if (!map_has(&backend->retained, json_string_at(entry, "name")))
            json_array_append(list, entry);
    if (json_array_size(list) == 0)
        return 0;

    json_array_extend(list, json_at(backend->reported.status, "retained"));
    json_auto_t *status =
        backend->reported.status ? json_copy(backend->reported.status) : json_object();
    json_object_set(status, "retained", list);
    if (kube_edit_status(ctl->backends, &backend->object, status, err) < 0 &&
        err->kind != ERR_NOT_FOUND)
        return err_wrap(err, "record what is retained on Backend %s", backend->object.name);
    return 0;
}

bool retained_anywhere(struct controller *ctl, const char *name)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list backends = { 0 };
    kube_cache_all(ctl->backends.cache, &backends);
    EACH(backend, &backends)
        if (map_has(&((const struct backend *)*backend)->retained, name))
            return true;
    return false;
}

static bool has_living_fleet(struct controller *ctl, const char *name)
{
    struct marks marks;
    AUTO_CLEAR(kube_object_list) struct kube_object_list fleets = { 0 };
    if (marks_parse(name, &marks))
        kube_cache_find(ctl->fleets.cache, FLEETS_BY_HASHES, marks.scope.hashes, &fleets);
    return fleets.len && !fleets.items[0]->deleted_ms;
}

static bool is_taken_back(struct controller *ctl, const char *name)
{
    AUTO_CLEAR(kube_object_list) struct kube_object_list instances = { 0 };
    kube_cache_find(ctl->instances.cache, INSTANCES_BY_MACHINE, name, &instances);
    return instances.len && !instances.items[0]->deleted_ms && has_living_fleet(ctl, name);
}

static bool is_part_unlisted(const struct account *account, const char *name)
{
    if (!account->part_listing)
        return false;
    EACH(part, &account->part_listing->parts)
        if (text_equal(part->name, name))
            return false;
    return true;
}

static bool remains(struct controller *ctl, const struct account *account, const json_t *entry)
{
    const char *name = text_or(json_string_at(entry, "name"), "");
    if (text_equal(json_string_at(entry, "kind"), "Volume"))
        return !has_living_fleet(ctl, name) && !is_part_unlisted(account, name);
    return !is_taken_back(ctl, name) &&
           !gone_has(ctl, name, text_or(json_string_at(entry, "id"), ""));
}

json_t *retained_remaining(struct controller *ctl, const struct account *account)
{
    json_t *list = json_array();
    JSON_EACH(entry, json_at(account->backend->reported.status, "retained"))
        if (remains(ctl, account, entry))
            json_array_append(list, entry);
    return list;
}
