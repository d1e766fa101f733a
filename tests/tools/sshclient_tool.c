/* Calls backends/remote: one JSON request on standard input, one JSON answer on standard output. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/common/configure/access.h"
#include "backends/common/configure/apply.h"
#include "backends/common/sshclient/authorized_key.h"
#include "backends/common/sshclient/health.h"
#include "backends/common/sshclient/key.h"
#include "backends/common/sshclient/session.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

static const struct driver driver = { .name = "test", .ssh_user = "root" };

static struct cloud cloud_of(json_t *request)
{
    return (struct cloud){
        .driver = &driver,
        .settings = request,
        .ssh_private_key = (char *)json_string_at(request, "key"),
    };
}

static int generate(json_t *request, json_t *answer, struct err *err)
{
    (void)request, (void)err;
    AUTO_SECRET char *key = ssh_key_generate();
    json_set_text(answer, "key", key);
    return 0;
}

static int derive_public(json_t *request, json_t *answer, struct err *err)
{
    AUTO_FREE char *public_key = NULL;
    if (ssh_key_public(json_string_at(request, "key"), &public_key, err) < 0)
        return -1;
    json_set_text(answer, "public", public_key);
    return 0;
}

static int check_public(json_t *request, json_t *answer, struct err *err)
{
    AUTO_FREE char *clean = NULL;
    AUTO_FREE char *fingerprint = NULL;
    if (ssh_key_check_public(json_string_at(request, "line"), &clean, err) < 0 ||
        ssh_key_fingerprint_md5(clean, &fingerprint, err) < 0)
        return -1;
    json_set_text(answer, "clean", clean);
    json_set_text(answer, "md5", fingerprint);
    return 0;
}

static int check_authorized(json_t *request, json_t *answer, struct err *err)
{
    AUTO_FREE char *clean = NULL;
    if (ssh_authorized_key_check(json_string_at(request, "line"), &clean, err) < 0)
        return -1;
    json_set_text(answer, "clean", clean);
    return 0;
}

static int run_one(struct ssh_session *session, const json_t *item, json_t *results,
                   struct err *err)
{
    struct ssh_command command = {
        .line = json_string_at(item, "line"),
        .as_root = json_bool_at(item, "as_root", false),
        .input = json_string_at(item, "input"),
        .input_len = json_string_length(json_at(item, "input")),
        .timeout_ms = json_int_at(item, "timeout_ms", 0),
        .output_limit = (size_t)json_int_at(item, "output_limit", 0),
    };
    AUTO_CLEAR(ssh_result) struct ssh_result result = { 0 };
    if (ssh_run(session, &command, &result, err) < 0)
        return -1;
    json_array_append_new(results,
                          json_pack("{s:i, s:s, s:s, s:b}", "status", result.status, "output",
                                    buf_text(&result.output), "errors", buf_text(&result.errors),
                                    "cut", result.output.overflowed));
    return 0;
}

/* Gives, for each ping, whether the command is still listened to. */
static int listen_to_one(struct ssh_session *session, const json_t *item, json_t *results,
                         struct err *err)
{
    int fd;
    if (ssh_listen(session, json_string_at(item, "line"), &fd, err) < 0)
        return -1;
    for (int64_t left = json_int_at(item, "pings", 0); left > 0; left--) {
        if (ssh_ping_listener(session, &fd, err) < 0)
            return -1;
        json_array_append_new(results, json_boolean(fd >= 0));
    }
    return 0;
}

static int run(json_t *request, json_t *answer, struct err *err)
{
    struct cloud cloud = cloud_of(request);
    struct ssh_login login =
        ssh_login_to_host(&cloud, ssh_host_from_json(json_at(request, "host")));
    login.timeout_ms = json_int_at(request, "timeout_ms", 0);
    AUTO(ssh_session) struct ssh_session *session = NULL;
    if (ssh_open(&login, &session, err) < 0)
        return -1;

    json_set_text(answer, "host_key", ssh_host_key(session));
    json_object_set_new(answer, "results", json_array());
    JSON_EACH(item, json_at(request, "commands"))
        if ((json_at(item, "pings") ? listen_to_one : run_one)(session, item,
                                                               json_at(answer, "results"), err) < 0)
            return -1;
    return 0;
}

