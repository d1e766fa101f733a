/*
 * The controller's calls to a rank: the verbs of machine/control.sh.
 *
 * Each may be repeated, and does nothing to a rank with another claim. Each answers with what the
 * machine then holds, whoever's that is. A request takes effect a little after its answer.
 */
#pragma once

#include "backends/common/rank/link.h"
#include "backends/common/rank/report.h"

enum rank_verb {
    RANK_INSPECT,
    RANK_INSTALL, /* only on a machine that holds no other rank */
    RANK_REQUEST,
    RANK_REMOVE, /* kills what is left, and deletes its files */
};

struct rank_call {
    enum rank_verb verb;
    const char *claim;
    const char *request; /* words: see Supervisor.handle in machine/supervisor.py */
    /* For RANK_INSTALL. */
    const json_t *spec; /* see machine/rank_spec.py */
    const char *run_uid;
};

MUST_CHECK int rank_call(struct rank_link *link, const struct rank_call *call,
                         struct rank_report **out, struct err *err);
/* The start and the end of the output, as a gzip file of at most `max_bytes`, in base64. To free.
 */
MUST_CHECK int rank_fetch_log(struct rank_link *link, const char *claim, size_t max_bytes,
                              char **out, struct err *err);
/*
 * Gives a descriptor that becomes readable once the machine would report something else, or -1 if
 * that has happened already. It is valid until the next use of the link.
 */
MUST_CHECK int rank_await(struct rank_link *link, const struct rank_report *report, int *fd,
                          struct err *err);
/*
 * After rank_await: has the machine confirm that report, which starts no program there. Gives the
 * descriptor again, or -1 if the machine does not confirm it.
 */
MUST_CHECK int rank_confirm(struct rank_link *link, int *fd, struct err *err);
