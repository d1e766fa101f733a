#include "cmd/convert/task_env.h"

#include <ctype.h>

#include "base/encode.h"
#include "base/pattern.h"
#include "base/text.h"

#define CREDENTIAL_NAME "((^|_)(KEY|PASS|PAT)|TOKEN|SECRET|PASSWORD|PASSWD|APIKEY)$"
#define URL_WITH_PASSWORD "://[^/@:]*:[^/@]+@"
#define KNOWN_TOKEN "^(hf_|gh[pousr]_|github_pat_|glpat-|sk-|nvapi-)[-_A-Za-z0-9]{20,}$"

/* dstack fills in ${{ secrets.NAME }} and ${{ env.NAME }}. */
static bool is_interpolated(const char *value)
{
    return strstr(value, "${{") != NULL;
}

/* Not every doubtful value goes into a Secret, because it would then be masked in the logs. */
static bool is_credential(const char *name, const char *value)
{
    AUTO_FREE char *capitals = xstrdup(name);
    for (char *at = capitals; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return (*value && text_matches_regex(capitals, CREDENTIAL_NAME)) ||
           text_matches_regex(value, URL_WITH_PASSWORD) || text_matches_regex(value, KNOWN_TOKEN);
}

static void add_literal(struct conversion *c, const char *name, const char *value)
{
    json_array_append_new(json_object_get(c->run, "env"),
                          json_pack("{s:s, s:s}", "name", name, "value", value));
}

/* With no `value`, dstack takes it from the user's shell. */
static void add_variable(struct conversion *c, const char *name, const char *value,
                         struct strlist *secret_names)
{
    if (!conversion_has_only(name, ALNUM "_", 1, 253) || isdigit((unsigned char)*name)) {
        conversion_error(c, "env", "a name is letters, digits and _, and starts with no digit");
        return;
    }
    JSON_EACH(earlier, json_object_get(c->run, "env"))
        if (text_equal(json_string_at(earlier, "name"), name))
            conversion_error(c, "env", "%s is set twice", name);
    if (value && !is_interpolated(value) && !is_credential(name, value)) {
        add_literal(c, name, value);
        return;
    }
    strlist_add(secret_names, name);
    json_array_append_new(json_object_get(c->run, "env"),
                          json_pack("{s:s, s:{s:s+, s:s}}", "name", name, "secretKeyRef", "name",
                                    c->name, "-env", "key", name));
}

static void add_assignment(struct conversion *c, const char *text, struct strlist *secret_names)
{
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));
    const char *equals = strchr(text, '=');
    add_variable(c, name, equals ? equals + 1 : NULL, secret_names);
}

static void ask_for_env_secret(struct conversion *c, const struct strlist *names)
{
    AUTO_CLEAR(buf) struct buf command = { 0 };
    buf_printf(&command, "secret generic %s-env", c->name);
    EACH(name, names)
        buf_printf(&command, " --from-literal=%s=\"${%s:?}\"", *name, *name);
    conversion_ask_to_create(c, "env", "set these in your shell, and make the Secret",
                             buf_text(&command));
}

void convert_task_env(struct conversion *c, const json_t *file)
{
    AUTO_CLEAR(strlist) struct strlist secret_names = { 0 };
    json_t *env = conversion_get(file, "env"), *value;
    json_object_set_new(c->run, "env", json_array());
    add_literal(c, "DSTACK_RUN_NAME", c->name);
    if (env && !json_is_array(env) && !json_is_object(env))
        conversion_error(c, "env", "expected a mapping or a list");
    JSON_EACH(item, env) {
        if (json_is_string(item))
            add_assignment(c, json_string_value(item), &secret_names);
        else
            conversion_error(c, "env", "expected NAME or NAME=VALUE in the list");
    }
    const char *name;
    json_object_foreach(env, name, value) {
        AUTO_FREE char *number = json_is_number(value) ? conversion_scalar(value) : NULL;
        if (number || json_is_string(value))
            add_variable(c, name, number ? number : json_string_value(value), &secret_names);
        else
            conversion_error(c, "env", "a value must be a string or a number; quote true or false");
    }
    if (secret_names.len)
        ask_for_env_secret(c, &secret_names);
}

/* As Docker reads an image's name: a first part with a dot or a port is a host. */
static char *registry_of(const char *image)
{
    AUTO_FREE char *first = xstrndup(image, strcspn(image, "/"));
    bool is_host = strchr(image, '/') && (strpbrk(first, ".:") || text_equal(first, "localhost"));
    return shell_quote(is_host ? first : "https://index.docker.io/v1/");
}

void convert_registry_auth(struct conversion *c, const json_t *file)
{
    json_t *auth = conversion_get(file, "registry_auth");
    const char *user = json_string_at(auth, "username");
    if (!auth)
        return;
    if (!user || !conversion_get(auth, "password")) {
        conversion_error(c, "registry_auth", "expected a username and a password");
        return;
    }
    AUTO_FREE char *server = registry_of(text_or(json_string_at(c->run, "image"), ""));
    AUTO_FREE char *user_word =
        is_interpolated(user) ? xstrdup("\"${REGISTRY_USER:?}\"") : shell_quote(user);
    AUTO_FREE char *command =
        xasprintf("secret docker-registry %s-registry --docker-server=%s --docker-username=%s "
                  "--docker-password=\"${REGISTRY_PASSWORD:?}\"",
                  c->name, server, user_word);
    conversion_ask_to_create(c, "registry_auth", "set these in your shell, and make the Secret",
                             command);
    json_object_set_new(c->run, "imagePullSecrets",
                        json_pack("[{s:s+}]", "name", c->name, "-registry"));
}