static int health(json_t *request, json_t *answer, struct err *err)
{
    struct cloud cloud = cloud_of(request);
    struct ssh_host host = ssh_host_from_json(json_at(request, "host"));
    struct machine machine = {
        .name = (char *)json_string_at(request, "name"),
        .public_address = (char *)host.address,
        .private_address = (char *)json_string_at(request, "host.privateAddress"),
        .ssh_user = host.user,
        .ssh_port = host.port,
    };
    const char *checks = json_string_at(request, "checks");
    struct health_request asked = {
        .cloud = &cloud,
        .machine = &machine,
        .host_key = host.host_key,
        .checks = (text_contains_nocase(checks, "Setup") ? CHECK_SETUP : 0) |
                  (text_contains_nocase(checks, "GPU") ? CHECK_GPU : 0) |
                  (text_contains_nocase(checks, "Fabric") ? CHECK_FABRIC : 0),
        .hardware = hardware_from_json(json_at(request, "hardware")),
    };
    AUTO_CLEAR(health_report) struct health_report report = { 0 };
    if (health_check(&asked, &report, err) < 0)
        return -1;
    json_object_set_new(answer, "healthy", json_boolean(report.healthy));
    json_set_text(answer, "output", report.output);
    json_set_text(answer, "host_key", report.host_key);
    return 0;
}

/* Applies `keys`, or else `ingress`. */
static int configure(json_t *request, json_t *answer, struct err *err)
{
    AUTO_CLEAR(strlist) struct strlist keys = { 0 };
    json_strings_at(request, "keys", &keys);
    struct machine_ingress ingress = { .private_ranges =
                                           json_string_at(request, "private_ranges") };
    JSON_EACH(rule, json_at(request, "ingress"))
        *PUSH(&ingress.rules) =
            (struct ingress_rule){ json_string_at(rule, "0"), (int)json_int_at(rule, "1", 0),
                                   (int)json_int_at(rule, "2", 0), json_string_at(rule, "3") };
    AUTO_FREE char *script =
        keys.len ? configure_keys_script(&keys, json_bool_at(request, "restores_keys", false))
                 : configure_ingress_script(&(struct ingress_change){ .ingress = ingress });
    free(ingress.rules.items);

    struct cloud cloud = cloud_of(request);
    struct ssh_login login =
        ssh_login_to_host(&cloud, ssh_host_from_json(json_at(request, "host")));
    AUTO(ssh_session) struct ssh_session *session = NULL;
    if (ssh_open(&login, &session, err) < 0 ||
        configure_apply(session, json_string_at(request, "name"), script, err) < 0)
        return -1;
    return json_object_set_new(answer, "applied", json_true());
}

static int dispatch(const char *name, json_t *answer, struct err *err)
{
    static const struct {
        const char *name;
        int (*call)(json_t *request, json_t *answer, struct err *err);
    } calls[] = {
        { "generate", generate },   { "public", derive_public },
        { "check", check_public },  { "run", run },
        { "health", health },       { "authorized", check_authorized },
        { "configure", configure },
    };
    AUTO_CLEAR(buf) struct buf input = { 0 };
    json_auto_t *request = NULL;
    if (file_read("-", &input, err) < 0 ||
        json_parse(buf_text(&input), input.len, &request, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        if (text_equal(name, calls[i].name))
            return calls[i].call(request, answer, err);
    return err_set(err, ERR_INVALID,
                   "usage: remote_tool generate|public|check|authorized|run|health|configure");
}

static int count_open_files(void)
{
    int count = 0;
    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int main(int argc, char **argv)
{
    struct err err;
    json_auto_t *answer = json_object();
    int open_files = count_open_files();
    if (dispatch(argc > 1 ? argv[1] : NULL, answer, &err) < 0) {
        json_set_text(answer, "kind", err_kind_name(err.kind));
        json_set_text(answer, "error", err.text);
    }
    if (count_open_files() != open_files)
        fputs("a file descriptor was leaked\n", stderr);
    return json_dumpf(answer, stdout, 0) == 0 ? 0 : 1;
}
