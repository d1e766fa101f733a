/* Tags, which hold the names of everything in EC2. */
#include "backends/aws/aws.h"

#include <strings.h>

#define KEY_MAX 128
#define RESERVED_PREFIX "aws:"

/* One wrong tag fails a launch. A Fleet's schema keeps their number and values within bounds. */
static bool is_allowed_key(const char *key)
{
    size_t characters = 0;
    for (const char *at = key; *at; at++)
        characters += (*at & 0xC0) != 0x80;
    return characters > 0 && characters <= KEY_MAX &&
           strncasecmp(key, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) != 0;
}

json_t *aws_tags(const char *resource_type, const char *name, const json_t *tags)
{
    json_auto_t *all = json_pack("{s:s}", AWS_NAME_TAG, name);
    json_auto_t *given = json_deep_copy(tags);
    json_object_update_missing(all, given);
    if (!json_object_get(all, "Name"))
        json_set_text(all, "Name", name);

    json_t *list = json_array();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(all, key, value)
        if (is_allowed_key(key))
            json_array_append_new(list, json_pack("{s:s, s:O}", "Key", key, "Value", value));
    return json_pack("{s:s, s:o}", "ResourceType", resource_type, "Tag", list);
}

const char *aws_tag(const json_t *item, const char *key)
{
    return json_string_at(json_find(json_at(item, "tagSet"), "key", key), "value");
}
