#include "backends/cloud.h"

#include <stdlib.h>

#include "backends/cloud_private.h"
#include "backends/driver.h"
#include "backends/limiter.h"
#include "backends/memo.h"
#include "backends/redact.h"
#include "base/text.h"

static _Thread_local struct cloud_tally tally;

static void set_limits(struct cloud_private *private, const struct driver *driver, int wanted)
{
    private->unlimited = wanted == 0;
    private->per_minute = wanted < 0 ? driver->requests_per_minute : wanted;
    private->per_hour = driver->requests_per_hour;

    /* Whoever sets more than the cloud's usual limit has had it raised, the hourly one too. */
    if (driver->requests_per_minute > 0 && wanted > driver->requests_per_minute) {
        int64_t raised = (int64_t)driver->requests_per_hour * wanted / driver->requests_per_minute;
        private->per_hour = raised < INT32_MAX ? (int)raised : INT32_MAX;
    }
}

static struct cloud_private *private_new(const struct cloud_options *options)
{
    struct cloud_private *private = xcalloc(1, sizeof(*private));
    atomic_init(&private->references, 1);
    private->may_change = options->may_change;
    private->context = options->context;
    private->limiter =
        options->predecessor ? limiter_ref(options->predecessor->private->limiter) : limiter_new();
    private->facts = memo_new();
    private->tokens = memo_new();
    set_limits(private, options->driver, options->requests_per_minute);
    return private;
}

struct cloud *cloud_new(const struct cloud_options *options)
{
    struct cloud *c = xmalloc(sizeof(*c));
    *c = (struct cloud){
        .driver = options->driver,
        .namespace = xstrdup(options->namespace),
        .backend = xstrdup(options->backend),
        .scope = scope_of_backend(options->owner, options->namespace, options->backend),
        .settings = json_deep_copy(options->settings),
        .credentials = json_deep_copy(options->credentials),
        .endpoint = xstrdup(text_or(options->endpoint, NULL)),
        .ssh_private_key = xstrdup(options->ssh_private_key),
        .ssh_public_key = xstrdup(options->ssh_public_key),
        .private = private_new(options),
    };
    c->stem = marks_stem(&c->scope, c->backend);
    if (options->regions)
        EACH(region, options->regions)
            strlist_add(&c->regions, *region);
    return c;
}

struct cloud *cloud_ref(struct cloud *c)
{
    if (c)
        atomic_fetch_add(&c->private->references, 1);
    return c;
}

void cloud_unref(struct cloud *c)
{
    if (!c || atomic_fetch_sub(&c->private->references, 1) > 1)
        return;

    limiter_unref(c->private->limiter);
    memo_free(c->private->facts);
    memo_free(c->private->tokens);
    free(c->private);
    free(c->namespace);
    free(c->backend);
    free(c->stem);
    json_decref(c->settings);
    secrets_wipe(c->credentials);
    json_decref(c->credentials);
    free(c->endpoint);
    strlist_clear(&c->regions);
    secret_free(c->ssh_private_key);
    free(c->ssh_public_key);
    free(c);
}

const char *cloud_secret(const struct cloud *c, const char *key)
{
    return json_string_value(json_object_get(c->credentials, key));
}

int cloud_begin_change(struct cloud *c, struct err *err)
{
    if (!c->private->may_change)
        return err_set(err, ERR_RETRY, "this process may only read from the cloud");
    if (c->private->may_change(c->private->context, err) < 0) {
        err->kind = ERR_RETRY;
        return -1;
    }
    tally.effects++;
    return 0;
}

struct cloud_tally cloud_tally(void)
{
    return tally;
}

void cloud_tally_call(void)
{
    tally.calls++;
}

void cloud_tally_no_effect(void)
{
    tally.effects--;
}

void cloud_forget(struct cloud *c)
{
    memo_drop_all(c->private->facts);
}

void cloud_abort_waits(void)
{
    limiter_abort_waits();
}
