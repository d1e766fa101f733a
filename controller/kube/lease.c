#include "kube/lease.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "kube/api.h"

struct kube_lease {
    struct kube_client *client;
    char *namespace, *name, *identity;
    int64_t duration_ms;

    char *seen_version;      /* of the last copy that named another holder */
    int64_t theirs_until_ms; /* when that copy runs out, by our clock */
    int64_t our_term;        /* leaseTransitions while it is ours; -1 until it has been */

    _Atomic int64_t ours_until_ms;
    atomic_bool lost;
};

struct kube_lease *kube_lease_new(struct kube_client *client,
                                  const struct kube_lease_options *options)
{
    struct kube_lease *lease = xcalloc(1, sizeof(*lease));
    lease->client = client;
    lease->namespace = xstrdup(options->namespace);
    lease->name = xstrdup(options->name);
    lease->identity = xstrdup(options->identity);
    lease->duration_ms = options->duration_ms;
    lease->our_term = -1;
    return lease;
}

void kube_lease_free(struct kube_lease *lease)
{
    if (!lease)
        return;
    free(lease->namespace);
    free(lease->name);
    free(lease->identity);
    free(lease->seen_version);
    free(lease);
}

static struct kube_ref address(const struct kube_lease *lease)
{
    return (struct kube_ref){ &kube_leases, lease->namespace, lease->name, NULL };
}

static const char *holder_of(const json_t *record)
{
    return text_or(json_string_at(record, "spec.holderIdentity"), NULL);
}

static int64_t term_of(const json_t *record)
{
    return json_int_at(record, "spec.leaseTransitions", 0);
}

static bool is_ours(const struct kube_lease *lease, const json_t *record)
{
    return text_equal(holder_of(record), lease->identity);
}

/* One who took the Lease and has given it up again leaves only a higher count behind. */
static bool shows_a_successor(const struct kube_lease *lease, const json_t *record)
{
    if (lease->our_term < 0 || !record || is_ours(lease, record))
        return false;
    return holder_of(record) || term_of(record) != lease->our_term;
}

/* `record` is NULL if there is no Lease. */
static bool may_claim(struct kube_lease *lease, const json_t *record)
{
    if (record && (!holder_of(record) || is_ours(lease, record)))
        return true;

    const char *version = json_string_at(record, "metadata.resourceVersion");
    if (!text_equal(version, lease->seen_version)) {
        /* Deleting a Lease does not stop its holder, so that too is a change to wait out. */
        int64_t seconds = json_int_at(record, "spec.leaseDurationSeconds", 0);
        bool stated = seconds > 0 && seconds <= INT32_MAX;
        lease->theirs_until_ms =
            clock_mono_ms() + (stated ? seconds * SECOND_MS : lease->duration_ms);
        text_replace(&lease->seen_version, version);
    }
    return clock_mono_ms() >= lease->theirs_until_ms;
}

static json_t *our_spec(const struct kube_lease *lease, const json_t *record)
{
    struct timestamp now = timestamp_format_precise(clock_wall_ms());
    bool renewing = is_ours(lease, record);
    const char *acquired = renewing ? json_string_at(record, "spec.acquireTime") : NULL;
    json_int_t seconds = (lease->duration_ms + SECOND_MS - 1) / SECOND_MS;
    json_int_t term = term_of(record) + (record && !renewing);

    return json_pack("{s:s, s:I, s:s, s:s, s:I}", "holderIdentity", lease->identity,
                     "leaseDurationSeconds", seconds, "acquireTime", text_or(acquired, now.text),
                     "renewTime", now.text, "leaseTransitions", term);
}

static int claim(struct kube_lease *lease, const json_t *record, struct err *err)
{
    json_auto_t *wanted =
        record ? json_deep_copy(record)
               : json_pack("{s:s, s:s, s:{s:s, s:s}}", "apiVersion", kube_leases.api_version,
                           "kind", kube_leases.kind, "metadata", "name", lease->name, "namespace",
                           lease->namespace);
    json_object_set_new(wanted, "spec", our_spec(lease, record));

    int64_t sent_ms = clock_mono_ms();
    int status = record ? kube_update(lease->client, address(lease), wanted, NULL, err)
                        : kube_create(lease->client, address(lease), wanted, NULL, err);
    if (status < 0)
        return err->kind == ERR_CONFLICT ? 0 : -1;

    lease->our_term = term_of(wanted);
    /* The margin covers clocks that run at different rates, and a call just past its check. */
    lease->ours_until_ms = sent_ms + lease->duration_ms - lease->duration_ms / 5;
    return 0;
}

int kube_lease_renew(struct kube_lease *lease, struct err *err)
{
    if (lease->lost)
        return 0;

    json_auto_t *record = NULL;
    if (kube_get(lease->client, address(lease), &record, err) < 0 && err->kind != ERR_NOT_FOUND)
        return err_wrap(err, "read Lease %s/%s", lease->namespace, lease->name);

    if (shows_a_successor(lease, record)) {
        lease->ours_until_ms = 0;
        lease->lost = true;
        return 0;
    }
    if (!may_claim(lease, record))
        return 0;
    if (claim(lease, record, err) < 0)
        return err_wrap(err, "write Lease %s/%s", lease->namespace, lease->name);

    if (kube_lease_is_held(lease)) {
        text_replace(&lease->seen_version, NULL);
        lease->theirs_until_ms = 0;
    }
    return 0;
}

bool kube_lease_is_held(struct kube_lease *lease)
{
    return clock_mono_ms() < lease->ours_until_ms;
}

bool kube_lease_is_lost(struct kube_lease *lease)
{
    return lease->lost;
}

void kube_lease_release(struct kube_lease *lease)
{
    lease->ours_until_ms = 0;
    if (lease->our_term < 0 || lease->lost)
        return;

    /* If either call fails, the Lease runs out by itself. */
    struct err ignored = { 0 };
    json_auto_t *record = NULL;
    if (kube_get(lease->client, address(lease), &record, &ignored) < 0 || !is_ours(lease, record))
        return;
    json_object_del(json_at(record, "spec"), "holderIdentity");
    kube_update(lease->client, address(lease), record, NULL, &ignored);
}
