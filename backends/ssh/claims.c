/*
 * Taking a host and handing it back.
 *
 * A launch chooses a host, claims it and starts it up, in three steps. The choice is stored before
 * the claim is sent, and stands until that very host has said that it is another's. So a claim of
 * unknown outcome never leads to a second one, however long the host stays away.
 */
#include "backends/memo.h"
#include "backends/ssh/ssh.h"
#include "backends/startup/render.h"
#include "backends/steps.h"
#include "base/digest.h"
#include "base/text.h"

#define CHOICE_NOTE "chosen" /* the id that the machine will have */
#define DROPPED_ADVICE                                                                             \
    "its host was taken out of ssh.hosts while in use, and is left as it is; put it back, so "     \
    "that it can be used or released"

struct holding {
    const json_t *host;
    char *mark;
    struct machine machine;
};

static void holding_clear(struct holding *holding)
{
    free_indirect(&holding->mark);
    machine_clear(&holding->machine);
}

static const json_t *host_at(const struct cloud *c, size_t position)
{
    return json_array_get(json_at(c->settings, "hosts"), position);
}

static bool holds(const json_t *host, const json_t *report, const char *id, struct holding *out)
{
    AUTO_CLEAR(machine) struct machine machine = { 0 };
    if (!host_machine(host, report, &machine) || !text_equal(machine.id, id))
        return false;
    out->host = host;
    out->mark = xstrdup(json_string_at(report, "mark"));
    machine_update(&out->machine, &machine);
    return true;
}

/*
 * ERR_NOT_FOUND only when the host itself has answered, without that mark. ERR_CONFLICT when it is
 * no longer in the settings, under its old address or any other.
 */
static int locate(const struct cloud *c, const char *id, struct holding *out, struct err *err)
{
    const json_t *host = host_of_id(c, id);
    json_auto_t *report = NULL;
    if (host && host_ask(c, host, "look", &report, err) < 0) {
        err->kind = ERR_RETRY;
        return -1;
    }
    if (host && holds(host, report, id, out))
        return 0;

    json_auto_t *reports = NULL;
    if (hosts_survey(c, "look", &reports, err) == 0)
        for (size_t i = 0; i < json_array_size(reports); i++)
            if (holds(host_at(c, i), json_array_get(reports, i), id, out))
                return 0;
    if (!host)
        return err_set(err, ERR_CONFLICT, "%s: " DROPPED_ADVICE, id);
    return err_set(err, ERR_NOT_FOUND, "the host no longer has the mark of %s", id);
}

static bool is_listed(const struct machine_list *machines, const char *id)
{
    EACH(machine, machines)
        if (text_equal(machine->id, id))
            return true;
    return false;
}

/* A host that is away is left out, which only makes the caller ask for it by id. */
int hosts_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err)
{
    (void)region;
    json_auto_t *reports = NULL;
    if (hosts_survey(c, "look", &reports, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        AUTO_CLEAR(machine) struct machine machine = { 0 };
        /* One host may be in the settings under two names. */
        if (host_machine(host_at(c, i), json_array_get(reports, i), &machine) &&
            !is_listed(out, machine.id))
            machine_update(PUSH(out), &machine);
    }
    return 0;
}

static int fetch_survey(struct cloud *c, const void *context, json_t **reports, struct err *err)
{
    (void)context;
    return hosts_survey(c, "describe", reports, err);
}

static void note_choice(const json_t *host, struct machine *machine)
{
    AUTO_FREE char *label = host_label(host);
    const char *dash = strrchr(machine->name, '-');
    AUTO_FREE char *id = xasprintf("%s/%s", label, dash ? dash + 1 : machine->name);
    step_set_note(machine, CHOICE_NOTE, id);
}

static int choose(struct cloud *c, const struct launch *launch, struct machine *machine,
                  struct err *err)
{
    /* Not remembered, but shared by the launches that want one at the same moment. */
    static const struct fact survey = { .key = "survey", .fetch = fetch_survey, .lifetime_ms = 1 };
    json_auto_t *reports = NULL;
    if (cloud_recall(c, &survey, &reports, err) < 0) {
        err->kind = ERR_NO_CAPACITY;
        return -1;
    }

    AUTO_FREE size_t *vacant = xcalloc(json_array_size(reports), sizeof(*vacant));
    size_t vacancies = 0, silent = 0;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        AUTO_CLEAR(machine) struct machine holder = { 0 };
        if (host_machine(host_at(c, i), report, &holder) && text_equal(holder.name, launch->name)) {
            machine->id = TAKE(holder.id);
            return 0;
        }
        silent += json_at(report, "problem") != NULL;
        if (text_equal(json_string_at(report, "mark"), "") &&
            text_equal(hosts_instance_type(report), launch->offer->instance_type))
            vacant[vacancies++] = i;
    }
    if (!vacancies)
        return err_set(err, ERR_NO_CAPACITY, "no host of this type is free%s",
                       silent ? ", of those that answer" : "");

    /* By name, so that launches spread out, and a replacement need not get the same bad host. */
    struct digest digest = digest_sha256(launch->name, strlen(launch->name));
    note_choice(host_at(c, vacant[digest.bytes[0] % vacancies]), machine);
    return 0;
}

