/* Logins to the fake cloud's machines, linked in place of SSH so that no scenario opens a socket.
 */
#include "backends/common/configure/apply.h"
#include "backends/common/configure/versions.h"
#include "backends/common/sshclient/exec.h"
#include "backends/common/sshclient/health.h"
#include "base/text.h"
#include "tests/sim/disks.h"
#include "tests/sim/world/chance.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(health_check) __wrap_health_check;
__typeof__(ssh_open) __wrap_ssh_open;
__typeof__(ssh_exec_read) __wrap_ssh_exec_read;
__typeof__(ssh_host_key) __wrap_ssh_host_key;
__typeof__(configure_apply) __wrap_configure_apply;
__typeof__(configure_ask_client_address) __wrap_configure_ask_client_address;
__typeof__(configure_ask_versions) __wrap_configure_ask_versions;

int __wrap_health_check(const struct health_request *request, struct health_report *out,
                        struct err *err)
{
    (void)request;
    (void)err;
    *out = (struct health_report){ .healthy = true };
    if (fake_cloud.fault_rates.setup_hangs)
        *out = (struct health_report){ .startup = STARTUP_SETUP_RUNNING,
                                       .output = xstrdup("Setup: start-up is still running") };
    return 0;
}

int __wrap_ssh_open(const struct ssh_login *login, struct ssh_session **out, struct err *err)
{
    (void)login;
    *out = NULL;
    return fake_cloud.fault_rates.logins_fail ||
                   chance_percent(fake_cloud.fault_rates.failure_percent)
               ? err_set(err, ERR_RETRY, "ssh: no answer")
               : 0;
}

/* A fake machine holds nothing in memory, so `sync` has no effect. */
int __wrap_ssh_exec_read(const struct ssh_login *login, const struct ssh_command *command,
                         char **output, struct err *err)
{
    if (output)
        *output = NULL;
    if (fake_cloud.fault_rates.flushes_hang) {
        clock_sleep_ms(command->timeout_ms);
        return err_set(err, ERR_RETRY, "the command took too long");
    }
    struct ssh_session *session;
    return __wrap_ssh_open(login, &session, err);
}

const char *__wrap_ssh_host_key(const struct ssh_session *session)
{
    (void)session;
    return NULL;
}

int __wrap_configure_ask_client_address(struct ssh_session *session, char **address,
                                        struct err *err)
{
    (void)session;
    (void)err;
    *address = NULL;
    return 0;
}

int __wrap_configure_ask_versions(struct ssh_session *session, char **record, struct err *err)
{
    (void)session;
    (void)err;
    *record = xstrdup("");
    return 0;
}

/* Of a script, only the growth of a file system has any effect. */
int __wrap_configure_apply(struct ssh_session *session, const char *machine_name,
                           const char *script, struct err *err)
{
    (void)session;
    bool has_run = false;
    EACH(vm, &fake_cloud.vms) {
        if (!text_equal((*vm)->name, machine_name) || !vm_exists(*vm) ||
            vm_state(*vm) != MACHINE_RUNNING)
            continue;
        struct data_disk *disk = data_disk_of(*vm);
        if (disk && strstr(script, "\ngrow_volume "))
            disk->file_system_gib = disk->size_gib;
        has_run = true;
    }
    return has_run ? 0 : err_set(err, ERR_RETRY, "ssh: the machine does not run");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
