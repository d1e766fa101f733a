#include "reconcilers/join/method.h"

#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"

int join_read_secret(const struct join_settings *settings, const char *field, const char **value,
                     struct err *err)
{
    const json_t *reference = json_object_get(settings->spec, field);
    const char *name = json_string_at(reference, "name");
    const char *key = json_string_at(reference, "key");
    if (text_is_empty(name) || text_is_empty(key))
        return err_set(err, ERR_INVALID, "%s needs a name and a key", field);

    /* Names and keys may hold dots, so they cannot be part of a path. */
    const json_t *secret = json_object_get(settings->secrets, name);
    const char *found = json_string_value(json_object_get(secret, key));
    if (text_is_empty(found))
        return err_set(err, ERR_NOT_FOUND, "Secret %s has no key \"%s\", which %s needs", name, key,
                       field);
    *value = found;
    return 0;
}

bool join_is_machine_name(const char *name)
{
    struct marks marks;
    return marks_parse(name, &marks) && marks.form == MARKS_MACHINE;
}

void join_add_report(struct map *reports, const char *name, bool ready, int gpus,
                     const char *message, const json_t *labels)
{
    struct member_report *report = xmalloc(sizeof(*report));
    *report = (struct member_report){
        .ready = ready,
        .gpus = gpus,
        .message = ready ? NULL : xstrdup(message),
        .labels = json_is_object(labels) ? json_deep_copy(labels) : json_object(),
    };
    member_report_free(map_put(reports, name, report));
}

void script_set(struct buf *script, const char *variable, const char *value)
{
    AUTO_SECRET char *word = shell_quote(text_or(value, ""));
    buf_printf(script, "%s=%s\n", variable, word);
}

void script_set_list(struct buf *script, const char *variable, const struct strlist *values)
{
    buf_printf(script, "%s=(", variable);
    EACH(value, values) {
        AUTO_FREE char *word = shell_quote(*value);
        buf_printf(script, " %s", word);
    }
    buf_puts(script, " )\n");
}

void script_set_yaml(struct buf *script, const char *variable, const json_t *document)
{
    AUTO_CLEAR(buf) struct buf text = { 0 };
    yaml_write(document, &text);
    script_set(script, variable, buf_text(&text));
}
