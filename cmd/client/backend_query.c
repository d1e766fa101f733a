#include "cmd/client/backend_query.h"

#include <stdlib.h>

#include "backends/common/sshclient/key.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cmd/cli/warn.h"
#include "http/http.h"
#include "reconcilers/account/connection.h"
#include "reconcilers/api/names.h"
#include "runtime/parallel.h"
#include "runtime/thread.h"
#include "runtime/wait.h"

struct query_deadline {
    struct latch done;
    int64_t timeout_ms;
    atomic_bool is_exceeded;
};

struct query_job {
    const struct backend_query *query;
    const struct policy *policy;
    const struct query_deadline *deadline;
    struct account account;
    struct err failure;
};

/* These messages name the controller's flags. Say that this command needs the flag too. */
static int config_error(const struct conditions *problem, struct err *err)
{
    bool names_a_flag = strstr(problem->message, "--allow-endpoint") ||
                        strstr(problem->message, "--ambient-credentials");
    return err_set(err, ERR_INVALID, "%s%s", problem->message,
                   names_a_flag ? " (this command takes the same flag)" : "");
}

static MUST_CHECK int read_credentials(struct secret_lookup lookup, const struct backend *backend,
                                       json_t **out, struct err *err)
{
    if (!backend->secret_name || !backend->driver->secret_keys)
        return 0;
    AUTO(secret) struct secret *secret = NULL;
    if (secret_lookup_get(lookup, &backend->object, backend->secret_name, &secret, err) < 0)
        return -1;
    json_auto_t *values = secret_trimmed_values(secret);
    AUTO_CLEAR(conditions) struct conditions problem = { 0 };
    if (!connection_has_keys(backend, values, &problem))
        return config_error(&problem, err);
    *out = TAKE(values);
    return 0;
}

static MUST_CHECK int connect_account(struct query_job *job, struct err *err)
{
    const struct backend *backend = job->account.backend;
    struct secret_lookup lookup = job->query->lookup;
    AUTO_CLEAR(conditions) struct conditions problem = { 0 };
    json_auto_t *credentials = NULL;
    if (!connection_is_allowed(backend, job->policy, &problem))
        return config_error(&problem, err);
    if (read_credentials(lookup, backend, &credentials, err) < 0)
        return -1;

    /* A driver without a cloud API logs in to its hosts, and so needs the SSH key. */
    AUTO_SECRET char *private_key = NULL;
    AUTO_FREE char *public_key = NULL;
    if (backend->driver->named_hosts && !backend->driver->secret_keys &&
        (secret_lookup_ssh_key(lookup, backend, &private_key, err) < 0 ||
         ssh_key_public(private_key, &public_key, err) < 0))
        return -1;
    /* If the key is not generated yet, or this user cannot read it, assume that it is valid. */
    struct err ignored;
    if (!private_key && job->query->reads_ssh_keys)
        IGNORE_FAILURE(secret_lookup_ssh_key(lookup, backend, &private_key, &ignored));

    struct cloud_options options = connection_options(backend, job->policy);
    options.credentials = credentials;
    options.ssh_private_key = private_key;
    options.ssh_public_key = public_key;
    AUTO(cloud) struct cloud *cloud = cloud_new(&options);
    if (!connection_is_valid(cloud, job->policy, &problem))
        return config_error(&problem, err);
    job->account.cloud = TAKE(cloud);
    return 0;
}

static void clear_resources(void *listing)
{
    cloud_resource_list_clear(&((struct resource_listing *)listing)->resources);
}

static MUST_CHECK int list_resources(struct account *account, struct err *err)
{
    struct cloud *c = account->cloud;
    account->resource_listing = shared_new(sizeof(struct resource_listing), clear_resources);
    EACH(region, &account->inventory->listed_regions)
        if (c->driver->list_resources(c, *region, &account->resource_listing->resources, err) < 0)
            return err_wrap(err, "list volumes");
    return 0;
}

/* Fills in status.firstListing, as the controller would when it first saw this Backend. */
static void assume_first_listing(const struct account *account)
{
    struct backend *backend = account->backend;
    backend->was_listed_whole |= account->inventory->is_complete;
    if (backend->was_listed)
        return;
    json_t *attempts = json_array();
    EACH(listed, &account->inventory->machines)
        json_array_append_new(attempts, json_string(strrchr(listed->machine.name, '-') + 1));
    if (!backend->reported.status)
        backend->reported.status = json_object();
    json_object_set_new(backend->reported.status, "firstListing",
                        json_pack("{s:s, s:o}", "time", timestamp_format(clock_wall_ms()).text,
                                  "attempts", attempts));
    backend->was_listed = true;
}

