#include "backends/remote/health.h"

#include <stdlib.h>

#include "backends/remote/checks.sh.h"
#include "backends/remote/session.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/text.h"

#define CHECKS_TIMEOUT_MS (2 * MINUTE_MS)
#define REPORT_LIMIT 4096

/*
 * A login may print anything first, such as a greeting, or may run something else altogether. Only
 * what comes between these two lines is a verdict.
 */
#define REPORT_BEGIN "--- gpufleet checks ---"
#define REPORT_END "--- end of gpufleet checks ---"

static void add_gpu_check(const struct gpu *gpu, struct buf *script)
{
    if (gpu->count > 0 && gpu->vendor == VENDOR_NVIDIA)
        buf_printf(script, "check GPU check_nvidia %d\n", gpu->count);
    else if (gpu->count > 0 && gpu->vendor == VENDOR_AMD)
        buf_printf(script, "check GPU check_amd %d\n", gpu->count);
    else if (gpu->count > 0)
        buf_puts(script, "check GPU unhealthy 'only NVIDIA and AMD GPUs can be checked: remove GPU "
                         "from health.checks'\n");
}

static void add_fabric_check(const struct hardware *hardware, struct buf *script)
{
    static const struct {
        const char *call;
        int usual_ports;
    } checks[] = {
        [FABRIC_INFINIBAND] = { "check_rdma InfiniBand", 1 },
        [FABRIC_ROCE] = { "check_rdma Ethernet", 1 },
        [FABRIC_EFA] = { "check_efa", 1 },
        [FABRIC_TCPX] = { "check_tcpx /var/lib/tcpx", 4 },
        [FABRIC_TCPXO] = { "check_tcpx /var/lib/tcpxo", 8 },
    };
    if (hardware->fabric != FABRIC_NONE)
        buf_printf(script, "check Fabric %s %d\n", checks[hardware->fabric].call,
                   hardware->fabric_ports ?: checks[hardware->fabric].usual_ports);
}

static char *write_script(const struct health_request *request)
{
    struct buf script = { 0 };
    buf_puts(&script, checks_sh);
    buf_puts(&script, "echo '" REPORT_BEGIN "'\n");
    if (request->checks & CHECK_SETUP) {
        AUTO_FREE char *name = shell_quote(text_or(request->machine->name, ""));
        buf_printf(&script, "check Setup check_setup %s\n", name);
    }
    if (request->checks & CHECK_GPU)
        add_gpu_check(&request->hardware.gpu, &script);
    if (request->checks & CHECK_FABRIC)
        add_fabric_check(&request->hardware, &script);
    buf_puts(&script, "echo '" REPORT_END "'\n");
    return buf_take(&script);
}

/* The findings as one line of valid UTF-8, which is empty if there are none. */
static int read_findings(const struct ssh_result *result, char **findings, struct err *err)
{
    const char *begin = strstr(buf_text(&result->output), REPORT_BEGIN "\n");
    const char *end = begin ? strstr(begin, REPORT_END "\n") : NULL;
    if (!begin || (!end && !result->output.overflowed))
        return err_set(err, ERR_RETRY, "the checks did not run (exit status %d): %s",
                       result->status,
                       text_or(buf_text(&result->errors), buf_text(&result->output)));

    begin += strlen(REPORT_BEGIN "\n");
    size_t len = end ? (size_t)(end - begin) : strlen(begin);
    AUTO_FREE char *text = xstrndup(begin, len < REPORT_LIMIT ? len : REPORT_LIMIT);
    text_make_printable(text);
    *findings = text_trimmed(text);
    return 0;
}

int health_check(const struct health_request *request, struct health_report *out, struct err *err)
{
    struct ssh_login login =
        ssh_login_to_machine(request->cloud, request->machine, request->host_key);
    AUTO(ssh_session) struct ssh_session *session = NULL;
    if (ssh_open(&login, &session, err) < 0)
        return -1;

    AUTO_FREE char *script = write_script(request);
    struct ssh_command command = {
        .line = "bash -s",
        .input = script,
        .input_len = strlen(script),
        .timeout_ms = CHECKS_TIMEOUT_MS,
    };
    AUTO_CLEAR(ssh_result) struct ssh_result result = { 0 };
    AUTO_FREE char *findings = NULL;
    if (ssh_run(session, &command, &result, err) < 0 || read_findings(&result, &findings, err) < 0)
        return -1;

    bool healthy = text_is_empty(findings);
    *out = (struct health_report){
        .healthy = healthy,
        .output = healthy ? NULL : TAKE(findings),
        .host_key = xstrdup(ssh_host_key(session)),
    };
    return 0;
}

void health_report_clear(struct health_report *report)
{
    free(report->output);
    free(report->host_key);
    *report = (struct health_report){ 0 };
}