static int claim(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err)
{
    const char *id = step_note(machine, CHOICE_NOTE);
    const json_t *host = host_of_id(c, id);
    if (!host)
        return err_set(err, ERR_CONFLICT, "%s: " DROPPED_ADVICE, id);

    AUTO_FREE char *mark = xasprintf("%s %s %s", launch->name, id, launch->offer->instance_type);
    json_auto_t *report = NULL;
    if (host_order(c, host, "claim", mark, "", &report, err) < 0)
        return -1;
    AUTO_CLEAR(machine) struct machine holder = { 0 };
    step_set_note(machine, CHOICE_NOTE, NULL);
    if (!host_machine(host, report, &holder) || !text_equal(holder.name, launch->name))
        return choose(c, launch, machine, err);
    machine_update(machine, &holder);
    return 0;
}

static int render(const struct cloud *c, const struct launch *launch, const json_t *host,
                  char **script, struct err *err)
{
    struct startup_options options = {
        .form = STARTUP_SCRIPT,
        .login_user = text_or(json_string_at(host, "user"), c->driver->ssh_user),
        .existing_host = true,
    };
    return startup_render(launch->startup, &options, script, err);
}

static int start(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err)
{
    AUTO_CLEAR(holding) struct holding holding = { 0 };
    if (locate(c, machine->id, &holding, err) < 0) {
        if (err->kind == ERR_NOT_FOUND)
            err->kind = ERR_NO_CAPACITY;
        return -1;
    }
    AUTO_SECRET char *script = NULL;
    json_auto_t *report = NULL;
    if (render(c, launch, holding.host, &script, err) < 0 ||
        host_order(c, holding.host, "start", holding.mark, script, &report, err) < 0)
        return -1;
    if (!text_equal(json_string_at(report, "mark"), holding.mark))
        return err_set(err, ERR_NO_CAPACITY, "the mark of %s was removed", machine->id);
    machine_update(machine, &holding.machine);
    machine->launching = false;
    return 0;
}

int hosts_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err)
{
    if (machine->id)
        return start(c, launch, machine, err);
    if (step_note(machine, CHOICE_NOTE))
        return claim(c, launch, machine, err);

    /* A plan that cannot be rendered takes no host. */
    AUTO_SECRET char *script = NULL;
    if (render(c, launch, NULL, &script, err) < 0)
        return -1;
    return choose(c, launch, machine, err);
}

int hosts_get(struct cloud *c, struct machine *machine, struct err *err)
{
    AUTO_CLEAR(holding) struct holding holding = { 0 };
    if (locate(c, machine->id, &holding, err) == 0) {
        machine_update(machine, &holding.machine);
        return 0;
    }
    if (err->kind != ERR_CONFLICT)
        return -1;
    /* Not gone, or a slip in the manifest would rent a replacement; but the first to scale down. */
    machine->state = MACHINE_ENDING;
    text_replace(&machine->message, DROPPED_ADVICE);
    return 0;
}

int hosts_destroy(struct cloud *c, struct machine *machine, struct err *err)
{
    const char *id = machine->id ?: step_note(machine, CHOICE_NOTE);
    if (!id)
        return err_set(err, ERR_NOT_FOUND, "no host was claimed");

    AUTO_CLEAR(holding) struct holding holding = { 0 };
    json_auto_t *report = NULL;
    if (locate(c, id, &holding, err) < 0 || host_order(c, holding.host, "release", holding.mark,
                                                       STARTUP_REMOVE_COMMAND, &report, err) < 0)
        return -1;
    return err_set(err, ERR_NOT_FOUND, "%s is released", id);
}
