#include "backends/common/rank/control.h"

#include "backends/common/rank/commands.h"
#include "backends/common/rank/machine/__main__.py.h"
#include "backends/common/rank/machine/control.sh.h"
#include "backends/common/rank/machine/devices.py.h"
#include "backends/common/rank/machine/enter.sh.h"
#include "backends/common/rank/machine/entry.sh.h"
#include "backends/common/rank/machine/environment.py.h"
#include "backends/common/rank/machine/files.py.h"
#include "backends/common/rank/machine/idle.py.h"
#include "backends/common/rank/machine/notice.py.h"
#include "backends/common/rank/machine/output.py.h"
#include "backends/common/rank/machine/peers.py.h"
#include "backends/common/rank/machine/processes.py.h"
#include "backends/common/rank/machine/rank_spec.py.h"
#include "backends/common/rank/machine/sandbox.py.h"
#include "backends/common/rank/machine/ssh.sh.h"
#include "backends/common/rank/machine/supervisor.py.h"
#include "backends/common/rank/machine/volumes.py.h"
#include "backends/common/rank/machine/workspace.py.h"
#include "backends/common/userdata/steps/docker.sh.h"
#include "backends/common/userdata/steps/tools.sh.h"
#include "base/abridge.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"

#define QUOTED_HEAD_BYTES 60
#define MAX_QUOTED_BYTES 300

static const struct {
    const char *name, *text;
} program[] = {
    { "program/__main__.py", __main___py },
    { "program/devices.py", devices_py },
    { "program/enter.sh", enter_sh },
    { "program/entry.sh", entry_sh },
    { "program/environment.py", environment_py },
    { "program/files.py", files_py },
    { "program/idle.py", idle_py },
    { "program/notice.py", notice_py },
    { "program/output.py", output_py },
    { "program/peers.py", peers_py },
    { "program/processes.py", processes_py },
    { "program/rank_spec.py", rank_spec_py },
    { "program/sandbox.py", sandbox_py },
    { "program/ssh.sh", ssh_sh },
    { "program/supervisor.py", supervisor_py },
    { "program/volumes.py", volumes_py },
    { "program/workspace.py", workspace_py },
};

static void put_word(struct buf *script, const char *text)
{
    AUTO_SECRET char *quoted = shell_quote(text);
    buf_putc(script, ' ');
    buf_puts(script, quoted);
}

static void put_file(struct buf *script, const char *name, const char *text)
{
    buf_puts(script, "printf %s");
    put_word(script, text);
    buf_printf(script, " >%s || return\n", name);
}

/* A rank keeps its own copy of all this, so an upgrade of the controller does not change it. */
static void put_files(struct buf *script, const char *functions, const json_t *spec)
{
    AUTO_FREE char *control = xasprintf("%s%smain \"$@\"\n", docker_sh, functions);
    AUTO_SECRET char *spec_text = json_text(spec);
    buf_printf(script, "private_tmp=%s\nwrite_files() {\n",
               json_bool_at(spec, "privateTmp", false) ? "true" : "false");
    put_file(script, "control", control);
    put_file(script, "spec.json", spec_text);
    for (size_t i = 0; i < ARRAY_LEN(program); i++)
        put_file(script, program[i].name, program[i].text);
    buf_puts(script, "}\n");
}

/*
 * Runs a verb, and gives the rest of the line that starts with `label`. An exit status would prove
 * nothing, since a login may be forced to run something else.
 */
static MUST_CHECK int run_verb(struct rank_link *link, const json_t *spec,
                               const struct strlist *words, const char *label, char **out,
                               struct err *err)
{
    AUTO_FREE char *functions = xasprintf(
        "supervision=%s\n%s%s", link->directory ? "process" : "systemd", tools_sh, control_sh);
    /* In braces, so that bash runs nothing of a text that has arrived only in part. */
    AUTO_CLEAR(buf) struct buf script = { 0 };
    buf_printf(&script, "{\n%s", functions);
    if (spec)
        put_files(&script, functions, spec);
    AUTO_FREE char *base = rank_base(link->directory);
    buf_puts(&script, "main");
    put_word(&script, base);
    EACH(word, words)
        put_word(&script, *word);
    buf_puts(&script, "\n}\n");

    AUTO_CLEAR(buf) struct buf output = { .limit = RANK_MAX_OUTPUT_BYTES };
    if (link->methods->run(link, buf_text(&script), &output, err) < 0)
        return -1;
    const char *found = strstr(buf_text(&output), label);
    const char *end = found ? strchr(found, '\n') : NULL;
    if (end) {
        found += strlen(label);
        *out = xstrndup(found, (size_t)(end - found));
        return 0;
    }
    AUTO_FREE char *said = text_trimmed(buf_text(&output));
    text_make_printable(said);
    text_abridge(said, QUOTED_HEAD_BYTES, MAX_QUOTED_BYTES);
    return err_set(err, ERR_UNKNOWN, "%s: %s", words->items[0], text_or(said, "no answer"));
}

int rank_call(struct rank_link *link, const struct rank_call *call, struct rank_report **out,
              struct err *err)
{
    static const char *const verbs[] = {
        [RANK_INSPECT] = "status",
        [RANK_INSTALL] = "install",
        [RANK_REQUEST] = "request",
        [RANK_REMOVE] = "remove",
    };
    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    strlist_add(&words, verbs[call->verb]);
    strlist_add(&words, text_or(call->claim, ""));
    if (call->verb == RANK_REQUEST)
        strlist_add(&words, call->request);
    if (call->verb == RANK_INSTALL) {
        strlist_addf(&words, "%d", (int)json_int_at(call->spec, "rank", 0));
        strlist_add(&words, call->run_uid);
    }
    AUTO_FREE char *line = NULL;
    if (run_verb(link, call->spec, &words, "gpufleet-rank=", &line, err) < 0)
        return -1;
    return rank_report_parse(line, out, err);
}

int rank_fetch_log(struct rank_link *link, const char *claim, size_t max_bytes, char **out,
                   struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist words = { 0 };
    strlist_add(&words, "keep");
    strlist_add(&words, claim);
    strlist_addf(&words, "%zu", max_bytes);
    AUTO_FREE char *encoded = NULL;
    AUTO_CLEAR(buf) struct buf packed = { .limit = max_bytes };
    if (run_verb(link, NULL, &words, "gpufleet-log=", &encoded, err) < 0 ||
        base64_decode(encoded, &packed, err) < 0)
        return -1;
    if (packed.overflowed)
        return err_set(err, ERR_UNKNOWN, "the machine sent more output than it was asked for");
    *out = base64_encode(packed.data, packed.len);
    return 0;
}

int rank_await(struct rank_link *link, const struct rank_report *report, int *fd, struct err *err)
{
    struct rank_address address = { report->claim, link->directory };
    AUTO_FREE char *seen = shell_quote(report->line);
    AUTO_FREE char *line = rank_control_command(&address, "await", seen);
    return link->methods->listen(link, line, fd, err);
}

int rank_confirm(struct rank_link *link, int *fd, struct err *err)
{
    return link->methods->ping(link, fd, err);
}