static MUST_CHECK int list_machines(const struct backend_query *query, struct account *account,
                                    struct err *err)
{
    const struct backend *backend = account->backend;
    AUTO_FREE char *identity = NULL;
    if (backend->driver->identify(account->cloud, &identity, err) < 0)
        return -1;
    text_make_printable(identity);
    if (backend->account && !text_equal(identity, backend->account) &&
        (json_int_at(backend->reported.status, "instances", 0) > 0 ||
         backend->unmanaged_machines.len))
        return err_set(err, ERR_CONFLICT,
                       REASON_ACCOUNT_CHANGED
                       ": its machines are in the account %s, but these "
                       "settings are for %s; add another Backend for that account",
                       backend->account, identity);

    if (inventory_take(account->cloud, &(struct strlist){ 0 }, &account->inventory, err) < 0)
        return -1;
    assume_first_listing(account);
    bool has_volumes = backend->driver->traits.volumes && backend->driver->list_resources;
    return query->lists_resources && has_volumes ? list_resources(account, err) : 0;
}

static void query_backend(void *item)
{
    struct query_job *job = item;
    struct account *account = &job->account;
    struct err *err = &job->failure;
    if (!account->cloud)
        return;

    account->is_reachable =
        (!job->query->lists_machines || list_machines(job->query, account, err) == 0) &&
        price_list_fetch(account->backend, account->cloud, job->policy, NULL, &account->price_list,
                         err) == 0;
    account->is_usable = account->is_reachable && !account->backend->object.deleted_wall_ms;
    if (!account->is_reachable && job->deadline->is_exceeded)
        err_format(err, ERR_RETRY, "no answer within %s; see --timeout",
                   duration_format(job->deadline->timeout_ms).text);
}

static void *abort_at_deadline(void *context)
{
    struct query_deadline *deadline = context;
    if (!latch_wait(&deadline->done, deadline->timeout_ms)) {
        deadline->is_exceeded = true;
        cloud_abort_waits();
        http_abort_all();
    }
    return NULL;
}

static void query_all(struct query_job *jobs, size_t count, struct query_deadline *deadline)
{
    latch_init(&deadline->done);
    pthread_t timer;
    struct err ignored;
    bool is_timed = thread_start(&timer, "deadline", abort_at_deadline, deadline, &ignored) == 0;
    parallel_each(&(struct parallel_work){
        .items = jobs, .count = count, .item_size = sizeof(*jobs), .run = query_backend });
    latch_raise(&deadline->done);
    if (is_timed)
        pthread_join(timer, NULL);
    latch_clear(&deadline->done);
}

static void print_warnings(const struct query_job *job)
{
    const struct account *account = &job->account;
    const char *key = account->backend->object.key;
    if (!account->is_reachable) {
        warn_user("Backend %s is left out: %s", key, job->failure.text);
        return;
    }
    EACH(warning, &account->price_list->warnings)
        warn_user("Backend %s: %s", key, *warning);
    if (account->inventory && account->inventory->region_warning)
        warn_user("Backend %s: %s", key, account->inventory->region_warning);
}

void backend_query_run(const struct backend_query *query, const struct kube_object_list *backends,
                       struct account_list *out)
{
    struct policy policy = {
        .owner = text_or(query->owner, "none"),
        .allowed_endpoints = *args_list(query->args, "allow-endpoint"),
        .ambient_namespaces = *args_list(query->args, "ambient-credentials"),
        .enable_local = true, /* nothing is run */
    };
    struct query_deadline deadline = { .timeout_ms = MINUTE_MS };
    const char *timeout = args_text(query->args, "timeout");
    struct err already_validated;
    if (timeout)
        IGNORE_FAILURE(duration_parse(timeout, &deadline.timeout_ms, &already_validated));

    AUTO_FREE struct query_job *jobs = xcalloc(backends->len, sizeof(*jobs));
    for (size_t i = 0; i < backends->len; i++) {
        jobs[i] = (struct query_job){ query, &policy, &deadline,
                                      .account.backend = kube_object_ref(backends->items[i]) };
        /* A failure is stored in the job, and query_backend then skips that job. */
        IGNORE_FAILURE(connect_account(&jobs[i], &jobs[i].failure));
    }
    query_all(jobs, backends->len, &deadline);
    for (size_t i = 0; i < backends->len; i++) {
        print_warnings(&jobs[i]);
        *PUSH(out) = jobs[i].account;
    }
}
