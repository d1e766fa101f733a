/* Finding and removing everything but machines. A part's id is the name that Azure knows it by. */
#include "backends/azure/azure.h"

#include <stdlib.h>

#include "backends/shapes.h"
#include "backends/steps.h"
#include "base/text.h"

static const struct {
    enum part_kind kind;
    const char *detail;
    bool optional; /* machines can be launched without the right to list these */
} kinds[AZURE_MACHINE] = {
    [AZURE_INTERFACE] = { PART_OTHER, "interface" },
    [AZURE_ADDRESS] = { PART_ADDRESS, "address", true },
    [AZURE_DISK] = { PART_DISK, "disk" },
    [AZURE_SET] = { PART_GROUP, "availability set", true },
    [AZURE_PROXIMITY_GROUP] = { PART_GROUP, "proximity group", true },
    [AZURE_SECURITY_GROUP] = { PART_FIREWALL, "security group" },
    [AZURE_NETWORK] = { PART_OTHER, "network", true },
};

struct search {
    enum azure_type type;
    struct part_list *out;
};

/* Azure may add a suffix to the name of an interface or address that it makes with a machine. */
static char *marked_name(const char *name, enum azure_type type)
{
    AUTO_FREE char *marked = text_lowercase(name);
    struct marks marks;
    if (marks_parse(marked, &marks))
        return TAKE(marked);
    char *suffix = marked ? strrchr(marked, '-') : NULL;
    if (!suffix || (type != AZURE_INTERFACE && type != AZURE_ADDRESS))
        return NULL;
    *suffix = '\0';
    return marks_parse(marked, &marks) && marks.form == MARKS_MACHINE_PART ? TAKE(marked) : NULL;
}

static int add_part(const json_t *resource, void *context, struct err *err)
{
    (void)err;
    const struct search *search = context;
    char *name = marked_name(json_string_at(resource, "name"), search->type);
    if (name)
        *PUSH(search->out) = (struct part){
            .kind = kinds[search->type].kind,
            .id = xstrdup(json_string_at(resource, "name")),
            .name = name,
            .region = azure_region_of(resource),
            .zone = json_intern_at(resource, "zones.0"),
            .detail = text_intern(kinds[search->type].detail),
        };
    return 0;
}

static int list_type(struct cloud *c, enum azure_type type, struct part_list *out, struct err *err)
{
    if (azure_each(c, type, add_part, &(struct search){ type, out }, err) == 0)
        return 0;
    return kinds[type].optional && err->kind == ERR_DENIED ? 0 : -1;
}

int azure_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err)
{
    (void)region;
    for (enum azure_type type = 0; type < AZURE_MACHINE; type++)
        if (list_type(c, type, out, err) < 0)
            return -1;
    return 0;
}

/* Deleting a proximity group succeeds whether or not it exists, so each part is looked up first. */
static int destroy(struct cloud *c, enum azure_type type, const char *name, struct err *err)
{
    json_auto_t *resource = NULL;
    if (azure_find(c, type, name, &resource, err) < 0)
        return -1;
    if (!resource)
        return err_set(err, ERR_NOT_FOUND, "%s is gone", name);
    if (text_equal_nocase(json_string_at(resource, "properties.provisioningState"), "Deleting"))
        return 0;
    return azure_delete(c, type, name, err);
}

int azure_destroy_part(struct cloud *c, const struct part *part, struct err *err)
{
    for (enum azure_type type = 0; type < AZURE_MACHINE; type++) {
        if (!text_equal(part->detail, kinds[type].detail))
            continue;
        int result = destroy(c, type, part->id, err);
        cloud_forget(c);
        return result;
    }
    return err_set(err, ERR_INVALID, "%s is no kind of part that Azure has", part->name);
}

/* They should have gone with the machine, but after a failed create they need not. */
int azure_destroy_leftovers(struct cloud *c, const struct machine *machine, struct err *err)
{
    for (enum azure_type type = AZURE_INTERFACE; type <= AZURE_DISK; type++) {
        AUTO_CLEAR(part_list) struct part_list parts = { 0 };
        if (list_type(c, type, &parts, err) < 0)
            return -1;
        bool any_left = false;
        EACH(part, &parts) {
            if (!step_owns_part(machine, part->name))
                continue;
            if (destroy(c, type, part->id, err) == 0)
                any_left = true;
            else if (err->kind != ERR_NOT_FOUND)
                return -1;
        }
        /* An address cannot go before its interface has. */
        if (any_left)
            return 0;
    }
    return err_set(err, ERR_NOT_FOUND, "the machine and its parts are gone");
}
