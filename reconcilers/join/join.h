/*
 * Joining machines to a GPUStack server or a Kubernetes cluster, and taking them out again.
 *
 * A node or worker is named after its machine. A join never changes, is shared with shared_ref and
 * shared_unref, and is used by many threads. Its calls wait for replies, never for a state: each
 * takes one step, may be repeated at any time, and needs nothing remembered from an earlier one.
 */
#pragma once

#include "backends/marks.h"
#include "backends/startup/plan.h"
#include "base/map.h"
#include "base/shared.h"
#include "reconcilers/policy.h"

struct join;
DEFINE_AUTO(join, shared_unref)

/* One machine, as the server should know it. Everything is borrowed. */
struct joiner {
    const char *name;
    const json_t *labels; /* names to strings, or NULL */
    const json_t *taints; /* an array of key, value and effect, or NULL */
    const struct volume_list *volumes;
    struct hardware hardware;
    int64_t boot_timeout_ms; /* a token for it need live no longer than this */
};

/* What the server says of one node or worker. */
struct member_report {
    bool ready;
    int gpus;       /* how many the server sees; -1 if it does not say */
    char *message;  /* why it is not ready, in words that do not change from poll to poll */
    json_t *labels; /* names to strings */
};

/* Appends the names of the Secrets that a Cluster's spec.join refers to. */
void join_secret_names(const json_t *spec, struct strlist *out);
/*
 * Without I/O. `secrets` maps each of those names to an object of the Secret's keys and values.
 * ERR_NOT_FOUND for a missing key, ERR_DENIED for a server that the policy does not allow, and
 * ERR_INVALID for the rest.
 */
int join_open(const json_t *spec, const json_t *secrets, const struct policy *policy,
              struct join **out, struct err *err);

/*
 * Maps the name of every node or worker that has our marks to a struct member_report: all of them,
 * or a failure. ERR_DENIED if the credentials are rejected, ERR_INVALID for a wrong setting.
 */
int join_survey(struct join *join, struct map *reports, struct err *err);
void member_report_free(void *report);

/* Makes what the machine needs to join, such as its token, and the script that it must run. */
int join_admit(struct join *join, const struct joiner *joiner, char **script, struct err *err);
bool join_needs_docker(const struct join *join);
/* For one that has registered: applies labels and taints, keeping others', and revokes its token.
 */
int join_settle(struct join *join, const struct joiner *joiner, struct err *err);

/*
 * Takes the next step of moving work off a machine. Sets *held_by to NULL when none is left, or if
 * the machine never joined; otherwise to text, to free, that names what still holds it.
 */
int join_drain(struct join *join, const char *name, char **held_by, struct err *err);
/* Once the machine is gone: removes its node or worker, and its token. Succeeds if there is none.
 */
int join_remove(struct join *join, const char *name, struct err *err);
