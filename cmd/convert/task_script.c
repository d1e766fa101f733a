#include "cmd/convert/task_script.h"

#include "base/encode.h"
#include "base/text.h"

#define DEFAULT_PYTHON "3.12"
#define ACTIVATE ". /dstack/venv/bin/activate"
/* In any shell. Unlike a plain sleep, it survives `pkill sleep`. */
#define STAY_UP "exec sh -c 'while :; do sleep 86400; done'"

static const char variables[] =
    "export DSTACK_NODES_NUM=\"$GPUFLEET_NODES\" DSTACK_NODE_RANK=\"$GPUFLEET_NODE_RANK\"\n"
    "export DSTACK_GPUS_NUM=\"$GPUFLEET_GPUS\" DSTACK_GPUS_PER_NODE=\"$GPUFLEET_GPUS_PER_NODE\"\n"
    "export DSTACK_MASTER_NODE_IP=\"$GPUFLEET_MASTER_ADDR\" "
    "DSTACK_MPI_HOSTFILE=\"$GPUFLEET_HOSTFILE\"\n"
    "export DSTACK_NODES_IPS=\"$(printf '%s\\n' $GPUFLEET_NODE_ADDRS)\"\n";

/* dstack joins commands with &&, in a shell that otherwise goes on after an error. */
static const char dstack_shell_options[] = "set +e; [ -z \"$BASH\" ] || set +o pipefail\n";

void convert_image(struct conversion *c, const json_t *file)
{
    json_t *image = conversion_get(file, "image");
    bool nvcc = json_bool_at(file, "nvcc", false);
    if (image && text_is_empty(json_string_value(image)))
        conversion_error(c, "image", "expected the name of an image");
    if (image && (nvcc || conversion_get(file, "python")))
        conversion_error(c, "image", "it cannot be used with python or nvcc");
    json_object_set_new(c->run, "image",
                        image ? json_incref(image)
                              : json_sprintf(DSTACK_IMAGE, nvcc ? "devel" : "base"));
}

static void add_virtual_environment(struct conversion *c, const json_t *file, struct buf *script)
{
    AUTO_FREE char *written = conversion_scalar(conversion_get(file, "python"));
    /* YAML reads 3.10 as a number. */
    const char *version = text_equal(written, "3.1") ? "3.10" : text_or(written, DEFAULT_PYTHON);
    if (!conversion_is_one_of(version, "3.9 3.10 3.11 3.12 3.13 3.14"))
        conversion_error(c, "python", "expected a version from 3.9 to 3.14");
    buf_printf(script, "uv venv -q --seed -p %s /dstack/venv\n" ACTIVATE "\n", version);
}

static void check_references(struct conversion *c, const char *path, char *command)
{
    static const char *const ids[] = { "DSTACK_RUN_ID", "DSTACK_JOB_ID", "DSTACK_REPO_ID" };
    for (size_t i = 0; i < ARRAY_LEN(ids); i++)
        if (strstr(command, ids[i]))
            conversion_warn(c, path, "%s is not set; use DSTACK_RUN_NAME", ids[i]);

    static const char arguments[] = "${{ run.args }}";
    for (char *at; (at = strstr(command, arguments));) {
        memmove(at, at + strlen(arguments), strlen(at + strlen(arguments)) + 1);
        conversion_warn(c, path, "%s is left out; write the arguments into the command", arguments);
    }
    if (strstr(command, "${{"))
        conversion_error(c, path, "a Run does not fill in ${{ ... }}; use `env`");
}

static void read_commands(struct conversion *c, const json_t *file, const char *path,
                          struct strlist *out)
{
    json_t *list = conversion_get(file, path);
    if (list && !json_is_array(list))
        conversion_error(c, path, "expected a list of commands");
    JSON_EACH(item, list) {
        if (!json_is_string(item)) {
            conversion_error(c, path, "item %zu is not a string; quote it", item_at + 1);
            continue;
        }
        AUTO_FREE char *command = text_trimmed(json_string_value(item));
        check_references(c, path, command);
        if (*command)
            strlist_add(out, command);
    }
}

static char *join_commands(const struct strlist *commands)
{
    AUTO_CLEAR(strlist) struct strlist parts = { 0 };
    /* In a group, a command may end in &, a comment or a here document. */
    EACH(command, commands) {
        if (strpbrk(*command, "\n#") || text_ends_with(*command, "&") ||
            text_ends_with(*command, ";"))
            strlist_addf(&parts, "{\n%s\n}", *command);
        else
            strlist_add(&parts, *command);
    }
    return strlist_join(&parts, " &&\n");
}

/* dstack only splits an entrypoint into words. A shell does the same, unless it finds more. */
static bool is_plain_words(const char *text)
{
    char quote = 0;
    for (const char *at = text; *at; at++) {
        if (*at == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *at))
            quote = *at;
        else if (quote != '\'' && strchr(quote ? "$`\\" : "$`\\;&|<>()*?[{~#\n", *at))
            return false;
    }
    return !quote;
}

/* The commands are then the entrypoint's arguments. */
static void add_entrypoint(struct conversion *c, const char *entrypoint,
                           const struct strlist *commands, struct buf *script)
{
    if (!is_plain_words(entrypoint))
        conversion_error(c, "entrypoint", "a shell would interpret it; move it into `commands`");
    buf_printf(script, "exec %s", entrypoint);
    EACH(command, commands) {
        AUTO_FREE char *word = shell_quote(*command);
        buf_printf(script, " %s", word);
    }
    buf_putc(script, '\n');
}

static void add_shell_commands(const json_t *file, const struct strlist *commands,
                               struct buf *script)
{
    const char *shell = text_or(json_string_at(file, "shell"), "sh");
    AUTO_FREE char *joined = join_commands(commands);
    if (conversion_is_one_of(shell, "sh bash /bin/sh /bin/bash")) {
        buf_printf(script, "%s%s\n", dstack_shell_options, joined);
        return;
    }
    AUTO_FREE char *shell_word = shell_quote(shell), *joined_word = shell_quote(joined);
    buf_printf(script, "exec %s -c %s\n", shell_word, joined_word);
}

void convert_commands(struct conversion *c, const json_t *file, const struct strlist *steps)
{
    bool is_task = text_equal(json_string_at(file, "type"), "task");
    const char *entrypoint = json_string_at(file, "entrypoint");
    AUTO_CLEAR(strlist) struct strlist commands = { 0 };
    read_commands(c, file, is_task ? "commands" : "init", &commands);
    if (is_task && !commands.len && !entrypoint && !conversion_get(file, "groups"))
        conversion_error(c, "commands", "give one; a Run does not start its image's own command");
    if (!is_task && !commands.len && !steps->len && !conversion_get(file, "python"))
        return;

    AUTO_CLEAR(buf) struct buf script = { 0 };
    buf_puts(&script, variables);
    EACH(step, steps)
        buf_printf(&script, "%s\n", *step);
    if (!conversion_get(file, "image") && !entrypoint) {
        add_virtual_environment(c, file, &script);
        if (!is_task)
            buf_puts(&script, "echo '" ACTIVATE "' >>~/.bashrc\n");
    }
    if (!is_task)
        strlist_add(&commands, STAY_UP);
    if (entrypoint)
        add_entrypoint(c, entrypoint, &commands, &script);
    else
        add_shell_commands(file, &commands, &script);
    json_set_text(c->run, "command", buf_text(&script));
}
