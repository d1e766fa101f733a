#include "cmd/inquiry.h"

#include <stdlib.h>

#include "backends/remote/key.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "cmd/warn.h"
#include "http/http.h"
#include "reconcilers/api/names.h"
#include "reconcilers/backend/connection.h"
#include "runtime/parallel.h"
#include "runtime/thread.h"
#include "runtime/wait.h"

struct deadline {
    struct latch done;
    int64_t timeout_ms;
    atomic_bool has_passed;
};

struct question {
    const struct inquiry *inquiry;
    const struct policy *policy;
    const struct deadline *deadline;
    struct account account;
    struct err failure;
};

/* The faults are worded for the controller's operator, whose flags this command cannot see. */
static int refuse(const struct readiness *fault, struct err *err)
{
    bool names_a_flag = strstr(fault->message, "--allow-endpoint") ||
                        strstr(fault->message, "--ambient-credentials");
    return err_set(err, ERR_INVALID, "%s%s", fault->message,
                   names_a_flag ? " (this command takes the same flag)" : "");
}

static int read_credentials(struct keyring keyring, const struct backend *backend, json_t **out,
                            struct err *err)
{
    if (!backend->secret_name || !backend->driver->secret_keys)
        return 0;
    AUTO(secret) struct secret *secret = NULL;
    if (keyring_get(keyring, &backend->object, backend->secret_name, &secret, err) < 0)
        return -1;
    json_auto_t *values = secret_trimmed_values(secret);
    AUTO_CLEAR(readiness) struct readiness fault = { 0 };
    if (!connection_has_keys(backend, values, &fault))
        return refuse(&fault, err);
    *out = TAKE(values);
    return 0;
}

static int connect_account(struct question *question, struct err *err)
{
    const struct backend *backend = question->account.backend;
    struct keyring keyring = question->inquiry->keyring;
    AUTO_CLEAR(readiness) struct readiness fault = { 0 };
    json_auto_t *credentials = NULL;
    if (!connection_is_allowed(backend, question->policy, &fault))
        return refuse(&fault, err);
    if (read_credentials(keyring, backend, &credentials, err) < 0)
        return -1;

    /* Where there is no API, the hosts themselves are asked. */
    AUTO_SECRET char *private_key = NULL;
    AUTO_FREE char *public_key = NULL;
    if (backend->driver->named_hosts && !backend->driver->secret_keys &&
        (keyring_ssh_key(keyring, backend, &private_key, err) < 0 ||
         ssh_key_public(private_key, &public_key, err) < 0))
        return -1;

    struct cloud_options options = connection_options(backend, question->policy);
    options.credentials = credentials;
    options.ssh_private_key = private_key;
    options.ssh_public_key = public_key;
    AUTO(cloud) struct cloud *cloud = cloud_new(&options);
    if (!connection_is_sound(cloud, question->policy, &fault))
        return refuse(&fault, err);
    question->account.cloud = TAKE(cloud);
    return 0;
}

static void clear_parts(void *listing)
{
    part_list_clear(&((struct part_listing *)listing)->parts);
}

static int list_parts(struct account *account, struct err *err)
{
    struct cloud *c = account->cloud;
    account->part_listing = shared_new(sizeof(struct part_listing), clear_parts);
    EACH(region, &account->inventory->listed_regions)
        if (c->driver->list_parts(c, *region, &account->part_listing->parts, err) < 0)
            return err_wrap(err, "list volumes");
    return 0;
}

static int list_holdings(const struct inquiry *inquiry, struct account *account, struct err *err)
{
    const struct backend *backend = account->backend;
    AUTO_FREE char *identity = NULL;
    if (backend->driver->identify(account->cloud, &identity, err) < 0)
        return -1;
    text_make_printable(identity);
    if (backend->account && !text_equal(identity, backend->account) &&
        json_int_at(backend->reported.status, "instances", 0) > 0)
        return err_set(err, ERR_CONFLICT,
                       REASON_ACCOUNT_CHANGED ": its machines are in the account %s, but these "
                                              "settings lead to %s; add another Backend for that",
                       backend->account, identity);

    if (inventory_take(account->cloud, &(struct strlist){ 0 }, &account->inventory, err) < 0)
        return -1;
    bool has_volumes = backend->driver->traits.volumes && backend->driver->list_parts;
    return inquiry->lists_parts && has_volumes ? list_parts(account, err) : 0;
}

static void ask(void *item)
{
    struct question *question = item;
    struct account *account = &question->account;
    struct err *err = &question->failure;
    if (!account->cloud)
        return;

    account->is_reachable = (!question->inquiry->lists_machines ||
                             list_holdings(question->inquiry, account, err) == 0) &&
                            price_list_fetch(account->backend, account->cloud, question->policy,
                                             &account->price_list, err) == 0;
    account->is_usable = account->is_reachable && !account->backend->object.deleted_ms;
    if (!account->is_reachable && question->deadline->has_passed)
        err_format(err, ERR_RETRY, "no answer within %s; see --timeout",
                   duration_format(question->deadline->timeout_ms).text);
}

static void *enforce(void *context)
{
    struct deadline *deadline = context;
    if (!latch_wait(&deadline->done, deadline->timeout_ms)) {
        deadline->has_passed = true;
        cloud_abort_waits();
        http_abort_all();
    }
    return NULL;
}

static void ask_all(struct question *questions, size_t count, struct deadline *deadline)
{
    latch_init(&deadline->done);
    pthread_t timer;
    struct err ignored;
    bool is_timed = thread_start(&timer, "deadline", enforce, deadline, &ignored) == 0;
    parallel_each(&(struct parallel_work){
        .items = questions, .count = count, .item_size = sizeof(*questions), .run = ask });
    latch_raise(&deadline->done);
    if (is_timed)
        pthread_join(timer, NULL);
    latch_clear(&deadline->done);
}

static void tell(const struct question *question)
{
    const struct account *account = &question->account;
    const char *key = account->backend->object.key;
    if (!account->is_reachable) {
        warn_user("Backend %s is left out: %s", key, question->failure.text);
        return;
    }
    EACH(note, &account->price_list->notes)
        warn_user("Backend %s: %s", key, *note);
    if (account->inventory && account->inventory->region_note)
        warn_user("Backend %s: %s", key, account->inventory->region_note);
}

void inquiry_make(const struct inquiry *inquiry, const struct kube_object_list *backends,
                  struct account_list *out)
{
    struct policy policy = {
        .owner = text_or(inquiry->owner, "none"),
        .allowed_endpoints = *args_list(inquiry->args, "allow-endpoint"),
        .ambient_namespaces = *args_list(inquiry->args, "ambient-credentials"),
        .enable_local = true, /* nothing is run */
    };
    struct deadline deadline = { .timeout_ms = MINUTE_MS };
    struct err ignored;
    if (args_text(inquiry->args, "timeout"))
        duration_parse(args_text(inquiry->args, "timeout"), &deadline.timeout_ms, &ignored);

    AUTO_FREE struct question *questions = xcalloc(backends->len, sizeof(*questions));
    for (size_t i = 0; i < backends->len; i++) {
        questions[i] = (struct question){ inquiry, &policy, &deadline,
                                          .account.backend = kube_object_ref(backends->items[i]) };
        connect_account(&questions[i], &questions[i].failure);
    }
    ask_all(questions, backends->len, &deadline);
    for (size_t i = 0; i < backends->len; i++) {
        tell(&questions[i]);
        *PUSH(out) = questions[i].account;
    }
}
