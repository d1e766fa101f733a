/* Asks every host, several at a time, so that those which are down do not hold up the rest. */
#include <stdatomic.h>

#include "backends/ssh/ssh.h"
#include "runtime/thread.h"

/* With ten logins under way, OpenSSH starts to drop connections, and a jump host gets them all. */
#define MOST_HELPERS 7

struct answer {
    json_t *report; /* or NULL, and then `why` */
    struct err why;
};

struct survey {
    const struct cloud *cloud;
    const char *verb;
    const json_t *hosts;
    struct answer *answers;
    atomic_size_t next;
};

static void *ask_hosts(void *context)
{
    struct survey *survey = context;
    for (size_t i; (i = atomic_fetch_add(&survey->next, 1)) < json_array_size(survey->hosts);)
        host_ask(survey->cloud, json_array_get(survey->hosts, i), survey->verb,
                 &survey->answers[i].report, &survey->answers[i].why);
    return NULL;
}

static void ask_together(struct survey *survey)
{
    pthread_t helpers[MOST_HELPERS];
    size_t started = 0;
    struct err ignored; /* with fewer threads it only takes longer */
    while (started < MOST_HELPERS && started + 1 < json_array_size(survey->hosts) &&
           thread_start(&helpers[started], "ssh-survey", ask_hosts, survey, &ignored) == 0)
        started++;
    ask_hosts(survey);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

int hosts_survey(const struct cloud *c, const char *verb, json_t **out, struct err *err)
{
    const json_t *hosts = json_at(c->settings, "hosts");
    size_t count = json_array_size(hosts), answered = 0, denied = 0;
    AUTO_FREE struct answer *answers = xcalloc(count, sizeof(*answers));
    ask_together(&(struct survey){ .cloud = c, .verb = verb, .hosts = hosts, .answers = answers });

    json_auto_t *reports = json_array();
    for (struct answer *answer = answers; answer < answers + count; answer++) {
        answered += answer->report != NULL;
        denied += !answer->report && answer->why.kind == ERR_DENIED;
        json_array_append_new(reports,
                              answer->report ?: json_pack("{s:s}", "problem", answer->why.text));
    }
    if (!answered)
        return err_set(err, denied == count ? ERR_DENIED : ERR_RETRY, "no host can be used: %s",
                       answers[0].why.text);
    *out = TAKE(reports);
    return 0;
}
